"""Finds the processes of `runtime: fork` on the host."""

import contextlib
import ctypes
import os
import socket
from pathlib import Path


def children_of(pid):
    listed = ""
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            listed += path.read_text()
    return [int(child) for child in listed.split()]


def descendants_of(pid):
    children = children_of(pid)
    return children + [below for child in children for below in descendants_of(child)]


def starter_of(mayfly):
    (keeper,) = children_of(mayfly.pid)
    (starter,) = children_of(keeper)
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
