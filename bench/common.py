"""What the benchmarks share: the job, the baseline runner, and interleaved timing."""

import math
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

# A contender runs the job once, and returns what it printed.
Contender = Callable[[], str]


def baseline(
    runtime: str,
    job: str = JOB,
    image: str = IMAGE,
    interpreter: str = "python",
    **changes: object,
) -> Contender:
    """Returns the usual hand-written runner, which uses the docker package: one container a run."""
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
        container = client.containers.run(image, [interpreter, "-c", job], detach=True, **settings)
        try:
            container.wait()
            return str(container.logs().decode())
        finally:
            container.remove(force=True)

    return run


def host_python() -> str:
    return subprocess.check_output(["/usr/bin/python3", "-c", JOB], text=True)


def write_policy(folder: str, runtime: str, image: str = IMAGE) -> str:
    """Writes a policy with the baseline's image and limits, and returns its path."""
    path = Path(folder, f"{runtime}.yaml")
    path.write_text(
        f"version: 1\nruntime: {runtime}\nlimits: {{memory: 100m, cpus: 0.5}}\n"
        f"languages: {{python: {{image: {image}}}}}\n"
    )
    return str(path)


def time_interleaved(
    contenders: dict[str, Contender], rounds: int, settle: Callable[[], None] = lambda: None
) -> dict[str, list[float]]:
    """Times each contender once a round, in shuffled order, and returns the milliseconds.

    An extra first round only warms up. `settle` is called before each run, and is not timed.
    """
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
    """Prints each contender's p50 and p99, and returns the p50 values."""
    for name, taken in times.items():
        p99 = statistics.quantiles(taken, n=100, method="inclusive")[98]
        print(f"{name:<24} p50 {statistics.median(taken):8.2f} ms   p99 {p99:8.2f} ms")
    return {name: statistics.median(taken) for name, taken in times.items()}


def check_target(
    what: str, value: float, at_least: float = -math.inf, at_most: float = math.inf
) -> bool:
    """Prints a measurement beside its target, and returns whether it meets the target."""
    holds = at_least <= value <= at_most
    target = f"at least {at_least}" if at_least > 0 else f"at most {at_most}"
    verdict = "holds" if holds else "MISSED"
    print(f"{what}: {value:.2f} ({target}: {verdict})")
    return holds


def check_against_earlier(what: str, now: float, earlier: float) -> bool:
    """Checks that something takes at most a twentieth longer than in an earlier version."""
    return check_target(f"{what}, mayfly / earlier", now / earlier, at_most=1.05)
