// The supervisor has Node load this file before the program, through NODE_OPTIONS.
'use strict';

const Module = require('module');

// These are V8's messages for code that is valid only in an ES module.
const MODULE_SYNTAX = [
  'Cannot use import statement outside a module',
  "Unexpected token 'export'",
  "Cannot use 'import.meta' outside a module",
];
const COMMON_JS_NAMES = ['module', 'exports', 'require', '__filename', '__dirname'];

function hideThisFile() {
  const others = process.env.NODE_OPTIONS.replace(`--require=${__filename}`, '').trim();
  if (others) {
    process.env.NODE_OPTIONS = others;
  } else {
    delete process.env.NODE_OPTIONS;
  }
  delete require.cache[__filename];
}

// Node queues what does not fit into a pipe, and process.exit() drops that queue. A stream is made
// at its first use, which takes milliseconds, so it is made to block only then.
function blockOnWrites(name) {
  const original = Object.getOwnPropertyDescriptor(process, name);
  Object.defineProperty(process, name, {
    ...original,
    get() {
      Object.defineProperty(process, name, original);
      const stream = process[name];
      stream._handle?.setBlocking?.(true);
      return stream;
    },
  });
}

function syntaxErrorOf(source, parameters = []) {
  try {
    require('vm').compileFunction(source, parameters);
    return undefined;
  } catch (error) {
    return error.message;
  }
}

// Only a module may declare a variable that CommonJS provides.
function redeclaresCommonJs(source) {
  if (!new RegExp(`\\b(const|let) (${COMMON_JS_NAMES.join('|')})\\b`).test(source)) return false;
  return syntaxErrorOf(source, COMMON_JS_NAMES) !== syntaxErrorOf(source);
}

function isModule(source) {
  if (redeclaresCommonJs(source)) return true;
  if (!/\b(import|export|await)\b/.test(source)) return false;
  const error = syntaxErrorOf(source);
  if (error === undefined) return false;
  if (MODULE_SYNTAX.includes(error)) return true;
  // An `await` at the top level gives many kinds of message, but is valid in an async function.
  const inFunction = syntaxErrorOf(`async () => {\n${source.replace(/^#!/, '//')}\n}`);
  return inFunction === undefined || (inFunction !== error && /import|export/.test(inFunction));
}

// Makes Node's loader take the source for the module at the URL, whether or not a file is there.
function provideModule(url, source) {
  const found = { url, format: 'module', shortCircuit: true };
  if (Module.registerHooks !== undefined) {
    Module.registerHooks({
      resolve: (name, context, next) => (name === url ? found : next(name, context)),
      load: (name, context, next) => (name === url ? { ...found, source } : next(name, context)),
    });
    return;
  }
  const hooks = `let found;
    export const initialize = (data) => { found = data; };
    export const resolve = (name, context, next) =>
      name === found.url ? found : next(name, context);
    export const load = resolve;`;
  const data = { ...found, source };
  Module.register(`data:text/javascript,${encodeURIComponent(hooks)}`, { data });
}

function importAsModule(url, source) {
  provideModule(url, source);
  // As in Node itself, a top-level `await` that never settles gives the exit code 13.
  const reportUnsettled = () => {
    process.exitCode ??= 13;
  };
  process.once('beforeExit', reportUnsettled);
  import(url).then(() => process.off('beforeExit', reportUnsettled));
}

// Returns the function that runs the source as the CommonJS module at the path.
function scriptRunner(path, source, isMain) {
  const script = isMain ? new Module('.', null) : new Module(path, module);
  script.filename = path;
  script.path = require('path').dirname(path);
  script.paths = Module._nodeModulePaths(script.path);
  if (isMain) process.mainModule = script;
  // A bound function adds no frame to a stack trace.
  return script._compile.bind(script, source, path, 'commonjs');
}

// `codeFile` is set if the code is not at the command's path, but runs under that name.
function chooseHowToLoadMain(caseForm, codeFile) {
  const fs = require('fs');
  const path = process.argv[1];
  // From version 22, Node finds out by itself that a file is a module.
  const needsHelp = codeFile !== undefined || parseInt(process.versions.node, 10) < 22;
  if (!needsHelp && caseForm !== 'call') return;
  if (!path?.endsWith('.js') || !fs.existsSync(codeFile ?? path)) return;
  const source = fs.readFileSync(codeFile ?? path, 'utf8');
  if (Module.register !== undefined && isModule(source)) {
    // A user's file of the same name must stay a module of its own.
    const suffix = codeFile !== undefined && fs.existsSync(path) ? '?code' : '';
    const url = require('url').pathToFileURL(path).href + suffix;
    if (needsHelp) Module.runMain = () => importAsModule(url, source);
  } else if (codeFile !== undefined) {
    Module.runMain = scriptRunner(path, source, caseForm !== 'call');
  } else if (caseForm === 'call') {
    // Loaded like this, the solution's `if (require.main === module)` block does not run.
    Module.runMain = () => require(path);
  }
}

// A worker thread loads this file again, when the variable is already gone.
if (process.env.NODE_OPTIONS?.includes(__filename)) {
  const caseForm = process.env._MAYFLY_CASE;
  delete process.env._MAYFLY_CASE;
  const toolNames = process.env._MAYFLY_TOOLS;
  delete process.env._MAYFLY_TOOLS;
  const codeFile = process.env._MAYFLY_CODE_FILE;
  delete process.env._MAYFLY_CODE_FILE;
  hideThisFile();
  blockOnWrites('stdout');
  blockOnWrites('stderr');
  if (caseForm) require('./grading.js');
  if (toolNames) require('./tools.js').offer(toolNames.split(' '));
  chooseHowToLoadMain(caseForm, codeFile);
}
