"""Programs that run beside a session's runs."""

from __future__ import annotations

import base64
import codecs
import json
from dataclasses import dataclass, field
from typing import Any, Generator

from ._http import Server, as_bytes, encode, read_events
from ._results import error_from


@dataclass(frozen=True)
class ProcessInfo:
    """A process at one moment. `json` has every field as the server sent it.

    `status`, `exit_code` and `signal` are None while it runs, and then as in a Result.
    """

    id: str
    command: list[str]
    status: str | None
    exit_code: int | None
    signal: int | None
    warnings: list[str]
    json: dict[str, Any] = field(repr=False)

    @property
    def running(self) -> bool:
        return self.status is None


@dataclass(frozen=True)
class ProcessOutput:
    """A piece of a process's output; `stream` is "stdout" or "stderr".

    `data` has the exact bytes. `text` has whole characters only, so the start of one that is cut
    in two comes with the next piece. Pass `offset` to `Process.output` to go on after this piece.
    """

    stream: str
    text: str
    data: bytes = field(repr=False)
    offset: int


@dataclass(frozen=True)
class ProcessResult(ProcessInfo):
    """A process that has ended, with all that it has printed."""

    stdout: str
    stderr: str

    @property
    def ok(self) -> bool:
        return self.status == "ok"


def process_info_from(json: dict[str, Any]) -> ProcessInfo:
    return ProcessInfo(
        id=json["id"],
        command=json["command"],
        status=json["status"],
        exit_code=json["exit_code"],
        signal=json["signal"],
        warnings=json["warnings"],
        json=json,
    )


class Process:
    """One process of a session. It runs on when this object is gone, until the session ends."""

    def __init__(self, server: Server, session_path: str, id: str) -> None:
        self._server = server
        self._path = f"{session_path}/processes/{id}"
        self.id = id

    def info(self) -> ProcessInfo:
        return process_info_from(json.loads(self._server.call("GET", self._path)))

    def output(self, offset: int = 0, follow: bool = True) -> Generator[ProcessOutput, None, None]:
        """Yields the output from `offset` on, until the process ends.

        With `follow=False`, it yields only what has been printed so far. Closing the generator
        does not stop the process.
        """
        for piece in self._read(offset, follow):
            if isinstance(piece, ProcessOutput):
                yield piece

    def wait(self) -> ProcessResult:
        """Waits for the process's end."""
        printed = {"stdout": bytearray(), "stderr": bytearray()}
        for piece in self._read(0, follow=True):
            if isinstance(piece, ProcessOutput):
                printed[piece.stream] += piece.data
            else:
                ended = piece
        return ProcessResult(
            **vars(ended),
            stdout=printed["stdout"].decode(errors="replace"),
            stderr=printed["stderr"].decode(errors="replace"),
        )

    def write(self, data: bytes | str) -> None:
        """Writes to its stdin or its terminal. It waits while the process does not read."""
        # An empty body would close the stream.
        if data:
            self._send_stdin(as_bytes(data))

    def close_stdin(self) -> None:
        self._send_stdin(b"")

    def send_signal(self, signal: int | str) -> None:
        """Sends a signal, such as `signal.SIGTERM` or "SIGTERM", to the process's group."""
        # A signal's number on this machine need not be its number in the sandbox.
        name = getattr(signal, "name", signal)
        self._server.call("POST", self._path + "/signal", encode({"signal": name}))

    def kill(self) -> None:
        """Kills the process's group. It is not an error if the process has already ended."""
        self._server.call("DELETE", self._path)

    def resize(self, rows: int, columns: int) -> None:
        size = encode({"rows": rows, "columns": columns})
        self._server.call("POST", self._path + "/resize", size)

    def _send_stdin(self, body: bytes) -> None:
        self._server.call("POST", self._path + "/stdin", body, "application/octet-stream")

    def _read(
        self, offset: int, follow: bool
    ) -> Generator[ProcessOutput | ProcessInfo, None, None]:
        """Yields each piece of output, and then the process."""
        path = f"{self._path}?encoding=base64&offset={offset:d}&follow={json.dumps(bool(follow))}"
        new_decoder = codecs.getincrementaldecoder("utf-8")
        decoders = {stream: new_decoder(errors="replace") for stream in ("stdout", "stderr")}
        with self._server.open("GET", path, accept="text/event-stream") as reply:
            for event, fields in read_events(reply):
                if event == "error":
                    raise error_from(fields)
                if event in ("exit", "running"):
                    yield process_info_from(fields)
                    return
                if event in decoders:
                    data = base64.b64decode(fields["base64"])
                    yield ProcessOutput(event, decoders[event].decode(data), data, fields["offset"])
            raise ConnectionError("the reply ended before the process")
