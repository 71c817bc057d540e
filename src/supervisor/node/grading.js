// Runs a `call` or `test` case. grading/programs.cpp appends the lines that call this module.
//
// The case shares a process with the solution. So a call's expected value is never here: its result
// goes to the answer file, and the host compares that.
'use strict';

const fs = require('fs');

// Unlike JSON.stringify, this keeps a BigInt's digits, and drops nothing in silence.
function toJson(value) {
  if (typeof value?.toJSON === 'function') return toJson(value.toJSON());
  if (value === undefined || value === null) return 'null';
  if (typeof value === 'bigint') return String(value);
  if (['string', 'boolean'].includes(typeof value) || Number.isFinite(value)) {
    return JSON.stringify(value);
  }
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return `[${Array.from(value, toJson)}]`;
  if (Object.prototype.toString.call(value) !== '[object Object]') {
    throw new TypeError(`the call returned ${require('util').inspect(value)}, which JSON cannot hold`);
  }
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${toJson(member)}`)}}`;
}

const BUILT_IN_NAMES = new Set(Object.getOwnPropertyNames(globalThis));

// `inScope` is what the name means at the solution's end, which may be one of Node's own globals.
function findByName(name, inScope, exported) {
  const isBuiltIn = BUILT_IN_NAMES.has(name) && inScope === globalThis[name];
  if (inScope !== undefined && !isBuiltIn) return inScope;
  if (Object.prototype.hasOwnProperty.call(exported ?? {}, name)) return exported[name];
  if (typeof exported === 'function' && ['', name].includes(exported.name)) return exported;
  throw new ReferenceError(`the solution does not define '${name}'`);
}

function findFunction(call, inScope, exported) {
  const [name, method] = call.split('.');
  const found = findByName(name, inScope, exported);
  if (method === undefined) return found;
  const owner = typeof found.prototype?.[method] === 'function' ? new found() : found;
  return (...values) => owner[method](...values);
}

// The solution's handlers would swallow a failure.
function removeErrorHandlers() {
  process.removeAllListeners('uncaughtException');
  process.removeAllListeners('unhandledRejection');
}

async function runCall(answerPath, argumentsPath, call, inScope, exported) {
  removeErrorHandlers();
  const values = JSON.parse(fs.readFileSync(argumentsPath, 'utf8'));
  const value = await findFunction(call, inScope, exported)(...values);
  fs.writeFileSync(answerPath, toJson(value));
  // A timer that the solution has left must not hold the case up.
  process.exit(0);
}

// Returns the function to call after the test's last statement.
function startTest(answerPath) {
  removeErrorHandlers();

  // Node's own console.assert only prints. A failure counts even if the test catches it.
  let failedAssertion;
  console.assert = (condition, ...words) => {
    if (condition) return;
    failedAssertion = new (require('assert').AssertionError)({
      message: words.join(' ') || 'console.assert failed',
      stackStartFn: console.assert,
    });
    throw failedAssertion;
  };

  // Node exits with 0 while a promise is pending, although the checks that wait for it never ran.
  const pending = new Set();
  const hooks = require('v8').promiseHooks;
  const stopCollecting = hooks?.onInit((promise) => pending.add(promise));
  const stopWatching = hooks?.onSettled((promise) => pending.delete(promise));

  return () => {
    stopCollecting?.();
    if (pending.size === 0) stopWatching?.();
    process.once('beforeExit', () => {
      if (failedAssertion) throw failedAssertion;
      if (pending.size === 0) fs.writeFileSync(answerPath, '');
    });
  };
}

globalThis[Symbol.for('mayfly')] = { runCall, startTest };
