"""A pytest plugin that leaves tests out, and writes each test's outcome to a JSON file."""

import gc
import json
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

outcomes: dict[str, str] = {}


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--outcomes", help="the file to write")
    parser.addoption("--leave-out", action="append", default=[], help="the end of a test's id")


def pytest_collection_modifyitems(config: Any, items: list[Any]) -> None:
    for item in items:
        if any(fnmatchcase(f"/{item.nodeid}", f"*/{name}") for name in config.option.leave_out):
            outcomes[item.nodeid] = "left out"
    items[:] = [item for item in items if item.nodeid not in outcomes]
    # With xdist, only the workers collect tests.
    if hasattr(config, "workeroutput"):
        config.workeroutput["left_out"] = dict(outcomes)


def pytest_testnodedown(node: Any) -> None:
    outcomes.update(getattr(node, "workeroutput", {}).get("left_out", {}))


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        outcomes[report.nodeid] = report.outcome


def pytest_runtest_logreport(report: Any) -> None:
    """A test has passed only if its set-up and its teardown have too."""
    if outcomes.get(report.nodeid, "passed") == "passed":
        outcomes[report.nodeid] = report.outcome


def pytest_runtest_logfinish() -> None:
    """A stream that a test has abandoned deadlocks httpcore if it is collected during a request."""
    gc.collect()


def pytest_sessionfinish(session: Any) -> None:
    if not hasattr(session.config, "workeroutput"):
        Path(session.config.option.outcomes).write_text(json.dumps(outcomes, indent=1))
