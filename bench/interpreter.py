"""A plot, a session's first and later runs, and moving files.

Usage: bench/run interpreter [ROUNDS [EARLIER]]

EARLIER is the mayfly program of an earlier version, to compare with in the same rounds.
"""

import argparse
import contextlib
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterable

from common import (
    ANSWER,
    MAYFLY,
    RUNTIMES,
    Contender,
    baseline,
    check_against_earlier,
    check_target,
    host_python,
    report,
    time_interleaved,
)
from serving import Client, Server, memory_mib, serve

PLOT = """
import matplotlib.pyplot as plt
import pandas as pd
squares = pd.Series([i * i for i in range(10)])
squares.plot()
plt.savefig('plot.png')
print(squares.sum())
"""

# A new session runs these in order. The last one makes it load IPython.
FIRST_CELLS = {
    "first cell": "x = 284",
    "first table": "import pandas\npandas.DataFrame({'x': [x]})",
    "first command": "%matplotlib inline\n!true",
    "first magic": "%time x + 1",
}


class Session:
    """A session on a server, with the calls that are timed. Each returns ANSWER if all is well."""

    def __init__(self, client: Client, **options: object) -> None:
        self.client = client
        self.path = "/v1/sessions/" + client.post("/v1/sessions", **options)["id"]
        # With this value, x + 1 is the answer that every contender must give.
        client.post(self.path + "/runs", code="x = 284")

    def evaluate(self) -> str:
        result = self.client.post(self.path + "/runs", code="x + 1")
        return str(result["results"][0]["text/plain"]) + "\n"

    def upload(self, data: bytes) -> str:
        reply = self.client.call("PUT", f"{self.path}/files/{len(data)}", data)
        return ANSWER if reply == b"" else reply[:200].decode()

    def download(self, data: bytes) -> str:
        reply = self.client.call("GET", f"{self.path}/files/{len(data)}")
        return ANSWER if reply == data else reply[:200].decode()


def settle(clients: Iterable[Client], ready: int = 1) -> None:
    for client in clients:
        client.wait_for_full_pool(ready)
    time.sleep(0.1)


def compare_versions(p50: dict[str, float]) -> bool:
    """Compares each of the earlier version's times, if there are any, with this version's."""
    checks = []
    for name, before in p50.items():
        version, _, task = name.partition(", ")
        if version == "earlier":
            checks.append(check_against_earlier(task, p50[f"mayfly, {task}"], before))
    return all(checks)


def time_plots(clients: dict[str, Client], runtime: str, rounds: int) -> bool:
    contenders: dict[str, Contender] = {}
    for version, client in clients.items():
        contenders[f"{version}, plot"] = functools.partial(client.run, PLOT)
    contenders["baseline, plot"] = baseline(
        runtime,
        PLOT,
        "mayfly/data-analysis",
        mem_limit="1g",
        nano_cpus=10**9,
        working_dir="/tmp",
        environment={"HOME": "/tmp", "OMP_NUM_THREADS": "1"},
        tmpfs={"/tmp": "size=16m,uid=65534"},
    )
    p50 = report(time_interleaved(contenders, rounds, lambda: settle(clients.values())))
    gain = p50["baseline, plot"] / p50["mayfly, plot"]
    target = 10 if runtime == "runsc" else 6
    holds = check_target(f"{runtime}, baseline / mayfly", gain, at_least=target)
    return compare_versions(p50) and holds


def time_later_runs(sessions: dict[str, Session], restartable: Session, rounds: int) -> bool:
    contenders: dict[str, Contender] = {"host python3 -c": host_python}
    for version, session in sessions.items():
        contenders[f"{version}, x + 1"] = session.evaluate
    contenders["with restart, x + 1"] = restartable.evaluate
    p50 = report(time_interleaved(contenders, rounds))
    checks = [compare_versions(p50)]
    for name in ("mayfly, x + 1", "with restart, x + 1"):
        ratio = p50[name] / p50["host python3 -c"]
        checks.append(check_target(f"{name} / host python", ratio, at_most=0.25))
    return all(checks)


