"""What the benchmarks share: the job, the baseline runner, and interleaved timing."""

import random
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable

import docker

MAYFLY = str(Path(__file__).resolve().parent.parent / "build/mayfly")
IMAGE = "mayfly/python"
JOB = "print(sum(i * i for i in range(10)))"
ANSWER = "285\n"
RUNTIMES = ["runc", "runsc"]

Contender = Callable[[], str]


def baseline(runtime: str, job: str = JOB, image: str = IMAGE, **changes: object) -> Contender:
    """The runner that people write today, on the docker package."""
    client = docker.from_env(version="auto")

    settings = {
        "runtime": runtime,
        "network_disabled": True,
        "mem_limit": "100m",
        "nano_cpus": 500_000_000,
        "pids_limit": 512 if runtime == "runsc" else 64,
        "read_only": True,
        "user": "nobody",
        "tmpfs": {"/tmp": "size=16m"},
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        **changes,
    }

    def run() -> str:
        container = client.containers.run(image, ["python", "-c", job], detach=True, **settings)
        try:
            container.wait()
            return str(container.logs().decode())
        finally:
            container.remove(force=True)

    return run


def host_python() -> str:
    return subprocess.check_output(["/usr/bin/python3", "-c", JOB], text=True)


def write_policy(folder: str, runtime: str, image: str = IMAGE) -> str:
    """A policy with the baseline's image and limits."""
    path = Path(folder, f"{runtime}.yaml")
    path.write_text(
        f"version: 1\nruntime: {runtime}\nlimits: {{memory: 100m, cpus: 0.5}}\n"
        f"languages: {{python: {{image: {image}}}}}\n"
    )
    return str(path)


def interleave(
    contenders: dict[str, Contender], rounds: int, settle: Callable[[], None] = lambda: None
) -> dict[str, list[float]]:
    """Each one's milliseconds, over rounds in shuffled order. The first round only warms up."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    shuffler = random.Random(1)
    for _ in range(rounds + 1):
        for name in shuffler.sample(list(contenders), len(contenders)):
            settle()
            start = time.perf_counter()
            output = contenders[name]()
            times[name].append((time.perf_counter() - start) * 1000)
            if output != ANSWER:
                raise SystemExit(f"{name} printed {output!r}")
    return {name: taken[1:] for name, taken in times.items()}


def report(times: dict[str, list[float]]) -> dict[str, float]:
    """Prints each one's p50 and p99, and returns the former."""
    for name, taken in times.items():
        p99 = statistics.quantiles(taken, n=100, method="inclusive")[98]
        print(f"{name:<24} p50 {statistics.median(taken):7.1f} ms   p99 {p99:7.1f} ms")
    return {name: statistics.median(taken) for name, taken in times.items()}


def judge(
    what: str, value: float, least: float = float("-inf"), most: float = float("inf")
) -> bool:
    held = least <= value <= most
    target = f"at least {least}" if least > 0 else f"at most {most}"
    print(f"{what}: {value:.2f} ({target}: {'holds' if held else 'MISSED'})")
    return held
