"""`mayfly lint` on 1,000 and 10,000 files, against PyYAML's safe_load merely parsing them.

Usage: bench/run lint [ROUNDS]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from common import MAYFLY, check_target

SAMPLES = Path(__file__).resolve().parents[2] / "shared/data/compose"


def measure(count: int, texts: list[str], rounds: int) -> tuple[float, float]:
    """Returns the median seconds that mayfly and PyYAML take for that many files."""
    mayfly_times = []
    pyyaml_times = []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.yaml") for number in range(count)]
        for number, path in enumerate(paths):
            path.write_text(texts[number % len(texts)])
        command = [MAYFLY, "lint", folder]
        report = subprocess.run([*command, "--format=json"], capture_output=True).stdout
        if len(json.loads(report)["checked"]) != count:
            raise SystemExit("mayfly did not check every file")
        for _ in range(rounds):
            start = time.perf_counter()
            subprocess.run(command, stdout=subprocess.DEVNULL)
            middle = time.perf_counter()
            for path in paths:
                yaml.safe_load(path.read_text())
            mayfly_times.append(middle - start)
            pyyaml_times.append(time.perf_counter() - middle)
    return statistics.median(mayfly_times), statistics.median(pyyaml_times)


def main(rounds: int = 3) -> bool:
    texts = [path.read_text() for path in sorted(SAMPLES.glob("*.yaml"))]
    if not texts:
        raise SystemExit("../shared/data/compose is absent")
    checks = []
    seconds_per_file = {}
    for count in (1000, 10_000):
        mayfly, pyyaml = measure(count, texts, rounds)
        print(f"{count} files: mayfly {mayfly:.2f} s, PyYAML {pyyaml:.2f} s")
        checks.append(check_target("PyYAML / mayfly", pyyaml / mayfly, at_least=10))
        seconds_per_file[count] = mayfly / count
    growth = seconds_per_file[10_000] / seconds_per_file[1000]
    checks.append(check_target("time for one file, 10,000 / 1,000", growth, at_most=1.25))
    return all(checks)


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
