"""The basics of IPython.display, for an image that has no IPython."""

from __future__ import annotations

import html
import json
import os
from typing import Any

from . import display as results

__all__ = [
    "HTML", "Image", "JSON", "Latex", "Markdown", "Math", "SVG", "clear_output", "display",
    "update_display",
]


class DisplayHandle:
    """A result cannot be changed once it is sent, so each update is a further result."""

    def display(self, value: Any, **options: Any) -> None:
        display(value, **options)

    update = display


def display(
    *values: Any, raw: bool = False, display_id: Any = None, **options: Any
) -> DisplayHandle | None:
    """Adds each value to the run's results. With `raw`, each is a map from MIME type to content."""
    for value in values:
        if raw:
            results.send(value)
        else:
            results.show(value)
    return DisplayHandle() if display_id else None


def update_display(value: Any, **options: Any) -> None:
    display(value, **options)


def clear_output(wait: bool = False) -> None:
    """Output that has been sent cannot be taken back."""


class Content:
    """Content of one MIME type, given as itself or as a file's name."""

    mime_type = "text/plain"

    def __init__(
        self, data: Any = None, url: str | None = None, filename: Any = None, **options: Any
    ) -> None:
        if isinstance(data, str) and data.startswith(("http://", "https://")):
            data, url = None, data
        elif isinstance(data, os.PathLike) or (isinstance(data, str) and os.path.isfile(data)):
            filename = data
        self.data = data if filename is None else self.read(filename)
        self.url = url

    def read(self, filename: Any) -> Any:
        with open(filename, encoding="utf-8") as file:
            return file.read()

    def __repr__(self) -> str:
        return f"<IPython.core.display.{type(self).__name__} object>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {self.mime_type: self.data}


class HTML(Content):
    mime_type = "text/html"


class Markdown(Content):
    mime_type = "text/markdown"


class Latex(Content):
    mime_type = "text/latex"


class SVG(Content):
    mime_type = "image/svg+xml"


class Math(Content):
    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {"text/latex": f"$\\displaystyle {self.data.strip('$')}$"}


class JSON(Content):
    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        value = json.loads(self.data) if isinstance(self.data, str) else self.data
        return {"application/json": value}


class Image(Content):
    def __init__(self, data: Any = None, *args: Any, **options: Any) -> None:
        super().__init__(data, *args, **options)
        if isinstance(self.data, str):
            # Text is never an image, so this names a file that does not exist.
            self.data = self.read(self.data)

    def read(self, filename: Any) -> Any:
        with open(filename, "rb") as file:
            return file.read()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        if self.data is None:
            return {"text/html": f'<img src="{html.escape(self.url or "")}"/>'}
        is_jpeg = self.data[:2] == b"\xff\xd8"
        return {"image/jpeg" if is_jpeg else "image/png": bytes(self.data)}


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    raise ImportError(
        f"IPython.display.{name} needs IPython, which this image lacks. Use the data-analysis "
        f"policy, add ipython to the image, or use one of these: {', '.join(__all__)}."
    )
