"""A plot, a session's later run, and moving files. Usage: bench/run interpreter [ROUNDS]"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import (
    ANSWER,
    RUNTIMES,
    Contender,
    baseline,
    check_target,
    host_python,
    report,
    time_interleaved,
)
from serving import Client, memory_mib, serve

PLOT = """
import matplotlib.pyplot as plt
import pandas as pd
squares = pd.Series([i * i for i in range(10)])
squares.plot()
plt.savefig('plot.png')
print(squares.sum())
"""


def time_plots(client: Client, runtime: str, rounds: int) -> bool:
    baseline_plot = baseline(
        runtime,
        PLOT,
        "mayfly/data-analysis",
        mem_limit="1g",
        nano_cpus=10**9,
        working_dir="/tmp",
        environment={"HOME": "/tmp", "OMP_NUM_THREADS": "1"},
        tmpfs={"/tmp": "size=16m,uid=65534"},
    )
    contenders = {"mayfly, plot": lambda: client.run(PLOT), "baseline, plot": baseline_plot}
    p50 = report(time_interleaved(contenders, rounds, lambda: settle(client)))
    gain = p50["baseline, plot"] / p50["mayfly, plot"]
    target = 10 if runtime == "runsc" else 6
    return check_target(f"{runtime}, baseline / mayfly", gain, at_least=target)


def settle(client: Client) -> None:
    client.wait_for_full_pool(1)
    time.sleep(0.1)


def time_later_runs(client: Client, session: str, rounds: int) -> bool:
    def later_run() -> str:
        result = client.post(session + "/runs", code="x + 1")
        return str(result["results"][0]["text/plain"]) + "\n"

    # With this value, x + 1 is the answer that every contender must give.
    client.post(session + "/runs", code="x = 284")
    contenders = {"session, x + 1": later_run, "host python3 -c": host_python}
    p50 = report(time_interleaved(contenders, rounds))
    ratio = p50["session, x + 1"] / p50["host python3 -c"]
    return check_target("session / host python", ratio, at_most=0.25)


def time_files(client: Client, session: str, pid: int, rounds: int) -> bool:
    """Checks that moving a file takes time and memory in proportion to its size."""

    def transfer(method: str, data: bytes) -> str:
        """Returns ANSWER if the server's reply is right, and otherwise the start of that reply."""
        path = f"{session}/files/{len(data)}"
        if method == "PUT":
            reply = client.call(method, path, data)
            expected = b""
        else:
            reply = client.call(method, path)
            expected = data
        return ANSWER if reply == expected else reply[:200].decode()

    files = {megabytes: os.urandom(megabytes * 10**6) for megabytes in (5, 20)}
    memory_per_byte = {}
    for megabytes, data in files.items():
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # This resets the peak, VmHWM.
        before = memory_mib(pid)
        transfer("PUT", data)
        transfer("GET", data)
        memory_per_byte[megabytes] = (memory_mib(pid, "VmHWM") - before) * 2**20 / len(data)

    contenders: dict[str, Contender] = {}
    for method in ("PUT", "GET"):
        for megabytes, data in files.items():
            contenders[f"{method} {megabytes} MB"] = functools.partial(transfer, method, data)
    p50 = report(time_interleaved(contenders, rounds))
    peaks = [f"{value:.1f} at {megabytes} MB" for megabytes, value in memory_per_byte.items()]
    print("the server's peak memory for each byte:", *peaks)

    memory_ratio = memory_per_byte[20] / memory_per_byte[5]
    checks = [check_target("memory for each byte, 20 MB / 5 MB", memory_ratio, at_most=1.25)]
    for method in ("PUT", "GET"):
        time_ratio = (p50[f"{method} 20 MB"] / 20) / (p50[f"{method} 5 MB"] / 5)
        what = f"{method}, time for each byte, 20 MB / 5 MB"
        checks.append(check_target(what, time_ratio, at_most=1.25))
    return all(checks)


def main(rounds: int = 10) -> bool:
    subprocess.run(["scripts/build-image", "data-analysis"], check=True)
    checks = []
    with tempfile.TemporaryDirectory() as folder:
        for runtime in RUNTIMES:
            print(f"== {runtime}")
            policy = Path(folder, f"{runtime}.yaml")
            policy.write_text(f"version: 1\nextends: data-analysis\nruntime: {runtime}\n")
            with serve(str(policy), pool=1) as (port, pid):
                client = Client(port)
                checks.append(time_plots(client, runtime, rounds))
                settle(client)
                session = "/v1/sessions/" + client.post("/v1/sessions")["id"]
                settle(client)
                checks.append(time_later_runs(client, session, 20 * rounds))
                checks.append(time_files(client, session, pid, rounds))
    return all(checks)


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
