"""`mayfly lint` on 1,000 and 10,000 files, against PyYAML's safe_load merely parsing them.

Usage: bench/run lint [ROUNDS [OTHER]]
OTHER is another build of mayfly, such as the last release, which is timed in the same rounds.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import yaml

from common import MAYFLY, check_target

SAMPLES = Path(__file__).resolve().parents[2] / "shared/data/compose"


def measure(count: int, texts: list[str], rounds: int, other: str | None) -> dict[str, float]:
    """Returns the median seconds that mayfly, the other build and PyYAML take for the files."""
    times: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.yaml") for number in range(count)]
        for number, path in enumerate(paths):
            path.write_text(texts[number % len(texts)])
        programs = {"mayfly": str(MAYFLY)} | ({"other": other} if other else {})
        for program in programs.values():
            done = subprocess.run([program, "lint", folder, "--format=json"], capture_output=True)
            if len(json.loads(done.stdout)["checked"]) != count:
                raise SystemExit(f"{program} did not check every file")
        for _ in range(rounds):
            for name, program in programs.items():
                start = time.perf_counter()
                subprocess.run([program, "lint", folder], stdout=subprocess.DEVNULL)
                times[name].append(time.perf_counter() - start)
            start = time.perf_counter()
            for path in paths:
                yaml.safe_load(path.read_text())
            times["PyYAML"].append(time.perf_counter() - start)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def main(rounds: str = "3", other: str | None = None) -> bool:
    texts = [path.read_text() for path in sorted(SAMPLES.glob("*.yaml"))]
    if not texts:
        raise SystemExit("../shared/data/compose is absent")
    checks = []
    seconds_per_file = {}
    for count in (1000, 10_000):
        medians = measure(count, texts, int(rounds), other)
        print(f"{count} files:", ", ".join(f"{name} {medians[name]:.2f} s" for name in medians))
        mayfly = medians["mayfly"]
        checks.append(check_target("PyYAML / mayfly", medians["PyYAML"] / mayfly, at_least=10))
        if other:
            checks.append(check_target("mayfly / other", mayfly / medians["other"], at_most=1.2))
        seconds_per_file[count] = mayfly / count
    growth = seconds_per_file[10_000] / seconds_per_file[1000]
    checks.append(check_target("time for one file, 10,000 / 1,000", growth, at_most=1.25))
    return all(checks)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
