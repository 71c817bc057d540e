"""Runs those parts of a soak that have not run yet, and reports on all of them."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from soak.part import run_part
from soak.report import report


def positive(text):
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("operations", nargs="?", type=positive, default=100_000)
    parser.add_argument("seed", nargs="?", type=int, default=1)
    parser.add_argument("--part", type=positive, default=25_000, help="operations in each part")
    parser.add_argument("--keep", type=Path, help="a folder for the finished parts' results")
    return parser.parse_args()


def load_or_run(folder, seed, first, operations):
    file = folder / f"seed-{seed}-operations-{first}-to-{first + operations - 1}.json"
    if file.exists():
        print(f"{file} has this part; delete it to run the part again", flush=True)
    else:
        draft = file.with_suffix(".draft")
        draft.write_text(json.dumps(run_part(seed, first, operations), indent=1))
        draft.rename(file)
    return json.loads(file.read_text())


def main():
    arguments = parse_arguments()
    end = arguments.operations + 1
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        parts = [
            load_or_run(folder, arguments.seed, first, min(arguments.part, end - first))
            for first in range(1, end, arguments.part)
        ]
    return report(parts)


sys.exit(0 if main() else 1)
