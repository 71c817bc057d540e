"""A module for `preload` that notes what a template can do."""

import ctypes
import os

libc = ctypes.CDLL(None)
CLONE_NEWNS = 0x20000
with open("/proc/self/status") as lines:
    status = dict(line.split(":\t") for line in lines if ":\t" in line)
seen = {
    "uid": os.getuid(),
    "capabilities": status["CapPrm"].strip(),
    "user namespace": os.readlink("/proc/self/ns/user"),
    "mount": libc.mount(b"tmpfs", b"/tmp", b"tmpfs", 0, None),
    "unshare": libc.unshare(CLONE_NEWNS),
    "descriptors": sorted(os.listdir("/proc/self/fd")),
}
