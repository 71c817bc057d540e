"""Cold, warm and sustained runs on each backend, against the baseline runner on Docker.

Usage: bench/run backends [ROUNDS [BACKEND...]]
"""

import contextlib
import os
import re
import shutil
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
    check_target,
    host_python,
    time_interleaved,
    write_policy,
)
from serving import POOL, Client, serve
from sustained import BATCH, CALLERS, time_concurrent_runs

SCRIPTS = Path(__file__).resolve().parent.parent / "scripts"
# The lowest acceptable sustained rate, as a multiple of the baseline's. These backends must also
# meet the targets for warm runs.
TARGETS = {"containerd-runc": 1.2, "oci-runc": 3, "oci-runsc": 1.5, "bubblewrap": 5}
DEFAULT_BACKENDS = ["docker-runc", "docker-runsc", "podman-runc", "containerd-runsc", "firejail"]
DEFAULT_BACKENDS += TARGETS
C_JOB = '#include <stdio.h>\nint main() { printf("%d\\n", 285); }'


def microvm_backends() -> list[str]:
    """Returns the microVMs that this host can run. An emulated one's speed would mean nothing."""
    if not os.environ.get("MAYFLY_BENCH_KVM"):
        print("firecracker and qemu are left out, because this host has no KVM")
        return []
    if not (shutil.which("firecracker") and shutil.which("jailer")):
        print("firecracker is left out, because it and its jailer are not both on PATH")
        return ["qemu"]
    return ["firecracker", "qemu"]


def busy_seconds() -> float:
    """Returns the CPU time that the whole host has used, including that of the callers."""
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def used_memory_mib() -> float:
    """Returns the host's used memory, without caches, after it has had time to settle."""
    time.sleep(3)
    table = dict(re.findall(r"(\w+):\s*(\d+)", Path("/proc/meminfo").read_text()))
    rows = ("AnonPages", "Shmem", "SUnreclaim", "PageTables", "KernelStack")
    return sum(int(table[row]) for row in rows) / 1024


def start_engine(kind: str, folder: str, stack: contextlib.ExitStack) -> str:
    """Starts Podman or containerd, and returns the NAME=value that selects it."""
    subprocess.run([SCRIPTS / "engine", "start", folder, "--kind", kind], check=True)
    stack.callback(subprocess.check_call, [SCRIPTS / "engine", "stop", folder])
    variable = "DOCKER_HOST" if kind == "podman" else "CONTAINERD_ADDRESS"
    return f"{variable}=unix://{folder}/docker.sock"


class Backend:
    """A server and the CLI on ENGINE-RUNTIME, or on a runtime that needs no engine."""

    def __init__(self, name: str, cache: str, stack: contextlib.ExitStack) -> None:
        engine, _, runtime = name.partition("-")
        if runtime not in RUNTIMES:
            engine, runtime = "oci", name
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="mayfly-", dir="/tmp"))
        self.baseline_name = "baseline " + ("runsc" if runtime == "runsc" else "runc")
        if name == "wasm":
            self.job = {"language": "c", "code": C_JOB}
        else:
            self.job = {"language": "python", "code": JOB}
        self.policy = write_policy(folder, runtime)
        self.program = ["env", "MAYFLY_ENGINE=" + engine.replace("podman", "docker")]
        if engine in ("podman", "containerd"):
            self.program.append(start_engine(engine, folder, stack))
            subprocess.run([*self.program, str(SCRIPTS / "build-image"), "python"], check=True)
        self.program.append(f"MAYFLY_CACHE={cache}")
        if name == "firejail":
            # Firejail needs a setting that only an admin can make. A private mount applies it to
            # these processes alone.
            Path(folder, "config").write_text("chroot yes\n")
            mount = 'mount --bind "$0" /etc/firejail/firejail.config && exec "$@"'
            self.program += ["unshare", "--mount", "sh", "-c", mount, f"{folder}/config"]
        self.program.append(MAYFLY)
        self.cold()  # The first run unpacks the image.
        before = used_memory_mib()
        server = stack.enter_context(serve(self.policy, program=self.program, first_run=self.job))
        self.port = server.port
        self.mib_per_sandbox = (used_memory_mib() - before) / POOL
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
        """Times a batch, including the refill of the sandboxes that the pool had ready."""
        start = time.perf_counter()
        time_concurrent_runs(BATCH, [lambda: Client(self.port).run(**self.job)] * CALLERS)
        Client(self.port).wait_for_full_pool()
        return time.perf_counter() - start


def check_backend(
    name: str, baseline_name: str, p50: dict[str, float], batch_seconds: dict[str, float]
) -> list[bool]:
    sustained_gain = batch_seconds[baseline_name] / batch_seconds[name]
    warm_gain = p50[baseline_name] / p50[name]
    warm_target = 30 if "runsc" in name else 25
    return [
        check_target(
            f"{name}, sustained / {baseline_name}", sustained_gain, at_least=TARGETS[name]
        ),
        check_target(f"{name}, {baseline_name} / warm", warm_gain, at_least=warm_target),
        check_target(f"{name}, warm / host python", p50[name] / p50["no sandbox"], at_most=1.0),
    ]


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
                backend.client.wait_for_full_pool()
            time.sleep(0.05)

        times = time_interleaved(contenders, rounds, settle)
        p50 = {name: statistics.median(taken) for name, taken in times.items()}
        batches = max(1, rounds // 8)
        rows = [*backends, "no sandbox", *(f"baseline {runtime}" for runtime in RUNTIMES)]
        seconds = dict.fromkeys(rows, 0.0)
        cpu_seconds = dict.fromkeys(rows, 0.0)
        for name in rows * batches:
            busy_before = busy_seconds()
            if name in backends:
                seconds[name] += backends[name].batch_seconds()
            else:
                seconds[name] += time_concurrent_runs(BATCH, [contenders[name]] * CALLERS)
            cpu_seconds[name] += busy_seconds() - busy_before

    runs = batches * BATCH
    for name in rows:
        cold = p50[name]
        pooled = ""
        if name in backends:
            cold = p50[f"{name} cold"]
            pooled = f"warm {p50[name]:.1f} ms, {backends[name].mib_per_sandbox:.0f} MiB"
        print(
            f"{name:<18} cold {cold:4.0f} ms, {runs / seconds[name]:5.1f} runs/s,",
            f"{1000 * cpu_seconds[name] / runs:4.0f} ms of CPU each; {pooled}",
        )
    checks = []
    for name in names:
        if name in TARGETS:
            checks += check_backend(name, backends[name].baseline_name, p50, seconds)
    return all(checks)


if __name__ == "__main__":
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 24
    names = sys.argv[2:] or DEFAULT_BACKENDS + microvm_backends()
    sys.exit(0 if main(rounds, names) else 1)
