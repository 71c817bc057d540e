"""Runs a session's code, one cell at a time, in variables that last."""

from __future__ import annotations

import ast
import contextlib
import io
import linecache
import os
import sys
import traceback
import types
from typing import Any

from . import display, report

AWAIT = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
VALUE = "<value>"
PREFIX = "<cell "


class Context:
    """One set of variables, with its own working directory."""

    loop: Any = None
    cells = 0

    def __init__(self, directory: str) -> None:
        self.module = types.ModuleType("__main__")
        self.directory = directory

    def execute(self, tree: Any, name: str) -> None:
        code = compile(tree, name, "exec", AWAIT, dont_inherit=True)
        coroutine = eval(code, vars(self.module))
        if coroutine is None:
            return
        import asyncio

        # One loop for all cells, so that what one awaited can be used in the next.
        loop = Context.loop = Context.loop or asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        task = loop.create_task(coroutine)
        try:
            loop.run_until_complete(task)
        finally:
            task.cancel()

    def run(self, code: str) -> None:
        try:
            os.chdir(self.directory)
        except FileNotFoundError:
            os.makedirs(self.directory)
            os.chdir(self.directory)
        try:
            self.run_cell(code)
        finally:
            with contextlib.suppress(OSError):
                self.directory = os.getcwd()

    def run_cell(self, code: str) -> None:
        Context.cells += 1
        name = f"{PREFIX}{Context.cells}>"
        lines = io.StringIO(code + "\n").readlines()
        linecache.cache[name] = (len(code), None, lines, name)
        tree = compile(code, name, "exec", ast.PyCF_ONLY_AST | AWAIT, dont_inherit=True)
        last = tree.body[-1] if tree.body else None
        if isinstance(last, ast.Expr) and not is_silenced(last, lines):
            target = ast.copy_location(ast.Name(VALUE, ast.Store()), last)
            tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
        self.execute(tree, name)
        value = vars(self.module).pop(VALUE, None)
        if value is not None:
            vars(self.module)["_"] = value
            report.send_bundle(display.bundle_of(value), is_value=True)


def is_silenced(statement: ast.Expr, lines: list[str]) -> bool:
    line = lines[getattr(statement, "end_lineno", 1) - 1].encode()
    return line[getattr(statement, "end_col_offset", 0):].lstrip().startswith(b";")


def exit_code(error: BaseException) -> int:
    """Tells of what ended a cell, as Python does of what ends a program."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        os.write(2, f"{error.code}\n".encode(errors="backslashreplace"))
        return 1
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith(PREFIX):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    report.send_exception(error, text)
    os.write(2, text.encode(errors="backslashreplace"))
    return 1


def finish_figures(send: bool) -> None:
    figures = sys.modules.get(f"{__package__}.figures")
    if figures and "matplotlib.pyplot" in sys.modules:
        if send:
            figures.send_open_figures()
        figures.close_all()
