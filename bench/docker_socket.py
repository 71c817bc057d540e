"""The baseline runner through mayfly's Docker socket, against the same runner on the engine itself.

Usage: bench/run docker_socket [ROUNDS [BATCHES]]

ROUNDS times single runs, with a full pool. BATCHES measures the sustained rate, with `--engine oci`
behind the socket. Give 0 to leave either out.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from unittest import mock

from common import (
    IMAGE,
    JOB,
    MAYFLY,
    RUNTIMES,
    Contender,
    baseline,
    check_target,
    report,
    time_interleaved,
    write_policy,
)
from serving import POOL, Client, serve
from sustained import BATCH, CALLERS, time_concurrent_runs

# The server starts Python ahead for `python -c`. It cannot do that for any other command.
JOBS = {"python": JOB, "sh": "echo $((15 * 19))"}
TARGET = 5


class SocketServer:
    """A server with a Docker socket. Its HTTP port serves only to watch the pool."""

    def __init__(self, stack: contextlib.ExitStack, runtime: str, *flags: str) -> None:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="mayfly-", dir="/tmp"))
        self.runtime = runtime
        self.socket = f"{folder}/docker.sock"
        policy = write_policy(folder, runtime)
        server = stack.enter_context(serve(policy, f"--docker-socket={self.socket}", *flags))
        self.port = server.port
        self.interpreters: set[str] = set()

    def runner(self, interpreter: str = "python") -> Contender:
        """Returns the baseline runner, with nothing changed but DOCKER_HOST."""
        with mock.patch.dict(os.environ, DOCKER_HOST=f"unix://{self.socket}"):
            run = baseline(self.runtime, JOBS[interpreter], interpreter=interpreter)
        if interpreter not in self.interpreters:
            run()  # The pool learns of a kind of container from the first one.
            self.interpreters.add(interpreter)
        return run

    def wait_for_full_pool(self) -> None:
        # One more kind is kept ready for the HTTP port.
        kinds = len(self.interpreters) + 1
        Client(self.port).wait_for_full_pool(POOL * kinds)


def noting_cpu_time(contender: Contender, milliseconds: list[float]) -> Contender:
    """Notes the client's own CPU time in each run, which no server can shorten."""

    def run() -> str:
        start = time.thread_time()
        output = contender()
        milliseconds.append((time.thread_time() - start) * 1000)
        return output

    return run


def check_latency(runtime: str, rounds: int) -> bool:
    client_cpu: dict[str, list[float]] = {interpreter: [] for interpreter in JOBS}
    with contextlib.ExitStack() as stack:
        server = SocketServer(stack, runtime)
        contenders = {}
        for interpreter, job in JOBS.items():
            name = f"{runtime} {interpreter}"
            runner = server.runner(interpreter)
            contenders[f"socket {name}"] = noting_cpu_time(runner, client_cpu[interpreter])
            contenders[f"engine {name}"] = baseline(runtime, job, interpreter=interpreter)

        def settle() -> None:
            server.wait_for_full_pool()
            time.sleep(0.1)

        p50 = report(time_interleaved(contenders, rounds, settle))

    checks = []
    for interpreter in JOBS:
        name = f"{runtime} {interpreter}"
        in_client = statistics.median(client_cpu[interpreter])
        print(f"socket {name}, the client's own CPU time: {in_client:.1f} ms")
        gain = p50[f"engine {name}"] / p50[f"socket {name}"]
        checks.append(check_target(f"{name}, engine / socket", gain, at_least=TARGET))
    return all(checks)


def report_sustained_rate(runtime: str, batches: int) -> None:
    seconds = {"socket with --engine oci": 0.0, "engine": 0.0}
    with contextlib.ExitStack() as stack:
        server = SocketServer(stack, runtime, "--engine=oci")
        through_socket = [server.runner() for _ in range(CALLERS)]
        on_engine = [baseline(runtime) for _ in range(CALLERS)]
        server.wait_for_full_pool()
        for _ in range(batches):
            # The time includes the refill of the sandboxes that the pool had ready.
            start = time.perf_counter()
            time_concurrent_runs(BATCH, through_socket)
            server.wait_for_full_pool()
            seconds["socket with --engine oci"] += time.perf_counter() - start
            seconds["engine"] += time_concurrent_runs(BATCH, on_engine)
    for name, taken in seconds.items():
        print(f"{runtime}, {name}: {batches * BATCH / taken:.1f} runs/s")


def main(rounds: int, batches: int) -> bool:
    checks = [check_latency(runtime, rounds) for runtime in RUNTIMES if rounds]
    if batches:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["MAYFLY_CACHE"] = cache
            subprocess.run([MAYFLY, "image", "import", IMAGE], check=True)
            for runtime in RUNTIMES:
                report_sustained_rate(runtime, batches)
    return all(checks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("rounds", type=int, nargs="?", default=100)
    parser.add_argument("batches", type=int, nargs="?", default=3)
    sys.exit(0 if main(**vars(parser.parse_args())) else 1)
