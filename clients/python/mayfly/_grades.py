"""The cases that a solution is graded on, and the grade that it gets."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence, TypedDict


class Case(TypedDict, total=False):
    """One test of a solution, in one of three forms.

    {"stdin": "1 2\\n", "expected_stdout": "3\\n"}
    {"call": "add", "arguments": [1, 2], "expected": 3}
    {"test": "assert add(1, 2) == 3"}
    """

    name: str
    stdin: str
    args: Sequence[str]
    expected_stdout: str
    call: str
    arguments: Sequence[Any]
    expected: Any
    test: str


@dataclass(frozen=True)
class Checker:
    """A program that judges an output, in a sandbox of its own.

    Its arguments are the paths of the input, the expected output and the actual output. It accepts
    by exiting with 0.
    """

    code: str
    language: str = "python"


@dataclass(frozen=True)
class CaseResult:
    """The outcome of one case. Only a failing case has `stdout`, `stderr` and `message`."""

    name: str
    status: str
    exit_code: int | None
    signal: int | None
    wall_ms: float
    cpu_ms: float
    peak_memory_bytes: int
    stdout: str
    stderr: str
    message: str

    @property
    def accepted(self) -> bool:
        return self.status == "accepted"


@dataclass(frozen=True)
class Grade:
    """The outcome of all cases. `json` has every field as the server sent it.

    `status` is that of the first case that failed, or "accepted", "compile_error" or "rejected".
    """

    id: str
    status: str
    passed: int
    total: int
    compile_output: str
    warnings: list[str]
    cases: list[CaseResult] = field(repr=False)
    json: dict[str, Any] = field(repr=False)

    @property
    def accepted(self) -> bool:
        return self.status == "accepted"


def case_result_from(json: dict[str, Any]) -> CaseResult:
    return CaseResult(
        name=json["name"],
        status=json["status"],
        exit_code=json["exit_code"],
        signal=json.get("signal"),
        wall_ms=json["wall_ms"],
        cpu_ms=json["cpu_ms"],
        peak_memory_bytes=json["peak_memory_bytes"],
        stdout=json.get("stdout", ""),
        stderr=json.get("stderr", ""),
        message=json.get("message", ""),
    )


def grade_from(json: dict[str, Any]) -> Grade:
    return Grade(
        id=json["id"],
        status=json["status"],
        passed=json["passed"],
        total=json["total"],
        compile_output=json["compile_output"],
        warnings=json["warnings"],
        cases=[case_result_from(case) for case in json["cases"]],
        json=json,
    )
