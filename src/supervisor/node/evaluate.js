// Runs a cell's code as a browser's console does. V8's inspector gives that: `await` at the top
// level, `let` and `const` that a later cell may declare again, and the last statement's value.
'use strict';

// A cell may declare a class or a variable with the name of one of these globals.
const { Promise, Symbol } = globalThis;
const inspector = require('inspector');
const vm = require('vm');

const { defineImporter, replaceModuleSyntax } = require('./imports.js');

// The inspector keeps the objects of this group alive until it is released.
const GROUP = 'cell';
const RECEIVER_KEY = 'mayfly.receive';

class Interrupt extends Error {
  constructor() {
    super('the cell was interrupted');
  }
}
Interrupt.prototype.name = 'Interrupt';

let session;
// The inspector only describes values. To get a value itself, it is passed to this function.
let receiverId;
let received;

// Calls a method of the inspector that answers at once.
function post(method, parameters) {
  let answer;
  session.post(method, parameters, (error, result) => {
    answer = result;
  });
  return answer;
}

function connect() {
  session = new inspector.Session();
  session.connect();
  globalThis[Symbol.for(RECEIVER_KEY)] = (value) => {
    received = value;
  };
  const expression = `this[Symbol.for('${RECEIVER_KEY}')]`;
  receiverId = post('Runtime.evaluate', { expression }).result.objectId;
  delete globalThis[Symbol.for(RECEIVER_KEY)];
}

// Stops waiting for code that may never end. Otherwise the inspector would answer once the garbage
// collector finds that code's promise, and an answer at such a moment crashes Node 24.
function abandonEvaluation() {
  session?.disconnect();
  session = undefined;
}

function valueOf({ objectId, value, unserializableValue }) {
  if (value !== undefined) return value;
  post('Runtime.callFunctionOn', {
    objectId: receiverId,
    functionDeclaration: 'function (value) { this(value); }',
    arguments: [{ objectId, unserializableValue }],
  });
  const result = received;
  received = undefined;
  return result;
}

// A signal's handler cannot run while code is busy. This makes SIGINT stop that code instead.
function callInterruptibly(action) {
  const key = 'mayfly.action';
  globalThis[Symbol.for(key)] = action;
  try {
    vm.runInThisContext(`this[Symbol.for('${key}')]()`, { breakOnSigint: true });
  } catch (error) {
    throw error?.code === 'ERR_SCRIPT_EXECUTION_INTERRUPTED' ? new Interrupt() : error;
  } finally {
    delete globalThis[Symbol.for(key)];
  }
}

function submit(code, name) {
  const expression = `${code}\n//# sourceURL=${name}`;
  return new Promise((resolve, reject) => {
    const parameters = { expression, replMode: true, awaitPromise: true, objectGroup: GROUP };
    // The inspector fails only if the code was stopped.
    const settle = (error, answer) => (error ? reject(new Interrupt()) : resolve(answer));
    callInterruptibly(() => session.post('Runtime.evaluate', parameters, settle));
  });
}

// Code that does not parse has run no part of itself.
function isParseError(details) {
  return details.exception?.className === 'SyntaxError' && details.text === 'Uncaught';
}

// Gives the value of the code's last statement, and awaits it if it is a promise.
async function evaluate(source, name) {
  if (session === undefined) connect();
  post('Runtime.releaseObjectGroup', { objectGroup: GROUP });
  defineImporter();
  const code = replaceModuleSyntax(source);
  const { result, exceptionDetails: details } = await submit(code, name);
  if (details === undefined) return valueOf(result);
  const error = valueOf(details.exception ?? result);
  if (isParseError(details) && !error.stack.includes(name)) {
    const line = code.split('\n')[details.lineNumber] ?? '';
    const place = `${name}:${details.lineNumber + 1}:${details.columnNumber + 1}`;
    error.stack = `${line}\nSyntaxError: ${error.message}\n    at ${place}`;
  }
  throw error;
}

module.exports = { abandonEvaluation, evaluate, Interrupt };
