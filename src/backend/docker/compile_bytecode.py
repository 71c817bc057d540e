"""Runs in an image's build, and compiles every module on the interpreter's path."""

import compileall
import os
import sys
import time

sources = sorted(
    {
        os.path.join(folder, name)
        for top in sys.path
        if os.path.isabs(top) and top != os.getcwd()
        for folder, _, names in os.walk(top)
        for name in names
        if name.endswith(".py")
    }
)
next_report = time.monotonic() + 1
for count, source in enumerate(sources, 1):
    # A file that does not compile, such as a template, is left as it is.
    compileall.compile_file(source, quiet=2)
    if time.monotonic() >= next_report or count == len(sources):
        print("compiled %d of %d files" % (count, len(sources)), flush=True)
        next_report = time.monotonic() + 1
