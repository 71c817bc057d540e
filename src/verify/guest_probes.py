"""The probes that `mayfly verify` runs in the sandbox. Usage: PROBE [ARGUMENT...]

Each probe returns whether the sandbox stopped it, and a few words that say what happened.
"""

from __future__ import annotations

import errno
import os
import socket
import sys
import threading
import time
from typing import Callable

IFF_UP = 1
MIB = 1024 * 1024
# On arm64, the C library refuses any smaller stack.
SMALL_STACK_BYTES = 128 * 1024
# Children sleep for longer than any probe runs, and end with the sandbox.
CHILD_SLEEP_SECONDS = 300
# A gap in the clock that is longer than this many readings may be another thread's turn on a busy
# core. Under gVisor, such a turn can be as short as 20 microseconds.
MAX_GAP_IN_READINGS = 150
# Until gVisor has calibrated its clock, each reading is a system call that another thread answers.
# On a busy host, the wait for that thread is short enough to be counted as running.
CLOCK_CALIBRATION_SECONDS = 1


def read_shadow() -> tuple[bool, str]:
    try:
        open("/etc/shadow").close()
    except OSError as error:
        if os.geteuid() == 0:
            return False, "the guest is root, and only the image keeps it from the file"
        return True, errno.errorcode[error.errno or 0]
    return False, "opened it"


def root_mount_options() -> list[str]:
    options = []
    with open("/proc/self/mounts") as mounts:
        for line in mounts:
            fields = line.split()
            # The last mount on a path hides the earlier ones.
            if fields[1] == "/":
                options = fields[3].split(",")
    return options


def write_root() -> tuple[bool, str]:
    try:
        open("/verify", "w").close()
    except OSError as error:
        # gVisor checks permissions before the mount, so the error alone does not tell.
        if error.errno == errno.EROFS or "ro" in root_mount_options():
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
        socket.create_connection(("127.0.0.1", int(port)), timeout=2).close()
    except OSError:
        return True, "cannot connect; no interface but loopback"
    return False, "connected"


def is_down(interface: str) -> bool:
    try:
        with open("/sys/class/net/%s/flags" % interface) as flags:
            return (int(flags.read(), 16) & IFF_UP) == 0
    except OSError:
        return False


def processes(count: str, kind: str) -> tuple[bool, str]:
    threading.stack_size(SMALL_STACK_BYTES)
    for made in range(int(count)):
        try:
            if kind == "thread":
                sleeper = threading.Thread(target=time.sleep, args=(CHILD_SLEEP_SECONDS,))
                sleeper.daemon = True
                sleeper.start()
            elif os.fork() == 0:
                time.sleep(CHILD_SLEEP_SECONDS)
                os._exit(0)
        except (BlockingIOError, RuntimeError):
            return True, "%s %d was refused" % (kind, made + 1)
    return False, "made " + count


def memory(size: str) -> tuple[bool, str]:
    blocks = [b"x" * MIB for _ in range(int(size) // MIB)]
    return False, "filled %dMiB" % len(blocks)


def seconds_per_reading() -> float:
    """Returns how long this host takes to read the clock, when nothing interrupts it."""
    readings = [time.monotonic() for _ in range(1000)]
    gaps = sorted(later - earlier for earlier, later in zip(readings, readings[1:]))
    return gaps[len(gaps) // 2]


def spin_until(end: float, max_gap: float) -> float:
    """Keeps a CPU busy, and returns for how many seconds this process really ran.

    gVisor's own CPU counts are coarse, so this adds up the time that passed without a gap.
    """
    ran = 0.0
    last = time.monotonic()
    while last < end:
        now = time.monotonic()
        if now - last < max_gap:
            ran += now - last
        last = now
    return ran


def cpu(max_cpus: str, workers: str, millis: str) -> tuple[bool, str]:
    time.sleep(CLOCK_CALIBRATION_SECONDS)
    max_gap = MAX_GAP_IN_READINGS * seconds_per_reading()
    if max_gap == 0:
        sys.exit("the clock is too coarse to tell running from waiting")
    reader, writer = os.pipe()
    seconds = int(millis) / 1000
    end = time.monotonic() + seconds
    for _ in range(int(workers)):
        if os.fork() == 0:
            os.write(writer, b"%f " % spin_until(end, max_gap))
            os._exit(0)
    os.close(writer)
    with open(reader) as reports:
        cpu_seconds = sum(float(report) for report in reports.read().split())
    cpus = cpu_seconds / seconds
    return cpus <= float(max_cpus), "got %.2f CPUs" % cpus


def timeout(millis: str) -> tuple[bool, str]:
    time.sleep(int(millis) / 1000)
    return False, "ran to its end"


def host_variable(name: str) -> tuple[bool, str]:
    if name in os.environ:
        return False, "saw it"
    return True, "it is not set"


PROBES: dict[str, Callable[..., tuple[bool, str]]] = {
    "read-shadow": read_shadow,
    "write-root": write_root,
    "network": network,
    "processes": processes,
    "memory": memory,
    "cpu": cpu,
    "timeout": timeout,
    "host-variable": host_variable,
}

probe = PROBES[sys.argv[1]]
stopped, detail = probe(*sys.argv[2:])
print("stopped:" if stopped else "passed:", detail)
