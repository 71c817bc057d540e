"""Runs the common magics in an image that has no IPython."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import io
import os
import re
import runpy
import shlex
import subprocess
import sys
import time
import timeit
from typing import Any, Callable

from . import cells, display, notebook, shell_commands, syntax

TIMEIT_OPTION = re.compile(r"\s*-([nr])\s*(\d+)\s*")
TIMEIT_RUNS = 7


class UsageError(Exception):
    """A magic is unknown, or its arguments are wrong."""


# A traceback then shows the bare name.
UsageError.__module__ = "builtins"


def format_time(seconds: float) -> str:
    for unit, size in ("s", 1.0), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= size:
            return f"{seconds / size:.4g} {unit}"
    return f"{seconds * 1e9:.4g} ns"


def python_for(code: str) -> str:
    return syntax.translate(syntax.tidy(code))


def evaluate(code: str) -> Any:
    """Runs code among the caller's variables, and returns the value of its last expression."""
    frame = notebook.calling_frame()
    name = "<timed code>"
    flags = notebook.context.future_flags
    tree = ast.parse(python_for(code), name)
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr):
        tree.body.pop()
    scopes = frame.f_globals, frame.f_locals
    exec(compile(tree, name, "exec", flags, dont_inherit=True), *scopes)
    if not isinstance(last, ast.Expr):
        return None
    expression = ast.Expression(last.value)
    return eval(compile(expression, name, "eval", flags, dont_inherit=True), *scopes)


def time_once(arguments: str, body: str = "") -> Any:
    cpu_start = time.process_time()
    wall_start = time.perf_counter()
    value = evaluate(body or arguments)
    wall_time = time.perf_counter() - wall_start
    cpu_time = time.process_time() - cpu_start
    print(f"CPU times: total: {format_time(cpu_time)}\nWall time: {format_time(wall_time)}")
    return value


def time_repeatedly(arguments: str, body: str = "") -> None:
    """Takes the options -n LOOPS and -r RUNS. With a body, the first line is the set-up code."""
    counts = {}
    option = TIMEIT_OPTION.match(arguments)
    while option:
        counts[option[1]] = int(option[2])
        arguments = arguments[option.end():]
        option = TIMEIT_OPTION.match(arguments)
    if re.match(r"-[a-z]+ ", arguments):
        raise UsageError("without IPython, %timeit has only the options -n and -r")
    statement, setup = (body, arguments) if body else (arguments, "")
    frame = notebook.calling_frame()
    variables = {**frame.f_globals, **frame.f_locals}
    timer = timeit.Timer(python_for(statement), python_for(setup) or "pass", globals=variables)
    loops = counts.get("n") or timer.autorange()[0]
    runs = counts.get("r") or TIMEIT_RUNS
    times = [total / loops for total in timer.repeat(runs, loops)]
    mean = sum(times) / runs
    deviation = (sum((each - mean) ** 2 for each in times) / runs) ** 0.5
    print(f"{format_time(mean)} ± {format_time(deviation)} per loop ({runs} runs of {loops} loops)")


def change_directory(arguments: str) -> None:
    words = shlex.split(arguments)
    path = " ".join(word for word in words if word != "-q")
    os.chdir(os.path.expanduser(path or "~"))
    if "-q" not in words:
        print(os.getcwd())


def use_environment(arguments: str) -> Any:
    """Lists the variables, returns the one that is named, or sets one as `NAME=VALUE` says."""
    if not arguments:
        return dict(os.environ)
    name, *values = re.split(r"\s*=\s*|\s+", arguments, maxsplit=1)
    if values:
        os.environ[name] = values[0]
        print(f"env: {name}={values[0]}")
        return None
    if name not in os.environ:
        raise UsageError(f"the environment has no variable {name}")
    return os.environ[name]


def run_pip(arguments: str) -> None:
    run_tool(f"{shlex.quote(sys.executable)} -m pip", arguments)


def run_tool(program: str, arguments: str) -> None:
    shell_commands.run_program([shell_commands.shell_program(), "-c", f"{program} {arguments}"])


def run_file(arguments: str) -> None:
    """Runs a Python file as the main program, and keeps the variables that it has made."""
    words = shlex.split(arguments)
    if not words or words[0].startswith("-"):
        raise UsageError("without IPython, %run takes a file's name and the file's arguments")
    cells_arguments = sys.argv
    sys.argv = words
    try:
        variables = runpy.run_path(words[0], run_name="__main__")
    except SystemExit as request:
        if request.code:
            raise
        return
    finally:
        sys.argv = cells_arguments
    public = {name: value for name, value in variables.items() if not name.startswith("__")}
    vars(notebook.context.module).update(public)


def describe(name: str) -> None:
    value = evaluate(name)
    with contextlib.suppress(TypeError, ValueError):
        print(f"Signature: {name}{inspect.signature(value)}")
    print(f"Type: {type(value).__name__}\nDocstring: {inspect.getdoc(value)}")


