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
    interleave,
    judge,
    report,
    write_policy,
)

FILL = """
import time
start = time.perf_counter()
block = b'x' * (200 << 20)
print(round(0.2 / (time.perf_counter() - start), 2))
"""


def cold_run(policy: str, peaks: list[int]) -> Contender:
    def run() -> str:
        done = subprocess.run(
            ["/usr/bin/time", "-f%M", MAYFLY, "run", "--policy", policy, "-c", JOB],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        )
        peaks.append(int(done.stderr))
        return done.stdout

    return run


def main(rounds: int = 30) -> bool:
    peaks: list[int] = []
    contenders = {}
    with tempfile.TemporaryDirectory() as folder:
        for runtime in RUNTIMES:
            contenders[f"mayfly {runtime}"] = cold_run(write_policy(folder, runtime), peaks)
            contenders[f"baseline {runtime}"] = baseline(runtime)
        p50 = report(interleave(contenders, rounds))
    fill = subprocess.check_output([sys.executable, "-c", FILL], text=True).strip()
    print(f"one unsandboxed core fills {fill} MiB of new memory a millisecond")
    held = [
        judge(
            f"{runtime}, mayfly / baseline",
            p50[f"mayfly {runtime}"] / p50[f"baseline {runtime}"],
            most=1.1,
        )
        for runtime in RUNTIMES
    ]
    return all([*held, judge("mayfly's peak memory, MiB", max(peaks) / 1024, most=25)])


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
