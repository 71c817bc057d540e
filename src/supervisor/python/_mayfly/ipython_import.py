"""Imports as little of IPython as a session needs.

The package's __init__ imports IPython's terminal, with its line editor and its completer. They take
half of the time, and a session has no use for them.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
import types
from typing import Any, Callable

from . import notebook

EMBED_MODULE = "IPython.terminal.embed"


def embed(*args: Any, **options: Any) -> Any:
    return importlib.import_module(EMBED_MODULE).embed(*args, **options)


def execute_without_terminal(execute: Callable[[], None]) -> None:
    if EMBED_MODULE in sys.modules:
        execute()
        return
    placeholder = types.ModuleType(EMBED_MODULE)
    vars(placeholder)["embed"] = embed
    sys.modules[EMBED_MODULE] = placeholder
    try:
        execute()
    finally:
        del sys.modules[EMBED_MODULE]


def import_with_shell(execute: Callable[[], None]) -> None:
    """Runs the package's __init__ through `execute`, and starts the session's shell."""
    try:
        with notebook.without_workspace():
            execute_without_terminal(execute)
            notebook.ipython = notebook.load("ipython_shell").start()
    except BaseException:
        # After an interrupt, the next cell must not find half of a package.
        notebook.forget_ipython_modules()
        sys.modules.pop(f"{__package__}.ipython_shell", None)
        raise


def load_pretty_printer() -> Callable[[Any], str]:
    """Returns IPython's printer for values, without running the package's __init__.

    The result is `repr` if there is no such printer.
    """
    spec = notebook.find_installed("IPython")
    if spec is None or "IPython" in sys.modules:
        return repr
    sys.modules["IPython"] = importlib.util.module_from_spec(spec)
    try:
        with notebook.without_workspace():
            printer: Callable[[Any], str] = importlib.import_module("IPython.lib.pretty").pretty
        return printer
    except ImportError:
        return repr
    finally:
        notebook.forget_ipython_modules()
