"""Runs the shell commands of a cell's `!` lines."""

from __future__ import annotations

import os
import re
import string
import subprocess
import sys
from typing import Any

from . import notebook

# This matches `$name`, `$name.attribute` and `$$`. Single quotes protect them, as in a shell.
DOLLAR_NAME = re.compile(r"'[^']*'|\$(\$|[^\W\d]\w*(?:\.[^\W\d]\w*)*)")


def expand_names(text: str, variables: dict[str, Any]) -> str:
    def replacement(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        return "$" if match[1] == "$" else str(eval(match[1], variables))

    return DOLLAR_NAME.sub(replacement, text)


def expand(command: str) -> str:
    """Puts in the values of `{expression}` and `$name`, from the variables of the calling cell.

    If one of them has no value, all are taken to be the shell's own syntax, and none is replaced.
    """
    if not re.search("[{}$]", command):
        return command
    frame = notebook.calling_frame()
    variables = {**frame.f_globals, **frame.f_locals}
    formatter = string.Formatter()
    parts = []
    try:
        for literal, expression, layout, conversion in formatter.parse(command):
            parts.append(expand_names(literal, variables))
            if expression is not None:
                # The parser takes the colon of a slice or a lambda for the start of a format.
                value = eval(f"{expression}:{layout}" if layout else expression, variables)
                parts.append(formatter.convert_field(value, conversion or "s"))
    except Exception:
        return command
    return "".join(parts)


def shell_program() -> str:
    return "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"


def is_redirected(stream: Any) -> bool:
    """Whether the stream is one such as %%capture's, which a child process cannot write to."""
    try:
        stream.fileno()
    except (AttributeError, OSError, ValueError):
        return True
    return False


def run_program(arguments: list[str]) -> int:
    """Runs a program with its output going to sys.stdout and sys.stderr. Returns its exit code."""
    targets = []
    for stream in sys.stdout, sys.stderr:
        if is_redirected(stream):
            targets.append(subprocess.PIPE)
        else:
            stream.flush()
            targets.append(stream.fileno())
    done = subprocess.run(arguments, stdout=targets[0], stderr=targets[1])
    for stream, output in (sys.stdout, done.stdout), (sys.stderr, done.stderr):
        if output:
            stream.write(output.decode(errors="replace"))
    return done.returncode


def record_exit_code(code: int) -> None:
    notebook.calling_frame().f_globals["_exit_code"] = code


def system(command: str) -> None:
    """Runs `!command`. A command that fails does not end the cell."""
    record_exit_code(run_program([shell_program(), "-c", expand(command)]))


def output_of(command: str) -> str:
    """Runs `x = !command`, and returns what it wrote to both of its streams."""
    arguments = [shell_program(), "-c", expand(command)]
    done = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    record_exit_code(done.returncode)
    return done.stdout.decode(errors="replace")
