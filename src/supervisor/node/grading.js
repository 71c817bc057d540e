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

// `found` is what the solution calls by the first part of the name.
function findFunction(found, call) {
  const [name, method] = call.split('.');
  if (found === undefined) throw new ReferenceError(`the solution does not define '${name}'`);
  if (method === undefined) return found;
  const owner = typeof found.prototype?.[method] === 'function' ? new found() : found;
  return (...values) => owner[method](...values);
}

async function runCall(answerPath, argumentsPath, call, found) {
  const values = JSON.parse(fs.readFileSync(argumentsPath, 'utf8'));
  fs.writeFileSync(answerPath, toJson(await findFunction(found, call)(...values)));
}

// What the test has left to run later, such as a promise's checks, is a part of it.
function finishTest(answerPath) {
  process.once('beforeExit', () => fs.writeFileSync(answerPath, ''));
}

exports.prepare = (form) => {
  globalThis[Symbol.for('mayfly')] = { runCall, finishTest };
  if (form === 'test') {
    // Node's own console.assert only prints, and so would pass any solution.
    console.assert = (condition, ...words) => require('assert').ok(condition, words.join(' '));
  }
};
