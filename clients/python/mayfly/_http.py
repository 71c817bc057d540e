"""Calls to one server."""

from __future__ import annotations

import contextlib
import http.client
import json
import urllib.parse
from typing import Iterator

from ._results import MayflyError, error_from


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
        self, method: str, path: str, body: bytes | None = None, accept: str = "*/*"
    ) -> Iterator[http.client.HTTPResponse]:
        """Yields a successful reply, or raises MayflyError.

        Leaving the block early closes the connection, which cancels a run.
        """
        content_type = "application/octet-stream" if method == "PUT" else "application/json"
        try:
            with contextlib.closing(self.connect()) as connection:
                connection.request(
                    method,
                    self.url.path.rstrip("/") + path,
                    body,
                    {**self.headers, "Content-Type": content_type, "Accept": accept},
                )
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

    def call(self, method: str, path: str, body: bytes | None = None) -> bytes:
        with self.open(method, path, body) as reply:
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
