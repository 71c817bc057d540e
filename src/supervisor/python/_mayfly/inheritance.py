"""What a template's imports have made, of which each fork needs its own.

A fork has a copy of the template's memory. It has none of its descriptors or scratch files, and the
copied random generators would give every fork the same numbers.
"""

import os
import stat
import sys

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
        self.mode = os.lstat(path).st_mode
        self.content = b""
        if stat.S_ISLNK(self.mode):
            self.content = os.readlink(os.fsencode(path))
        elif stat.S_ISREG(self.mode):
            with open(path, "rb") as file:
                self.content = file.read()

    def make_again(self) -> None:
        if stat.S_ISDIR(self.mode):
            # The point of another mount is already there.
            os.makedirs(self.path, stat.S_IMODE(self.mode), exist_ok=True)
        elif stat.S_ISLNK(self.mode):
            os.symlink(self.content, self.path)
        elif stat.S_ISREG(self.mode):
            with open(self.path, "wb") as file:
                file.write(self.content)
            os.chmod(self.path, stat.S_IMODE(self.mode))
        else:
            os.mknod(self.path, self.mode)


def scratch_entries(folders: "list[str]") -> "list[ScratchEntry]":
    """Each folder comes before what is in it."""
    paths = set()
    for top in folders:
        for folder, subfolders, files in os.walk(top):
            paths.update(os.path.join(folder, name) for name in subfolders + files)
    return [ScratchEntry(path) for path in sorted(paths)]


def random_generators() -> "list[Any]":
    """Finds the generators of `random` and of numpy, whichever module has made them."""
    kinds = []
    if "random" in sys.modules:
        kinds.append(sys.modules["random"].Random)
    if "numpy.random" in sys.modules:
        kinds.append(sys.modules["numpy.random"].RandomState)
        kinds.append(sys.modules["numpy.random"].BitGenerator)
    if not kinds:
        return []
    was_loaded = "gc" in sys.modules
    objects = __import__("gc").get_objects()
    if not was_loaded:
        del sys.modules["gc"]
    return [value for value in objects if issubclass(type(value), tuple(kinds))]


def seed_again(generator: "Any") -> None:
    if hasattr(generator, "random_raw"):
        # This is one of numpy's bit generators, which is seeded only as it is made.
        generator.__init__()
    elif hasattr(generator, "set_state"):
        # A RandomState draws from a bit generator, but may keep a normal variate of its own.
        generator.set_state(dict(generator.get_state(legacy=False), has_gauss=0))
    else:
        generator.seed()


class Inheritance:
    def __init__(self, scratch_folders: "list[str]") -> None:
        self.descriptors = open_descriptors()
        self.entries = scratch_entries(scratch_folders)
        self.generators = random_generators()

    def describe_losses(self) -> str:
        """Names the descriptors that a fork cannot open again."""
        return ", ".join(file.name for file in self.descriptors if file.is_lost)

    def renew(self) -> None:
        """A fork calls this once it is confined."""
        for entry in self.entries:
            entry.make_again()
        for descriptor in self.descriptors:
            descriptor.open_again()
        for generator in self.generators:
            seed_again(generator)
