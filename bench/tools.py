"""A tool call's round trip in the library, beside `x + 1` in the same session.

It needs a build with the tests, which scripts/test makes.

Usage: bench/run tools [ROUNDS]
"""

import argparse
import subprocess
import sys
import tempfile

from common import RUNTIMES, check_target, report, write_policy

COLUMNS = ["x + 1", "tool call", "x + 1, with restart"]


def measure(runtime: str, rounds: int) -> bool:
    print(f"== {runtime}")
    with tempfile.TemporaryDirectory() as folder:
        command = ["build/bench/tool_calls", write_policy(folder, runtime), str(rounds + 1)]
        # The first round only warms up.
        lines = subprocess.check_output(command, text=True).splitlines()[1:]
    rows = [[float(word) for word in line.split()] for line in lines]
    p50 = report({name: [row[index] for row in rows] for index, name in enumerate(COLUMNS)})
    return check_target("tool call / x + 1", p50["tool call"] / p50["x + 1"], at_most=1)


def main(rounds: int) -> bool:
    subprocess.run(["cmake", "--build", "build", "--target", "tool_calls"], check=True)
    return all([measure(runtime, rounds) for runtime in RUNTIMES])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("rounds", type=int, nargs="?", default=1000)
    sys.exit(0 if main(**vars(parser.parse_args())) else 1)