def time_first_cells(client: Client, rounds: int) -> None:
    """Prints what a session pays once: for its opening, and for the first cell of each kind."""
    times: dict[str, list[float]] = {name: [] for name in ("opening", *FIRST_CELLS)}
    for _ in range(rounds):
        settle([client], ready=2)
        start = time.perf_counter()
        path = "/v1/sessions/" + client.post("/v1/sessions")["id"]
        times["opening"].append(time.perf_counter() - start)
        # The pool replaces the sandbox that the session took, which would slow the cells down.
        settle([client], ready=2)
        for name, code in FIRST_CELLS.items():
            start = time.perf_counter()
            result = client.post(path + "/runs", code=code)
            times[name].append(time.perf_counter() - start)
            if result["status"] != "ok":
                sys.exit(f"the {name} failed: {result['stderr']}")
        client.call("DELETE", path)
    for name, seconds in times.items():
        print(f"a session's {name}: p50 {statistics.median(seconds) * 1000:.1f} ms")


def check_memory_for_files(session: Session, pid: int, files: dict[int, bytes]) -> bool:
    """Checks that moving a file takes memory in proportion to its size."""
    per_byte = {}
    for megabytes, data in files.items():
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # This resets the peak, VmHWM.
        before = memory_mib(pid)
        session.upload(data)
        session.download(data)
        per_byte[megabytes] = (memory_mib(pid, "VmHWM") - before) * 2**20 / len(data)
    peaks = [f"{value:.1f} at {megabytes} MB" for megabytes, value in per_byte.items()]
    print("the server's peak memory for each byte:", *peaks)
    ratio = per_byte[20] / per_byte[5]
    return check_target("memory for each byte, 20 MB / 5 MB", ratio, at_most=1.25)


def time_files(sessions: dict[str, Session], files: dict[int, bytes], rounds: int) -> bool:
    """Checks that moving a file takes time in proportion to its size."""
    contenders: dict[str, Contender] = {}
    for version, session in sessions.items():
        for megabytes, data in files.items():
            session.upload(data)
            contenders[f"{version}, PUT {megabytes} MB"] = functools.partial(session.upload, data)
            contenders[f"{version}, GET {megabytes} MB"] = functools.partial(session.download, data)
    p50 = report(time_interleaved(contenders, rounds))

    checks = [compare_versions(p50)]
    for method in ("PUT", "GET"):
        ratio = (p50[f"mayfly, {method} 20 MB"] / 20) / (p50[f"mayfly, {method} 5 MB"] / 5)
        what = f"{method}, time for each byte, 20 MB / 5 MB"
        checks.append(check_target(what, ratio, at_most=1.25))
    return all(checks)


def measure(servers: dict[str, Server], runtime: str, rounds: int) -> bool:
    clients = {version: Client(server.port) for version, server in servers.items()}
    checks = [time_plots(clients, runtime, rounds)]

    settle(clients.values())
    sessions = {version: Session(client) for version, client in clients.items()}
    restartable = Session(clients["mayfly"], restart=True)
    # From the first session on, the pool also keeps a sandbox for sessions.
    settle(clients.values(), ready=2)
    checks.append(time_later_runs(sessions, restartable, 20 * rounds))
    time_first_cells(clients["mayfly"], rounds)

    files = {megabytes: os.urandom(megabytes * 10**6) for megabytes in (5, 20)}
    checks.append(check_memory_for_files(sessions["mayfly"], servers["mayfly"].pid, files))
    checks.append(time_files(sessions, files, rounds))
    return all(checks)


def main(rounds: int, earlier: str | None) -> bool:
    subprocess.run(["scripts/build-image", "data-analysis"], check=True)
    programs = {"mayfly": MAYFLY}
    if earlier:
        programs["earlier"] = earlier
    checks = []
    for runtime in RUNTIMES:
        print(f"== {runtime}")
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            servers = {}
            for version, program in programs.items():
                policy = Path(folder, f"{version}.yaml")
                policy.write_text(f"version: 1\nextends: data-analysis\nruntime: {runtime}\n")
                server = serve(str(policy), pool=1, program=[program])
                servers[version] = stack.enter_context(server)
            checks.append(measure(servers, runtime, rounds))
    return all(checks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("rounds", type=int, nargs="?", default=10)
    parser.add_argument("earlier", nargs="?")
    sys.exit(0 if main(**vars(parser.parse_args())) else 1)
