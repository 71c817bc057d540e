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
    check_against_earlier,
    check_target,
    host_python,
    report,
    time_interleaved,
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
        clients = {}
        for runtime in RUNTIMES:
            server = servers.enter_context(serve(write_policy(folder, runtime)))
            clients[runtime] = Client(server.port)
        report_idle_memory()
        contenders: dict[str, Contender] = {"host python3 -c": host_python}
        for runtime, client in clients.items():
            contenders[f"mayfly {runtime}"] = client.run
            contenders[f"baseline {runtime}"] = baseline(runtime)

        all_clients = list(clients.values())
        if earlier:
            for runtime in RUNTIMES:
                policy = write_policy(tempfile.mkdtemp(dir=folder), runtime)
                server = servers.enter_context(serve(policy, program=[earlier]))
                client = Client(server.port)
                contenders[f"earlier {runtime}"] = client.run
                all_clients.append(client)

        def settle() -> None:
            for client in all_clients:
                client.wait_for_full_pool()
            time.sleep(0.1)

        p50 = report(time_interleaved(contenders, rounds, settle))

    checks = []
    if earlier:
        for runtime in RUNTIMES:
            now, before = p50[f"mayfly {runtime}"], p50[f"earlier {runtime}"]
            checks.append(check_against_earlier(runtime, now, before))
    against_host = p50["mayfly runsc"] / p50["host python3 -c"]
    checks.append(check_target("runsc, mayfly / host python", against_host, at_most=1.0))
    for runtime, target in (("runsc", 30), ("runc", 25)):
        gain = p50[f"baseline {runtime}"] / p50[f"mayfly {runtime}"]
        checks.append(check_target(f"{runtime}, baseline / mayfly", gain, at_least=target))
    return all(checks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("rounds", type=int, nargs="?", default=100)
    parser.add_argument("earlier", nargs="?")
    sys.exit(0 if main(**vars(parser.parse_args())) else 1)
