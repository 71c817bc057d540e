// The supervisor has Node load this file before the program, through NODE_OPTIONS.
'use strict';

const Module = require('module');

// These are V8's messages for code that is valid only in an ES module.
const MODULE_SYNTAX = [
  'Cannot use import statement outside a module',
  "Unexpected token 'export'",
  "Cannot use 'import.meta' outside a module",
];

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

function syntaxErrorOf(source) {
  try {
    require('vm').compileFunction(source);
    return undefined;
  } catch (error) {
    return error.message;
  }
}

function isModule(source) {
  if (!/\b(import|export|await)\b/.test(source)) return false;
  const error = syntaxErrorOf(source);
  if (error === undefined) return false;
  if (MODULE_SYNTAX.includes(error)) return true;
  // An `await` at the top level gives many kinds of message, but is valid in an async function.
  const inFunction = syntaxErrorOf(`async () => {\n${source.replace(/^#!/, '//')}\n}`);
  return inFunction === undefined || (inFunction !== error && /import|export/.test(inFunction));
}

function importAsModule(path) {
  const url = require('url').pathToFileURL(path).href;
  const hook = `export const load = (url, context, next) =>
    next(url, url === ${JSON.stringify(url)} ? { ...context, format: 'module' } : context);`;
  Module.register(`data:text/javascript,${encodeURIComponent(hook)}`);
  // As in Node itself, a top-level `await` that never settles gives the exit code 13.
  const reportUnsettled = () => {
    process.exitCode ??= 13;
  };
  process.once('beforeExit', reportUnsettled);
  import(url).then(() => process.off('beforeExit', reportUnsettled));
}

function chooseHowToLoadMain(caseForm) {
  const path = process.argv[1];
  // From version 22, Node finds out by itself that main.js is a module.
  const needsHelp = parseInt(process.versions.node, 10) < 22 && Module.register !== undefined;
  if (!needsHelp && caseForm !== 'call') return;
  if (!path?.endsWith('.js') || !require('fs').existsSync(path)) return;
  if (isModule(require('fs').readFileSync(path, 'utf8'))) {
    if (needsHelp) Module.runMain = () => importAsModule(path);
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
  hideThisFile();
  blockOnWrites('stdout');
  blockOnWrites('stderr');
  if (caseForm) require('./grading.js');
  if (toolNames) require('./tools.js').offer(toolNames.split(' '));
  chooseHowToLoadMain(caseForm);
}
