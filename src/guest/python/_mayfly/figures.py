"""Turns matplotlib's figures into results, whatever backend the program chose."""

from __future__ import annotations

import atexit
import functools
import io
import os
import sys
from typing import Any

from . import report

SAVED = "_mayfly_saved"


def install(pyplot: Any) -> None:
    """Called as soon as pyplot has been imported."""
    save = pyplot.Figure.savefig

    @functools.wraps(save)
    def savefig(figure: Any, *args: Any, **options: Any) -> Any:
        result = save(figure, *args, **options)
        # Any later change to the figure or what is in it sets this again.
        figure.stale = False
        setattr(figure, SAVED, True)
        return result

    @functools.wraps(pyplot.show)
    def show(*args: Any, block: bool | None = None, **options: Any) -> None:
        # On a screen, a blocking call returns once its windows are closed.
        if block is not False:
            send_open_figures()

    @functools.wraps(pyplot.Figure.show)
    def show_figure(figure: Any, warn: bool = True) -> None:
        send(figure)

    pyplot.Figure.savefig, pyplot.Figure.show, pyplot.show = savefig, show_figure, show
    # After matplotlib's own, which closes the figures, and so it runs before that.
    pid = os.getpid()
    atexit.register(lambda: pid == os.getpid() and send_open_figures())


def draw(figure: Any) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()


def send(figure: Any) -> None:
    if getattr(figure, SAVED, False) and not figure.stale:
        return
    if len(figure.get_children()) <= 1:  # its background alone
        return
    try:
        report.send_bundle({"text/plain": repr(figure), "image/png": draw(figure)})
    except Exception as error:
        print(f"cannot draw {figure!r}: {error}", file=sys.stderr)


def send_open_figures() -> None:
    managers = sys.modules["matplotlib._pylab_helpers"].Gcf.get_all_fig_managers()
    for manager in sorted(managers, key=lambda manager: int(manager.num)):
        send(manager.canvas.figure)
    if managers:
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
