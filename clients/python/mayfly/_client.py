"""Runs, streams, grades and sessions."""

from __future__ import annotations

import base64
import dataclasses
import json
import os
import re
import urllib.parse
from typing import Any, Generator, Iterable, Literal, Mapping, Sequence

from ._grades import Case, Checker, Grade, grade_from
from ._http import Server, as_bytes, encode, read_events
from ._local import local_server
from ._processes import Process, ProcessInfo, process_info_from
from ._results import (
    FileInfo,
    MayflyError,
    Output,
    Result,
    SessionInfo,
    error_from,
    result_from,
    session_info_from,
)
from ._tools import Tool, Toolbox


def as_milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds * 1000)


def file_entries(files: Mapping[str, bytes | str] | None) -> list[dict[str, str]]:
    return [
        {"path": path, "content_base64": base64.b64encode(as_bytes(content)).decode()}
        for path, content in (files or {}).items()
    ]


def argument_list(args: Sequence[str]) -> list[str]:
    if isinstance(args, str):
        raise TypeError(f"args must be a list of texts, such as [{args!r}], and not one text")
    return list(args)


class Runs:
    """The calls that run code, which a Client and a Session share."""

    def __init__(self, server: Server, path: str, common_fields: Mapping[str, Any]) -> None:
        self._server = server
        self._path = path
        self._common_fields = common_fields

    def _body(self, **fields: Any) -> bytes:
        return encode({**self._common_fields, **fields})

    def run(
        self,
        code: str,
        *,
        language: str | None = None,
        stdin: str | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        files: Mapping[str, bytes | str] | None = None,
        timeout: float | None = None,
        end_user: str | None = None,
        cpu_time_ms: int | None = None,
        compile_timeout_ms: int | None = None,
        memory_bytes: int | None = None,
        network: bool | None = None,
        unwrap_fence: bool | None = None,
        context: str | None = None,
        tools: Iterable[Tool] | None = None,
    ) -> Result:
        """Runs the code and waits for its result.

        `timeout` is in seconds. It, `cpu_time_ms`, `compile_timeout_ms` and `memory_bytes` can
        only tighten the policy: a value above the policy's raises MayflyError. `network=False`
        closes the policy's allowlist. With `unwrap_fence=False`, code in a Markdown fence runs as
        it is written. In a session, `context` names the set of variables to use; JavaScript and
        Bash keep their variables only in a context.

        `tools` are functions, plain or async, that the code can call as `tools.NAME(key=value)`.
        Each call runs in this process, on a thread of its own. The guest chooses the arguments,
        and gets the result as JSON, or the type and text of an exception.
        """
        toolbox = Toolbox(self._server, tools or ())
        body = self._body(
            code=code,
            language=language,
            stdin=stdin,
            args=argument_list(args),
            env=dict(env or {}),
            files=file_entries(files),
            timeout_ms=as_milliseconds(timeout),
            end_user=end_user,
            cpu_time_ms=cpu_time_ms,
            compile_timeout_ms=compile_timeout_ms,
            memory_bytes=memory_bytes,
            network=network,
            unwrap_fence=unwrap_fence,
            context=context,
            tools=toolbox.descriptions or None,
        )
        if not toolbox.descriptions:
            return result_from(json.loads(self._server.call("POST", self._path + "/runs", body)))
        # Tool calls arrive only in an event stream.
        (result,) = (piece for piece in self._stream(body, toolbox) if isinstance(piece, Result))
        return result

    def stream(
        self,
        code: str,
        *,
        language: str | None = None,
        stdin: str | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        files: Mapping[str, bytes | str] | None = None,
        timeout: float | None = None,
        end_user: str | None = None,
        cpu_time_ms: int | None = None,
        compile_timeout_ms: int | None = None,
        memory_bytes: int | None = None,
        network: bool | None = None,
        unwrap_fence: bool | None = None,
        context: str | None = None,
        tools: Iterable[Tool] | None = None,
    ) -> Generator[Output | Result, None, None]:
        """Like `run`, but yields the output as it is written, and then the Result.

        Closing the generator cancels the run. A tool call starts only while the generator is being
        read.
        """
        toolbox = Toolbox(self._server, tools or ())
        body = self._body(
            code=code,
            language=language,
            stdin=stdin,
            args=argument_list(args),
            env=dict(env or {}),
            files=file_entries(files),
            timeout_ms=as_milliseconds(timeout),
            end_user=end_user,
            cpu_time_ms=cpu_time_ms,
            compile_timeout_ms=compile_timeout_ms,
            memory_bytes=memory_bytes,
            network=network,
            unwrap_fence=unwrap_fence,
            context=context,
            tools=toolbox.descriptions or None,
        )
        yield from self._stream(body, toolbox)

    def _stream(self, body: bytes, toolbox: Toolbox) -> Generator[Output | Result, None, None]:
        with self._server.open("POST", self._path + "/runs", body, "text/event-stream") as reply:
            for event, data in read_events(reply):
                if event == "error":
                    raise error_from(data)
                if event == "result":
                    yield result_from(data)
                    return
                if event == "tool_call":
                    toolbox.start_call(data)
                if event in ("stdout", "stderr"):
                    yield Output(event, data["text"])
            raise ConnectionError("the reply ended before the result")


