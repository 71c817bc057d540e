"""Functions of this program that guest code may call."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import json
import logging
import threading
import urllib.parse
from typing import Any, Awaitable, Callable, Iterable

from ._http import Server
from ._results import MayflyError

Tool = Callable[..., Any]

MAX_DESCRIPTION_BYTES = 4096
MAX_RESULT_BYTES = 1 << 20
MAX_ERROR_BYTES = 4096

logger = logging.getLogger("mayfly")


class CallFailed(Exception):
    """A call has no result. The guest gets this exception's text."""


def cut(text: str, max_bytes: int) -> str:
    """Shortens a text to that many bytes of UTF-8, without splitting a character."""
    return text.encode(errors="replace")[:max_bytes].decode(errors="ignore")


def name_of(tool: Tool) -> str:
    if not callable(tool):
        raise TypeError(f"a tool must be a function, not {type(tool).__name__}")
    name = getattr(tool, "__name__", None)
    if not isinstance(name, str) or not name.isidentifier():
        raise ValueError(
            "a tool needs a name, which a lambda or a partial lacks; define it with def"
        )
    return name


def signature_of(tool: Tool) -> inspect.Signature:
    name = name_of(tool)
    advice = "wrap it in a function that takes its arguments by name"
    try:
        signature = inspect.signature(tool)
    except ValueError:
        raise ValueError(f"the parameters of the tool {name} are unknown; {advice}") from None
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.POSITIONAL_ONLY and parameter.default is parameter.empty:
            raise ValueError(f"{parameter.name} of the tool {name} is positional-only; {advice}")
    return signature


async def awaited(value: Awaitable[Any]) -> Any:
    return await value


def describe_exception(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def encode_result(value: Any) -> bytes:
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        encoded = text.encode()
    except Exception as error:
        raise CallFailed(f"the result is not JSON: {error}") from None
    if len(encoded) > MAX_RESULT_BYTES:
        raise CallFailed(f"the result has {len(encoded):,} bytes as JSON, and the limit is 1 MiB")
    return encoded


class Toolbox:
    """The tools of one run."""

    def __init__(self, server: Server, tools: Iterable[Tool]) -> None:
        if callable(tools):
            raise TypeError("tools must be a list of functions; write tools=[function]")
        self._server = server
        self._tools: dict[str, Tool] = {}
        self._signatures: dict[str, inspect.Signature] = {}
        for tool in tools:
            name = name_of(tool)
            if name in self._tools:
                raise ValueError(f"two tools are named {name}; rename one")
            self._tools[name] = tool
            self._signatures[name] = signature_of(tool)
        # This is the request's `tools`.
        self.descriptions = [
            {"name": name, "description": cut(inspect.getdoc(tool) or "", MAX_DESCRIPTION_BYTES)}
            for name, tool in self._tools.items()
        ]

    def start_call(self, call: dict[str, Any]) -> None:
        """Answers a `tool_call` event on a thread of its own, and returns at once."""
        # It is a daemon, so that a tool that hangs does not keep the program from exiting.
        threading.Thread(
            target=contextvars.copy_context().run,
            args=(self._answer, call),
            name="mayfly tool",
            daemon=True,
        ).start()

    def _answer(self, call: dict[str, Any]) -> None:
        try:
            value = self._call(call["name"], call["arguments"])
            self._send_result(call, encode_result(value))
        except CallFailed as failure:
            self._send_error(call, str(failure))

    def _call(self, name: str, arguments: dict[str, Any]) -> Any:
        if name not in self._tools:
            raise CallFailed(f"there is no tool {name}")
        signature = self._signatures[name]
        try:
            signature.bind(**arguments)
        except TypeError as error:
            # The text has no default values, because one of them may be a secret.
            parameters = ", ".join(signature.parameters)
            raise CallFailed(f"wrong arguments for {name}({parameters}): {error}") from None
        try:
            value = self._tools[name](**arguments)
            return asyncio.run(awaited(value)) if inspect.isawaitable(value) else value
        except BaseException as error:  # The guest needs an answer after SystemExit too.
            logger.info("the tool %s raised an exception", name, exc_info=True)
            raise CallFailed(describe_exception(error)) from None

    def _send_result(self, call: dict[str, Any], result: bytes) -> None:
        try:
            self._send(call, "result", result)
        except MayflyError as error:
            logger.info("the result of the tool %s was not delivered: %s", call["name"], error)
            # The guest is not told the server's address.
            why = "the connection failed" if error.code == "server_unreachable" else error.message
            raise CallFailed(f"the result could not be delivered: {why}") from None

    def _send_error(self, call: dict[str, Any], text: str) -> None:
        try:
            self._send(call, "error", json.dumps(cut(text, MAX_ERROR_BYTES)).encode())
        except MayflyError as error:
            logger.warning("a call of the tool %s got no answer: %s", call["name"], error)

    def _send(self, call: dict[str, Any], field: str, value: bytes) -> None:
        path = f"/v1/runs/{urllib.parse.quote(call['run'], safe='')}/tool-results"
        body = b'{"call":%d,"%s":%s}' % (call["call"], field.encode(), value)
        try:
            self._server.call("POST", path, body)
        except MayflyError as error:
            is_over = error.code == "not_found"  # The run has ended, or has stopped waiting.
            if not is_over:
                raise
