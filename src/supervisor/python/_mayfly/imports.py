"""Prepares a waiting interpreter's imports. Like the bootstrap, it leaves no module loaded."""

import os
import sys

MYPY = False
if MYPY:
    from typing import Any


class PyplotFinder:
    """Stands in the cache for the finder of matplotlib's folder, to see pyplot being imported."""

    def __init__(self, folder: str, ours: "Any") -> None:
        self.folder, self.ours = folder, ours
        self.finder: "Any" = None

    def real(self) -> "Any":
        paths = sys.modules["_frozen_importlib_external"].PathFinder
        self.finder = self.finder or paths._path_hooks(self.folder)
        return self.finder

    def iter_modules(self, prefix: str = "") -> "Any":
        return sys.modules["pkgutil"].iter_importer_modules(self.real(), prefix)

    def find_spec(self, name: str, target: "Any" = None) -> "Any":
        spec = self.real() and self.finder.find_spec(name, target)
        if spec and name == "matplotlib.pyplot":
            execute = spec.loader.exec_module

            def execute_and_wrap(pyplot: "Any") -> None:
                execute(pyplot)
                sys.path_importer_cache[self.folder] = self.finder
                self.ours("figures").install(pyplot)

            spec.loader.exec_module = execute_and_wrap
        return spec


def add_user_site() -> "list[str]":
    """Python skips a user site that is not there yet, and pip may be about to fill it."""
    site = sys.modules["site"]
    if "HTTP_PROXY" not in os.environ or not site.ENABLE_USER_SITE or site.USER_SITE in sys.path:
        return []
    os.makedirs(site.USER_SITE, exist_ok=True)
    system = [at for at, path in enumerate(sys.path) if path.endswith("-packages")]
    sys.path.insert(min(system + [len(sys.path)]), site.USER_SITE)
    return [site.USER_SITE]


def prepare(preload: str, with_matplotlib: "list[str]", ours: "Any") -> None:
    """`ours` imports another module of this package."""
    del sys.modules[__name__], sys.modules["_mayfly"]
    for path in with_matplotlib + add_user_site():
        finder: "Any" = PyplotFinder(path + "/matplotlib", ours)
        sys.path_importer_cache[finder.folder] = finder
    for name in preload.split():
        try:
            __import__(name)
            if name == "matplotlib.pyplot":
                ours("figures").warm_up()
        except BaseException as error:
            sys.stderr.write("cannot preload %s: %r\n" % (name, error))
            sys.stderr.flush()
            os._exit(1)
