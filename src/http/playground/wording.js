// The words in which the page describes results and errors.
"use strict";

const LANGUAGE_NAMES = new Map([
  ["python", "Python"], ["javascript", "JavaScript"], ["bash", "Bash"], ["c", "C"], ["cpp", "C++"],
]);

const OMISSION_REASONS = new Map([
  ["too_large", "it does not fit in the policy's limit on returned files"],
  ["too_many", "the run wrote too many files"],
  ["unreadable", "it could not be read"],
  ["name_not_utf8", "its name is not valid UTF-8"],
]);

const languageName = (language) => LANGUAGE_NAMES.get(language) ?? language;
const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const countOf = (count, one, many) => `${count} ${count === 1 ? one : many}`;

function formatSize(bytes) {
  for (const [unit, size] of [["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10]]) {
    if (bytes >= size) return `${Number((bytes / size).toFixed(1))} ${unit}`;
  }
  return countOf(bytes, "byte", "bytes");
}

function describePolicy(policy) {
  const ready = countOf(policy.pool_ready, "sandbox", "sandboxes");
  return `${ready} ready · ${formatSize(policy.memory_bytes)} · ${policy.timeout_ms / 1000} s`;
}

function describeFailure(result) {
  if (result.signal) return `Killed by signal ${result.signal}`;
  if (result.exception) return `Failed with ${result.exception.name.slice(0, 100)}`;
  return `Failed with exit code ${result.exit_code}`;
}

function describeVerdict(result, policy) {
  switch (result.status) {
    case "ok":
      return "Finished";
    case "error":
      return describeFailure(result);
    case "compile_error":
      return "Did not compile";
    case "timeout":
      if (result.step === "compile") return "Stopped: compiling took too long";
      return `Stopped at the time limit of ${policy.timeout_ms / 1000} s`;
    case "memory_limit":
      return `Stopped at the memory limit of ${formatSize(policy.memory_bytes)}`;
    case "output_limit":
      return "Stopped for printing too much";
    case "rejected":
      return "Not run: the policy's scan refused the code";
    default:
      return capitalize(result.status.replaceAll("_", " "));
  }
}

function describeTiming(result, totalMilliseconds) {
  if (result.status === "rejected") return "";
  return [
    `${Math.round(totalMilliseconds)} ms in all`,
    `${result.wall_ms.toFixed(1)} ms in the code`,
    result.warm ? "warm" : "cold",
    result.runtime,
  ].join(" · ");
}

function describeOmittedFile(file) {
  const reason = OMISSION_REASONS.get(file.reason) ?? file.reason;
  return `${file.path} (${formatSize(file.size)}) was left out, because ${reason}.`;
}

// Returns what went wrong, and what to do about it. The server's own words are written for callers
// of its API, so they are replaced where someone on this page has to do something else.
function describeError(error, hasKey) {
  switch (error.code) {
    case "unreachable":
      return ["The server cannot be reached", "Check that it is running. This page keeps trying."];
    case "unauthorized":
      if (hasKey) return ["The server does not know this key", "Check it, or ask for a new one."];
      return ["This server needs a key", "Paste yours into the Key box."];
    case "no_policy":
      return ["This key may use none of the server's policies", "Ask for another key."];
    case "too_many_sessions":
      return ["Too many sessions are open", "Close another tab, or turn off Keep variables."];
    case "session_ended":
      return [capitalize(error.message), "Run the code again to start a new session."];
    default:
      return [capitalize(error.message), error.fix ?? ""];
  }
}
