"""Connects a session's cells to IPython, or to the basics that stand in for it.

Importing IPython takes far longer than opening a session, so it waits until a cell needs it. The
cells that syntax.py has translated know this module as `__notebook__`.
"""

from __future__ import annotations

import builtins
import contextlib
import importlib
import os
import sys
import types
from importlib.machinery import ModuleSpec
from typing import Any, Callable, Iterator

OWN_FOLDER = os.path.dirname(__file__) + "/"
# The frames of files with these parts in their paths lie between a cell and what it has called.
MACHINERY = (
    OWN_FOLDER,
    "/IPython/core/",
    "-packages/decorator.py",
    "<decorator-gen-",
    "<frozen importlib",
    "/importlib/__init__.py",
    "/importlib/util.py",
)
PANDAS_COLUMNS_IN_JUPYTER = 20

# This is the cells.Context whose cell is running, or ran last.
context: Any = None
# This is the ipython_shell.Shell, from the moment that IPython is imported.
ipython: Any = None


@contextlib.contextmanager
def without_workspace() -> Iterator[None]:
    """Leaves the workspace off the path, since its files may have the names of standard modules."""
    saved_path = sys.path
    sys.path = [path for path in saved_path if path not in ("", ".", "/workspace")]
    try:
        yield
    finally:
        sys.path = saved_path


def load(name: str) -> Any:
    """Imports a module of this package that most cells do not need."""
    with without_workspace():
        return importlib.import_module(f"{__package__}.{name}")


def is_machinery(frame: types.FrameType) -> bool:
    return any(part in frame.f_code.co_filename for part in MACHINERY)


def calling_frame() -> types.FrameType:
    """Returns the frame of the code that has called a magic, a command or an import."""
    frame = sys._getframe()
    while frame.f_back and is_machinery(frame):
        frame = frame.f_back
    return frame


def find_installed(name: str) -> ModuleSpec | None:
    """Finds a top-level package, whether or not a module of that name is loaded."""
    with without_workspace():
        for finder in sys.meta_path:
            if not isinstance(finder, ImportWatcher) and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, None)
                if spec and spec.origin:
                    return spec
    return None


def forget_ipython_modules() -> None:
    for name in list(sys.modules):
        if name.partition(".")[0] == "IPython":
            del sys.modules[name]


def shell() -> Any:
    """Returns what runs the magics. Cells know this function as `get_ipython`."""
    if ipython is None and find_installed("IPython"):
        # The stand-in is loaded if a cell has installed IPython since it first asked for it.
        forget_ipython_modules()
        importlib.import_module("IPython")
    return ipython or load("basic_shell").SHELL


def system(command: str) -> None:
    load("shell_commands").system(command)


def ignore_backend(arguments: str) -> None:
    """Runs %matplotlib. Figures become results whichever backend it names."""


def set_up_pandas() -> None:
    # Left alone, pandas would drop the columns that do not fit a terminal of 80 characters.
    with contextlib.suppress(AttributeError, KeyError):
        sys.modules["pandas"].set_option("display.max_columns", PANDAS_COLUMNS_IN_JUPYTER)


def import_pandas(execute: Callable[[], None]) -> None:
    execute()
    set_up_pandas()


def import_ipython(execute: Callable[[], None]) -> None:
    load("ipython_import").import_with_shell(execute)


def find_stand_in() -> ModuleSpec | None:
    spec: ModuleSpec | None = load("ipython_stand_in").find_spec()
    return spec


class ImportWatcher:
    """A finder that finishes the imports of IPython and pandas, and supplies a missing IPython."""

    IMPORTERS = {"IPython": import_ipython, "pandas": import_pandas}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.IMPORTERS:
            return None
        spec = find_installed(name)
        if spec is None:
            return find_stand_in() if name == "IPython" else None
        loader: Any = spec.loader
        execute: Callable[[types.ModuleType], None] = loader.exec_module

        def exec_module(module: types.ModuleType) -> None:
            loader.exec_module = execute
            self.IMPORTERS[name](lambda: execute(module))

        loader.exec_module = exec_module
        return spec


def install() -> None:
    vars(builtins)["__notebook__"] = sys.modules[__name__]
    sys.meta_path.insert(0, ImportWatcher())
    # The policy may have preloaded either package.
    if "pandas" in sys.modules:
        set_up_pandas()
    if "IPython" in sys.modules:
        import_ipython(lambda: None)
