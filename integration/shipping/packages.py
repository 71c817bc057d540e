"""The packages that scripts/test-install has built, and the job that each route must run."""

import json
import os
import subprocess
from pathlib import Path

PACKAGES = Path(os.environ["MAYFLY_PACKAGES"])
JOB, ANSWER = "print(sum(i * i for i in range(10)))", "285\n"


def output(*command, **options):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, timeout=1800, **options
    ).stdout


def with_images(engine):
    engine.build_image("python")
    engine.docker("load", "-qi", PACKAGES / "image.tar")
    return engine


def call(inside, url, key, body=None):
    """A reply's status and JSON; 0 if none came. `inside` starts a command in the right network."""
    data = [] if body is None else ["-H", "Content-Type: application/json", "-d", json.dumps(body)]
    text = subprocess.run(
        [
            *inside,
            "curl",
            "-sm60",
            "--noproxy",
            "*",
            "-w",
            "%{http_code}",
            "-H",
            f"Authorization: Bearer {key}",
            *data,
            url,
        ],
        stdout=subprocess.PIPE,
        text=True,
    ).stdout
    return int(text[-3:]), json.loads(text[:-3]) if text.startswith("{") else text[:-3]
