"""Runs a `call` or `test` case. grading/programs.cpp writes the main.py that calls this module.

The case shares a process with the solution. So a call's expected value is never here: its result
goes to the answer file, and the host compares that.
"""

import _ast
import os
import sys

# mypy takes this name as true. Importing typing at run time would slow every case down.
MYPY = False
if MYPY:
    from typing import Any

GUARD_NAME = "__checked_operand__"
PLAIN_TYPES = frozenset((type(None), bool, int, float, complex, str, bytes))
CONTAINER_TYPES: "tuple[Any, ...]" = (list, tuple, set, frozenset)


def equals_everything(value: "Any", seen: "set[int]") -> bool:
    """Whether the value, or one inside it, claims to equal an object that it has never met."""
    pending = [value]
    while pending:
        value = pending.pop()
        if type(value) in PLAIN_TYPES or id(value) in seen:
            continue
        seen.add(id(value))
        try:
            stranger = object()
            if value == stranger:
                return True
            differs = value != stranger
            # An empty array compares to an empty array, which is false and says nothing.
            if not differs and getattr(differs, "size", None) != 0:
                return True
        except Exception:
            pass
        if isinstance(value, dict):
            pending.extend(dict.keys(value))
            pending.extend(dict.values(value))
        for kind in CONTAINER_TYPES:
            if isinstance(value, kind):
                pending.extend(kind.__iter__(value))
    return False


def checked_operand(value: "Any") -> "Any":
    if type(value) not in PLAIN_TYPES and equals_everything(value, set()):
        raise AssertionError("the test compares an object that equals everything")
    return value


def guarded(operand: "Any") -> "Any":
    """Returns the syntax tree that passes the operand through checked_operand."""
    fields = ("lineno", "col_offset", "end_lineno", "end_col_offset")
    place = {name: getattr(operand, name) for name in fields if hasattr(operand, name)}
    guard = _ast.Name(id=GUARD_NAME, ctx=_ast.Load(), **place)
    return _ast.Call(func=guard, args=[operand], keywords=[], **place)


def nodes_of(tree: "Any") -> "list[Any]":
    nodes = []
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending.extend(node)
        elif isinstance(node, _ast.AST):
            nodes.append(node)
            pending.extend(vars(node).values())
    return nodes


def guard_comparison(node: "Any") -> None:
    if any(isinstance(op, (_ast.Eq, _ast.NotEq, _ast.In, _ast.NotIn)) for op in node.ops):
        node.left = guarded(node.left)
    for index, op in enumerate(node.ops):
        right = node.comparators[index]
        # A named set may be large, and be asked many times.
        is_searched = isinstance(op, _ast.In) and not isinstance(right, _ast.Name)
        if is_searched or isinstance(op, (_ast.Eq, _ast.NotEq)):
            node.comparators[index] = guarded(right)


def guard_comparisons(tree: "Any") -> None:
    """Guards the operands of ==, != and `in`, and the arguments of methods such as assertEqual."""
    nodes = nodes_of(tree)
    # A test that uses unittest.mock.ANY means to compare such an object.
    if any("ANY" in (getattr(node, "id", ""), getattr(node, "attr", "")) for node in nodes):
        return
    for node in nodes:
        if isinstance(node, _ast.Compare):
            guard_comparison(node)
        elif isinstance(node, _ast.Call) and getattr(node.func, "attr", "").startswith("assert"):
            node.args = [
                argument if isinstance(argument, _ast.Starred) else guarded(argument)
                for argument in node.args
            ]


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def compile_test(path: str) -> "Any":
    tree = compile(read(path), path, "exec", _ast.PyCF_ONLY_AST)
    guard_comparisons(tree)
    return compile(tree, path, "exec")


def main_file() -> str:
    path: str = vars(sys.modules["__main__"])["__file__"]
    return os.path.abspath(path)


def load_solution(staged_path: str, module_name: str) -> "dict[str, Any]":
    """Puts the solution in the place of the main file, runs it, and returns its variables."""
    path = main_file()
    source = read(staged_path)
    with open(path, "wb") as file:
        file.write(source)
    sys.path[0] = os.getcwd()
    module = type(sys)(module_name)
    module.__file__ = path
    vars(module)["__builtins__"] = sys.modules["builtins"]
    sys.modules[module_name] = module
    exec(compile(source, path, "exec"), vars(module))
    return vars(module)


def find_function(variables: "dict[str, Any]", call: str) -> "Any":
    name, _, method = call.partition(".")
    if name not in variables:
        raise NameError("the solution does not define %r" % name)
    found = variables[name]
    if not method:
        return found
    return getattr(found() if isinstance(found, type) else found, method)


def plain_value(value: "Any") -> "Any":
    """Converts numpy's arrays and numbers, which json does not know."""
    if type(value).__module__ == "numpy":
        return value.tolist()
    raise TypeError("the call returned a %s, which JSON cannot hold" % type(value).__name__)


def solution_module_name() -> str:
    """The name of the code's file, unless a module of the request's has that name."""
    file_name = os.path.basename(main_file())
    name = os.path.splitext(file_name)[0]
    is_in_workspace = os.path.dirname(main_file()) == os.getcwd()
    is_taken = os.path.isdir(name) or (not is_in_workspace and os.path.exists(file_name))
    return "__solution__" if is_taken else name


def run_call(staged_path: str, arguments_path: str, call: str) -> str:
    import json

    arguments = json.loads(read(arguments_path))
    # It is loaded as an import would, so its `if __name__ == "__main__":` block does not run.
    function = find_function(load_solution(staged_path, solution_module_name()), call)
    value = function(*arguments)
    if type(value).__name__ == "coroutine":
        value = __import__("asyncio").run(value)
    return json.dumps(value, allow_nan=False, default=plain_value, separators=(",", ":"))


def run_test(staged_path: str, test_path: str) -> str:
    test = compile_test(test_path)
    variables = load_solution(staged_path, "__main__")
    variables[GUARD_NAME] = checked_operand
    exec(test, variables)
    return ""


def run(answer_path: str, case: "Any", *arguments: str) -> None:
    """Calls run_call or run_test, and writes the answer file if that returns."""
    owner = os.getpid()
    try:
        answer = case(*arguments)
    except Exception as error:
        traceback = error.__traceback__
        while traceback and traceback.tb_frame.f_globals is globals():
            traceback = traceback.tb_next
        sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        sys.exit(1)
    if os.getpid() == owner:
        with open(answer_path, "w", encoding="ascii") as file:
            file.write(answer)
