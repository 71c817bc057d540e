"""The rate of `runtime: fork` against Python with no sandbox, and the server's own CPU time.

Usage: bench/run fork [RUNS [PANDAS_RUNS]]
"""

import contextlib
import dataclasses
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator

from backends import busy_seconds
from common import JOB, MAYFLY, Contender, check_target, host_python, write_policy
from serving import Client, Server, serve
from sustained import CALLERS, time_concurrent_runs

ROUNDS = 5
PANDAS_JOB = "import pandas; print((pandas.Series(range(10)) ** 2).sum())"


@dataclasses.dataclass
class Tally:
    runs: int = 0
    seconds: float = 0
    host_cpu_seconds: float = 0

    @contextlib.contextmanager
    def timing(self, runs: int) -> Iterator[None]:
        busy_before, start = busy_seconds(), time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start
        self.host_cpu_seconds += busy_seconds() - busy_before
        self.runs += runs

    @property
    def rate(self) -> float:
        return self.runs / self.seconds

    def __str__(self) -> str:
        cpu_ms = 1000 * self.host_cpu_seconds / self.runs
        return f"{self.runs} runs, {self.rate:.1f} a second, {cpu_ms:.1f} ms of the host's CPU each"


def cpu_seconds_of(pid: int) -> float:
    """Returns the CPU time of the process's threads, without that of its children."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system = fields[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def caller_of(server: Server, job: str) -> Contender:
    client = Client(server.port)
    return lambda: client.run(job)


def compare(server: Server, job: str, runs: int, bare: Contender, bare_runs: int) -> float:
    """Takes turns between the two, and returns mayfly's rate as a multiple of the other's."""
    batch = -(-runs // (ROUNDS * CALLERS)) * CALLERS
    bare_batch = -(-bare_runs // (ROUNDS * CALLERS)) * CALLERS
    forked, unsandboxed = Tally(), Tally()
    for _ in range(ROUNDS):
        with forked.timing(batch):
            time_concurrent_runs(batch, [caller_of(server, job) for _ in range(CALLERS)])
            Client(server.port).wait_for_full_pool()
        # The kernel frees the last namespaces a little later, which must not slow the other side.
        time.sleep(0.2)
        with unsandboxed.timing(bare_batch):
            time_concurrent_runs(bare_batch, [bare] * CALLERS)
    print(f"  fork:       {forked}\n  no sandbox: {unsandboxed}")
    return forked.rate / unsandboxed.rate


def check_plain_job(folder: str, runs: int) -> list[bool]:
    print(JOB)
    with serve(write_policy(folder, "fork")) as server:
        cpu_before = cpu_seconds_of(server.pid)
        gain = compare(server, JOB, runs, host_python, runs)
        server_ms = 1000 * (cpu_seconds_of(server.pid) - cpu_before) / runs
    return [
        check_target("fork / no sandbox", gain, at_least=1.0),
        check_target("the server's own CPU time for a run, ms", server_ms, at_most=1.0),
    ]


def unpack_data_analysis(folder: str) -> Path:
    """Puts the image into the cache, which is in the folder, and returns its root."""
    subprocess.run([MAYFLY, "image", "import", "mayfly/data-analysis"], check=True)
    (pandas,) = Path(folder).glob("cache/images/*/root/usr/lib/python3/dist-packages/pandas")
    return pandas.parents[4]


def in_image(root: Path, job: str) -> Contender:
    """The host may have no pandas, so the job runs on the image's files, with no sandbox."""
    command = ["/usr/sbin/chroot", str(root), "/usr/bin/python3", "-c", job]
    return lambda: subprocess.check_output(command, env={"OPENBLAS_NUM_THREADS": "1"}, text=True)


def check_pandas_job(folder: str, runs: int) -> bool:
    print(PANDAS_JOB)
    policy = Path(folder, "pandas.yaml")
    policy.write_text("version: 1\nextends: data-analysis\nruntime: fork\n")
    bare = in_image(unpack_data_analysis(folder), PANDAS_JOB)
    with serve(str(policy)) as server:
        # Without a template each run takes so long that a tenth of the runs gives a steady rate.
        gain = compare(server, PANDAS_JOB, runs, bare, runs // 10)
    return check_target("pandas, fork / no sandbox", gain, at_least=5)


def main(runs: int = 4000, pandas_runs: int = 2000) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MAYFLY_CACHE"] = f"{folder}/cache"
        checks = check_plain_job(folder, runs) if runs else []
        if pandas_runs:
            checks.append(check_pandas_job(folder, pandas_runs))
    return all(checks)


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
