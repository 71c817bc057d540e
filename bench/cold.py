"""A whole `mayfly run` process against the baseline runner. Usage: bench/run cold [ROUNDS]"""

import subprocess
import sys
import tempfile

from common import (
    JOB,
    MAYFLY,
    RUNTIMES,
    Contender,
    baseline,
    check_target,
    report,
    time_interleaved,
    write_policy,
)

# This measures how fast the host hands out new memory, which is printed for context.
FILL = """
import time
start = time.perf_counter()
block = b'x' * (200 << 20)
print(round(0.2 / (time.perf_counter() - start), 2))
"""


def cold_run(policy: str, peaks_kib: list[int]) -> Contender:
    """Returns a contender that also appends mayfly's peak memory to the list."""

    def run() -> str:
        done = subprocess.run(
            ["/usr/bin/time", "-f%M", MAYFLY, "run", "--policy", policy, "-c", JOB],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        )
        peaks_kib.append(int(done.stderr))
        return done.stdout

    return run


def main(rounds: int = 30) -> bool:
    peaks_kib: list[int] = []
    contenders = {}
    with tempfile.TemporaryDirectory() as folder:
        for runtime in RUNTIMES:
            contenders[f"mayfly {runtime}"] = cold_run(write_policy(folder, runtime), peaks_kib)
            contenders[f"baseline {runtime}"] = baseline(runtime)
        p50 = report(time_interleaved(contenders, rounds))
    fill = subprocess.check_output([sys.executable, "-c", FILL], text=True).strip()
    print(f"one unsandboxed core fills {fill} MiB of new memory a millisecond")
    checks = []
    for runtime in RUNTIMES:
        ratio = p50[f"mayfly {runtime}"] / p50[f"baseline {runtime}"]
        checks.append(check_target(f"{runtime}, mayfly / baseline", ratio, at_most=1.1))
    checks.append(check_target("mayfly's peak memory, MiB", max(peaks_kib) / 1024, at_most=25))
    return all(checks)


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
