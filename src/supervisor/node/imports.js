// Lets a cell use `import` and `export`, which the inspector does not know.
//
// Patterns find the candidates. V8 then tells which of them are code, and not part of a string or a
// comment, so no parser is needed.
'use strict';

// A cell may declare a class or a variable with the name of one of these globals.
const { Object, RegExp } = globalThis;
const Module = require('module');
const path = require('path');
const process = require('process');
const vm = require('vm');

const IMPORTER = '_mayflyImport';

const NOT_IN_A_NAME = /(?<![.#\w$])/;
const STATIC_IMPORT =
  /\bimport\s*(?:(?<clause>[\w$\s,*]*(?:\{[^{}]*\})?\s*)\bfrom\s*)?(?<name>'[^'\n]+'|"[^"\n]+")/;
const ATTRIBUTES = /(?:\s*(?<keyword>with|assert)\s*(?<attributes>\{[^{}]*\}))?/;
const EXPORTED_VALUE = /(?<value>\bexport\s+default\b(?!\s+(?:async\s+)?(?:function|class)\s+\w))/;
const EXPORT = /\bexport\s*\{[^{}]*\}(?!\s*from\b)|\bexport\s+default\b|\bexport(?=\s+[a-z])/;
// With a body after its brackets, it is the definition of a method.
const DYNAMIC_IMPORT = /import(?=\s*\()(?!\s*\([^()]*\)[ \t]*\{)/;

// Makes names resolve from the current folder, as they would in a program there.
function defineImporter() {
  const filename = path.join(process.cwd(), 'main.js');
  const module = new Module(filename);
  module._compile('module.exports = (name, options) => import(name, options);', filename);
  Object.defineProperty(globalThis, IMPORTER, { value: module.exports, configurable: true });
}

// A NUL is an illegal token in code, and harmless in a string, a comment or a regular expression.
// The code before the offset must be valid.
function isCodeAt(source, offset) {
  const errorWith = (inserted) => {
    const body = (source.slice(0, offset) + inserted + source.slice(offset)).replace(/^#!/, '//');
    try {
      new vm.Script(`async () => {${body}\n}`);
      return undefined;
    } catch (error) {
      return error.message;
    }
  };
  return errorWith('\0') !== errorWith('');
}

// Replaces the matches that are code, from first to last. Every line keeps its number.
function replaceInCode(source, pattern, replacementFor) {
  const finder = new RegExp(pattern, 'g');
  let code = source;
  for (let match = finder.exec(code); match !== null; match = finder.exec(code)) {
    if (!isCodeAt(code, match.index)) {
      finder.lastIndex = match.index + 1;
      continue;
    }
    const replacement = replacementFor(match) + match[0].replace(/[^\n]/g, '');
    code = code.slice(0, match.index) + replacement + code.slice(finder.lastIndex);
    finder.lastIndex = match.index + replacement.length;
  }
  return code;
}

// Turns `import a, * as b from 'm'` or `import a, { c as d } from 'm'` into declarations.
function declarationsFor({ clause = '', name, keyword, attributes }) {
  const options = attributes === undefined ? '' : `, {${keyword}: ${attributes}}`;
  const namespace = `await ${IMPORTER}(${name}${options})`;
  const [, outside, list = ''] = clause.match(/^([^{]*)(?:\{(.*)\})?/s);
  const withoutComments = list.replace(/\/\/.*|\/\*[^]*?\*\//g, '');
  const declarations = [`{${withoutComments.replace(/\s+as\s+/g, ': ')}} = ${namespace}`];
  for (const part of outside.split(',').map((text) => text.trim())) {
    if (part.startsWith('*')) {
      declarations.push(`${part.split(/\s+/).pop()} = ${namespace}`);
    } else if (part !== '') {
      declarations.push(`{default: ${part}} = ${namespace}`);
    }
  }
  return `const ${declarations.join(', ')};`.replaceAll('\n', ' ');
}

// Later cells see every declaration, so `export` is simply left out.
function replaceModuleSyntax(source) {
  const others = [EXPORTED_VALUE, EXPORT, DYNAMIC_IMPORT].map((other) => other.source);
  const keywords = [STATIC_IMPORT.source + ATTRIBUTES.source, ...others].join('|');
  const pattern = `${NOT_IN_A_NAME.source}(?:${keywords})`;
  return replaceInCode(source, pattern, (match) => {
    if (match.groups.name !== undefined) return declarationsFor(match.groups);
    // After a comma, a brace starts an object and not a block.
    if (match.groups.value !== undefined) return '0,';
    return match[0] === 'import' ? IMPORTER : '';
  });
}

module.exports = { defineImporter, replaceModuleSyntax };
