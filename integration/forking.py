"""Finds the processes that mayfly has started on the host, such as those of `runtime: fork`."""

import contextlib
import ctypes
import os
import socket
import subprocess
from pathlib import Path


def children_of(pid):
    # The threads' `children` files would miss a child whose thread ends while they are read.
    listed = subprocess.run(["pgrep", "--parent", str(pid)], stdout=subprocess.PIPE).stdout
    return [int(child) for child in listed.split()]


def descendants_of(pid):
    children = children_of(pid)
    return children + [below for child in children for below in descendants_of(child)]


def keeper_of(mayfly):
    (keeper,) = children_of(mayfly.pid)
    return keeper


def starter_of(mayfly):
    (starter,) = children_of(keeper_of(mayfly))
    return starter


def is_named(pid, name):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().startswith(name)


def templates_of(mayfly):
    return [pid for pid in children_of(starter_of(mayfly)) if is_named(pid, "python")]


def inner_cgroups(backend):
    """Returns the cgroups of the sandboxes and templates that the test's mayfly has."""
    groups = backend.cgroups() - backend.before
    return {path.name for group in groups for path in Path(group).glob("*/") if path.is_dir()}


def socket_of_template(pid):
    """Returns a copy of the socket on which the template waits for requests."""
    pidfd_getfd, template_socket_fd = 438, 3
    process = os.pidfd_open(pid)
    copy = ctypes.CDLL(None).syscall(pidfd_getfd, process, template_socket_fd, 0)
    os.close(process)
    return socket.socket(fileno=copy)
