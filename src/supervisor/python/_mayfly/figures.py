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

from . import fonts, report

# A picture grows to at most this many times its figure's area to take in what lies outside.
MAX_GROWTH = 16
# What lies less than this many inches outside a figure is only the space around a text.
TOLERANCE = 0.01

# The figures that were saved or sent, and have not changed since. Each maps to how it was saved,
# as its target and its bbox_inches, or to None if it was sent.
unchanged: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
# This holds the figure that was current when all were last closed, if there was one.
last_closed: list[Any] = []
# Only this process sends the open figures at its exit. A fork of a template puts its own id here.
main_pid = os.getpid()


def install(pyplot: Any) -> None:
    """Replaces pyplot's savefig and show. It is called as soon as pyplot has been imported."""
    original_savefig = pyplot.Figure.savefig

    @functools.wraps(original_savefig)
    def savefig(figure: Any, fname: Any, *args: Any, **options: Any) -> Any:
        result = original_savefig(figure, fname, *args, **options)
        unchanged[figure] = (fname, options.get("bbox_inches", pyplot.rcParams["savefig.bbox"]))
        if not hasattr(figure.stale_callback, "tracks_changes"):
            figure.stale_callback = with_change_tracking(figure.stale_callback)
        return result

    @functools.wraps(pyplot.savefig)
    def save_current(*args: Any, **options: Any) -> Any:
        # pyplot's own savefig draws a second time for a screen, which this one avoids. After
        # show() no figure is open, so the one that was shown is saved.
        figure = last_closed[0] if last_closed and not managers() else pyplot.gcf()
        return figure.savefig(*args, **options)

    @functools.wraps(pyplot.show)
    def show(*args: Any, block: bool | None = None, **options: Any) -> None:
        # pyplot.pause() calls show() for each frame of an animation, and those are not sent.
        called_by_pyplot = sys._getframe(1).f_globals is vars(pyplot)
        if called_by_pyplot:
            return
        send_open_figures(shown=True)
        # On a screen, a blocking call returns once its windows are closed.
        if block is not False:
            close_all()

    @functools.wraps(pyplot.Figure.show)
    def show_figure(figure: Any, warn: bool = True) -> None:
        send(figure, shown=True)

    pyplot.Figure.savefig = savefig
    pyplot.Figure.show = show_figure
    pyplot.savefig = save_current
    pyplot.show = show
    fonts.add_cjk_fallback()
    # Exit handlers run in reverse order, so this one runs before matplotlib closes the figures.
    atexit.register(send_at_exit)


def send_at_exit() -> None:
    if os.getpid() == main_pid:
        send_open_figures()


def with_change_tracking(previous: Any) -> Any:
    """Wraps a figure's stale_callback, which matplotlib calls at any change to the figure."""

    def callback(figure: Any, stale: bool) -> None:
        unchanged.pop(figure, None)
        if previous:
            previous(figure, stale)

    setattr(callback, "tracks_changes", True)
    return callback


def is_cut_off(figure: Any) -> bool:
    """Whether a label of a figure that has been drawn lies outside it, and near enough to add."""
    canvas = figure.canvas
    try:
        content = figure.get_tightbbox(canvas.get_renderer() if is_raster(canvas) else None)
    except Exception:
        # A figure whose extent cannot be measured is still worth sending.
        return False
    width, height = figure.get_size_inches()
    overhang = max(-content.x0, -content.y0, content.x1 - width, content.y1 - height)
    is_near = content.width * content.height <= MAX_GROWTH * width * height
    return bool(overhang > TOLERANCE and is_near)


def is_raster(canvas: Any) -> bool:
    return hasattr(canvas, "get_renderer")


def render(figure: Any, **options: Any) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", **options)
    return png.getvalue()


def draw(figure: Any) -> bytes:
    """Returns the figure as a PNG, which is larger than the figure if its labels need that."""
    png = render(figure)
    if is_cut_off(figure):
        png = render(figure, bbox_inches="tight")
    unchanged[figure] = None
    return png


def read_saved_image(target: Any) -> bytes:
    """Returns what savefig wrote, or nothing if the caller gets it as a workspace file anyway."""
    with contextlib.suppress(OSError, TypeError, ValueError):
        if isinstance(target, io.BytesIO):
            return target.getvalue()
        if not os.path.abspath(target).startswith("/workspace/"):
            with open(target, "rb") as file:
                return bytes(file.read())
    return b""


def picture_of_saved(figure: Any) -> bytes:
    """Returns what to show of a figure that has been saved. It is empty if the file will do."""
    saved = unchanged[figure]
    target, bbox_inches = saved
    if bbox_inches is None and is_cut_off(figure):
        return draw(figure)
    # Measuring a figure can count as a change to it.
    unchanged[figure] = saved
    return read_saved_image(target)


def send(figure: Any, shown: bool) -> None:
    """Sends a figure that has changed. A saved one is sent only if the program shows it."""
    has_only_background = len(figure.get_children()) <= 1
    if has_only_background:
        return
    try:
        if figure not in unchanged:
            png = draw(figure)
        elif shown and unchanged[figure] is not None:
            png = picture_of_saved(figure)
        else:
            return
        if png.startswith(b"\x89PNG"):
            unchanged[figure] = None
            report.send_bundle({"text/plain": repr(figure), "image/png": png})
    except Exception as error:
        print(f"cannot draw {figure!r}: {error}", file=sys.stderr)


def managers() -> list[Any]:
    """Returns the managers of the open figures. The current figure's is the last."""
    return list(sys.modules["matplotlib._pylab_helpers"].Gcf.get_all_fig_managers())


def send_open_figures(shown: bool = False) -> None:
    for manager in sorted(managers(), key=lambda manager: int(manager.num)):
        send(manager.canvas.figure, shown)


def close_all() -> None:
    if managers():
        last_closed[:] = [managers()[-1].canvas.figure]
        sys.modules["matplotlib.pyplot"].close("all")


def warm_up() -> None:
    """Draws a first plot, which loads the backend, fonts and much else that imports do not."""
    pyplot = sys.modules["matplotlib.pyplot"]
    figure, axes = pyplot.subplots()
    axes.plot([0, 1], label="a")
    axes.bar([0], [1])
    axes.set_title("a")
    axes.legend()
    figure.tight_layout()
    draw(figure)
    pyplot.close(figure)
