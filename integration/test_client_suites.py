"""How scripts/test-clients judges a suite. These tests need no checkout and no engine."""

import sys
import tomllib
from pathlib import Path

from client_suites.pytest_run import find_lack
from client_suites.report import EXPECTATIONS, Expectations, Run, judge
from client_suites.suites import SUITES


def test_each_suite_has_a_minimum_and_each_listed_test_a_reason():
    tables = tomllib.loads(EXPECTATIONS.read_text())
    assert tables.keys() == SUITES.keys()
    for table in tables.values():
        assert table["at_least"] > 0
        for group in table.get("left_out", []) + table.get("expected_failures", []):
            assert group["reason"] and group["tests"]


def test_a_missing_checkout_is_named(tmp_path):
    lack = find_lack(SUITES["judge0"], tmp_path, Path(sys.executable))
    assert lack == f"{tmp_path}/judge0-python/src is missing"


def report_on(outcomes, at_least=1, is_whole=True):
    expectations = Expectations(at_least, left_out=[], expected_failures=["a.py::test_x"])
    return judge("sample", expectations, Run(outcomes, is_whole, Path("log")), seconds=0)


def test_only_a_listed_test_may_fail():
    outcomes = {"t/a.py::test_x": "failed", "t/a.py::test_y": "passed"}
    assert report_on(outcomes).problems == []
    assert report_on(outcomes, at_least=2).problems == ["1 passed, and at least 2 must"]
    assert report_on(outcomes, is_whole=False).problems == ["pytest did not run every test"]
    for test, outcome in ("t/a.py::test_x_too", "failed"), ("t/a.py::test_x", "skipped"):
        problems = report_on({**outcomes, test: outcome}).problems
        assert problems == [f"unexpectedly {outcome}: {test}"]


def test_a_listed_test_that_passes_is_reported():
    report = report_on({"t/a.py::test_x": "passed"})
    assert report.problems == []
    assert report.notes == ["passed, but is listed as an expected failure: t/a.py::test_x"]
