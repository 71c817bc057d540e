"""What the callers got, and whether the audit log agrees."""

import collections
import hashlib
import json
import threading

# The outcome of an operation for which the engine was too slow, at a time without any fault.
SLOW_ENGINE = "a slow engine, and no fault"


class Failed(Exception):
    """mayfly gave an error, or no reply. That is right only if a fault explains it."""

    def __init__(self, outcome, details="", code=None):
        """`code` is the error's, if the audit log must have it."""
        super().__init__(outcome, details)
        self.outcome, self.code = outcome, code


class Wrong(Exception):
    """A reply that no fault can explain."""


def expect(reply, **wanted):
    if any(reply[name] != value for name, value in wanted.items()):
        got = {name: reply[name] for name in wanted}
        raise Wrong(f"wanted {wanted}, and got {got} in {reply}"[:2000])


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def name_in_log(start):
    """Returns what a caller knows a run by."""
    if start.get("exec"):
        return f"{start['container']}/{start['args'][-1]}"
    if "container" in start:
        return start["container"]
    if "process" in start:
        return f"{start['session']}/{start['process']}"
    return start["id"]


def summary_in_log(result):
    if "cases" in result:
        return result["status"], result["passed"]
    return result["status"], result["stdout"]["sha256"]


class Replies:
    """Thread-safe."""

    def __init__(self):
        self.outcomes = collections.defaultdict(collections.Counter)
        self.wrong = []
        self.results = {}
        self.error_codes = collections.Counter()
        self.lock = threading.Lock()

    def count(self, job, outcome, operations=1):
        with self.lock:
            self.outcomes[job.policy][outcome] += operations

    def note_wrong(self, job, why):
        print(f"WRONG: {job}: {why}", flush=True)
        self.count(job, "wrong")
        self.wrong.append(f"{job}: {why}")

    def note_result(self, name, summary):
        self.results[name] = summary

    def note_error(self, code):
        with self.lock:
            self.error_codes[code] += 1

    def missing_from(self, log_files):
        """Returns the results that the log lacks or has otherwise, and the errors that it lacks."""
        names, results, error_codes = {}, {}, collections.Counter()
        for file in log_files:
            for text in file.read_text().splitlines():
                line = json.loads(text)
                if line["event"] == "start":
                    names[line["id"]] = name_in_log(line)
                elif line["event"] == "result":
                    results[names[line["id"]]] = summary_in_log(line)
                elif line["event"] in ("error", "refused"):
                    error_codes[line["error"]["code"]] += 1
        missing = [
            f"{name}: the caller got {summary}, and the log has {results.get(name)}"
            for name, summary in self.results.items()
            if results.get(name) != summary
        ]
        lacking = self.error_codes - error_codes
        return missing + [f"{count} errors {code}" for code, count in lacking.items()]
