"""A warm request against the host's Python and the baseline runner.

Usage: bench/run warm [ROUNDS [EARLIER]]

EARLIER is the mayfly program of an earlier version, to compare with in the same rounds.
"""

import argparse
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


def main(rounds: int, earlier: str | None) -> bool:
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

        waited_for = list(clients.values())
        for runtime in RUNTIMES if earlier else []:
            policy = write_policy(tempfile.mkdtemp(dir=folder), runtime)
            client = Client(servers.enter_context(serve(policy, program=[str(earlier)]))[0])
            contenders[f"earlier {runtime}"] = client.run
            waited_for.append(client)

        def settle() -> None:
            for client in waited_for:
                client.wait_until_full()
            time.sleep(0.1)

        p50 = report(interleave(contenders, rounds, settle))
    no_slower = [
        judge(
            f"{runtime}, mayfly / earlier",
            p50[f"mayfly {runtime}"] / p50[f"earlier {runtime}"],
            most=1.1,
        )
        for runtime in (RUNTIMES if earlier else [])
    ]
    return all(
        [
            *no_slower,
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
    parser = argparse.ArgumentParser()
    parser.add_argument("rounds", type=int, nargs="?", default=100)
    parser.add_argument("earlier", nargs="?")
    sys.exit(0 if main(**vars(parser.parse_args())) else 1)
