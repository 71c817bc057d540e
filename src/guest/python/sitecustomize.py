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
SITE = sys.modules["site"]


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


class PyplotFinder:
    """Stands in the cache for the finder of matplotlib's folder, to see pyplot being imported."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.finder: "Any" = None

    def real(self) -> "Any":
        return sys.modules["_frozen_importlib_external"].PathFinder._path_hooks(self.folder)

    def find_spec(self, name: str, target: "Any" = None) -> "Any":
        finder = self.finder = self.finder or self.real()
        spec = finder and finder.find_spec(name, target)
        if spec and name == "matplotlib.pyplot":
            sys.path_importer_cache[self.folder] = finder
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda pyplot: (
                execute(pyplot), ours("figures").install(pyplot))
        return spec


def prepare_imports() -> None:
    # Python skips a user site that is not there yet, and pip may be about to fill it.
    if "HTTP_PROXY" in os.environ and SITE.ENABLE_USER_SITE and SITE.USER_SITE not in sys.path:
        os.makedirs(SITE.USER_SITE, exist_ok=True)
        system = [at for at, path in enumerate(sys.path) if path.endswith("-packages")]
        sys.path.insert(min(system + [len(sys.path)]), SITE.USER_SITE)
    for path in sys.path:
        finder: "Any" = PyplotFinder(path + "/matplotlib")
        if path == SITE.USER_SITE or os.path.isdir(finder.folder):
            sys.path_importer_cache[finder.folder] = finder


def preload(names: str) -> None:
    for name in names.split():
        try:
            __import__(name)
            if name == "matplotlib.pyplot":
                ours("figures").warm_up()
        except BaseException as error:
            sys.stderr.write("cannot preload %s: %r\n" % (name, error))
            sys.stderr.flush()
            os._exit(1)


def report_exception(pid: int = os.getpid()) -> None:
    try:
        if hasattr(sys, "last_value") and pid == os.getpid():
            ours("report").send_uncaught(sys.last_value)
    except Exception:
        pass


def freeze() -> None:
    """Spares the collections at exit from walking everything that is loaded by now."""
    gc = borrow("gc")
    if hasattr(gc, "freeze"):
        gc.freeze()
    # Frozen globals would never be collected, and the program's open files never flushed.
    main = type(sys)("__main__")
    vars(main).update(vars(sys.modules["__main__"]))
    sys.modules["__main__"] = main


def wait_for_arguments() -> None:
    os.write(CONTROL, b"r")
    received = b"".join(iter(lambda: os.read(CONTROL, 65536), b""))
    os.close(CONTROL)
    arguments = [os.fsdecode(part) for part in received.split(b"\0")[:-1]]
    sys.argv.extend(arguments)
    getattr(sys, "orig_argv", []).extend(arguments)


def hold() -> None:
    hide()
    names = os.environ.pop("_MAYFLY_PRELOAD")
    del sys.modules[__name__]
    borrow("atexit").register(report_exception)
    try:
        # The image's own module takes our place. If there is none, the ImportError is the one
        # that site expects.
        __import__(__name__)
    finally:
        prepare_imports()
        preload(names)
        freeze()
        wait_for_arguments()


hold()
