"""Holds a starting interpreter until its code is there.

The supervisor runs the policy's own command, such as `python3 main.py`, with this folder first on
PYTHONPATH. Python imports this module before it opens main.py, so once it returns the program runs
with no frame of ours below it, and ends as Python ends any other.

It must import nothing that Python has not loaded already, and work on every Python from 3.7.
"""

import os
import sys

CONTROL = 3


def hide() -> None:
    """Takes this folder out of the environment and the import system."""
    folder, separator, rest = os.environ["PYTHONPATH"].partition(":")
    if separator:
        os.environ["PYTHONPATH"] = rest
    else:
        del os.environ["PYTHONPATH"]
    sys.path.remove(folder)
    sys.path_importer_cache.pop(folder, None)
    os.set_inheritable(CONTROL, False)


def preload(names: str) -> None:
    for name in names.split():
        try:
            __import__(name)
        except BaseException as error:
            sys.stderr.write("cannot preload %s: %r\n" % (name, error))
            sys.stderr.flush()
            os._exit(1)


def freeze() -> None:
    """Spares the collections at exit from walking everything that is loaded by now."""
    was_loaded = "gc" in sys.modules
    import gc

    if not was_loaded:
        del sys.modules["gc"]
    if hasattr(gc, "freeze"):
        gc.freeze()
    # Frozen globals would never be collected, and the program's open files never flushed.
    main = type(sys)("__main__")
    vars(main).update(vars(sys.modules["__main__"]))
    sys.modules["__main__"] = main


def wait_for_arguments() -> None:
    os.write(CONTROL, b"r")
    received = b"".join(iter(lambda: os.read(CONTROL, 65536), b""))
    os.close(CONTROL)
    arguments = [os.fsdecode(part) for part in received.split(b"\0")[:-1]]
    sys.argv.extend(arguments)
    getattr(sys, "orig_argv", []).extend(arguments)


def hold() -> None:
    hide()
    names = os.environ.pop("_MAYFLY_PRELOAD")
    del sys.modules[__name__]
    try:
        # The image's own module takes our place. If there is none, the ImportError is the one
        # that site expects.
        __import__(__name__)
    finally:
        preload(names)
        freeze()
        wait_for_arguments()


hold()
