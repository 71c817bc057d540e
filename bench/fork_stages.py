"""Where the host's CPU time goes in a run under `runtime: fork`, by perf's samples of all cores.

Usage: bench/run fork_stages [RUNS]
"""

import collections
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from typing import Iterator, NamedTuple

from common import JOB, write_policy
from fork import caller_of
from serving import serve
from sustained import CALLERS, time_concurrent_runs

SAMPLES_A_SECOND = 2000
# The first stage that has a function on a sample's stack gets the sample.
KERNEL_STAGES = {
    "tear-down: freeing in the background": "rcu_core|worker_thread|kthread_worker|rcu_gp_",
    "tear-down: the processes' exits": "do_exit",
    "cgroups": "cgroup_mkdir|cgroup_rmdir|cgroup_file_write",
    "the network namespace": "copy_net_ns|devinet_ioctl",
    "the other namespaces": "ksys_unshare|copy_pid_ns|_sys_setns|ns_get_path",
    "mounts": "_sys_mount|_sys_umount|_sys_pivot_root",
    "the system-call filters": "do_seccomp",
    "the forks": "kernel_clone",
}
# Any other sample goes by the name of its thread.
STAGES_OF_THREADS = {
    "supervisor": "the supervisor",
    "python3": "Python",
    "mayfly": "the server: the pool",
    "MHD-": "the server: HTTP, the run and the log",
}


class Sample(NamedTuple):
    thread: str
    pid: int
    in_kernel: bool
    stack: str


def read_samples(path: str) -> Iterator[Sample]:
    command = ["perf", "script", "--input", path, "--fields", "comm,pid,ip,sym"]
    text = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    for record in text.strip().split("\n\n"):
        heading, _, stack = record.partition("\n")
        thread, pid = heading.rsplit(maxsplit=1)
        yield Sample(thread.strip(), int(pid), stack.lstrip().startswith("ffff"), stack)


def stage_of(sample: Sample) -> str:
    if sample.pid == os.getpid():
        return "the callers"
    for stage, functions in KERNEL_STAGES.items():
        if re.search(functions, sample.stack):
            return stage
    if sample.thread == "python3" and "exc_page_fault" in sample.stack:
        return "Python's page faults"
    for start, stage in STAGES_OF_THREADS.items():
        if sample.thread.startswith(start):
            return stage
    return "idle" if sample.pid == 0 else "other"


def record(path: str, folder: str, runs: int) -> None:
    command = ["perf", "record", "--quiet", "--all-cpus", "-g", f"--freq={SAMPLES_A_SECOND}"]
    with serve(write_policy(folder, "fork")) as server:
        with subprocess.Popen([*command, "--event=cpu-clock", "--output", path]) as perf:
            time.sleep(1)
            time_concurrent_runs(runs, [caller_of(server, JOB) for _ in range(CALLERS)])
            perf.send_signal(signal.SIGINT)


def main(runs: int = 2000) -> None:
    totals: collections.Counter[str] = collections.Counter()
    in_kernel: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("MAYFLY_CACHE", f"{folder}/cache")
        record(f"{folder}/perf.data", folder, runs)
        for sample in read_samples(f"{folder}/perf.data"):
            stage = stage_of(sample)
            totals[stage] += 1
            in_kernel[stage] += sample.in_kernel
    del totals["idle"], in_kernel["idle"]
    rows = [(stage, count, in_kernel[stage]) for stage, count in totals.most_common()]
    for stage, count, kernels in [*rows, ("all", totals.total(), in_kernel.total())]:
        millis = 1000 * count / SAMPLES_A_SECOND / runs
        print(f"{stage:<42} {millis:5.2f} ms a run, {100 * kernels / count:3.0f}% in the kernel")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
