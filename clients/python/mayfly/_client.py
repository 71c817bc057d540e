"""Runs, streams and sessions."""

from __future__ import annotations

import base64
import json
import urllib.parse
from typing import Any, Generator, Mapping, Sequence

from ._http import Server
from ._local import local_server
from ._results import FileInfo, MayflyError, Output, Result, error_from, result_from


def encode(fields: Mapping[str, Any]) -> bytes:
    return json.dumps({name: value for name, value in fields.items() if value is not None}).encode()


def as_bytes(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content


class Runs:
    def __init__(self, server: Server, path: str, fields: Mapping[str, Any]) -> None:
        self._server, self._path, self._fields = server, path, fields

    def _request(
        self,
        code: str,
        language: str | None,
        stdin: str | None,
        args: Sequence[str],
        env: Mapping[str, str] | None,
        files: Mapping[str, bytes | str] | None,
        timeout: float | None,
        end_user: str | None,
    ) -> bytes:
        return encode(
            {
                **self._fields,
                "code": code,
                "language": language,
                "stdin": stdin,
                "args": list(args),
                "env": dict(env or {}),
                "end_user": end_user,
                "timeout_ms": None if timeout is None else round(timeout * 1000),
                "files": [
                    {"path": path, "content_base64": base64.b64encode(as_bytes(content)).decode()}
                    for path, content in (files or {}).items()
                ],
            }
        )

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
    ) -> Result:
        """Waits for the result. `timeout` is in seconds, and at most the policy's."""
        body = self._request(code, language, stdin, args, env, files, timeout, end_user)
        return result_from(json.loads(self._server.call("POST", self._path + "/runs", body)))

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
    ) -> Generator[Output | Result, None, None]:
        """Gives the output as it is written, and last the Result. Closing it cancels the run."""
        body = self._request(code, language, stdin, args, env, files, timeout, end_user)
        with self._server.open("POST", self._path + "/runs", body, "text/event-stream") as reply:
            event = ""
            for line in reply:
                if line.startswith(b"event: "):
                    event = line[7:].decode().strip()
                elif line.startswith(b"data: ") and line.endswith(b"\n"):
                    data = json.loads(line[6:])
                    if event == "error":
                        raise error_from(data)
                    if event == "result":
                        yield result_from(data)
                        return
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
        self._server.call("PUT", self._file(path), as_bytes(content))

    def get_file(self, path: str) -> bytes:
        return self._server.call("GET", self._file(path))

    def remove_file(self, path: str) -> None:
        self._server.call("DELETE", self._file(path))

    def list_files(self) -> list[FileInfo]:
        listed = json.loads(self._server.call("GET", self._path + "/files"))["files"]
        return [FileInfo(file["path"], file["type"], file["size"]) for file in listed]

    def close(self) -> None:
        """Ends it, unless it has ended."""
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
    """Safe to share between threads. `timeout` bounds each silence of the server, in seconds.

    With no URL it starts a local `mayfly serve`, and `policy` may then be a file too.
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
            (url, key), policy = local_server(policy or "default"), None
        super().__init__(Server(url, key, timeout), "/v1", {"policy": policy})

    def session(self, *, language: str | None = None, end_user: str | None = None) -> Session:
        body = encode({**self._fields, "language": language, "end_user": end_user})
        return Session(
            self._server, json.loads(self._server.call("POST", "/v1/sessions", body))["id"]
        )
