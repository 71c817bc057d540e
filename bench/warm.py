"""A warm request against the host's Python and the baseline runner.

Usage: bench/run warm [ROUNDS]
"""

import contextlib
import statistics
import sys
import tempfile
import time

import docker

from common import (
    RUNTIMES,
    Contender,
    baseline,
    host_python,
    interleave,
    judge,
    report,
    write_policy,
)
from serving import Client, serve


def report_idle_memory() -> None:
    api = docker.from_env(version="auto").api
    usage: dict[str, list[int]] = {runtime: [] for runtime in RUNTIMES}
    for container in api.containers():
        stats = api.get(f"{api.base_url}/containers/{container['Id']}/stats?stream=0&one-shot=1")
        runtime = api.inspect_container(container)["HostConfig"]["Runtime"]
        usage[runtime].append(stats.json()["memory_stats"]["usage"])
    for runtime, sizes in usage.items():
        print(f"{runtime}, one idle sandbox's cgroup: {statistics.median(sizes) / 2 ** 20:.1f} MiB")


def main(rounds: int = 100) -> bool:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as servers:
        clients = {
            runtime: Client(servers.enter_context(serve(write_policy(folder, runtime)))[0])
            for runtime in RUNTIMES
        }
        report_idle_memory()
        contenders: dict[str, Contender] = {"host python3 -c": host_python}
        for runtime, client in clients.items():
            contenders[f"mayfly {runtime}"] = client.run
            contenders[f"baseline {runtime}"] = baseline(runtime)

        def settle() -> None:
            for client in clients.values():
                client.wait_until_full()
            time.sleep(0.1)

        p50 = report(interleave(contenders, rounds, settle))
    return all(
        [
            judge(
                "runsc, mayfly / host python",
                p50["mayfly runsc"] / p50["host python3 -c"],
                most=1.0,
            ),
            judge(
                "runsc, baseline / mayfly", p50["baseline runsc"] / p50["mayfly runsc"], least=30
            ),
            judge("runc, baseline / mayfly", p50["baseline runc"] / p50["mayfly runc"], least=25),
        ]
    )


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
