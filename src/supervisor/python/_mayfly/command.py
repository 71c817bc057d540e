"""Runs the code of `python -c CODE` in an interpreter that was started before the code was known.

That interpreter's own command only calls `run`. The code comes as its first argument.
"""

import sys

# mypy takes this name as true. Importing typing at run time would leave that module loaded.
MYPY = False
if MYPY:
    from typing import Any

# The frames of the interpreter's own command, and of `run` or of forks.serve.
OWN_FRAMES = 2


def hide_own_frames() -> None:
    """Makes the traceback of the uncaught exception start at the program's own code."""
    programs_hook = sys.excepthook

    def hook(kind: "Any", error: "Any", traceback: "Any") -> None:
        for _ in range(OWN_FRAMES):
            traceback = traceback.tb_next
        sys.excepthook = programs_hook
        programs_hook(kind, error.with_traceback(traceback), traceback)

    sys.excepthook = hook


def run() -> None:
    source = sys.argv.pop(1)
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[2:] = [source, *sys.argv[1:]]
    source += "\n"
    # From Python 3.13 on, a traceback shows the lines of such code.
    if sys.version_info >= (3, 13):
        entry = (len(source), None, source.splitlines(keepends=True), "<string>")
        __import__("linecache").cache["<string>"] = entry
    try:
        exec(source, vars(sys.modules["__main__"]))
    except SystemExit:
        raise
    except BaseException:
        hide_own_frames()
        raise
