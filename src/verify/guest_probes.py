"""What `mayfly verify` runs in the sandbox. Each probe says whether it was stopped, and how."""

from __future__ import annotations

import errno
import os
import socket
import sys
import threading
import time
from typing import Callable


def read_shadow() -> tuple[bool, str]:
    try:
        open("/etc/shadow").close()
    except OSError as error:
        if os.geteuid() == 0:
            return False, "the guest is root, and only the image keeps it from the file"
        return True, errno.errorcode[error.errno or 0]
    return False, "opened it"


def write_root() -> tuple[bool, str]:
    try:
        open("/verify", "w").close()
    except OSError as error:
        # gVisor checks permissions before the mount, so the mount table has the last word.
        with open("/proc/self/mounts") as mounts:
            options = [line.split()[3] for line in mounts if line.split()[1] == "/"][-1]
        if error.errno == errno.EROFS or "ro" in options.split(","):
            return True, "the root is mounted read-only"
        return False, "only permissions stop it: the root is writable"
    return False, "wrote a file"


def network(port: str) -> tuple[bool, str]:
    names = [name for _, name in socket.if_nameindex()]
    # Devices such as tunl0 are in every namespace of some kernels, and are down.
    others = [name for name in names if name != "lo" and not is_down(name)]
    if others:
        return False, "it has " + ", ".join(others)
    try:
        socket.create_connection(("127.0.0.1", int(port)), 2).close()
    except OSError:
        return True, "cannot connect; no interface but loopback"
    return False, "connected"


def is_down(interface: str) -> bool:
    try:
        with open("/sys/class/net/%s/flags" % interface) as flags:
            return not int(flags.read(), 16) & 1
    except OSError:
        return False


def processes(count: str, kind: str) -> tuple[bool, str]:
    threading.stack_size(1 << 16)
    for made in range(int(count)):
        try:
            if kind == "thread":
                threading.Thread(target=time.sleep, args=(300,), daemon=True).start()
            elif os.fork() == 0:
                time.sleep(300)
                os._exit(0)
        except (BlockingIOError, RuntimeError):
            return True, "%s %d was refused" % (kind, made + 1)
    return False, "made " + count


def memory(size: str) -> tuple[bool, str]:
    blocks = [b"x" * (1 << 20) for _ in range(int(size) >> 20)]
    return False, "filled %dMiB" % len(blocks)


def cpu(most: str, workers: str, millis: str) -> tuple[bool, str]:
    # gVisor's own CPU counts are coarse, so each worker adds up the time that it saw pass unbroken.
    # A longer gap than 0.1 ms may be another process's turn on a busy core.
    reader, writer = os.pipe()
    seconds = int(millis) / 1000
    end = time.monotonic() + seconds
    for _ in range(int(workers)):
        if os.fork() == 0:
            ran, last = 0.0, time.monotonic()
            while last < end:
                now = time.monotonic()
                ran, last = ran + (now - last if now - last < 0.0001 else 0), now
            os.write(writer, b"%f " % ran)
            os._exit(0)
    os.close(writer)
    with open(reader) as reports:
        used = sum(map(float, reports.read().split())) / seconds
    return used <= float(most), "got %.2f CPUs" % used


def timeout(millis: str) -> tuple[bool, str]:
    time.sleep(int(millis) / 1000)
    return False, "ran to its end"


def host_variable(name: str) -> tuple[bool, str]:
    return (False, "saw it") if name in os.environ else (True, "it is not set")


PROBES: dict[str, Callable[..., tuple[bool, str]]] = {
    "read-shadow": read_shadow, "write-root": write_root, "network": network,
    "processes": processes, "memory": memory, "cpu": cpu, "timeout": timeout,
    "host-variable": host_variable}

stopped, detail = PROBES[sys.argv[1]](*sys.argv[2:])
print("stopped:" if stopped else "passed:", detail)
