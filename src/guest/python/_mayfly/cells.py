"""Runs a session's code, one cell at a time, in variables that last."""

from __future__ import annotations

import ast
import io
import linecache
import os
import sys
import types
from typing import Any

from . import display, report

AWAIT = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
IS_COROUTINE = 0x80
PREFIX = "<cell "


class Context:
    """One set of variables, with its own working directory."""

    loop: Any = None
    cells = 0

    def __init__(self, directory: str) -> None:
        self.module = types.ModuleType("__main__")
        self.directory = directory

    def evaluate(self, tree: Any, name: str, mode: str) -> Any:
        code = compile(tree, name, mode, AWAIT, dont_inherit=True)
        value = eval(code, vars(self.module))
        if not code.co_flags & IS_COROUTINE:
            return value
        import asyncio

        # One loop for all cells, so that what one awaited can be used in the next.
        loop = Context.loop = Context.loop or asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        task = loop.create_task(value)
        try:
            return loop.run_until_complete(task)
        finally:
            task.cancel()

    def run(self, code: bytes) -> None:
        Context.cells += 1
        name = f"{PREFIX}{Context.cells}>"
        lines = io.StringIO(code.decode(errors="replace")).readlines()
        linecache.cache[name] = (len(code), None, lines, name)
        tree = compile(code, name, "exec", ast.PyCF_ONLY_AST | AWAIT, dont_inherit=True)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        if tree.body:
            self.evaluate(tree, name, "exec")
        value = last and self.evaluate(ast.Expression(last.value), name, "eval")
        if value is not None and not code.rstrip().endswith(b";"):
            vars(self.module)["_"] = value
            report.send_bundle(display.bundle_of(value), is_value=True)


def exit_code(error: BaseException) -> int:
    """Tells of what ended a cell, as Python does of what ends a program."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        os.write(2, f"{error.code}\n".encode(errors="backslashreplace"))
        return 1
    import traceback

    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith(PREFIX):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    report.send_exception(error, text)
    os.write(2, text.encode(errors="backslashreplace"))
    return 1


def send_figures() -> None:
    figures = sys.modules.get(f"{__package__}.figures")
    if figures and "matplotlib.pyplot" in sys.modules:
        figures.send_open_figures()
