"""Pauses a starting interpreter until its code has arrived.

The supervisor runs the policy's own command, such as `python3 main.py`, with this folder first on
PYTHONPATH. Python imports this module before it opens main.py, so once the import returns the
program runs with no frame of mayfly's below it, and ends like any other Python program.

This module must leave no other module loaded, and must work on every Python from 3.7. It is
compiled at each start, so code that is seldom needed belongs in _mayfly.
"""

import os
import sys

# mypy takes this name as true. Importing typing at run time would leave that module loaded.
MYPY = False
if MYPY:
    from typing import Any

CONTROL_FD = 3  # This descriptor is a socket to the supervisor.
FOLDER, SEPARATOR, OTHER_FOLDERS = os.environ["PYTHONPATH"].partition(":")


class Program:
    """What `at_exit` needs to know of the guest's program."""

    pid = 0
    # These two are set only under `runtime: fork`.
    template: "Any" = None
    main_frame: "Any" = None


def hide_this_folder() -> None:
    """Takes this folder and preload.so out of the environment and the import system."""
    if SEPARATOR:
        os.environ["PYTHONPATH"] = OTHER_FOLDERS
    else:
        del os.environ["PYTHONPATH"]
    other_libraries = os.environ.pop("LD_PRELOAD", "").rpartition(":")[0]
    if other_libraries:
        os.environ["LD_PRELOAD"] = other_libraries
    sys.path.remove(FOLDER)
    sys.path_importer_cache.pop(FOLDER, None)
    os.set_inheritable(CONTROL_FD, False)


def import_privately(name: str) -> "Any":
    # The module is removed from sys.modules again, unless it was already there.
    was_loaded = name in sys.modules
    module = __import__(name)
    # Before 3.10, importing atexit anew would lose what was registered.
    if not was_loaded and (name != "atexit" or sys.version_info >= (3, 10)):
        del sys.modules[name]
    return module


def load_helper(name: str) -> "Any":
    # This imports a module of _mayfly. The workspace is left off the path meanwhile, because its
    # files may have the names of standard modules.
    saved_path = sys.path
    sys.path = [FOLDER] + [path for path in saved_path if path not in ("", "/workspace")]
    try:
        return getattr(__import__("_mayfly." + name), name)
    finally:
        sys.path = saved_path


def needs_no_finalizer(value: "Any") -> bool:
    """Whether the value is a closed file or a library's generator."""
    if isinstance(value, sys.modules["_io"]._IOBase):
        return bool(value.closed)
    return type(value).__name__ == "generator" and "-packages/" in value.gi_code.co_filename


def at_exit(gc: "Any") -> None:
    # This reports an uncaught exception, and unfreezes the heap if a finalizer must run. A frozen
    # object may refer to the program's objects, which would otherwise never be finalized.
    main_frame, Program.main_frame = Program.main_frame, None
    objects = gc.get_objects() if hasattr(gc, "freeze") else []
    try:
        if hasattr(sys, "last_value") and Program.pid == os.getpid():
            load_helper("report").send_uncaught(sys.last_value)
        types_with_del = {kind for kind in set(map(type, objects)) if hasattr(kind, "__del__")}
        with_del = (value for value in objects if type(value) in types_with_del)
        needs_finalizers = bool(types_with_del) and not all(map(needs_no_finalizer, with_del))
        if not needs_finalizers and not (Program.template and Program.template.has_open_files()):
            # _mayfly/forks.py sets this attribute once a case's program has run to its end.
            if hasattr(sys, "_mayfly_exit"):
                vars(sys)["_mayfly_exit"]()
            if main_frame:
                Program.template.exit_if_safe(main_frame, objects)
            return
    except Exception:
        pass
    if hasattr(gc, "unfreeze"):
        gc.unfreeze()


def freeze_heap(gc: "Any") -> None:
    """Keeps the garbage collections at exit from walking everything loaded so far."""
    if hasattr(gc, "freeze"):  # PyPy cannot freeze.
        gc.freeze()
    # The program gets a new __main__. Frozen globals would never be collected, so its open files
    # would never be flushed.
    module = type(sys)("__main__")
    vars(module).update(vars(sys.modules["__main__"]))
    sys.modules["__main__"] = module


