"""What the tests of `mayfly lint` share."""

import json
import os
import subprocess

from harness import MAYFLY, ROOT

# With these settings, a service has no warning.
HARDENED = """
    image: alpine:3.20
    read_only: true
    user: "1000"
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 128m
    memswap_limit: 128m
    cpus: 1
    pids_limit: 64
"""


def lint(*arguments, input="", cwd=ROOT, env=None):
    return subprocess.run(
        [MAYFLY, "lint", *arguments],
        input=input,
        cwd=cwd,
        text=True,
        env={**os.environ, "DOCKER_HOST": "unix:///absent", **(env or {})},
        capture_output=True,
        timeout=60,
    )


def write_files(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def report(folder, *arguments, **options):
    """Returns the JSON report of a run in the folder."""
    done = lint("--format=json", *arguments, cwd=folder, **options)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def places(found, severity="error", name=None):
    """Lists a report's findings of that severity, or else of that rule, as "FILE:LINE RULE"."""
    return [
        f"{finding['file']}:{finding['line']} {finding['name']}"
        for finding in found["findings"]
        if (finding["name"] == name if name else finding["severity"] == severity)
    ]
