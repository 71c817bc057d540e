"""Cold, warm and sustained runs on each backend, against the baseline runner on Docker.

Usage: bench/run backends [ROUNDS [BACKEND...]]
"""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import (
    JOB,
    MAYFLY,
    RUNTIMES,
    Contender,
    baseline,
    host_python,
    interleave,
    judge,
    write_policy,
)
from serving import POOL, Client, serve
from sustained import BATCH, CALLERS, seconds_for

ENGINE = str(Path(__file__).resolve().parent.parent / "scripts/engine")
# The least sustained rate, as a multiple of the baseline's. Each must hold the warm targets too.
TARGETS = {"containerd-runc": 1.2, "oci-runc": 3, "oci-runsc": 1.5, "bubblewrap": 5}
USUAL = ["docker-runc", "docker-runsc", "podman-runc", "containerd-runsc", "firejail", *TARGETS]
C_JOB = '#include <stdio.h>\nint main() { printf("%d\\n", 285); }'


def busy_seconds() -> float:
    """The CPU time that the whole host has used, the callers' included."""
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def held_mib() -> float:
    """The host's memory that is no cache, once it has settled."""
    time.sleep(3)
    table = dict(re.findall(r"(\w+):\s*(\d+)", Path("/proc/meminfo").read_text()))
    return (
        sum(
            int(table[row])
            for row in ("AnonPages", "Shmem", "SUnreclaim", "PageTables", "KernelStack")
        )
        / 1024
    )


class Backend:
    """A server and the CLI on ENGINE-RUNTIME, or on a runtime that needs no engine."""

    def __init__(self, name: str, cache: str, stack: contextlib.ExitStack) -> None:
        engine, _, runtime = name.partition("-")
        if runtime not in RUNTIMES:
            engine, runtime = "oci", name
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="mayfly-", dir="/tmp"))
        self.rival = "baseline " + ("runsc" if runtime == "runsc" else "runc")
        self.job = (
            {"language": "c", "code": C_JOB}
            if name == "wasm"
            else {"language": "python", "code": JOB}
        )
        self.policy = write_policy(folder, runtime)
        self.program = ["env", "MAYFLY_ENGINE=" + engine.replace("podman", "docker")]
        if engine in ("podman", "containerd"):
            subprocess.run([ENGINE, "start", folder, "--kind", engine], check=True)
            stack.callback(subprocess.check_call, [ENGINE, "stop", folder])
            variable = "DOCKER_HOST" if engine == "podman" else "CONTAINERD_ADDRESS"
            self.program.append(f"{variable}=unix://{folder}/docker.sock")
            subprocess.run(
                [*self.program, ENGINE.replace("/engine", "/build-image"), "python"], check=True
            )
        self.program.append(f"MAYFLY_CACHE={cache}")
        if name == "firejail":
            # The admin's setting, for these processes alone.
            Path(folder, "config").write_text("chroot yes\n")
            mount = 'mount --bind "$0" /etc/firejail/firejail.config && exec "$@"'
            self.program += ["unshare", "--mount", "sh", "-c", mount, f"{folder}/config"]
        self.program.append(MAYFLY)
        self.cold()  # unpacks the image
        before = held_mib()
        self.port = stack.enter_context(serve(self.policy, program=self.program, first=self.job))[0]
        self.mib = (held_mib() - before) / POOL
        self.client = Client(self.port)

    def cold(self) -> str:
        command = [
            "run",
            "--policy",
            self.policy,
            "--language",
            self.job["language"],
            "-c",
            self.job["code"],
        ]
        return subprocess.check_output(
            [*self.program, *command], stdin=subprocess.DEVNULL, text=True
        )

    def warm(self) -> str:
        return self.client.run(**self.job)

    def batch_seconds(self) -> float:
        """Until the pool is full again, so that what it had ready is paid for."""
        start = time.perf_counter()
        seconds_for(BATCH, [lambda: Client(self.port).run(**self.job)] * CALLERS)
        Client(self.port).wait_until_full()
        return time.perf_counter() - start


def main(rounds: int, names: list[str]) -> bool:
    with contextlib.ExitStack() as stack:
        cache = stack.enter_context(tempfile.TemporaryDirectory())
        backends = {name: Backend(name, cache, stack) for name in names}
        contenders: dict[str, Contender] = {
            f"baseline {runtime}": baseline(runtime) for runtime in RUNTIMES
        }
        contenders["no sandbox"] = host_python
        for name, backend in backends.items():
            contenders.update({f"{name} cold": backend.cold, name: backend.warm})

        def settle() -> None:
            for backend in backends.values():
                backend.client = Client(backend.port)
                backend.client.wait_until_full()
            time.sleep(0.05)

        times = interleave(contenders, rounds, settle)
        p50 = {name: statistics.median(taken) for name, taken in times.items()}
        batches = max(1, rounds // 8)
        rows = [*backends, "no sandbox", *(f"baseline {runtime}" for runtime in RUNTIMES)]
        seconds, cpu = dict.fromkeys(rows, 0.0), dict.fromkeys(rows, 0.0)
        for name in rows * batches:
            cpu[name] -= busy_seconds()
            if name in backends:
                seconds[name] += backends[name].batch_seconds()
            else:
                seconds[name] += seconds_for(BATCH, [contenders[name]] * CALLERS)
            cpu[name] += busy_seconds()
    runs = batches * BATCH
    for name in rows:
        pooled = (
            f"warm {p50[name]:.1f} ms, {backends[name].mib:.0f} MiB" if name in backends else ""
        )
        cold = p50.get(f"{name} cold", p50[name])
        print(
            f"{name:<18} cold {cold:4.0f} ms, {runs / seconds[name]:5.1f} runs/s,",
            f"{1000 * cpu[name] / runs:4.0f} ms of CPU each; {pooled}",
        )
    held = []
    for name in [name for name in names if name in TARGETS]:
        rival = backends[name].rival
        held += [
            judge(
                f"{name}, sustained / {rival}", seconds[rival] / seconds[name], least=TARGETS[name]
            ),
            judge(
                f"{name}, {rival} / warm",
                p50[rival] / p50[name],
                least=30 if "runsc" in name else 25,
            ),
            judge(f"{name}, warm / host python", p50[name] / p50["no sandbox"], most=1.0),
        ]
    return all(held)


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 24, sys.argv[2:] or USUAL) else 1)
