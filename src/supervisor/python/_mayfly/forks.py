"""Forks for each case of a grade, which is cheaper than starting an interpreter.

This process is the template. It runs none of the guest's code: each child runs what is then in the
main file. runner/series.cpp starts it, and the supervisor's side is supervisor/kernel.cpp.
"""

import _socket
import gc
import os
import sys

from . import traces
from .command import hide_own_frames

# mypy takes this name as true. Importing typing at run time would leave that module loaded.
MYPY = False
if MYPY:
    from typing import Any

PR_SET_DUMPABLE = 4
NUMBER_SIZE = 8
STREAMS = 3
DESCRIPTOR_SIZE = 4


def send_numbers(control: "Any", *numbers: int) -> None:
    control.send(b"".join(number.to_bytes(NUMBER_SIZE, "little") for number in numbers))


def receive_case(control: "Any") -> "tuple[list[int], bytes]":
    """Returns the next case's three streams, and its arguments, each ending in a NUL."""
    data, extra = control.recvmsg(65536, _socket.CMSG_SPACE(STREAMS * DESCRIPTOR_SIZE))[:2]
    if not extra:
        os._exit(1)
    size = NUMBER_SIZE + int.from_bytes(data[:NUMBER_SIZE], "little")
    while len(data) < size:
        part = control.recv(size - len(data))
        if not part:
            os._exit(1)
        data += part
    return memoryview(extra[0][2]).cast("i").tolist(), data[NUMBER_SIZE:]


def are_other_processes_left() -> bool:
    # The id -1 means every process but this one and the supervisor.
    try:
        os.kill(-1, 0)
    except ProcessLookupError:
        return False
    return True


def follow_case(control: "Any", pid: int) -> None:
    """Waits for the child, and reports it as a wire::CellEnd."""
    send_numbers(control, pid)
    _, status, usage = os.wait4(pid, 0)
    code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 0
    signal = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
    cpu_micros = int((usage.ru_utime + usage.ru_stime) * 1e6)
    left_processes = are_other_processes_left()
    send_numbers(control, code, signal, cpu_micros, usage.ru_maxrss * 1024, left_processes)
    if left_processes:
        # The supervisor now waits for every process to end.
        os._exit(1)


def fork_for_each_case() -> "list[str]":
    """Returns only in a child, with that case's arguments."""
    prctl = traces.c_functions().prctl
    # A case has the same user, and could otherwise write to this process and forge its own usage.
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    # A collection in a child would otherwise touch, and so copy, the pages of all these objects.
    gc.freeze()
    control = _socket.socket(_socket.AF_UNIX)
    control.connect(b"\0mayfly")
    while True:
        streams, arguments = receive_case(control)
        pid = os.fork()
        if pid == 0:
            break
        for fd in streams:
            os.close(fd)
        follow_case(control, pid)

    control.close()
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
    os.setpgid(0, 0)
    for target, fd in enumerate(streams):
        os.dup2(fd, target)
        os.close(fd)
    return [os.fsdecode(part) for part in arguments.split(b"\0")[:-1]]


def replace_arguments(arguments: "list[str]") -> None:
    if hasattr(sys, "orig_argv"):
        interpreter_words = len(sys.orig_argv) - len(sys.argv)
        sys.orig_argv[interpreter_words + 1:] = arguments
    sys.argv[1:] = arguments


def new_main_variables() -> "dict[str, Any]":
    module = type(sys)("__main__")
    for name, value in vars(sys.modules["__main__"]).items():
        if name.startswith("__"):
            setattr(module, name, value)
    sys.modules["__main__"] = module
    return vars(module)


def exit_at_once() -> None:
    """Taking the interpreter apart would copy most of its pages, which is half a case's cost."""
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream is not None:
            stream.flush()
    os._exit(0)


def serve(workspace: str) -> None:
    """Imports the modules that the program's arguments name, and then runs each case in a child."""
    for name in sys.argv[1:]:
        __import__(name)
    arguments = fork_for_each_case()

    sys.path[0] = workspace
    replace_arguments(arguments)
    # Python seeds `random` anew in a child, but numpy does not.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    variables = new_main_variables()
    # As in sitecustomize.py, a link leads to a file in the workspace.
    if os.path.islink(variables["__file__"]):
        variables["__file__"] = os.readlink(variables["__file__"])
    with open(variables["__file__"], "rb") as file:
        source = file.read()
    try:
        exec(compile(source, variables["__file__"], "exec"), variables)
    except SystemExit:
        raise
    except BaseException:
        hide_own_frames()
        raise
    # The bootstrap calls this after the last exit handler, unless an object needs finalizing.
    vars(sys)["_mayfly_exit"] = exit_at_once
