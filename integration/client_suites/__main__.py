"""Reads the command line, runs the suites in turn, and prints their counts."""

import argparse
import contextlib
import signal
import sys
import tempfile
import time
from pathlib import Path

from client_suites import rig
from client_suites.pytest_run import find_lack, run_pytest
from client_suites.report import Report, format_table, judge, read_expectations
from client_suites.suites import SUITES, Suite


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/test-clients",
        description="Points other products' own test suites at a server, on loopback only.")
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="holds the checkouts")
    parser.add_argument("suites", metavar="SUITE", nargs="*",
                        help=f"one of {', '.join(SUITES)} (default: each that can run)")
    parser.add_argument("--python", type=Path,
                        help="has the suites' packages (default: FOLDER/python/bin/python)")
    parser.add_argument("--runtime", default="runsc", help="the sandboxes' (default: runsc)")
    parser.add_argument("--engine", metavar="SOCKET", type=Path,
                        help="a Docker engine that has the images (default: start a private one)")
    parser.add_argument("--e2b-policy", metavar="POLICY", default="code-interpreter",
                        help="for the suites that call E2B's routes (default: code-interpreter)")
    arguments = parser.parse_intermixed_args()
    for name in arguments.suites:
        if name not in SUITES:
            parser.error(f"there is no suite {name}; there are: {', '.join(SUITES)}")
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")
    arguments.folder = arguments.folder.resolve()
    # A virtual environment's Python is a link, which must not be followed.
    arguments.python = (arguments.python or arguments.folder / "python/bin/python").absolute()
    if not arguments.python.is_file():
        parser.error(f"there is no Python at {arguments.python}; name one with --python")
    if Path(arguments.e2b_policy).is_file():
        arguments.e2b_policy = str(Path(arguments.e2b_policy).resolve())
    return arguments


def choose_suites(arguments: argparse.Namespace) -> tuple[list[Suite], dict[str, str]]:
    """Returns the suites that can run, and what each of the others lacks."""
    chosen, skipped = [], {}
    for name in dict.fromkeys(arguments.suites or SUITES):
        lack = find_lack(SUITES[name], arguments.folder, arguments.python)
        if not lack:
            chosen.append(SUITES[name])
        elif arguments.suites:
            raise rig.SetupError(f"the suite {name} cannot run: {lack}")
        else:
            print(f"{name} is skipped: {lack}", flush=True)
            skipped[name] = lack
    if not chosen:
        raise rig.SetupError("no suite can run; docs/clients.md says what FOLDER must hold")
    return chosen, skipped


def run_suite(suite: Suite, arguments: argparse.Namespace, engine: Path, work: Path) -> Report:
    print(f"{suite.name}: running", flush=True)
    work.mkdir()
    expectations = read_expectations(suite.name)
    policy = suite.policy(arguments.e2b_policy, arguments.runtime)
    start = time.monotonic()
    with rig.server(engine, policy, work) as key:
        run = run_pytest(suite, arguments.folder, arguments.python, key, expectations, work)
    report = judge(suite.name, expectations, run, time.monotonic() - start)
    for line in report.problems + report.notes:
        print(f"{suite.name}: {line}", flush=True)
    return report


def main() -> bool:
    arguments = parse_arguments()
    rig.check_program()
    suites, skipped = choose_suites(arguments)
    logs = Path(tempfile.mkdtemp(prefix="mayfly-clients-"))
    print(f"The logs are in {logs}.", flush=True)
    with contextlib.ExitStack() as stack:
        images = {image for suite in suites for image in suite.images()}
        engine = arguments.engine or stack.enter_context(rig.private_engine(images))
        rig.leave_only_loopback()
        reports = [run_suite(suite, arguments, engine, logs / suite.name) for suite in suites]
    print(format_table(reports, skipped))
    return not any(report.problems for report in reports)


# The server and the engine are then stopped on the way out.
signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
try:
    sys.exit(0 if main() else 1)
except rig.SetupError as error:
    sys.exit(f"test-clients: {error}")
