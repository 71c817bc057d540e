"""Sends results and exceptions to the host; sandbox/reports.cpp reads them.

A record is its size and then a list of texts, each with its size. Sizes have 8 bytes.
"""

from __future__ import annotations

import os
import sys

MAX_TEXT = 20_000

descriptor = -1
owner = 0


def number(value: int) -> bytes:
    return value.to_bytes(8, "little")


def connect() -> int:
    import _socket

    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(b"\0mayfly")
    return connection.detach()


def use(fd: int) -> None:
    global descriptor, owner
    descriptor, owner = fd, os.getpid()


def send(*texts: str | bytes) -> None:
    if descriptor < 0:
        use(connect())
    if owner != os.getpid():
        return
    parts = [number(len(texts))]
    for text in texts:
        data = text.encode("utf-8", "backslashreplace") if isinstance(text, str) else text
        parts += [number(len(data)), data]
    record = b"".join(parts)
    rest = memoryview(number(len(record)) + record)
    while rest:
        rest = rest[os.write(descriptor, rest):]


def send_bundle(bundle: dict[str, str | bytes], is_value: bool = False) -> None:
    send("value" if is_value else "display", *(part for item in bundle.items() for part in item))


def shortened(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    return text[: MAX_TEXT // 2] + "\n[...]\n" + text[-MAX_TEXT // 2:]


def send_exception(error: BaseException, traceback: str) -> None:
    try:
        value = str(error)
    except Exception:
        value = "<exception str() failed>"
    send("exception", type(error).__name__[:200], shortened(value), shortened(traceback))


def send_uncaught(error: BaseException) -> None:
    """Has the interpreter word it again, which is exact and needs no slow import."""
    import io

    # One that some interactive tool only printed did not come out of the program's top level.
    top = error.__traceback__
    if top and top.tb_frame.f_code.co_name not in ("<module>", "_run_module_as_main"):
        return
    stderr, sys.stderr = sys.stderr, io.StringIO()
    try:
        sys.__excepthook__(type(error), error, error.__traceback__)
        send_exception(error, sys.stderr.getvalue())
    finally:
        sys.stderr = stderr
