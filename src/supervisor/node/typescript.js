// Turns a cell of TypeScript into JavaScript, with Node's own translator. Types are not checked.
'use strict';

// A cell may declare a class or a variable with the name of this global.
const { Error } = globalThis;
const Module = require('module');
const process = require('process');

// Node warns that its translator is experimental, which is not the cell's output.
function withoutWarnings(action) {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return action();
  } finally {
    process.emitWarning = emitWarning;
  }
}

function translate(source) {
  try {
    // This mode keeps every line and column.
    return Module.stripTypeScriptTypes(source);
  } catch (error) {
    // An enum or a namespace needs code of its own, which not every Node can write.
    try {
      return Module.stripTypeScriptTypes(source, { mode: 'transform' });
    } catch {
      throw error;
    }
  }
}

function toJavaScript(source) {
  if (Module.stripTypeScriptTypes === undefined) {
    throw new Error(
      `TypeScript needs Node.js 22.13 or later, and this image has ${process.version}. ` +
        'Send JavaScript, or use an image with a newer Node.js.',
    );
  }
  return withoutWarnings(() => translate(source));
}

module.exports = { toJavaScript };
