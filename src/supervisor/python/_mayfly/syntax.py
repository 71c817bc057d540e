"""Turns a cell with a notebook's `!` and `%` lines into Python, keeping its line numbers.

scan/python_tokens.cpp finds the same lines, and must learn of any form that is added here.
"""

from __future__ import annotations

import re

# A backslash at the end of a line continues a command on the next one.
COMMAND = r"(?:\\\n|[^\n])*"
COMMAND_LINE = re.compile(rf"(?P<indent>[ \t]*)(?P<command>[!%]{COMMAND})")
ASSIGNED_COMMAND = re.compile(rf"[ \t]*(?P<command>[!%]{COMMAND})")
HELP_LINE = re.compile(
    r"(?P<indent>[ \t]*)(?P<before>\?{0,2})(?P<name>[\w.]+)(?P<after>\?{0,2})[ \t]*(?=\n|\Z)"
)
CELL_MAGIC = re.compile(r"(?P<blank>[ \t\n]*)%%(?P<line>[^\n]*)\n?(?P<body>.*)", re.DOTALL)
FIRST_CODE_LINE = re.compile(r"^([ \t]*)[^#\s]", re.MULTILINE)
# A piece of Python: a string, a comment, an escaped character, or any other character.
PIECE = re.compile(
    r"""(?P<triple>'''|\"\"\")(?:\\.|.)*?(?:(?P=triple)|\Z)
      | (?P<quote>['"])(?:\\.|[^\n])*?(?:(?P=quote)|(?=\n)|\Z)
      | \#[^\n]* | \\. | [=!<>]= | \w+ | .""",
    re.DOTALL | re.VERBOSE,
)
SHELL = "__notebook__.shell()"


def tidy(code: str) -> str:
    """Gives every line the same ending, and removes the indent that the first statement has."""
    code = re.sub(r"\r\n?", "\n", code)
    first = FIRST_CODE_LINE.search(code)
    if not first or not first[1]:
        return code
    return re.sub(f"^{first[1]}", "", code, flags=re.MULTILINE)


def split_magic(line: str) -> tuple[str, str]:
    """Returns a magic's name and its arguments."""
    name, *arguments = re.split(r"[ \t]+", line.rstrip(), maxsplit=1)
    return name, "".join(arguments)


def semicolon_of(code: str) -> str:
    """A semicolon at the end of a magic's code hides its value too."""
    return ";" if code.rstrip().endswith(";") else ""


def call_for(command: str, is_assigned: bool) -> str:
    """Returns the call for a command that starts with `!` or `%`, on as many lines."""
    padding = "\n" * command.count("\n")
    command = command.replace("\\\n", " ")
    if command.startswith("!!"):
        return f"{SHELL}.getoutput({command[2:]!r}{padding})"
    if command.startswith("!"):
        function = f"{SHELL}.getoutput" if is_assigned else "__notebook__.system"
        return f"{function}({command[1:]!r}{padding})"
    name, arguments = split_magic(command[1:])
    if name == "matplotlib":
        # Many first cells start with this magic, and it is no reason to load IPython.
        return f"__notebook__.ignore_backend({arguments!r}{padding})"
    return f"{SHELL}.run_line_magic({name!r}, {arguments!r}{padding}){semicolon_of(arguments)}"


def translate_python_line(code: str, start: int) -> tuple[str, int]:
    """Like translate_line, for a line that starts as Python and may assign a command's result."""
    open_brackets = 0
    for piece in PIECE.finditer(code, start):
        text = piece[0]
        if text in ("(", "[", "{"):
            open_brackets += 1
        elif text in (")", "]", "}"):
            open_brackets = max(open_brackets - 1, 0)
        elif text == "\n" and open_brackets == 0:
            return code[start:piece.start()], piece.start()
        elif text == "=" and open_brackets == 0:
            assigned = ASSIGNED_COMMAND.match(code, piece.end())
            if assigned:
                call = call_for(assigned["command"], is_assigned=True)
                return f"{code[start:piece.end()]} {call}", assigned.end()
    return code[start:], len(code)


def translate_line(code: str, start: int) -> tuple[str, int]:
    """Returns the Python for the logical line at an offset, and the offset of that line's end."""
    line = COMMAND_LINE.match(code, start)
    if line:
        return line["indent"] + call_for(line["command"], is_assigned=False), line.end()
    line = HELP_LINE.match(code, start)
    if line and (line["before"] or line["after"]):
        magic = "pinfo2" if "??" in line[0] else "pinfo"
        return f"{line['indent']}{SHELL}.run_line_magic({magic!r}, {line['name']!r})", line.end()
    return translate_python_line(code, start)


def translate(code: str) -> str:
    """Returns the Python for a cell that `tidy` has returned."""
    magic = CELL_MAGIC.match(code)
    if magic:
        name, arguments = split_magic(magic["line"])
        body = magic["body"]
        if body and not body.endswith("\n"):
            body += "\n"
        call = f"{SHELL}.run_cell_magic({name!r}, {arguments!r}, {body!r})"
        return "\n" * magic["blank"].count("\n") + call + semicolon_of(body)
    lines = []
    start = 0
    while start <= len(code):
        line, end = translate_line(code, start)
        lines.append(line)
        start = end + 1
    return "\n".join(lines)
