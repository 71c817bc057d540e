// Lets the guest call its host's tools. docs/protocol.md describes a call.
'use strict';

// The guest may declare a class or a variable with the name of one of these globals.
const { JSON, Object, Promise, Proxy } = globalThis;
const { Buffer } = require('buffer');
const net = require('net');

// supervisor/listeners.cpp says why the name looks like this.
const ADDRESS = '\0'.repeat(108);
// The supervisor serves this many calls at once. Unlike Python, Node does not wait for room in a
// listener's backlog, so further calls wait here.
const MAX_OPEN_CALLS = 8;

class ToolError extends Error {}
ToolError.prototype.name = 'ToolError';

let openCalls = 0;
const waitingCalls = [];
// Once the host has said that every further call will fail, this is its reason.
let finalError;

// Gives the host's answer, or an empty text if no run with tools is under way.
function exchange(request) {
  return new Promise((resolve) => {
    const parts = [];
    net
      .connect(ADDRESS)
      .on('data', (part) => parts.push(part))
      .on('error', () => resolve(''))
      .on('end', () => resolve(Buffer.concat(parts).toString()))
      .end(request);
  });
}

async function ask(request) {
  if (openCalls < MAX_OPEN_CALLS) {
    openCalls += 1;
  } else {
    await new Promise((resolve) => waitingCalls.push(resolve));
  }
  try {
    if (finalError !== undefined) return { error: finalError };
    const answer = JSON.parse((await exchange(request)) || '{"error": "this run has no tools"}');
    if (answer.is_final) finalError = answer.error;
    return answer;
  } finally {
    // A waiting call takes over this one's place.
    const next = waitingCalls.shift();
    if (next) {
      next();
    } else {
      openCalls -= 1;
    }
  }
}

function functionFor(name) {
  return async (namedArguments = {}, ...others) => {
    const isObject = typeof namedArguments === 'object' && !Array.isArray(namedArguments);
    if (!isObject || namedArguments === null || others.length > 0) {
      throw new TypeError(`a tool takes one object, as in tools.${name}({city: 'Oslo'})`);
    }
    const answer = await ask(JSON.stringify({ name, arguments: namedArguments }));
    if ('error' in answer) throw new ToolError(answer.error);
    return answer.result;
  };
}

// Starts a run. The globals stay for a context's later runs, even for one without tools.
function offer(names) {
  finalError = undefined;
  if (names.length === 0) return;
  const offered = Object.fromEntries(names.map((name) => [name, functionFor(name)]));
  // The host refuses any other name, and lists the right ones. JavaScript itself asks for these two.
  const isProbe = (name) => typeof name !== 'string' || name === 'then' || name === 'toJSON';
  globalThis.tools = new Proxy(offered, {
    get: (target, name) => (name in target || isProbe(name) ? target[name] : functionFor(name)),
  });
  globalThis.ToolError = ToolError;
}

module.exports = { offer };
