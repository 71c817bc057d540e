"""Lets the guest call its host's tools. docs/protocol.md describes a call."""

from __future__ import annotations

import _socket
import builtins
import contextlib
import json
from typing import Any, Callable

# supervisor/listeners.cpp says why the name looks like this.
ADDRESS = b"\0" * 108


class ToolError(Exception):
    """A tool has failed, or could not be called."""


# A traceback then shows the bare name, which is also the one to catch it by.
ToolError.__module__ = "builtins"


def exchange(request: bytes) -> bytes:
    """Returns the host's answer, or nothing if no run with tools is under way."""
    parts = []
    with contextlib.closing(_socket.socket(_socket.AF_UNIX)) as connection:
        # The program may have set a default timeout. The host keeps the time of a call.
        connection.settimeout(None)
        with contextlib.suppress(ConnectionError):
            connection.connect(ADDRESS)
            connection.sendall(request)
            connection.shutdown(_socket.SHUT_WR)
            while True:
                parts.append(connection.recv(65536))
                if not parts[-1]:
                    return b"".join(parts)
    return b""


class Host:
    """What is known of the tools of the run that is under way."""

    descriptions: dict[str, str] | None = None
    # Once the host has said that every further call will fail, this is its reason.
    final_error: str | None = None

    @classmethod
    def ask(cls, request: str) -> Any:
        if cls.final_error is not None:
            raise ToolError(cls.final_error)
        answer = json.loads(exchange(request.encode()) or '{"error": "this run has no tools"}')
        if answer.get("is_final"):
            cls.final_error = answer["error"]
        if "error" in answer:
            raise ToolError(answer["error"])
        return answer["result"]

    @classmethod
    def describe(cls) -> dict[str, str]:
        if cls.descriptions is None:
            cls.descriptions = cls.ask("")
        return cls.descriptions or {}


def as_plain_value(value: Any) -> Any:
    """Turns a number or an array of numpy or pandas into one that JSON has."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is no JSON value")


def function_for(name: str) -> Callable[..., Any]:
    def call(*positional: Any, **arguments: Any) -> Any:
        if len(positional) == 1 and isinstance(positional[0], dict):
            arguments = {**positional[0], **arguments}
        elif positional:
            raise TypeError(f"a tool takes its arguments by name, as in tools.{name}(city='Oslo')")
        request = {"name": name, "arguments": arguments}
        return Host.ask(
            json.dumps(request, ensure_ascii=False, allow_nan=False, default=as_plain_value)
        )

    call.__name__ = name
    call.__qualname__ = f"tools.{name}"
    call.__doc__ = Host.describe().get(name)
    return call


class Tools:
    """The host's tools. dir(tools) lists them, and help(tools.NAME) describes one."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        # No tool has such a name, and libraries ask any object for attributes like these.
        if name.startswith("_"):
            raise AttributeError(name)
        return function_for(name)

    def __dir__(self) -> list[str]:
        return list(Host.describe())


def offer(has_tools: bool) -> None:
    """Starts a run. The names stay for a session's later runs, even for one without tools."""
    Host.descriptions = None
    Host.final_error = None
    if has_tools:
        vars(builtins).update(tools=Tools(), ToolError=ToolError)