class Session(Runs):
    """One sandbox that keeps variables and files between runs. Client.session opens it."""

    def __init__(self, server: Server, id: str) -> None:
        super().__init__(server, f"/v1/sessions/{id}", {})
        self.id = id

    def _file(self, path: str) -> str:
        return f"{self._path}/files/{urllib.parse.quote(path)}"

    def put_file(self, path: str, content: bytes | str) -> None:
        self._server.call("PUT", self._file(path), as_bytes(content), "application/octet-stream")

    def get_file(self, path: str) -> bytes:
        return self._server.call("GET", self._file(path))

    def remove_file(self, path: str) -> None:
        self._server.call("DELETE", self._file(path))

    def list_files(self) -> list[FileInfo]:
        listed = json.loads(self._server.call("GET", self._path + "/files"))["files"]
        return [FileInfo(file["path"], file["type"], file["size"]) for file in listed]

    def start_process(
        self,
        command: str | Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        directory: str | None = None,
        stdin: bool = False,
        terminal: bool | tuple[int, int] = False,
        timeout: float | None = None,
        network: bool | None = None,
    ) -> Process:
        """Starts a program beside the session's runs, and returns without waiting for it.

        `command` is a program and its arguments, or one string for Bash. With `stdin=True`, its
        stdin stays open for `Process.write`. `terminal` is True, or its (rows, columns). `timeout`
        is in seconds; without it, the process may run until the session ends.
        """
        size = None if isinstance(terminal, bool) else dict(zip(("rows", "columns"), terminal))
        body = self._body(
            command=["bash", "-c", command] if isinstance(command, str) else list(command),
            env=dict(env or {}),
            directory=directory,
            stdin=stdin,
            terminal=size or terminal,
            timeout_ms=as_milliseconds(timeout),
            network=network,
        )
        started = json.loads(self._server.call("POST", self._path + "/processes", body))
        return self.process(started["id"])

    def process(self, id: str) -> Process:
        """Returns a process by its `id`, such as one that another client has started."""
        if not str(id).isdecimal():
            raise ValueError(f"{id!r:.120} is not a process's id; give the `id` of a process")
        return Process(self._server, self._path, str(id))

    def list_processes(self) -> list[ProcessInfo]:
        """Returns the processes that run and the latest that have ended, the oldest first."""
        listed = json.loads(self._server.call("GET", self._path + "/processes"))["processes"]
        return [process_info_from(process) for process in listed]

    def close(self) -> None:
        """Ends the session. It is not an error if the session has already ended."""
        try:
            self._server.call("DELETE", self._path)
        except MayflyError as error:
            if error.code != "session_ended":
                raise

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class Client(Runs):
    """Runs code on a mayfly server. A client is safe to share between threads.

    `timeout` is the longest that the server may stay silent, in seconds. Without a `key`, the one
    in the variable MAYFLY_API_KEY is sent. Without a URL, the client starts a local `mayfly serve`,
    and `policy` may then also be the path of a file.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        key: str | None = None,
        policy: str | None = None,
        timeout: float = 900,
    ) -> None:
        if url is None:
            url, key = local_server(policy or "default")
            policy = None  # The local server has only this policy, so requests need not name it.
        elif key is None:
            key = os.environ.get("MAYFLY_API_KEY")
        super().__init__(Server(url, key, timeout), "/v1", {"policy": policy})

    def grade(
        self,
        code: str,
        cases: Iterable[Case],
        *,
        language: str | None = None,
        compare: Literal["lines", "tokens", "exact"] | None = None,
        tolerance: float | None = None,
        checker: Checker | None = None,
        stop_at_first_failure: bool = False,
        env: Mapping[str, str] | None = None,
        files: Mapping[str, bytes | str] | None = None,
        timeout: float | None = None,
        end_user: str | None = None,
        cpu_time_ms: int | None = None,
        compile_timeout_ms: int | None = None,
        memory_bytes: int | None = None,
        network: bool | None = None,
        unwrap_fence: bool | None = None,
    ) -> Grade:
        """Compiles a solution once, tries it on each case, and waits for its grade.

        The limits are those of `run`, and hold for each case. A solution that fails gives a Grade.
        MayflyError means that there is no verdict, so do not score it as a wrong answer.
        """
        body = self._body(
            code=code,
            cases=list(cases),
            language=language,
            compare=compare,
            tolerance=tolerance,
            checker=dataclasses.asdict(checker) if checker else None,
            stop_at_first_failure=stop_at_first_failure,
            env=dict(env or {}),
            files=file_entries(files),
            timeout_ms=as_milliseconds(timeout),
            end_user=end_user,
            cpu_time_ms=cpu_time_ms,
            compile_timeout_ms=compile_timeout_ms,
            memory_bytes=memory_bytes,
            network=network,
            unwrap_fence=unwrap_fence,
        )
        return grade_from(json.loads(self._server.call("POST", "/v1/grades", body)))

    def session(
        self, *, language: str | None = None, end_user: str | None = None, restart: bool = True
    ) -> Session:
        """Opens a session.

        With `restart`, it outlives a kill for memory or a run that cannot be interrupted: it keeps
        its files and loses its variables, and the Result has `restarted`. Without, it then ends.
        """
        # False is the server's default, and a server that has no restarts refuses the field.
        body = self._body(language=language, end_user=end_user, restart=restart or None)
        opened = json.loads(self._server.call("POST", "/v1/sessions", body))
        return Session(self._server, opened["id"])

    def list_sessions(self) -> list[SessionInfo]:
        """Returns the open sessions of this client's key, under any policy, the newest first."""
        listed = json.loads(self._server.call("GET", "/v1/sessions"))["sessions"]
        return [session_info_from(session) for session in listed]

    def rejoin_session(self, id: str) -> Session:
        """Returns an open session by its `id`, such as one that another process has opened.

        Raises MayflyError with the code "session_ended" if it has ended or is another key's.
        """
        if not isinstance(id, str) or not re.fullmatch(r"[\w.-]{32,96}", id, re.ASCII):
            raise ValueError(f"{id!r:.120} is not a session's id; give the `id` of a session")
        session = Session(self._server, id)
        if all(listed.id != id for listed in self.list_sessions()):
            # Behind a balancer, the list is one node's. This call goes to the session's own node,
            # which also knows why a session has ended. It would wait for a run, so it comes second.
            session.list_files()
        return session
