"""Makes this interpreter a template under `runtime: fork`, which is forked into each sandbox.

The forking itself is in preload/template.cpp. Like sitecustomize, this leaves no module loaded.
"""

import os
import sys

from . import inheritance, traces

# mypy takes this name as true. Importing typing at run time would leave that module loaded.
MYPY = False
if MYPY:
    from typing import Any

# wire/fork_protocol.hpp has these three.
SOCKET_FD = 3
IS_READY = b"r"
CANNOT_FORK = b"x"


def end_with(message: str) -> None:
    sys.stderr.write(message + "\n")
    sys.stderr.flush()
    os._exit(1)


def load_c_functions() -> "list[Any]":
    """Returns exit, the loop and its three hooks. Without them, the host uses no template."""
    try:
        library = traces.c_functions()
        return [
            library.exit,
            library.mayfly_fork_for_each_sandbox,
            library.PyOS_BeforeFork,
            library.PyOS_AfterFork_Parent,
            library.PyOS_AfterFork_Child,
        ]
    except (ImportError, AttributeError, OSError) as error:
        os.write(2, b"it is no dynamically linked CPython with ctypes: %a\n" % error)
        os.write(SOCKET_FD, CANNOT_FORK)
        os._exit(1)


def has_returned(frame: "Any") -> bool:
    """Whether a module's code has run to its end, and was not left by an exception or sys.exit."""
    return_instruction = (lambda: None).__code__.co_code[-2]
    return bool(frame.f_code.co_code[frame.f_lasti] == return_instruction)


class Template:
    """It must be made before the modules in `preload` are imported."""

    def __init__(self, scratch_folders: str) -> None:
        self.scratch_folders = [path for path in scratch_folders.split(":") if path]
        self.exit_from_c, self.loop, *self.fork_hooks = load_c_functions()
        self.inherited: "inheritance.Inheritance | None" = None
        # Handlers run in the order of their registration, and those of libraries may use files.
        os.register_at_fork(after_in_child=self.renew_inherited)
        traces.forget_helpers()

    def renew_inherited(self) -> None:
        # The guest's own forks come here too, and find nothing to do.
        inherited, self.inherited = self.inherited, None
        if inherited is None:
            return
        if "_mayfly.figures" in sys.modules:
            setattr(sys.modules["_mayfly.figures"], "main_pid", os.getpid())
        try:
            inherited.renew()
        except Exception as error:
            end_with("cannot preload: a fork cannot copy what the imports have made: %r" % error)

    def take_stock(self, gc: "Any") -> None:
        """Call this after the imports, and before the heap is frozen."""
        shared = inheritance.shared_memory()
        if shared:
            end_with(
                "cannot preload: an import has mapped %s as shared memory, "
                "which every fork would share with the others" % shared[0]
            )
        self.inherited = inheritance.Inheritance(self.scratch_folders, gc)

    def wait_for_sandbox(self) -> None:
        """Returns only in a fork, which has the descriptors of a Python that has just started."""
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        # The host stops reading this output, and would otherwise make a template wait that prints.
        null = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null, 1)
        os.dup2(null, 2)
        os.close(null)
        losses = self.inherited.describe_losses() if self.inherited else ""
        os.write(SOCKET_FD, IS_READY + losses.encode(errors="replace"))
        self.loop(*self.fork_hooks)

    @staticmethod
    def has_open_files() -> bool:
        """Such a file may be finished only as its object is freed, as sqlite3's are."""
        # The fourth descriptor is that of the listing itself.
        return os.listdir("/proc/self/fd") != ["0", "1", "2", "3"]

    def exit_if_safe(self, main_frame: "Any", objects: "list[Any]") -> None:
        """Exits at once, unless taking the interpreter apart could change the run's result.

        Taking it apart would copy most of the template's pages into the fork. `objects` are those
        that are not frozen, and the caller has found no finalizer and no open file.
        """
        if not has_returned(main_frame):
            return
        # A program that has frozen the heap itself has hidden its objects from the caller.
        if id(main_frame.f_globals) not in map(id, objects):
            return
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            if stream is not None:
                stream.flush()
        # Unlike os._exit, this flushes the C library's streams and runs its exit handlers.
        self.exit_from_c(0)
