"""Uses modules without leaving them loaded, which the guest's code could notice."""

import os
import sys

# mypy takes this name as true. Importing typing at run time would leave that module loaded.
MYPY = False
if MYPY:
    from typing import Any


def import_unseen(name: str) -> "Any":
    """Imports a module, and forgets it and all that it has imported."""
    loaded, searched = set(sys.modules), set(sys.path_importer_cache)
    module = __import__(name)
    for new_name in set(sys.modules) - loaded:
        del sys.modules[new_name]
    for folder in set(sys.path_importer_cache) - searched:
        del sys.path_importer_cache[folder]
    return module


def c_functions() -> "Any":
    """Returns the functions of this process's libraries. A call keeps the interpreter's lock."""
    return import_unseen("ctypes").PyDLL(None)


def forget_helpers() -> None:
    """Forgets this package."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "_mayfly"]:
        del sys.modules[name]
    package = os.path.dirname(__file__)
    for folder in (package, os.path.dirname(package)):
        sys.path_importer_cache.pop(folder, None)
