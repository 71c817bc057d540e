// Sends a cell's value or exception to the host, in the records of python/_mayfly/report.py.
'use strict';

// A cell may declare a class or a variable with the name of one of these globals.
const { BigInt, Error } = globalThis;
const { Buffer } = require('buffer');
const fs = require('fs');
const process = require('process');
const util = require('util');

const REPORTS_FD = 3;
const MAX_TEXT = 20_000;
const MAX_TYPE_NAME = 200;
// These frames of a stack trace are the kernel's, and not the cell's.
const OWN_FRAME = /\n +at .*(\/\.mayfly\/|node:(inspector|vm)|evalmachine|new Promise).*?(?= \{$|$)/gm;

function encodeNumber(value) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(BigInt(value));
  return bytes;
}

function withSize(bytes) {
  return Buffer.concat([encodeNumber(bytes.length), bytes]);
}

function send(...texts) {
  const parts = texts.map((text) => withSize(Buffer.from(text)));
  fs.writeFileSync(REPORTS_FD, withSize(Buffer.concat([encodeNumber(texts.length), ...parts])));
}

function sendValue(value) {
  send('value', 'text/plain', util.inspect(value, { depth: 4 }));
}

function shortened(text) {
  if (text.length <= MAX_TEXT) return text;
  return `${text.slice(0, MAX_TEXT / 2)}\n[...]\n${text.slice(-MAX_TEXT / 2)}`;
}

// JavaScript can throw any value, and not only an Error.
function sendException(thrown) {
  const isError = thrown instanceof Error;
  const description = util.inspect(thrown).replace(OWN_FRAME, '');
  const traceback = `${isError ? '' : 'Uncaught '}${description}\n`;
  const name = isError ? util.format('%s', thrown.name) : 'Uncaught';
  const message = util.format('%s', isError ? thrown.message : thrown);
  process.stderr.write(traceback);
  send('exception', name.slice(0, MAX_TYPE_NAME), shortened(message), shortened(traceback));
}

module.exports = { encodeNumber, sendValue, sendException };
