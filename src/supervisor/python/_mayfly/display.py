"""Describes a value in each form that it offers, by Jupyter's conventions."""

from __future__ import annotations

import binascii
import contextlib
import functools
import importlib
import json
import sys
from typing import Any, Callable, Iterator

from . import notebook, report

REPR_METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/json": "_repr_json_",
}
BINARY_TYPES = ("image/png", "image/jpeg")
# IPython prints the values of these types as `repr` does.
SIMPLE_TYPES = (bool, int, float, complex, str, bytes)

# Whether the running cell has asked for the forms of other_forms.py too.
wants_all_forms = False


def represent(value: Any, method: str, **options: Any) -> Any:
    """Calls one of the value's _repr_*_ methods. Returns None if it is missing or fails."""
    # The method is looked up on the type, because some objects claim to have every attribute.
    if not hasattr(type(value), method):
        return None
    try:
        content = getattr(value, method)(**options)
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


@functools.lru_cache(maxsize=None)
def pretty_printer() -> Callable[[Any], str]:
    printer: Callable[[Any], str] = notebook.load("ipython_import").load_pretty_printer()
    return printer


def add_other_forms(bundle: dict[str, Any], value: Any) -> None:
    if wants_all_forms and bundle and type(value) not in SIMPLE_TYPES:
        notebook.load("other_forms").add_to(bundle, value)


def bundle_of(value: Any) -> dict[str, Any]:
    """Returns each representation of the value, by MIME type.

    It is empty if the value has displayed itself.
    """
    if notebook.ipython:
        return dict(notebook.ipython.display_formatter.format(value)[0])
    if type(value) in SIMPLE_TYPES:
        return {"text/plain": repr(value)}
    if hasattr(type(value), "_ipython_display_"):
        with contextlib.suppress(Exception):
            value._ipython_display_()
            return {}
    offered = represent(value, "_repr_mimebundle_", include=None, exclude=None)
    bundle = dict(offered) if isinstance(offered, dict) else {}
    if "text/plain" not in bundle:
        bundle["text/plain"] = pretty_printer()(value)
    for mime_type, method in REPR_METHODS.items():
        if mime_type not in bundle:
            bundle[mime_type] = represent(value, method)
    if is_figure(value):
        bundle["image/png"] = notebook.load("figures").draw(value)
    add_other_forms(bundle, value)
    return bundle


def content_for_host(mime_type: str, content: Any) -> str | bytes | None:
    """Returns None for a form that a result cannot have."""
    if mime_type not in BINARY_TYPES:
        is_known = mime_type in ("text/plain", *REPR_METHODS) and mime_type != "application/json"
        return content if is_known and isinstance(content, str) else None
    if isinstance(content, str):
        # Jupyter's messages carry images in base64, so many objects offer them that way.
        with contextlib.suppress(ValueError):
            return binascii.a2b_base64(content)
    return content if isinstance(content, bytes) else None


def with_json_as_text(bundle: dict[str, Any]) -> dict[str, Any]:
    """A result has no JSON form. The data takes the place of a text that only names its class."""
    bundle = dict(bundle)
    data = bundle.pop("application/json", None)
    if data is not None and str(bundle.get("text/plain", "<")).startswith("<"):
        bundle["text/plain"] = json.dumps(data, ensure_ascii=False, default=repr)
    return bundle


def send(bundle: dict[str, Any], is_value: bool = False) -> None:
    """Adds a map from MIME type to content to the run's results."""
    if not wants_all_forms:
        bundle = with_json_as_text(bundle)
    forms = {}
    others = {}
    for mime_type, offered in bundle.items():
        content = content_for_host(mime_type, offered)
        if content is not None:
            forms[mime_type] = content
        elif offered is not None:
            others[mime_type] = offered
    if wants_all_forms and others:
        other_forms = notebook.load("other_forms")
        packed = other_forms.encode(others)
        if packed is not None:
            forms[other_forms.MIME_TYPE] = packed
    if forms:
        report.send_bundle(forms, is_value)


def show(value: Any, is_value: bool = False) -> None:
    send(bundle_of(value), is_value)


@contextlib.contextmanager
def diverted_to(receiver: Callable[[Any], None]) -> Iterator[None]:
    """Gives the results to a function, and not to the host."""
    report.receivers.append(receiver)
    try:
        yield
    finally:
        report.receivers.pop()


def display(*values: Any, **options: Any) -> Any:
    """Adds each value to the run's results. The options are those of IPython's function."""
    if options:
        return importlib.import_module("IPython.display").display(*values, **options)
    for value in values:
        show(value)
    return None
