"""The forms of a value that a result has only on request: JSON, a table's columns, PDF and others.

They travel together as one JSON object, whose keys are their MIME types. compat/e2b/events.cpp
reads it, with the same limits.
"""

from __future__ import annotations

import base64
import datetime
import json
import math
import sys
from typing import Any

from . import display

MIME_TYPE = "application/vnd.mayfly.forms+json"
TABLE_TYPE = "e2b/data"
MAX_VALUES = 100_000
MAX_DEPTH = 30
MAX_SIZE = 2 << 20
REPR_METHODS = {"application/pdf": "_repr_pdf_", "application/javascript": "_repr_javascript_"}


class Converter:
    """Turns values into what JSON can hold. It raises ValueError where they are too many."""

    def __init__(self) -> None:
        self.values_left = MAX_VALUES

    def convert(self, value: Any, is_lenient: bool, depth: int = 0) -> Any:
        """A value of an unknown type becomes a text if `is_lenient`, and else raises TypeError."""
        self.values_left -= 1
        if self.values_left <= 0 or depth > MAX_DEPTH:
            raise ValueError("the value is too large")
        if type(value).__module__ == "numpy" and getattr(value, "size", MAX_VALUES) < MAX_VALUES:
            value = value.tolist()
        if value is None or type(value).__name__ in ("NAType", "NaTType"):
            return None
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if isinstance(value, (str, int)):
            return value
        if isinstance(value, (datetime.date, datetime.time)):
            return value.isoformat()
        if isinstance(value, (list, tuple)):
            return [self.convert(item, is_lenient, depth + 1) for item in value]
        if isinstance(value, dict):
            return {
                str(key): self.convert(item, is_lenient, depth + 1) for key, item in value.items()
            }
        if is_lenient:
            return str(value)
        raise TypeError("JSON cannot hold the value")


def is_data_frame(value: Any) -> bool:
    # This must not import pandas. If the program has not, the value is no data frame.
    frame_type = getattr(sys.modules.get("pandas"), "DataFrame", None)
    return frame_type is not None and isinstance(value, frame_type)


def add_to(bundle: dict[str, Any], value: Any) -> None:
    """Adds the forms that the value has beyond the usual ones."""
    if is_data_frame(value) and value.size < MAX_VALUES:
        bundle[TABLE_TYPE] = {name: column.tolist() for name, column in value.items()}
    if isinstance(value, (list, dict)) and bundle.get("application/json") is None:
        bundle["application/json"] = value
    for mime_type, method in REPR_METHODS.items():
        if mime_type not in bundle:
            bundle[mime_type] = display.represent(value, method)


def encode(forms: dict[str, Any]) -> str | None:
    """Leaves out each form that is too large, or that JSON cannot hold."""
    converter = Converter()
    members = []
    room = MAX_SIZE - len("{}")
    for mime_type, content in forms.items():
        if isinstance(content, bytes):
            content = base64.b64encode(content).decode()
        try:
            plain = converter.convert(content, is_lenient=mime_type == TABLE_TYPE)
            member = f"{json.dumps(str(mime_type))}:{json.dumps(plain)}"
        except (TypeError, ValueError):
            continue
        if len(member) < room:
            members.append(member)
            room -= len(member) + len(",")
    return "{" + ",".join(members) + "}" if members else None
