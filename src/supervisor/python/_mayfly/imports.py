"""Prepares a waiting interpreter's imports. Like sitecustomize, it leaves no module loaded."""

import os
import sys

MYPY = False
if MYPY:
    from typing import Any


class PyplotFinder:
    """Installs the figure hooks as soon as pyplot has been imported.

    It takes the place of the real finder for matplotlib's folder in sys.path_importer_cache, and
    puts the real one there once it has done its job.
    """

    def __init__(self, folder: str, load_helper: "Any") -> None:
        self.folder = folder
        self.load_helper = load_helper
        self.finder: "Any" = None

    def real_finder(self) -> "Any":
        if self.finder is None:
            path_finder = sys.modules["_frozen_importlib_external"].PathFinder
            self.finder = path_finder._path_hooks(self.folder)
        return self.finder

    def iter_modules(self, prefix: str = "") -> "Any":
        return sys.modules["pkgutil"].iter_importer_modules(self.real_finder(), prefix)

    def find_spec(self, name: str, target: "Any" = None) -> "Any":
        if self.real_finder() is None:
            return None
        spec = self.finder.find_spec(name, target)
        if spec and name == "matplotlib.pyplot":
            execute = spec.loader.exec_module

            def execute_and_install_hooks(pyplot: "Any") -> None:
                execute(pyplot)
                sys.path_importer_cache[self.folder] = self.finder
                self.load_helper("figures").install(pyplot)

            spec.loader.exec_module = execute_and_install_hooks
        return spec


def add_user_site() -> "list[str]":
    """Puts the user's site folder on sys.path if the guest has a network. Returns what it added.

    Python leaves that folder out if it does not exist at start-up, but pip may be about to fill it.
    """
    site = sys.modules["site"]
    if "HTTP_PROXY" not in os.environ or not site.ENABLE_USER_SITE or site.USER_SITE in sys.path:
        return []
    os.makedirs(site.USER_SITE, exist_ok=True)
    # The user's packages go before the system's, where Python itself would put them.
    system_indexes = [index for index, path in enumerate(sys.path) if path.endswith("-packages")]
    sys.path.insert(min(system_indexes, default=len(sys.path)), site.USER_SITE)
    return [site.USER_SITE]


def prepare(preload: str, with_matplotlib: "list[str]", load_helper: "Any") -> None:
    """Watches for pyplot in the given folders, and imports the modules named in `preload`.

    `load_helper` imports another module of this package. A failed preload ends the process.
    """
    del sys.modules[__name__], sys.modules["_mayfly"]
    for path in with_matplotlib + add_user_site():
        finder: "Any" = PyplotFinder(path + "/matplotlib", load_helper)
        sys.path_importer_cache[finder.folder] = finder
    for name in preload.split():
        try:
            __import__(name)
            if name == "matplotlib.pyplot":
                load_helper("figures").warm_up()
        except BaseException as error:
            sys.stderr.write("cannot preload %s: %r\n" % (name, error))
            sys.stderr.flush()
            os._exit(1)
