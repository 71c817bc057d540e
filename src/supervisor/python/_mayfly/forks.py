"""Makes a waiting interpreter fork for each case of a grade, which is cheaper than starting one.

This process is the template. It runs none of the guest's code. `serve` returns only in a child,
which then goes on with Python's start, and opens main.py. The supervisor's side is
supervisor/kernel.cpp.
"""

import _socket
import os
import sys

# mypy takes this name as true. Importing typing at run time would leave that module loaded.
MYPY = False
if MYPY:
    from typing import Any

PR_SET_DUMPABLE = 4
NUMBER_SIZE = 8
STREAMS = 3
DESCRIPTOR_SIZE = 4
MAIN_VARIABLES = vars(sys.modules["__main__"])
# These versions remove __main__.__file__ once a script has ended, but not after a SystemExit.
TELLS_END_FROM_EXIT = (
    sys.implementation.name == "cpython"
    and sys.version_info < (3, 15)
    and sys.argv[0].endswith(".py")
)


def load_prctl() -> "Any":
    """Returns the C library's prctl, and leaves no module loaded."""
    loaded = set(sys.modules)
    prctl = __import__("ctypes").CDLL(None).prctl
    for name in set(sys.modules) - loaded:
        del sys.modules[name]
    return prctl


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


def become_case(streams: "list[int]") -> None:
    os.setpgid(0, 0)
    for target, fd in enumerate(streams):
        os.dup2(fd, target)
        os.close(fd)
    # Python seeds `random` anew in a child, but numpy does not.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()


def exit_if_program_has_finished() -> None:
    """Exits with 0 at once, if that is what Python would do.

    Taking the interpreter apart would copy most of its pages, which is half the cost of a case.
    """
    if not TELLS_END_FROM_EXIT or "__file__" in MAIN_VARIABLES or hasattr(sys, "last_value"):
        return
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream is not None:
            stream.flush()
    os._exit(0)


def import_ahead(modules: "list[bytes]", load_helper: "Any") -> None:
    for name in map(os.fsdecode, modules):
        package, _, helper = name.partition(".")
        if package == "_mayfly":
            load_helper(helper)
        else:
            __import__(name)


def fork_for_each_case(gc: "Any") -> bytes:
    prctl = load_prctl()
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
            control.close()
            prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
            become_case(streams)
            return arguments
        for fd in streams:
            os.close(fd)
        follow_case(control, pid)


def serve(modules: "list[bytes]", load_helper: "Any", gc: "Any") -> bytes:
    """Imports the modules, forks for each case, and returns the case's arguments in the child."""
    try:
        import_ahead(modules, load_helper)
        del sys.modules[__name__]
        return fork_for_each_case(gc)
    except BaseException as error:
        # Python would only print the error, and then run main.py in the template.
        try:
            sys.stderr.write("cannot fork for a case: %r\n" % error)
        finally:
            os._exit(1)
