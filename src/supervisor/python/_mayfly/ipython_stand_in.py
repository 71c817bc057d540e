"""Supplies the package `IPython`, with the basics of IPython.display, in an image that lacks it."""

from __future__ import annotations

import sys
import types
from importlib.machinery import ModuleSpec
from typing import Any

from . import basic_display, notebook


def is_called_by_library() -> bool:
    """A library that finds IPython expects all of it. Pillow's show() needs only `display`."""
    frame = notebook.calling_frame()
    is_pillow = frame.f_globals.get("__name__") == "PIL.ImageShow"
    return "-packages/" in frame.f_code.co_filename and not is_pillow


def get_ipython() -> Any:
    return None if is_called_by_library() else notebook.shell()


class Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        """Python's default module will do."""

    def exec_module(self, package: types.ModuleType) -> None:
        core = types.ModuleType("IPython.core")
        vars(core).update(__path__=[], display=basic_display)
        vars(package).update(
            __version__="0.0.0",
            version_info=(0, 0, 0, ""),
            core=core,
            display=basic_display,
            get_ipython=get_ipython,
        )
        sys.modules["IPython.core"] = core
        sys.modules["IPython.core.display"] = basic_display
        sys.modules["IPython.display"] = basic_display


def find_spec() -> ModuleSpec | None:
    loader: Any = Loader()
    return None if is_called_by_library() else ModuleSpec("IPython", loader, is_package=True)
