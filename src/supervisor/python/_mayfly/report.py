"""Sends results and exceptions to the host; runner/reports.cpp reads them.

A record consists of its size, the number of its texts, and then each text's size and bytes. Every
number takes 8 bytes, little-endian.
"""

from __future__ import annotations

import os
import sys

# mypy takes this name as true. Importing typing at run time would slow down a single run.
MYPY = False
if MYPY:
    from typing import Any, Callable

MAX_TEXT = 20_000
MAX_TYPE_NAME = 200

# A session's kernel sends its records to this descriptor. In any other program it is -1.
descriptor = -1
# Only the process with this id uses it, so that a forked child's records cannot mix with its own.
owner_pid = 0
# While %%capture is at work, the last of these takes the results in place of the host.
receivers: list[Callable[[Any], None]] = []


def encode_number(value: int) -> bytes:
    return value.to_bytes(8, "little")


def connect() -> Any:
    import _socket

    connection = _socket.socket(_socket.AF_UNIX)
    # The program may have set a default timeout, which would make the descriptor non-blocking.
    connection.settimeout(None)
    connection.connect(b"\0mayfly")
    return connection


def set_descriptor(fd: int) -> None:
    """Makes this process send its records to the descriptor."""
    global descriptor, owner_pid
    descriptor = fd
    owner_pid = os.getpid()


def encode_record(texts: tuple[str | bytes, ...]) -> bytes:
    parts = [encode_number(len(texts))]
    for text in texts:
        data = text.encode("utf-8", "backslashreplace") if isinstance(text, str) else text
        parts += [encode_number(len(data)), data]
    record = b"".join(parts)
    return encode_number(len(record)) + record


def send_on_new_connection(record: bytes) -> None:
    """The supervisor reads one connection after another, so any process or thread can do this."""
    import _socket

    connection = connect()
    try:
        connection.sendall(record, _socket.MSG_NOSIGNAL)
        connection.shutdown(_socket.SHUT_WR)
        # The supervisor closes its end once it has taken the whole record.
        connection.recv(1)
    except ConnectionError:
        pass  # No run is left to take it.
    finally:
        connection.close()


def send(*texts: str | bytes) -> None:
    if descriptor < 0:
        send_on_new_connection(encode_record(texts))
    elif owner_pid == os.getpid():
        rest = memoryview(encode_record(texts))
        while rest:
            written = os.write(descriptor, rest)
            rest = rest[written:]


def send_bundle(bundle: dict[str, str | bytes], is_value: bool = False) -> None:
    """Sends one result, given in one or more MIME types. `is_value` marks a cell's own value."""
    if receivers:
        receivers[-1](bundle)
        return
    texts: list[str | bytes] = ["value" if is_value else "display"]
    for mime_type, content in bundle.items():
        texts += [mime_type, content]
    send(*texts)


def shortened(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    return text[: MAX_TEXT // 2] + "\n[...]\n" + text[-MAX_TEXT // 2:]


def send_exception(error: BaseException, traceback: str) -> None:
    try:
        value = str(error)
    except Exception:
        value = "<exception str() failed>"
    send("exception", type(error).__name__[:MAX_TYPE_NAME], shortened(value), shortened(traceback))


def send_uncaught(error: BaseException) -> None:
    """Sends the exception that ended the program.

    The interpreter's own hook formats the traceback, which is exact and needs no slow import.
    """
    import io

    # Interactive tools set sys.last_value for exceptions that they only print. Those do not reach
    # the program's top level, and are not sent.
    top = error.__traceback__
    if top and top.tb_frame.f_code.co_name not in ("<module>", "_run_module_as_main"):
        return
    real_stderr = sys.stderr
    sys.stderr = io.StringIO()
    try:
        sys.__excepthook__(type(error), error, error.__traceback__)
        send_exception(error, sys.stderr.getvalue())
    finally:
        sys.stderr = real_stderr
