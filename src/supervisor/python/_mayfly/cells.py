"""Runs a session's code, one cell at a time, keeping its variables from cell to cell."""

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

ALLOW_AWAIT = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
# The value of a cell's last expression is assigned to this variable, which no code can name.
VALUE_VARIABLE = "<value>"
CELL_FILE_PREFIX = "<cell "


class Context:
    """One set of variables, with its own working directory."""

    # All contexts share one event loop, so that what one cell awaited can be used in the next.
    loop: Any = None
    # This counts the cells of all contexts, and gives each its number.
    cell_count = 0

    def __init__(self, directory: str) -> None:
        self.module = types.ModuleType("__main__")
        self.directory = directory

    def execute(self, tree: Any, name: str) -> None:
        code = compile(tree, name, "exec", ALLOW_AWAIT, dont_inherit=True)
        # Code with a top-level await evaluates to a coroutine. Other code simply runs.
        coroutine = eval(code, vars(self.module))
        if coroutine is None:
            return
        import asyncio

        if Context.loop is None:
            Context.loop = asyncio.new_event_loop()
        loop = Context.loop
        asyncio.set_event_loop(loop)
        task = loop.create_task(coroutine)
        try:
            loop.run_until_complete(task)
        finally:
            task.cancel()

    def run(self, code: str) -> None:
        """Runs a cell in this context's directory, and remembers where the cell moved to."""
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
        Context.cell_count += 1
        name = f"{CELL_FILE_PREFIX}{Context.cell_count}>"
        lines = io.StringIO(code + "\n").readlines()
        # Tracebacks look a cell's source up in this cache.
        linecache.cache[name] = (len(code), None, lines, name)
        tree = compile(code, name, "exec", ast.PyCF_ONLY_AST | ALLOW_AWAIT, dont_inherit=True)
        last = tree.body[-1] if tree.body else None
        if isinstance(last, ast.Expr) and not ends_with_semicolon(last, lines):
            target = ast.copy_location(ast.Name(VALUE_VARIABLE, ast.Store()), last)
            tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
        self.execute(tree, name)
        value = vars(self.module).pop(VALUE_VARIABLE, None)
        if value is not None:
            vars(self.module)["_"] = value
            report.send_bundle(display.bundle_of(value), is_value=True)


def ends_with_semicolon(statement: ast.Expr, lines: list[str]) -> bool:
    """As in Jupyter, a semicolon after the last expression hides its value."""
    # Python 3.7 does not record where a statement ends.
    last_line = getattr(statement, "end_lineno", 1)
    end_offset = getattr(statement, "end_col_offset", 0)
    # The offset counts UTF-8 bytes.
    rest = lines[last_line - 1].encode()[end_offset:]
    return rest.lstrip().startswith(b";")


def report_failure(error: BaseException) -> int:
    """Reports the exception that ended a cell as Python would, and returns the exit code."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        os.write(2, f"{error.code}\n".encode(errors="backslashreplace"))
        return 1
    # The traceback starts at the cell, without the kernel's own frames.
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith(CELL_FILE_PREFIX):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    report.send_exception(error, text)
    os.write(2, text.encode(errors="backslashreplace"))
    return 1


def finish_figures(send: bool) -> None:
    """Closes the figures that a cell has left open, after sending them if `send` is true."""
    figures = sys.modules.get(f"{__package__}.figures")
    if figures and "matplotlib.pyplot" in sys.modules:
        if send:
            figures.send_open_figures()
        figures.close_all()
