"""What a server answers."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field
from typing import Any


class MayflyError(Exception):
    """mayfly's own failure, or a refused request. Code that fails is a Result instead."""

    def __init__(
        self,
        code: str,
        message: str,
        fix: str,
        retryable: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(code, message, fix, retryable, retry_after)
        self.code = code
        self.message = message
        self.fix = fix
        self.retryable = retryable
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.message}. {self.fix}"


@dataclass(frozen=True)
class GuestException:
    name: str
    value: str
    traceback: str


@dataclass(frozen=True)
class Output:
    """A piece of a run's output; `stream` is "stdout" or "stderr"."""

    stream: str
    text: str


@dataclass(frozen=True)
class FileInfo:
    """An entry of a session's workspace. `type` is "file", "folder" or "other"."""

    path: str
    type: str
    size: int


@dataclass(frozen=True)
class SessionInfo:
    """An open session. `end_user` is None if it has none, and `age` is in seconds."""

    id: str
    policy: str
    language: str
    end_user: str | None
    restart: bool
    age: float


@dataclass(frozen=True)
class Result:
    """The outcome of a run. `json` has every field as the server sent it.

    `step` is the step that ended the run, "compile" or "run". It is None for rejected code.
    `restarted` says that the session has lost its variables, in this run or since the one before.
    """

    status: str
    exit_code: int | None
    stdout: str
    stderr: str
    exception: GuestException | None
    warnings: list[str]
    results: list[dict[str, str]] = field(repr=False)
    files: dict[str, bytes] = field(repr=False)
    json: dict[str, Any] = field(repr=False)
    step: str | None = None
    restarted: bool = False

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def images(self) -> list[bytes]:
        """Each plot, as PNG."""
        return [
            base64.b64decode(forms["image/png"]) for forms in self.results if "image/png" in forms
        ]

    @property
    def text(self) -> str | None:
        """The last result that is no image, such as the value of a session's last expression."""
        texts = [forms.get("text/plain") for forms in self.results if "image/png" not in forms]
        return texts[-1] if texts else None


def result_from(json: dict[str, Any]) -> Result:
    exception = None
    raised = json.get("exception")
    if raised:
        exception = GuestException(raised["name"], raised["value"], raised["traceback"])
    return Result(
        status=json["status"],
        exit_code=json["exit_code"],
        stdout=json["stdout"],
        stderr=json["stderr"],
        exception=exception,
        warnings=json["warnings"],
        results=json["results"],
        files={file["path"]: base64.b64decode(file["content_base64"]) for file in json["files"]},
        json=json,
        step=json.get("step"),
        restarted=json.get("restarted", False),
    )


def session_info_from(json: dict[str, Any]) -> SessionInfo:
    return SessionInfo(
        id=json["id"],
        policy=json["policy"],
        language=json["language"],
        end_user=json["end_user"] or None,
        restart=json["restart"],
        age=json["age_ms"] / 1000,
    )


def error_from(json: dict[str, Any], retry_after: str | None = None) -> MayflyError:
    return MayflyError(
        code=json["code"],
        message=json["message"],
        fix=json["fix"],
        retryable=json["retryable"],
        retry_after=float(retry_after) if retry_after else None,
    )
