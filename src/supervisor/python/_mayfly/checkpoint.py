"""Waits while gVisor saves this interpreter, and goes on in each sandbox that is restored from it.

The supervisor's side is supervisor/checkpoint.cpp. This leaves no module loaded.
"""

import os
import sys

from . import generators, traces

# mypy takes this name as true. Importing typing at run time would leave that module loaded.
MYPY = False
if MYPY:
    from typing import Any

CONTROL_FD = 3
STREAMS = 4
DESCRIPTOR_SIZE = 4
MAX_PATH = 4096


class Checkpoint:
    """It must be made before the modules in `preload` are imported."""

    def __init__(self) -> None:
        self.sockets = traces.import_unseen("_socket")
        self.generators: "list[tuple[Any, Any]]" = []
        traces.forget_helpers()

    def take_stock(self, gc: "Any") -> None:
        """Call this after the imports, and before the heap is frozen."""
        self.generators = generators.find(gc)

    def wait_for_sandbox(self) -> None:
        """Returns with the descriptors of a Python that has just started."""
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        control = self.sockets.socket(fileno=CONTROL_FD)
        control.send(b"r")
        room = self.sockets.CMSG_SPACE(STREAMS * DESCRIPTOR_SIZE)
        directory, extra = control.recvmsg(MAX_PATH, room)[:2]
        control.detach()
        if not extra:
            os._exit(1)
        for target, fd in enumerate(memoryview(extra[0][2]).cast("i")):
            os.dup2(fd, target)
            os.close(fd)
        os.chdir(directory)
        generators.seed_again(self.generators)
        # OpenSSL notices a fork, but not a restore.
        if "_ssl" in sys.modules:
            sys.modules["_ssl"].RAND_add(os.urandom(48), 48.0)
