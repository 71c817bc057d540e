"""Holds a starting interpreter until its code is there.

The supervisor runs the policy's own command, such as `python3 main.py`, with this folder first on
PYTHONPATH. Python imports this module before it opens main.py, so once it returns the program runs
with no frame of ours below it, and ends as Python ends any other.

It must leave no module loaded that Python had not loaded already, and work on every Python from
3.7. It is compiled at each start, so what is seldom needed belongs in _mayfly.
"""

import os
import sys

MYPY = False
if MYPY:
    from typing import Any

CONTROL = 3
FOLDER, SEPARATOR, OTHER_FOLDERS = os.environ["PYTHONPATH"].partition(":")


def hide() -> None:
    """Takes this folder out of the environment and the import system."""
    if SEPARATOR:
        os.environ["PYTHONPATH"] = OTHER_FOLDERS
    else:
        del os.environ["PYTHONPATH"]
    sys.path.remove(FOLDER)
    sys.path_importer_cache.pop(FOLDER, None)
    os.set_inheritable(CONTROL, False)


def borrow(name: str) -> "Any":
    was_loaded = name in sys.modules
    module = __import__(name)
    # Before 3.10, importing atexit anew would lose what was registered.
    if not was_loaded and (name != "atexit" or sys.version_info >= (3, 10)):
        del sys.modules[name]
    return module


def ours(name: str) -> "Any":
    # Without the workspace, whose files may have the names of standard modules.
    path, sys.path = sys.path, [FOLDER] + [p for p in sys.path if p not in ("", "/workspace")]
    try:
        return getattr(__import__("_mayfly." + name), name)
    finally:
        sys.path = path


def is_spent(one: "Any") -> bool:
    """Whether nothing hangs on its finalizer: a closed file, or a library's generator."""
    if isinstance(one, sys.modules["_io"]._IOBase):
        return bool(one.closed)
    return type(one).__name__ == "generator" and "-packages/" in one.gi_code.co_filename


def at_exit(gc: "Any", pid: int) -> None:
    # Something frozen may refer to the program's objects, which would then never be finalized.
    young = gc.get_objects() if hasattr(gc, "freeze") else []
    kinds = {kind for kind in set(map(type, young)) if hasattr(kind, "__del__")}
    try:
        if hasattr(sys, "last_value") and pid == os.getpid():
            ours("report").send_uncaught(sys.last_value)
        if all(is_spent(one) for one in young if kinds and type(one) in kinds):
            return
    except Exception:
        pass
    getattr(gc, "unfreeze", int)()


def freeze(gc: "Any") -> None:
    """Spares the collections at exit from walking everything that is loaded by now."""
    getattr(gc, "freeze", int)()  # PyPy has none
    # Frozen globals would never be collected, and the program's open files never flushed.
    main = type(sys)("__main__")
    vars(main).update(vars(sys.modules["__main__"]))
    sys.modules["__main__"] = main


def lacks_bytecode() -> bool:
    """Looks at a package of the standard library that building an image would not import."""
    package = os.path.dirname(getattr(os, "__file__", "")) + "/wsgiref"
    return not os.path.isdir(package + "/__pycache__") and os.path.isdir(package)


def wait_for_arguments() -> None:
    os.write(CONTROL, b"s" if lacks_bytecode() else b"r")
    received = b"".join(iter(lambda: os.read(CONTROL, 65536), b""))
    os.close(CONTROL)
    arguments = [os.fsdecode(part) for part in received.split(b"\0")[:-1]]
    sys.argv.extend(arguments)
    getattr(sys, "orig_argv", []).extend(arguments)


def hold() -> None:
    hide()
    names = os.environ.pop("_MAYFLY_PRELOAD")
    del sys.modules[__name__]
    gc = borrow("gc")
    borrow("atexit").register(at_exit, gc, os.getpid())
    try:
        # The image's own module takes our place. If there is none, the ImportError is the one
        # that site expects.
        __import__(__name__)
    finally:
        folders = [p for p in sys.path if p.endswith("-packages")] + OTHER_FOLDERS.split(":")
        folders = [p for p in folders if p and os.path.isdir(p + "/matplotlib")]
        if names or folders or "HTTP_PROXY" in os.environ:
            ours("imports").prepare(names, folders, ours)
        freeze(gc)
        wait_for_arguments()


hold()
