"""The .deb's service under systemd. It changes the system, so only scripts/cgroup-v2 runs it."""

import json
import os
import shutil
import subprocess
import urllib.request
from pathlib import Path

from harness import EMULATED, wait_until


def test_the_service_runs_a_job_and_leaves_nothing(engine):
    assert EMULATED
    subprocess.run(["groupadd", "--force", "docker"], check=True)
    shutil.chown(engine.socket, group="docker")
    Path("/run/docker.sock").touch()
    subprocess.run(["mount", "--bind", engine.socket, "/run/docker.sock"], check=True)
    Path("/etc/mayfly.yaml").write_text("version: 1\nruntime: runc\nlimits: {timeout: 100s}\n")
    with open("/etc/default/mayfly", "a") as settings:
        settings.write("MAYFLY_POLICY=/etc/mayfly.yaml\nMAYFLY_POOL=1\n")
    subprocess.run(["systemctl", "start", "mayfly"], check=True)
    wait_until(lambda: os.system("curl -fso /dev/null http://127.0.0.1:8470/readyz") == 0)
    key = subprocess.check_output(
        "mayfly keys add web --keys /var/lib/mayfly-server/keys.json".split(), text=True
    )
    request = urllib.request.Request(
        "http://127.0.0.1:8470/v1/runs",
        b'{"code": "print(285)"}',
        {"Content-Type": "application/json", "Authorization": f"Bearer {key.strip()}"},
    )
    assert json.load(urllib.request.urlopen(request))["stdout"] == "285\n"
    subprocess.run(["dpkg", "--remove", "mayfly"], check=True)
    assert (
        engine.containers() == [] and "print(285)" in Path("/var/log/mayfly/audit.log").read_text()
    )
