// The Node.js of one context in a session. It takes cells from the supervisor, whose side is
// supervisor/node_kernel.cpp, and runner/steps.cpp says what a cell has.
'use strict';

// A cell may declare a class or a variable with the name of one of these globals.
const { JSON, Number, Object, Promise } = globalThis;
const { Buffer } = require('buffer');
const fs = require('fs');
const Module = require('module');
const net = require('net');
const path = require('path');
const process = require('process');

const { abandonEvaluation, evaluate, Interrupt } = require('./evaluate.js');
const { Work } = require('./work.js');
const report = require('./report.js');

const CONTROL_FD = 4;
const SIZE_BYTES = 8;

// process.exit() throws this, so that it ends the cell and not the context.
class Exit {
  constructor(code) {
    this.code = code;
  }
}

let cellCount = 0;
// While a cell runs, this ends it with an error.
let fail;
// Code that catches what process.exit() throws goes on for a moment, but must print no more.
let hasExited = false;

// Gives the cell the globals that a program in the current folder would have.
function defineModuleGlobals() {
  const filename = path.join(process.cwd(), 'main.js');
  const module = new Module(filename);
  const require = Module.createRequire(filename);
  require.main = module;
  const { exports } = module;
  const __dirname = process.cwd();
  Object.assign(globalThis, { module, exports, require, __filename: filename, __dirname });
}

function renewStdin() {
  let stream;
  Object.defineProperty(process, 'stdin', {
    configurable: true,
    get: () => (stream ??= fs.createReadStream(null, { fd: 0, autoClose: false })),
  });
}

function writeAll(fd, bytes) {
  let written = 0;
  while (written < bytes.length) {
    try {
      written += fs.writeSync(fd, bytes, written);
    } catch (error) {
      // A child process shares the pipe, and may have made it non-blocking.
      if (error.code !== 'EAGAIN') throw error;
    }
  }
}

// An interrupt can come in the middle of a write, and the stream would then hold back all later
// ones. So writes go past the stream's own state.
function writeDirectly(stream) {
  stream.write = (chunk, ...others) => {
    const encoding = others.find((other) => typeof other === 'string');
    const callback = others.find((other) => typeof other === 'function');
    if (!hasExited) writeAll(stream.fd, Buffer.from(chunk, encoding));
    if (callback) process.nextTick(callback);
    return true;
  };
}

// Sets the variables, and returns a function that undoes that.
function applyVariables(variables) {
  const before = Object.keys(variables).map((name) => [name, process.env[name]]);
  Object.assign(process.env, variables);
  return () => {
    for (const [name, value] of before) {
      if (value === undefined) {
        delete process.env[name];
      } else {
        process.env[name] = value;
      }
    }
  };
}

function prepare(cell) {
  cellCount += 1;
  hasExited = false;
  if (cellCount === 1 && !cell.is_new_context) {
    process.stderr.write("mayfly: this context's Node.js had ended, so its variables are gone\n");
  }
  try {
    defineModuleGlobals();
  } catch {
    // An earlier cell has removed the current folder.
    process.chdir('/workspace');
    defineModuleGlobals();
  }
  renewStdin();
  process.argv = [process.argv[0], globalThis.__filename, ...cell.args];
  process.exitCode = undefined;
  require('./tools.js').offer(cell.tools);
}

async function runCode(source, syntax, work) {
  const code = syntax === 'typescript' ? require('./typescript.js').toJavaScript(source) : source;
  const value = await evaluate(code, `cell-${cellCount}`);
  await work.finished();
  return value;
}

// Returns the cell's exit code.
async function run(cell) {
  resetPeakMemory();
  prepare(cell);
  const { MAYFLY_SYNTAX: syntax, ...variables } = cell.env;
  const undoVariables = applyVariables(variables);
  const work = new Work();
  const failure = new Promise((resolve, reject) => {
    fail = reject;
  });
  try {
    const value = await Promise.race([failure, runCode(cell.code, syntax, work)]);
    if (value !== undefined) report.sendValue(value);
    return Number(process.exitCode ?? 0);
  } catch (error) {
    abandonEvaluation();
    work.cancelTimers();
    if (error instanceof Exit) return Number(error.code ?? process.exitCode ?? 0);
    report.sendException(error);
    // Code that goes on in spite of an interrupt must not pass for stopped. The host kills it.
    if (error instanceof Interrupt) await work.finished();
    return 1;
  } finally {
    fail = undefined;
    undoVariables();
  }
}

// Lowers this process's peak to what it holds now.
function resetPeakMemory() {
  try {
    fs.writeFileSync('/proc/self/clear_refs', '5');
  } catch {
    // gVisor has no way to do that.
  }
}

// Encodes a wire::CellEnd: the code, the signal, the CPU time so far, the peak and one flag.
function cellEnd(code) {
  const usage = process.resourceUsage();
  const cpuMicros = usage.userCPUTime + usage.systemCPUTime;
  return Buffer.concat([code & 0xff, 0, cpuMicros, usage.maxRSS * 1024, 0].map(report.encodeNumber));
}

function keepProcessAlive() {
  process.on('SIGINT', () => fail?.(new Interrupt()));
  // What goes wrong between cells is dropped, as is the output.
  process.on('uncaughtException', (error) => fail?.(error));
  process.on('unhandledRejection', (error) => fail?.(error));
  process.exit = (code) => {
    // The cell ends even if its code catches what is thrown.
    const exit = new Exit(code);
    hasExited = true;
    fail?.(exit);
    throw exit;
  };
}

function serve() {
  const exitForGood = process.exit;
  keepProcessAlive();
  writeDirectly(process.stdout);
  writeDirectly(process.stderr);
  const control = new net.Socket({ fd: CONTROL_FD });
  let received = Buffer.alloc(0);
  control.on('close', () => exitForGood(1));
  control.on('data', async (part) => {
    received = Buffer.concat([received, part]);
    if (received.length < SIZE_BYTES) return;
    if (received.length < SIZE_BYTES + Number(received.readBigUInt64LE())) return;
    const cell = JSON.parse(received.subarray(SIZE_BYTES));
    received = Buffer.alloc(0);
    // If the cell has broken what this file needs, the host hears of the process's end.
    const code = await run(cell).catch(() => process.kill(process.pid, 'SIGKILL'));
    control.write(cellEnd(code));
  });
}

serve();
