"""Describes a value in each form that it offers, by Jupyter's conventions."""

from __future__ import annotations

import sys
from typing import Any

from . import report

REPR_METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
}
BINARY_TYPES = ("image/png", "image/jpeg")


def represent(value: Any, method: str) -> Any:
    """Calls one of the value's _repr_*_ methods. Returns None if it is missing or fails."""
    # The method is looked up on the type, because some objects claim to have every attribute.
    if not hasattr(type(value), method):
        return None
    try:
        content = getattr(value, method)()
    except Exception:
        return None
    # A method may also return a pair of content and metadata.
    if isinstance(content, tuple) and content:
        return content[0]
    return content


def is_figure(value: Any) -> bool:
    # This must not import matplotlib. If the program has not, the value is no figure.
    figure_type = getattr(sys.modules.get("matplotlib.figure"), "Figure", None)
    return figure_type is not None and isinstance(value, figure_type)


def bundle_of(value: Any) -> dict[str, str | bytes]:
    """Returns each representation of the value, by MIME type."""
    bundle: dict[str, str | bytes] = {"text/plain": repr(value)}
    for mime_type, method in REPR_METHODS.items():
        content = represent(value, method)
        if isinstance(content, bytes if mime_type in BINARY_TYPES else str):
            bundle[mime_type] = content
    if is_figure(value):
        from . import figures

        bundle["image/png"] = figures.draw(value)
    return bundle


def display(*values: Any) -> None:
    """Adds each value to the run's results."""
    for value in values:
        report.send_bundle(bundle_of(value))
