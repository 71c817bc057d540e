"""Runs a second with 8 callers and a drained pool, and the server's memory over many runs.

Usage: bench/run sustained [BATCHES [MEMORY_RUNS]]
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from common import ANSWER, RUNTIMES, Contender, baseline, check_target, write_policy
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


def check_rate(folder: str, runtime: str, batches: int) -> bool:
    mayfly_seconds = 0.0
    baseline_seconds = 0.0
    with serve(write_policy(folder, runtime)) as server:
        for _ in range(batches):
            mayfly_seconds += time_served_runs(server.port, BATCH)
            baselines = [baseline(runtime) for _ in range(CALLERS)]
            baseline_seconds += time_concurrent_runs(BATCH, baselines)
    mayfly_rate = batches * BATCH / mayfly_seconds
    baseline_rate = batches * BATCH / baseline_seconds
    print(f"{runtime}: mayfly {mayfly_rate:.1f} runs/s, baseline {baseline_rate:.1f} runs/s")
    return check_target(f"{runtime}, mayfly / baseline", mayfly_rate / baseline_rate, at_least=1.0)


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


def main(batches: int = 3, memory_runs: int = 3000) -> bool:
    checks = []
    with tempfile.TemporaryDirectory() as folder:
        if batches:
            for runtime in RUNTIMES:
                checks.append(check_rate(folder, runtime, batches))
        if memory_runs:
            checks.append(check_memory(folder, memory_runs))
    return all(checks)


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
