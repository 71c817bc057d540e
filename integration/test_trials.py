"""The trials that tell a host which lacks a runtime from one that is only busy."""

import contextlib
import ctypes
import errno
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import failing_user_namespaces

FORK_OR_BUBBLEWRAP = "runtime: [fork, bubblewrap]"
MNT_DETACH = 2


def fail_user_namespaces(backend, error):
    backend.program[:0] = [sys.executable, failing_user_namespaces.__file__, str(error)]


@contextlib.contextmanager
def mounts_coming_and_going(folder):
    """Meanwhile mounts appear in the folder and go again, as on a host that starts containers."""
    # The mount command is too slow for the race that this is to provoke.
    libc = ctypes.CDLL(None)
    points = [folder / f"mount-{number}" for number in range(20)]
    stopping = threading.Event()

    def mount_and_unmount():
        while not stopping.is_set():
            for point in points:
                point.mkdir()
                assert libc.mount(b"tmpfs", bytes(point), b"tmpfs", 0, None) == 0
            for point in points:
                assert libc.umount2(bytes(point), MNT_DETACH) == 0
                point.rmdir()

    with ThreadPoolExecutor(1) as background:
        mounting = background.submit(mount_and_unmount)
        try:
            yield
        finally:
            stopping.set()
        mounting.result()


@pytest.mark.parametrize("error", [errno.EPERM, errno.EACCES], ids=errno.errorcode.get)
def test_a_host_that_refuses_user_namespaces_falls_back_from_fork(on_backend, error):
    backend = on_backend("bubblewrap")
    fail_user_namespaces(backend, error)
    assert backend.run("", FORK_OR_BUBBLEWRAP)["runtime"] == "bubblewrap"


@pytest.mark.parametrize(
    "error", [errno.EAGAIN, errno.ENOMEM, errno.ENOSPC], ids=errno.errorcode.get
)
def test_a_host_that_is_short_of_user_namespaces_does_not_fall_back_from_fork(on_backend, error):
    backend = on_backend("bubblewrap")
    fail_user_namespaces(backend, error)
    failure = backend.error(policy=FORK_OR_BUBBLEWRAP)
    assert (failure["code"], failure["retryable"]) == ("start_failed", True)
    assert os.strerror(error) in failure["message"]


def test_bubblewrap_is_found_while_the_hosts_mounts_come_and_go(on_backend):
    backend = on_backend("bubblewrap")
    with mounts_coming_and_going(backend.folder):
        for _ in range(20):
            assert backend.output("print(1)") == "1\n"


def test_a_bubblewrap_that_the_host_refuses_is_missing_and_its_reason_is_told(on_backend):
    backend = on_backend("bubblewrap")
    refusal = "bwrap: No permissions to create new namespace"
    script = f'[ "$1" = --version ] && echo bubblewrap 0.8.0 && exit\necho {refusal} >&2\nexit 1'
    backend.replace_program("bwrap", script)
    failure = backend.error()
    assert (failure["code"], failure["retryable"]) == ("runtime_missing", False)
    assert refusal in failure["message"]
