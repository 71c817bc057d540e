"""A session's Python: takes cells from the supervisor, whose side is supervisor/kernel.cpp."""

from __future__ import annotations

import _socket
import builtins
import contextlib
import io
import os
import resource
import signal
import struct
import sys
from typing import Any, Iterator

from . import cells, display, notebook, report, tools


class Cell:
    """Decodes a wire::Cell, which is followed by its code."""

    def __init__(self, data: bytes) -> None:
        self.rest = io.BytesIO(data)
        self.context = self.text()
        self.directory = self.text()
        self.args = self.texts()
        self.env = self.variables()
        self.dropped_contexts = self.texts()
        self.session_env = self.variables()
        self.has_tools = bool(self.number())
        self.code = self.rest.read().decode(errors="surrogateescape")

    def number(self) -> int:
        return int.from_bytes(self.rest.read(8), "little")

    def text(self) -> str:
        return os.fsdecode(self.rest.read(self.number()))

    def texts(self) -> list[str]:
        return [self.text() for _ in range(self.number())]

    def variables(self) -> dict[str, str]:
        return {name: value for name, _, value in (text.partition("=") for text in self.texts())}


def wait_for_cell(control: Any) -> Any:
    while True:
        try:
            return control.recvmsg(65536, _socket.CMSG_SPACE(16), _socket.MSG_CMSG_CLOEXEC)[:2]
        except BaseException:
            # A signal handler that a cell left may raise anything. Our socket may be closed too.
            os.fstat(control.fileno())


def receive(control: Any) -> Cell:
    """Waits for a cell, and takes over its streams."""
    data, extra = wait_for_cell(control)
    if not extra:
        os._exit(1)
    *streams, reports = struct.unpack("4i", extra[0][2])
    if min(streams) < 3:
        # The last cell closed a standard stream, and a new pipe got its number.
        import fcntl

        received = [*streams, reports]
        *streams, reports = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 3) for fd in received]
        for fd in received:
            os.close(fd)
    for target, fd in enumerate(streams):
        os.dup2(fd, target)
        os.close(fd)
    os.dup2(reports, report.descriptor, inheritable=False)
    os.close(reports)
    parts = [data[8:]]
    missing = int.from_bytes(data[:8], "little") - len(parts[0])
    while missing > 0:
        part = control.recv(min(missing, 1 << 20))
        if not part:
            os._exit(1)
        parts.append(part)
        missing -= len(part)
    return Cell(b"".join(parts))


def is_closed(stream: Any) -> bool:
    try:
        return bool(getattr(stream, "closed", False))
    except ValueError:
        # A cell has detached the stream from its buffer.
        return True


@contextlib.contextmanager
def environment_of(cell: Cell, context: cells.Context) -> Iterator[None]:
    """Applies the cell's streams, arguments and variables, and undoes the variables after it."""
    sys.stdin = open(0, encoding="utf-8", errors="surrogateescape", closefd=False)
    for number, name in (1, "stdout"), (2, "stderr"):
        if is_closed(getattr(sys, name)):
            setattr(sys, name, open(number, "w", 1, "utf-8", closefd=False))
    sys.argv = ["", *cell.args]
    sys.modules["__main__"] = context.module
    if cells.Context.cell_count == 0:
        os.environ.update(cell.session_env)
    before = {name: os.environ.get(name) for name in cell.env}
    os.environ.update(cell.env)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(Exception):
                stream.flush()


def ignore(*_: Any) -> None:
    """Unlike SIG_IGN, a handler is not inherited by the programs that a cell starts."""


def run(cell: Cell, context: cells.Context) -> int:
    failure = None
    with environment_of(cell, context):
        try:
            try:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                context.run(cell.code)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                failure = error
            cells.finish_figures(send=True)
            signal.signal(signal.SIGINT, ignore)
        except BaseException as error:
            signal.signal(signal.SIGINT, ignore)
            failure = error
    try:
        cells.finish_figures(send=False)
        return 0 if failure is None else cells.report_failure(failure)
    except Exception:
        return 1


def cpu_micros() -> int:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return int(sum(usage.ru_utime + usage.ru_stime for usage in usages) * 1e6)


def reset_peak_memory() -> None:
    """Lowers this process's peak to what it holds now. gVisor has no way to do that."""
    with contextlib.suppress(OSError):
        fd = os.open("/proc/self/clear_refs", os.O_WRONLY)
        try:
            os.write(fd, b"5")
        finally:
            os.close(fd)


def peak_memory(whose: int) -> int:
    return resource.getrusage(whose).ru_maxrss * 1024


def remove_main_file() -> None:
    """Removes the file that has started the kernel, and its folder if that is mayfly's own."""
    path = vars(sys.modules["__main__"])["__file__"]
    os.remove(path)
    if "/.mayfly-code/" in path:
        os.rmdir(os.path.dirname(path))


def main() -> None:
    remove_main_file()
    sys.path[0] = ""
    vars(builtins)["display"] = display.display
    notebook.install()
    signal.signal(signal.SIGINT, ignore)
    report.set_descriptor(os.open(os.devnull, os.O_WRONLY))
    control = report.connect()
    contexts: dict[str, cells.Context] = {}
    while True:
        cell = receive(control)
        for name in cell.dropped_contexts:
            contexts.pop(name, None)
        if cell.context not in contexts:
            contexts[cell.context] = cells.Context(cell.directory or "/workspace")
        tools.offer(cell.has_tools)
        display.wants_all_forms = cell.env.pop("MAYFLY_RESULT_FORMS", None) == "all"
        reset_peak_memory()
        earlier_peak_of_children = peak_memory(resource.RUSAGE_CHILDREN)
        start = cpu_micros()
        code = run(cell, contexts[cell.context])
        if os.getpid() != report.owner_pid:
            # This is a child that the cell forked, and it must not go on as a second kernel.
            os._exit(code)
        peak = peak_memory(resource.RUSAGE_SELF)
        peak_of_children = peak_memory(resource.RUSAGE_CHILDREN)
        if peak_of_children > earlier_peak_of_children:
            peak = max(peak, peak_of_children)
        used = max(cpu_micros() - start, 0)
        # This is a wire::CellEnd: the code, the signal, the CPU time, the peak and one flag.
        control.send(struct.pack("<5q", code, 0, used, peak, 0))
