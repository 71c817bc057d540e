"""Calls C functions without leaving ctypes loaded, which the guest's code could notice."""

import sys

# mypy takes this name as true. Importing typing at run time would leave that module loaded.
MYPY = False
if MYPY:
    from typing import Any


def load() -> "Any":
    """Returns the functions of this process's libraries. A call keeps the interpreter's lock."""
    loaded, searched = set(sys.modules), set(sys.path_importer_cache)
    functions = __import__("ctypes").PyDLL(None)
    for name in set(sys.modules) - loaded:
        del sys.modules[name]
    for folder in set(sys.path_importer_cache) - searched:
        del sys.path_importer_cache[folder]
    return functions
