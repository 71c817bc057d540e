"""Turns matplotlib's figures into results, whatever backend the program chose."""

from __future__ import annotations

import atexit
import contextlib
import functools
import io
import os
import sys
import weakref
from typing import Any

from . import report

# Figures that were saved or sent and have not changed since, each with where it was saved to.
unchanged: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
last_closed: list[Any] = []


def install(pyplot: Any) -> None:
    """Called as soon as pyplot has been imported."""
    save = pyplot.Figure.savefig

    @functools.wraps(save)
    def savefig(figure: Any, fname: Any, *args: Any, **options: Any) -> Any:
        result = save(figure, fname, *args, **options)
        unchanged[figure] = fname
        if not hasattr(figure.stale_callback, "forgets"):
            figure.stale_callback = forgetting(figure.stale_callback)
        return result

    @functools.wraps(pyplot.savefig)
    def save_current(*args: Any, **options: Any) -> Any:
        # pyplot's own draws once more, for a screen. And after show, there is no figure to save
        # but the one that was shown.
        figure = last_closed[0] if last_closed and not managers() else pyplot.gcf()
        return figure.savefig(*args, **options)

    @functools.wraps(pyplot.show)
    def show(*args: Any, block: bool | None = None, **options: Any) -> None:
        if sys._getframe(1).f_globals is vars(pyplot):  # pause, for a frame of an animation
            return
        send_open_figures(shown=True)
        # On a screen, a blocking call returns once its windows are closed.
        if block is not False:
            close_all()

    @functools.wraps(pyplot.Figure.show)
    def show_figure(figure: Any, warn: bool = True) -> None:
        send(figure, shown=True)

    pyplot.Figure.savefig, pyplot.Figure.show = savefig, show_figure
    pyplot.savefig, pyplot.show = save_current, show
    # After matplotlib's own, which closes the figures, and so it runs before that.
    pid = os.getpid()
    atexit.register(lambda: send_open_figures() if pid == os.getpid() else None)


def forgetting(before: Any) -> Any:
    """What matplotlib is to call at any change to a figure or what is in it."""

    def callback(figure: Any, stale: bool) -> None:
        unchanged.pop(figure, None)
        if before:
            before(figure, stale)

    setattr(callback, "forgets", True)
    return callback


def draw(figure: Any) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png")
    unchanged[figure] = None
    return png.getvalue()


def saved_out_of_reach(target: Any) -> bytes:
    """What was saved, unless the caller gets it among the workspace's files anyway."""
    with contextlib.suppress(OSError, TypeError, ValueError):
        if isinstance(target, io.BytesIO):
            return target.getvalue()
        if not os.path.abspath(target).startswith("/workspace/"):
            with open(target, "rb") as file:
                return bytes(file.read())
    return b""


def send(figure: Any, shown: bool) -> None:
    if len(figure.get_children()) <= 1:  # its background alone
        return
    try:
        if figure in unchanged:
            png = saved_out_of_reach(unchanged[figure]) if shown else b""
        else:
            png = draw(figure)
        if png.startswith(b"\x89PNG"):
            unchanged[figure] = None
            report.send_bundle({"text/plain": repr(figure), "image/png": png})
    except Exception as error:
        print(f"cannot draw {figure!r}: {error}", file=sys.stderr)


def managers() -> list[Any]:
    return list(sys.modules["matplotlib._pylab_helpers"].Gcf.get_all_fig_managers())


def send_open_figures(shown: bool = False) -> None:
    for manager in sorted(managers(), key=lambda manager: int(manager.num)):
        send(manager.canvas.figure, shown)


def close_all() -> None:
    if managers():
        last_closed[:] = [managers()[-1].canvas.figure]
        sys.modules["matplotlib.pyplot"].close("all")


def warm_up() -> None:
    """A first plot loads the backend, fonts and much else that imports alone do not."""
    pyplot = sys.modules["matplotlib.pyplot"]
    figure, axes = pyplot.subplots()
    axes.plot([0, 1], label="a")
    axes.bar([0], [1])
    axes.set_title("a")
    axes.legend()
    figure.tight_layout()
    draw(figure)
    pyplot.close(figure)
