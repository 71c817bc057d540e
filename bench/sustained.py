"""Runs a second with 8 callers and a drained pool, and the server's memory over many runs.

Usage: bench/run sustained [BATCHES [MEMORY_RUNS [EARLIER]]]

EARLIER is the mayfly program of an earlier version, to compare with in the same rounds.
"""

import argparse
import contextlib
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from common import (
    ANSWER,
    MAYFLY,
    RUNTIMES,
    Contender,
    baseline,
    check_against_earlier,
    check_target,
    write_policy,
)
from serving import Client, memory_mib, serve

CALLERS = 8
BATCH = 64
MEMORY_SAMPLES = 5


def time_concurrent_runs(runs: int, callers: list[Contender]) -> float:
    """Divides the runs among the callers, each on its own thread, and returns the seconds taken."""

    def distinct_answers(caller: Contender) -> set[str]:
        return {caller() for _ in range(runs // len(callers))}

    start = time.perf_counter()
    with ThreadPoolExecutor(len(callers)) as threads:
        for answers in threads.map(distinct_answers, callers):
            if answers != {ANSWER}:
                raise SystemExit("a run gave the wrong answer")
    return time.perf_counter() - start


def time_served_runs(port: int, runs: int) -> float:
    """Times the runs, including the refill of the sandboxes that the pool had ready."""
    start = time.perf_counter()
    time_concurrent_runs(runs, [Client(port).run for _ in range(CALLERS)])
    Client(port).wait_for_full_pool()
    return time.perf_counter() - start


def check_rate(folder: str, runtime: str, batches: int, earlier: str | None) -> bool:
    programs = {"mayfly": MAYFLY}
    if earlier:
        programs["earlier"] = earlier
    seconds = dict.fromkeys([*programs, "baseline"], 0.0)

    with contextlib.ExitStack() as servers:
        ports = []
        for name, program in programs.items():
            policy = write_policy(tempfile.mkdtemp(dir=folder), runtime)
            server = servers.enter_context(serve(policy, program=[program]))
            ports.append((name, server.port))
        for _ in range(batches):
            for name, port in ports:
                seconds[name] += time_served_runs(port, BATCH)
            # The servers take turns to go first.
            ports.reverse()
            baselines = [baseline(runtime) for _ in range(CALLERS)]
            seconds["baseline"] += time_concurrent_runs(BATCH, baselines)

    rates = {name: batches * BATCH / taken for name, taken in seconds.items()}
    print(f"{runtime}:", ", ".join(f"{name} {rate:.1f} runs/s" for name, rate in rates.items()))
    gain = rates["mayfly"] / rates["baseline"]
    checks = [check_target(f"{runtime}, mayfly / baseline", gain, at_least=1.0)]
    if earlier:
        what = f"{runtime}, time for each run"
        checks.append(check_against_earlier(what, seconds["mayfly"], seconds["earlier"]))
    return all(checks)


def check_memory(folder: str, runs: int) -> bool:
    runs_per_sample = runs // MEMORY_SAMPLES
    sizes = []
    with serve(write_policy(folder, "runc")) as server:
        for _ in range(MEMORY_SAMPLES):
            time_served_runs(server.port, runs_per_sample)
            sizes.append(memory_mib(server.pid))
    shown = " ".join(f"{size:.1f}" for size in sizes)
    print(f"the server's MiB after each {runs_per_sample} runs: {shown}")
    is_small = check_target("the server's memory, MiB", max(sizes), at_most=40)
    is_steady = check_target("last / first", sizes[-1] / sizes[0], at_most=1.05)
    return is_small and is_steady


def main(batches: int, memory_runs: int, earlier: str | None) -> bool:
    checks = []
    with tempfile.TemporaryDirectory() as folder:
        if batches:
            for runtime in RUNTIMES:
                checks.append(check_rate(folder, runtime, batches, earlier))
        if memory_runs:
            checks.append(check_memory(folder, memory_runs))
    return all(checks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("batches", type=int, nargs="?", default=3)
    parser.add_argument("memory_runs", type=int, nargs="?", default=3000)
    parser.add_argument("earlier", nargs="?")
    sys.exit(0 if main(**vars(parser.parse_args())) else 1)
