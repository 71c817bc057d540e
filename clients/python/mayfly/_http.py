"""Calls to one server."""

from __future__ import annotations

import contextlib
import http.client
import json
import urllib.parse
from typing import Any, Iterable, Iterator, Mapping

from ._results import MayflyError, error_from


def encode(fields: Mapping[str, Any]) -> bytes:
    """Encodes a request body, leaving out the fields that are None."""
    return json.dumps({name: value for name, value in fields.items() if value is not None}).encode()


def as_bytes(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content


def read_events(lines: Iterable[bytes]) -> Iterator[tuple[str, Any]]:
    """Yields the name and the JSON data of each server-sent event."""
    name = ""
    for line in lines:
        if not line.endswith(b"\n"):
            return  # The connection broke inside this line.
        field, _, value = line.partition(b": ")
        if field == b"event":
            name = value.decode().strip()
        elif field == b"data":
            yield name, json.loads(value)


class Server:
    def __init__(self, url: str, key: str | None, timeout: float) -> None:
        self.url = urllib.parse.urlsplit(url)
        self.timeout = timeout
        if self.url.scheme not in ("http", "https") or not self.url.hostname:
            raise ValueError(f"{url!r} is not a URL such as http://127.0.0.1:8470")
        self.headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}

    def connect(self) -> http.client.HTTPConnection:
        if self.url.scheme == "https":
            return http.client.HTTPSConnection(self.url.netloc, timeout=self.timeout)
        return http.client.HTTPConnection(self.url.netloc, timeout=self.timeout)

    @contextlib.contextmanager
    def open(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        accept: str = "*/*",
        content_type: str = "application/json",
    ) -> Iterator[http.client.HTTPResponse]:
        """Yields a successful reply, or raises MayflyError.

        Leaving the block early closes the connection, which cancels a run.
        """
        try:
            with contextlib.closing(self.connect()) as connection:
                headers = {**self.headers, "Content-Type": content_type, "Accept": accept}
                connection.connect()
                # The server may refuse a large body at its headers, and close before it is sent.
                with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(method, self.url.path.rstrip("/") + path, body, headers)
                with connection.getresponse() as reply:
                    if reply.status >= 300:
                        raise refusal(reply)
                    yield reply
        except (OSError, http.client.HTTPException) as error:
            raise MayflyError(
                "server_unreachable",
                f"no answer from {self.url.netloc}: {error}",
                "Check that `mayfly serve` runs there.",
                retryable=True,
            ) from error

    def call(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        content_type: str = "application/json",
    ) -> bytes:
        with self.open(method, path, body, content_type=content_type) as reply:
            return reply.read()


def refusal(reply: http.client.HTTPResponse) -> MayflyError:
    if reply.headers.get_content_type() == "application/problem+json":
        return error_from(json.load(reply), reply.headers["Retry-After"])
    return MayflyError(
        "bad_reply",
        f"the server answered {reply.status} {reply.reason}",
        "Check the URL, and any proxy in front of mayfly.",
        retryable=reply.status >= 500,
    )
