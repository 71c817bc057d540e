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

from common import MAYFLY, judge

SAMPLES = Path(__file__).resolve().parents[2] / "shared/data/compose"


def measure(count: int, texts: list[str], rounds: int) -> tuple[float, float]:
    """The median seconds of mayfly, and of PyYAML."""
    ours, theirs = [], []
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
            ours.append(middle - start)
            theirs.append(time.perf_counter() - middle)
    return statistics.median(ours), statistics.median(theirs)


def main(rounds: int = 3) -> bool:
    texts = [path.read_text() for path in sorted(SAMPLES.glob("*.yaml"))]
    if not texts:
        raise SystemExit("../shared/data/compose is absent")
    held, each = [], []
    for count in (1000, 10_000):
        ours, theirs = measure(count, texts, rounds)
        print(f"{count} files: mayfly {ours:.2f} s, PyYAML {theirs:.2f} s")
        held.append(judge("PyYAML / mayfly", theirs / ours, least=10))
        each.append(ours / count)
    return all([*held, judge("time for one file, 10,000 / 1,000", each[1] / each[0], most=1.25)])


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
