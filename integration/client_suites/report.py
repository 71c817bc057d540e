"""Compares a suite's outcomes with expectations.toml."""

import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

EXPECTATIONS = Path(__file__).resolve().parent / "expectations.toml"


@dataclass(frozen=True)
class Expectations:
    at_least: int
    left_out: list[str]
    expected_failures: list[str]


@dataclass(frozen=True)
class Run:
    # "passed", "failed", "skipped" or "left out", by pytest's id for the test.
    outcomes: dict[str, str]
    # Whether pytest came to its end.
    is_whole: bool
    log: Path


@dataclass
class Report:
    suite: str
    seconds: float
    at_least: int
    passed: int = 0
    expected_failures: int = 0
    other_failures: int = 0
    left_out: int = 0
    # A problem fails the script, and a note does not.
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_expectations(suite: str) -> Expectations:
    tables = tomllib.loads(EXPECTATIONS.read_text())
    own = tables[suite]
    sources = [own, tables[own["like"]]] if "like" in own else [own]

    def tests_of(kind: str) -> list[str]:
        groups = [group for source in sources for group in source.get(kind, [])]
        return [test for group in groups for test in group["tests"]]

    return Expectations(own["at_least"], tests_of("left_out"), tests_of("expected_failures"))


def matches(test: str, name: str) -> bool:
    """Whether the name is the end of the test's id. plugins/outcomes.py has the same rule."""
    return fnmatchcase(f"/{test}", f"*/{name}")


def count_test(report: Report, test: str, outcome: str, should_fail: bool) -> None:
    if outcome == "left out":
        report.left_out += 1
    elif outcome == "passed":
        report.passed += 1
        if should_fail:
            report.notes.append(f"passed, but is listed as an expected failure: {test}")
    elif outcome == "failed" and should_fail:
        report.expected_failures += 1
    else:
        report.other_failures += 1
        report.problems.append(f"unexpectedly {outcome}: {test}")


def judge(suite: str, expectations: Expectations, run: Run, seconds: float) -> Report:
    report = Report(suite, seconds, expectations.at_least)
    for test, outcome in sorted(run.outcomes.items()):
        should_fail = any(matches(test, name) for name in expectations.expected_failures)
        count_test(report, test, outcome, should_fail)
    if not run.is_whole:
        report.problems.append("pytest did not run every test")
    else:
        for name in expectations.expected_failures:
            if not any(matches(test, name) for test in run.outcomes):
                report.notes.append(f"is listed as an expected failure, but is absent: {name}")
    if report.passed < report.at_least:
        report.problems.append(f"{report.passed} passed, and at least {report.at_least} must")
    if report.problems:
        report.notes.append(f"see {run.log}")
    return report


def format_table(reports: list[Report], skipped: dict[str, str]) -> str:
    headings = ["passed", "at least", "expected failures", "other failures", "left out", "seconds"]
    lines = ["", "  ".join([f"{'suite':16}", *headings])]
    for report in reports:
        counts = [report.passed, report.at_least, report.expected_failures, report.other_failures,
                  report.left_out, round(report.seconds)]
        cells = [f"{count:{len(heading)}}" for count, heading in zip(counts, headings)]
        verdict = "FAILS" if report.problems else "ok"
        lines.append("  ".join([f"{report.suite:16}", *cells, verdict]))
    lines += [f"{suite:16}  skipped: {lack}" for suite, lack in skipped.items()]
    return "\n".join(lines)
