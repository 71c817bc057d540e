"""What a template's imports have made, of which each fork needs its own.

A fork has a copy of the template's memory. It has none of its descriptors or scratch files, and the
copied random generators would give every fork the same numbers.
"""

import os
import stat
import sys

from . import generators

# mypy takes this name as true. Importing typing at run time would leave that module loaded.
MYPY = False
if MYPY:
    from typing import Any

# The standard streams and the template's socket come before this one.
FIRST_OWN_FD = 4
# Opening a file again with one of these flags would change it.
CREATING_FLAGS = os.O_CREAT | os.O_EXCL | os.O_TRUNC


def shared_memory() -> "list[str]":
    """Names the mappings through which one fork could write to another's memory."""
    names = []
    with open("/proc/self/smaps", errors="replace") as lines:
        for fields in map(str.split, lines):
            # A mapping's first line has its addresses and name, and its last line has its flags.
            if not fields[0].endswith(":"):
                name = " ".join(fields[5:])
            elif fields[0] == "VmFlags:" and "sh" in fields:
                names.append(name)
    return names


class Descriptor:
    """An open file of the template. One that has no path to be opened by becomes /dev/null."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.name = os.readlink("/proc/self/fd/%d" % fd)
        self.is_inheritable = os.get_inheritable(fd)
        status = os.fstat(fd)
        self.is_lost = not self.name.startswith("/") or status.st_nlink == 0
        self.is_lost |= stat.S_ISFIFO(status.st_mode) or self.name.startswith("/proc/")
        with open("/proc/self/fdinfo/%d" % fd) as lines:
            details = dict(line.split(":", 1) for line in lines if ":" in line)
        self.position = int(details["pos"])
        self.flags = int(details["flags"], 8) & ~CREATING_FLAGS

    def open_again(self) -> None:
        if self.is_lost:
            opened = os.open(os.devnull, os.O_RDWR)
        else:
            opened = os.open(self.name, self.flags)
            if self.position:
                os.lseek(opened, self.position, os.SEEK_SET)
        if opened != self.fd:
            os.dup2(opened, self.fd)
            os.close(opened)
        os.set_inheritable(self.fd, self.is_inheritable)


def open_descriptors() -> "list[Descriptor]":
    numbers = sorted(map(int, os.listdir("/proc/self/fd")))
    # One of the numbers was that of the listing itself.
    still_open = [fd for fd in numbers if os.path.lexists("/proc/self/fd/%d" % fd)]
    return [Descriptor(fd) for fd in still_open if fd >= FIRST_OWN_FD]


class ScratchEntry:
    """A folder, a link or a file in one of the template's scratch folders."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.status = os.lstat(path)
        self.content = b""
        if stat.S_ISLNK(self.status.st_mode):
            self.content = os.readlink(os.fsencode(path))
        elif stat.S_ISREG(self.status.st_mode):
            with open(path, "rb") as file:
                self.content = file.read()

    def make_again(self) -> None:
        mode = self.status.st_mode
        if stat.S_ISDIR(mode):
            os.makedirs(self.path, exist_ok=True)
        elif stat.S_ISLNK(mode):
            os.symlink(self.content, self.path)
        elif stat.S_ISREG(mode):
            with open(self.path, "wb") as file:
                file.write(self.content)
        else:
            os.mknod(self.path, mode)

    def restore_mode_and_times(self) -> None:
        if stat.S_ISLNK(self.status.st_mode):
            return
        os.utime(self.path, ns=(self.status.st_atime_ns, self.status.st_mtime_ns))
        os.chmod(self.path, stat.S_IMODE(self.status.st_mode))


def scratch_entries(folders: "list[str]") -> "list[ScratchEntry]":
    """Each folder comes before what is in it."""
    paths: "set[str]" = set()
    for top in folders:
        for folder, subfolders, files in os.walk(top):
            paths.update(os.path.join(folder, name) for name in subfolders + files)
    entries = [ScratchEntry(path) for path in sorted(paths)]
    # Every sandbox has the folders that lead to a scratch folder, and they may be root's.
    return [entry for entry in entries if not leads_to_any(entry.path, folders)]


def leads_to_any(path: str, folders: "list[str]") -> bool:
    return any((folder + "/").startswith(path + "/") for folder in folders)


def lost_threads() -> "list[str]":
    threading = sys.modules.get("threading")
    threads = threading.enumerate() if threading else []
    return ["the thread " + thread.name for thread in threads if thread.name != "MainThread"]


class Inheritance:
    def __init__(self, scratch_folders: "list[str]", gc: "Any") -> None:
        self.descriptors = open_descriptors()
        self.entries = scratch_entries(scratch_folders)
        self.generators = generators.find(gc)

    def describe_losses(self) -> str:
        """Names the threads, and the descriptors that a fork cannot open again."""
        files = [descriptor.name for descriptor in self.descriptors if descriptor.is_lost]
        return ", ".join(files + lost_threads())

    def renew(self) -> None:
        """A fork calls this once it is confined."""
        for entry in self.entries:
            entry.make_again()
        for descriptor in self.descriptors:
            descriptor.open_again()
        # These come last, because a mode may forbid the steps above.
        for entry in reversed(self.entries):
            entry.restore_mode_and_times()
        generators.seed_again(self.generators)
