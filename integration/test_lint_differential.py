"""The linter resolves a Compose project as the real `docker compose config` does.

Two differences are meant. The linter marks an unset variable as unknown, where Compose takes it for
empty, and it accepts some projects that Compose refuses.
"""

import json
import os
import shutil
import subprocess

import pytest

import real_compose
from compose_fields import differences
from compose_projects.project import write_project
from harness import BUILD, need, shared

QUICK_SEEDS = range(80)
MORE_SEEDS = range(80, 2000)


@pytest.fixture(autouse=True)
def compose_is_installed():
    need(real_compose.PROGRAM.exists(), "conda-forge's docker-compose, which scripts/test installs")
    need(os.geteuid() == 0, "root, to take the network away from Compose")


def compare(folder, files):
    project = real_compose.resolve(folder, files)
    model = subprocess.check_output([BUILD / "tests/compose_model", folder, *files], env={},
                                    timeout=60)
    return differences(project, json.loads(model))


@pytest.mark.parametrize("seeds", [
    pytest.param(QUICK_SEEDS, id="quick"),
    pytest.param(MORE_SEEDS, id="more", marks=pytest.mark.slow),
])
def test_random_projects_resolve_as_in_compose(seeds, tmp_path):
    """A project on which the two disagree is kept, in the folder that the failure names."""
    failures = []
    refusals = []
    for seed in seeds:
        folder = tmp_path / f"Seed.{seed}"
        files = write_project(folder, seed)
        try:
            found = compare(folder, files)
        except real_compose.Refused as refusal:
            refusals.append(f"seed {seed}: {refusal}")
            found = []
        failures += [f"{folder} {files}: {line}" for line in found]
        if not found:
            shutil.rmtree(folder)
    assert not failures, "\n".join(failures)
    # A project that Compose refuses shows nothing, so those must stay few.
    assert len(refusals) < len(seeds) / 5, "\n".join(refusals)


def test_public_files_resolve_as_in_compose(tmp_path):
    files = sorted(shared("data/compose").glob("*.yaml"))
    assert files
    for file in files:
        folder = tmp_path / file.stem
        folder.mkdir()
        shutil.copy(file, folder / "compose.yaml")
        # Some of the files need a .env, and take the source of a mount from it.
        (folder / ".env").write_text("PLEX_MEDIA_PATH=/srv/media\n")
        assert compare(folder, []) == [], file.name
