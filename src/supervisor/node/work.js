// Follows the work that a cell has started without awaiting it, such as a timer or a file read.
'use strict';

// A cell may declare a class or a variable with the name of one of these globals.
const { Promise } = globalThis;
const process = require('process');
const timers = require('timers');
const timerPromises = require('timers/promises');

// Work of these kinds ends by itself. Servers and their connections are not among them.
const FINITE_KINDS = /Req|^(Timeout|Immediate|ProcessWrap|PipeWrap|ConnectWrap)$/;
const CHECK_MILLIS = 1;

// The timers of the latest cell that may still fire, each with the function that cancels it.
const cellTimers = new Map();

function countFiniteWork() {
  // Node has this function from version 17.3.
  const kinds = process.getActiveResourcesInfo?.() ?? [];
  return kinds.filter((kind) => FINITE_KINDS.test(kind)).length;
}

// Replaces a global such as setTimeout by one that remembers its timers.
function trackTimers(name, cancel) {
  const start = timers[name];
  const repeats = name === 'setInterval';
  const tracked = (callback, ...others) => {
    if (typeof callback !== 'function') return start(callback, ...others);
    const timer = start(function fire(...values) {
      if (!repeats) cellTimers.delete(timer);
      callback.apply(this, values);
    }, ...others);
    cellTimers.set(timer, cancel);
    // An interval has no end to wait for, so it goes on in the background.
    return repeats ? timer.unref() : timer;
  };
  // util.promisify looks for a property of the original.
  globalThis[name] = Object.setPrototypeOf(tracked, start);
}

trackTimers('setTimeout', timers.clearTimeout);
trackTimers('setInterval', timers.clearInterval);
trackTimers('setImmediate', timers.clearImmediate);

// The same for the usual way to sleep, unless its options give the caller control of the timer.
const sleep = timerPromises.setTimeout;
const trackedTimeout = globalThis.setTimeout;
timerPromises.setTimeout = (millis, value, options) => {
  if (options !== undefined) return sleep(millis, value, options);
  return new Promise((resolve) => trackedTimeout(resolve, millis, value));
};

// Node has no public way to ask whether a timer has been cleared.
function hasPendingTimer() {
  return [...cellTimers.keys()].some((timer) => timer.hasRef() && !timer._destroyed);
}

class Work {
  constructor() {
    cellTimers.clear();
    this.earlierCount = countFiniteWork();
  }

  async finished() {
    // Callbacks that are due, and rejections that nobody handles, get their turn first.
    await new Promise((resolve) => timers.setImmediate(resolve));
    while (countFiniteWork() > this.earlierCount || hasPendingTimer()) {
      await new Promise((resolve) => timers.setTimeout(resolve, CHECK_MILLIS).unref());
    }
  }

  cancelTimers() {
    for (const [timer, cancel] of cellTimers) cancel(timer);
  }
}

module.exports = { Work };
