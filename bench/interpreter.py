"""A plot, a session's later run, and moving files. Usage: bench/run interpreter [ROUNDS]"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import ANSWER, RUNTIMES, baseline, host_python, interleave, judge, report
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
    theirs = baseline(
        runtime,
        PLOT,
        "mayfly/data-analysis",
        mem_limit="1g",
        nano_cpus=10**9,
        working_dir="/tmp",
        environment={"HOME": "/tmp", "OMP_NUM_THREADS": "1"},
        tmpfs={"/tmp": "size=16m,uid=65534"},
    )
    p50 = report(
        interleave(
            {"mayfly, plot": lambda: client.run(PLOT), "baseline, plot": theirs},
            rounds,
            lambda: settle(client),
        )
    )
    return judge(
        f"{runtime}, baseline / mayfly",
        p50["baseline, plot"] / p50["mayfly, plot"],
        least=10 if runtime == "runsc" else 6,
    )


def settle(client: Client) -> None:
    client.wait_until_full(1)
    time.sleep(0.1)


def time_later_runs(client: Client, session: str, rounds: int) -> bool:
    def later() -> str:
        return str(client.post(session + "/runs", code="x + 1")["results"][0]["text/plain"]) + "\n"

    client.post(session + "/runs", code="x = 284")
    p50 = report(interleave({"session, x + 1": later, "host python3 -c": host_python}, rounds))
    return judge("session / host python", p50["session, x + 1"] / p50["host python3 -c"], most=0.25)


def time_files(client: Client, session: str, pid: int, rounds: int) -> bool:
    def move(method: str, data: bytes) -> str:
        path = f"{session}/files/{len(data)}"
        reply = client.call(method, path, data if method == "PUT" else None)
        return ANSWER if reply == (b"" if method == "PUT" else data) else reply[:200].decode()

    files = {size: os.urandom(size * 10**6) for size in (5, 20)}
    growth = {}
    for size, data in files.items():
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
        before = memory_mib(pid)
        move("PUT", data)
        move("GET", data)
        growth[size] = (memory_mib(pid, "VmHWM") - before) * 2**20 / len(data)
    p50 = report(
        interleave(
            {
                f"{method} {size} MB": functools.partial(move, method, data)
                for method in ("PUT", "GET")
                for size, data in files.items()
            },
            rounds,
        )
    )
    print(
        "the server's peak memory for each byte:",
        *(f"{g:.1f} at {s} MB" for s, g in growth.items()),
    )
    return all(
        [
            judge("memory for each byte, 20 MB / 5 MB", growth[20] / growth[5], most=1.25),
            *(
                judge(
                    f"{method}, time for each byte, 20 MB / 5 MB",
                    p50[f"{method} 20 MB"] / p50[f"{method} 5 MB"] / 4,
                    most=1.25,
                )
                for method in ("PUT", "GET")
            ),
        ]
    )


def main(rounds: int = 10) -> bool:
    subprocess.run(["scripts/build-image", "data-analysis"], check=True)
    held = []
    with tempfile.TemporaryDirectory() as folder:
        for runtime in RUNTIMES:
            print(f"== {runtime}")
            policy = Path(folder, f"{runtime}.yaml")
            policy.write_text(f"version: 1\nextends: data-analysis\nruntime: {runtime}\n")
            with serve(str(policy), pool=1) as (port, pid):
                client = Client(port)
                held.append(time_plots(client, runtime, rounds))
                settle(client)
                session = "/v1/sessions/" + client.post("/v1/sessions")["id"]
                settle(client)
                held.append(time_later_runs(client, session, 20 * rounds))
                held.append(time_files(client, session, pid, rounds))
    return all(held)


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
