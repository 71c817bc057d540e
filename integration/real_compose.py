"""Asks the real Docker Compose how it resolves a project."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

PROGRAM = Path(os.environ.get("MAYFLY_CACHE", ""), "docker-compose/bin/docker-compose").absolute()
# Compose is given this home folder, which does not exist. The linter writes "~" for it.
HOME = "/home/of-compose"

Json = dict[str, Any]


class Refused(Exception):
    """Compose does not accept the project. The text is Compose's own message."""


def resolve(folder: Path, files: Sequence[str] = ()) -> Json:
    """Returns the project with all of its profiles. Without `files`, Compose chooses them.

    Compose runs with no network and an empty environment, so a project can make it fetch nothing.
    That needs root.
    """
    command = ["unshare", "-n", "env", "-i", f"HOME={HOME}", str(PROGRAM), "--profile=*"]
    command += [f"--file={file}" for file in files]
    command += ["config", "--format=json"]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True,
                          encoding="utf-8", errors="replace", timeout=120)
    if done.returncode != 0:
        raise Refused(done.stderr.strip())
    # Compose doubles each dollar sign, so that it can read its own output again.
    project: Json = json.loads(done.stdout.replace("$$", "$"))
    return project
