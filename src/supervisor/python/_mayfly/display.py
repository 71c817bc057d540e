"""Describes a value in each form that it offers, by Jupyter's conventions."""

from __future__ import annotations

import sys
from typing import Any

from . import report

FORMS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
}


def bundle_of(value: Any) -> dict[str, str | bytes]:
    bundle: dict[str, str | bytes] = {"text/plain": repr(value)}
    for kind, name in FORMS.items():
        # On the type, since some objects claim to have every attribute.
        if not hasattr(type(value), name):
            continue
        try:
            form = getattr(value, name)()
        except Exception:
            continue
        form = form[0] if isinstance(form, tuple) and form else form
        if isinstance(form, bytes if kind in ("image/png", "image/jpeg") else str):
            bundle[kind] = form
    if isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ())):
        from . import figures

        bundle["image/png"] = figures.draw(value)
    return bundle


def display(*values: Any) -> None:
    """Adds each value to the run's results."""
    for value in values:
        report.send_bundle(bundle_of(value))
