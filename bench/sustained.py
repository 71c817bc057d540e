"""Runs a second with 8 callers and a drained pool, and the server's memory over many runs.

Usage: bench/run sustained [BATCHES [MEMORY_RUNS]]
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from common import ANSWER, RUNTIMES, Contender, baseline, judge, write_policy
from serving import Client, memory_mib, serve

CALLERS = 8
BATCH = 64


def seconds_for(runs: int, callers: list[Contender]) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(len(callers)) as pool:
        answers = pool.map(lambda call: {call() for _ in range(runs // len(callers))}, callers)
        if any(answer != {ANSWER} for answer in answers):
            raise SystemExit("a run gave the wrong answer")
    return time.perf_counter() - start


def served_seconds(port: int, runs: int) -> float:
    """Until the pool is full again, so that what it had ready is paid for."""
    start = time.perf_counter()
    seconds_for(runs, [Client(port).run for _ in range(CALLERS)])
    Client(port).wait_until_full()
    return time.perf_counter() - start


def main(batches: int = 3, memory_runs: int = 3000) -> bool:
    held = []
    with tempfile.TemporaryDirectory() as folder:
        for runtime in RUNTIMES if batches else []:
            ours = theirs = 0.0
            with serve(write_policy(folder, runtime)) as (port, _):
                for _ in range(batches):
                    ours += served_seconds(port, BATCH)
                    theirs += seconds_for(BATCH, [baseline(runtime) for _ in range(CALLERS)])
            runs = batches * BATCH
            print(
                f"{runtime}: mayfly {runs / ours:.1f} runs/s, baseline {runs / theirs:.1f} runs/s"
            )
            held.append(judge(f"{runtime}, mayfly / baseline", theirs / ours, least=1.0))
        if memory_runs:
            with serve(write_policy(folder, "runc")) as (port, pid):
                sizes = []
                for _ in range(5):
                    served_seconds(port, memory_runs // 5)
                    sizes.append(memory_mib(pid))
            print(
                f"the server's MiB after each {memory_runs // 5} runs:",
                *(f"{s:.1f}" for s in sizes),
            )
            held.append(judge("the server's memory, MiB", max(sizes), most=40))
            held.append(judge("last / first", sizes[-1] / sizes[0], most=1.05))
    return all(held)


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
