"""Runs a session's code, one cell at a time, keeping its variables from cell to cell."""

from __future__ import annotations

import __future__
import ast
import contextlib
import io
import linecache
import os
import re
import sys
import traceback
import types
from typing import Any

from . import display, notebook, report

ALLOW_AWAIT = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
# The value of a cell's last expression is assigned to this variable, which no code can name.
VALUE_VARIABLE = "<value>"
CELL_FILE_PREFIX = "<cell "
# Of the features in __future__, only this one changes how a program is compiled.
FUTURE_FLAGS: int = getattr(__future__.annotations, "compiler_flag")
# These variables hold the latest values of cells, the newest first.
HISTORY_VARIABLES = ("_", "__", "___")


class Context:
    """One set of variables, with its own working directory."""

    # All contexts share one event loop, so that what one cell awaited can be used in the next.
    loop: Any = None
    # This counts the cells of all contexts, and gives each its number.
    cell_count = 0

    def __init__(self, directory: str) -> None:
        self.module = types.ModuleType("__main__")
        # In builtins, this name would make pandas load IPython to print a table.
        vars(self.module)["get_ipython"] = notebook.shell
        self.directory = directory
        # A cell's `from __future__` imports hold for the later cells too.
        self.future_flags = 0
        self.history: dict[str, Any] = {}

    def execute(self, tree: Any, name: str) -> None:
        code = compile(tree, name, "exec", ALLOW_AWAIT | self.future_flags, dont_inherit=True)
        self.future_flags |= code.co_flags & FUTURE_FLAGS
        # Code with a top-level await evaluates to a coroutine. Other code simply runs.
        coroutine = eval(code, vars(self.module))
        if coroutine is None:
            return
        import asyncio

        if Context.loop is None or Context.loop.is_closed():
            Context.loop = asyncio.new_event_loop()
        loop = Context.loop
        asyncio.set_event_loop(loop)
        task = loop.create_task(coroutine)
        try:
            loop.run_until_complete(task)
        finally:
            task.cancel()

    def enter_directory(self) -> None:
        try:
            os.chdir(self.directory)
        except FileNotFoundError:
            os.makedirs(self.directory)
            os.chdir(self.directory)

    def run(self, code: str) -> None:
        """Runs a cell in this context's directory, and remembers where the cell moved to."""
        try:
            self.enter_directory()
        except OSError:
            # This cell fails with the cause, and the next one starts in the workspace.
            self.directory = "/workspace"
            raise
        notebook.context = self
        try:
            with notebook.ipython.running(code) if notebook.ipython else contextlib.nullcontext():
                self.run_cell(code)
        finally:
            with contextlib.suppress(OSError):
                self.directory = os.getcwd()

    def run_cell(self, code: str) -> None:
        Context.cell_count += 1
        name = f"{CELL_FILE_PREFIX}{Context.cell_count}>"
        tree, python = parse(code, name)
        last = tree.body[-1] if tree.body else None
        if isinstance(last, ast.Expr) and not ends_with_semicolon(last, python):
            target = ast.copy_location(ast.Name(VALUE_VARIABLE, ast.Store()), last)
            tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
        self.execute(tree, name)
        value = vars(self.module).pop(VALUE_VARIABLE, None)
        if value is not None:
            self.remember(value)
            display.show(value, is_value=True)

    def remember(self, value: Any) -> None:
        """Puts a cell's value in `_`, unless the code has its own use for one of those names."""
        variables = vars(self.module)
        for name in HISTORY_VARIABLES:
            if name in variables and variables[name] is not self.history.get(name, self):
                return
        self.history = dict(zip(HISTORY_VARIABLES, [value, *self.history.values()]))
        variables.update(self.history)


def parse_python(python: str, shown: str, name: str) -> Any:
    # Tracebacks look a cell's source up in this cache.
    linecache.cache[name] = (len(shown), None, io.StringIO(shown + "\n").readlines(), name)
    return compile(python, name, "exec", ast.PyCF_ONLY_AST | ALLOW_AWAIT, dont_inherit=True)


def move_future_imports_first(tree: Any) -> None:
    """In a notebook, such an import may follow a magic or any other statement."""
    imports = []
    for index, statement in enumerate(tree.body):
        if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
            imports.append(statement)
            tree.body[index] = ast.copy_location(ast.Pass(), statement)
    tree.body[:0] = imports


def parse(code: str, name: str) -> tuple[Any, str]:
    """Returns a cell's tree and its Python. Only a cell that is not valid Python is translated."""
    try:
        tree = parse_python(code, code, name)
    except SyntaxError:
        tree = None
    if tree is None:
        syntax = notebook.load("syntax")
        shown = syntax.tidy(code)
        code = syntax.translate(shown)
        tree = parse_python(code, shown, name)
    move_future_imports_first(tree)
    return tree, code


def ends_with_semicolon(statement: ast.Expr, python: str) -> bool:
    """As in Jupyter, a semicolon after the last expression hides its value."""
    if ";" not in python:
        return False
    # Python 3.7 does not record where a statement ends.
    if not hasattr(statement, "end_lineno"):
        return re.search(r"^[^#\n]*;\s*(#.*\s*)*\Z", python, re.MULTILINE) is not None
    last_line = re.split(r"\r\n?|\n", python)[getattr(statement, "end_lineno") - 1]
    # The offset counts UTF-8 bytes.
    rest: bytes = last_line.encode()[statement.end_col_offset:]
    return rest.lstrip().startswith(b";")


def frames_to_show(frames: types.TracebackType | None) -> types.TracebackType | None:
    """Returns a traceback that starts at the cell, without the kernel's or IPython's frames."""
    while frames and not frames.tb_frame.f_code.co_filename.startswith(CELL_FILE_PREFIX):
        frames = frames.tb_next
    kept = []
    while frames:
        if not notebook.is_machinery(frames.tb_frame):
            kept.append(frames)
        frames = frames.tb_next
    shown = None
    for entry in reversed(kept):
        shown = types.TracebackType(shown, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return shown


def report_failure(error: BaseException) -> int:
    """Reports the exception that ended a cell as Python would, and returns the exit code."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        os.write(2, f"{error.code}\n".encode(errors="backslashreplace"))
        return 1
    frames = frames_to_show(error.__traceback__)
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