def lacks_bytecode() -> bool:
    """Looks at a package of the standard library that building an image would not import."""
    package = os.path.dirname(getattr(os, "__file__", "")) + "/wsgiref"
    return not os.path.isdir(package + "/__pycache__") and os.path.isdir(package)


def wait_for_arguments() -> None:
    # Either byte says that Python is ready, and "s" adds that its library has no bytecode. The
    # supervisor answers with a byte that is "t" if the run has tools, and with the arguments, each
    # ending in a NUL. Then it closes the socket.
    os.write(CONTROL_FD, b"s" if lacks_bytecode() else b"r")
    received = b"".join(iter(lambda: os.read(CONTROL_FD, 65536), b""))
    os.close(CONTROL_FD)
    if received.startswith(b"t"):
        load_helper("tools").offer(True)
    arguments = [os.fsdecode(part) for part in received[1:].split(b"\0")[:-1]]
    sys.argv.extend(arguments)
    getattr(sys, "orig_argv", []).extend(arguments)


def prepare_for_inline_code() -> None:
    # plan/commands.cpp has the command that takes this attribute away again, and calls it.
    sys.argv.pop()
    vars(sys)["_mayfly_run"] = load_helper("command").run


def move_script_to_working_directory(frame: "Any") -> None:
    """Makes a script in mayfly's own folder behave as one in the working directory."""
    script = sys.argv[0]
    sys.argv[0] = os.path.basename(script)
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[-len(sys.argv)] = sys.argv[0]
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.getcwd()
    # A link leads to a file in the working directory. runner/code_placement.cpp says when.
    if not os.path.islink(script):
        return
    path = os.readlink(script)
    frame.f_globals["__file__"] = path
    sys.modules["_imp"]._fix_co_filename(frame.f_code, path)
    if script in sys.path_importer_cache:
        sys.path_importer_cache[path] = sys.path_importer_cache.pop(script)


def watch_for_script_start() -> None:
    """Python sets sys.path[0] after this module has run, so only a tracer can change it in time."""
    earlier_tracer = sys.gettrace()

    def tracer(frame: "Any", event: str, argument: "Any") -> None:
        if frame.f_code.co_filename == sys.argv[0]:
            sys.settrace(earlier_tracer)
            if Program.template:
                Program.main_frame = frame
            move_script_to_working_directory(frame)

    sys.settrace(tracer)


def become_template() -> "Any":
    """Returns None, unless each sandbox is to get a copy of this interpreter."""
    if os.environ.pop("_MAYFLY_CHECKPOINT", ""):
        return load_helper("checkpoint").Checkpoint()
    if "_MAYFLY_TEMPLATE" in os.environ:
        Program.template = load_helper("template").Template(os.environ.pop("_MAYFLY_TEMPLATE"))
    return Program.template


def main() -> None:
    hide_this_folder()
    preload = os.environ.pop("_MAYFLY_PRELOAD")
    del sys.modules[__name__]
    gc = import_privately("gc")
    import_privately("atexit").register(at_exit, gc)
    template = become_template()
    try:
        # The image's own sitecustomize takes this one's place. If there is none, the ImportError
        # is the one that the module site expects.
        __import__(__name__)
    finally:
        folders = [p for p in sys.path if p.endswith("-packages")] + OTHER_FOLDERS.split(":")
        with_matplotlib = [p for p in folders if p and os.path.isdir(p + "/matplotlib")]
        if preload or with_matplotlib or "HTTP_PROXY" in os.environ:
            load_helper("imports").prepare(preload, with_matplotlib, load_helper)
        if sys.argv == ["-c", "--await-code"]:
            prepare_for_inline_code()
        if template:
            template.take_stock(gc)
        freeze_heap(gc)
        if template:
            template.wait_for_sandbox()
        Program.pid = os.getpid()
        wait_for_arguments()
        if "/.mayfly-code/" in sys.argv[0]:
            watch_for_script_start()


main()