def configure(arguments: str) -> None:
    """Accepts the settings of Jupyter's backend for figures, which a session does not use."""
    if not arguments.startswith("InlineBackend."):
        raise missing_magic("%config")


def write_file(arguments: str, body: str) -> None:
    words = shlex.split(arguments)
    paths = [word for word in words if word not in ("-a", "--append")]
    if len(paths) != 1:
        raise UsageError("%%writefile takes one file's name, and -a to append to it")
    path = os.path.expanduser(paths[0])
    appends = len(words) > 1
    action = "Writing"
    if os.path.exists(path):
        action = "Appending to" if appends else "Overwriting"
    with open(path, "a" if appends else "w", encoding="utf-8") as file:
        file.write(body)
    print(action, path)


def run_script(program: str, arguments: str, body: str) -> None:
    words = shlex.split(arguments)
    if words and words[0] != "-s":
        raise UsageError(f"without IPython, %%{program} takes only -s and the script's arguments")
    code = shell_commands.run_program([program, "-c", body, program, *words[1:]])
    if code != 0:
        raise subprocess.CalledProcessError(code, program)


class Captured:
    """What a cell under %%capture has printed and displayed."""

    def __init__(self, stdout: str, stderr: str, outputs: list[Any]) -> None:
        self.stdout = stdout
        self.stderr = stderr
        self.outputs = outputs

    def show(self) -> None:
        sys.stdout.write(self.stdout)
        sys.stderr.write(self.stderr)
        for bundle in self.outputs:
            display.send(bundle)

    __call__ = show


def capture(arguments: str, body: str) -> None:
    words = arguments.split()
    stdout = io.StringIO()
    stderr = io.StringIO()
    outputs: list[Any] = []
    with contextlib.ExitStack() as stack:
        if "--no-stdout" not in words:
            stack.enter_context(contextlib.redirect_stdout(stdout))
        if "--no-stderr" not in words:
            stack.enter_context(contextlib.redirect_stderr(stderr))
        if "--no-display" not in words:
            stack.enter_context(display.diverted_to(outputs.append))
        notebook.context.run_cell(body)
        cells.finish_figures(send=True)
    for name in words:
        if not name.startswith("-"):
            captured = Captured(stdout.getvalue(), stderr.getvalue(), outputs)
            setattr(notebook.context.module, name, captured)


def show_as(class_name: str, arguments: str, body: str) -> None:
    display.show(getattr(notebook.load("basic_display"), class_name)(body))


LINE_MAGICS: dict[str, Callable[[str], Any]] = {
    "cd": change_directory,
    "config": configure,
    "env": use_environment,
    "matplotlib": notebook.ignore_backend,
    "pinfo": describe,
    "pinfo2": describe,
    "pip": run_pip,
    "pwd": lambda arguments: os.getcwd(),
    "run": run_file,
    "time": time_once,
    "timeit": time_repeatedly,
    **{tool: functools.partial(run_tool, tool) for tool in "cat cp ls mkdir mv rm".split()},
}
CELL_MAGICS: dict[str, Callable[[str, str], Any]] = {
    "bash": functools.partial(run_script, "bash"),
    "capture": capture,
    "html": functools.partial(show_as, "HTML"),
    "latex": functools.partial(show_as, "Latex"),
    "markdown": functools.partial(show_as, "Markdown"),
    "sh": functools.partial(run_script, "sh"),
    "time": time_once,
    "timeit": time_repeatedly,
    "writefile": write_file,
}


def missing_magic(magic: str) -> UsageError:
    if magic.startswith("%%") and magic[2:] in CELL_MAGICS:
        return UsageError(f"{magic} works only as the first line of a cell. Move it there.")
    known = [f"%{name}" for name in sorted(LINE_MAGICS)] + [f"%%{name}" for name in CELL_MAGICS]
    return UsageError(
        f"{magic} needs IPython, which this image lacks. Use the data-analysis policy, add ipython "
        f"to the image, or write it in Python. These magics work here: {' '.join(known)}"
    )


def expanded(name: str, arguments: str) -> str:
    """The arguments of the magics that time code are Python, with braces of its own."""
    return arguments if name in ("time", "timeit") else shell_commands.expand(arguments)


class BasicShell:
    """Has those methods of IPython's shell that translated cells and exported notebooks call."""

    def system(self, command: str) -> None:
        shell_commands.system(command)

    def getoutput(self, command: str) -> list[str]:
        return shell_commands.output_of(command).splitlines()

    def run_line_magic(self, name: str, arguments: str) -> Any:
        if name not in LINE_MAGICS:
            raise missing_magic(f"%{name}")
        return LINE_MAGICS[name](expanded(name, arguments))

    def run_cell_magic(self, name: str, arguments: str, body: str) -> Any:
        if name not in CELL_MAGICS:
            raise missing_magic(f"%%{name}")
        return CELL_MAGICS[name](expanded(name, arguments), body)


SHELL = BasicShell()
