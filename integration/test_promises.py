"""What a release had, every later one has. The lists in tests/samples/ may only grow."""

import hashlib
import re
import subprocess

import pytest

from harness import MAYFLY, ROOT
from serving import Server

SAMPLES = ROOT / "tests/samples"


def command_line(*command):
    """Each command with each of its flags and arguments, and whether that takes a value."""
    page = subprocess.check_output([MAYFLY, *command, "--help"], text=True)
    own, _, commands = page.partition("Subcommands:")
    for names, value in re.findall(r"^  ([-\w,]+)( TEXT)?", own, re.MULTILINE):
        yield from (
            " ".join([*command, name + value])
            for name in names.split(",")
            if name not in ("-h", "--help")
        )
    for name in re.findall(r"^  (\w+)", commands, re.MULTILINE):
        yield " ".join([*command, name])
        yield from command_line(*command, name)


def test_the_commands_and_flags_are_those_that_are_pinned():
    assert set(command_line()) == set((SAMPLES / "command-line.txt").read_text().splitlines())


def test_every_pinned_route_is_there(runc):
    def is_there(method, path, *headers):
        connection = server.open(method, path, **dict.fromkeys(headers, "ID"))
        reply = connection.getresponse()
        return reply.status not in (405, 501) and b"there is no route" not in reply.read()

    routes = [line.split() for line in (SAMPLES / "routes.txt").read_text().splitlines()]
    with Server(runc, "--pool=0", "--compat=all") as server:
        assert [route for route in routes if not is_there(*route)] == []
        assert not is_there("GET", "/v1/absent") and not is_there("PUT", "/v1/runs")


# The unit tests show that each of these still opens. A new version gets a sample of its own.
@pytest.mark.parametrize(
    "name, digest",
    [
        ("policy-v1.yaml", "2bf802edae61de88"),
        ("keys-v1.json", "da105a3a4035c973"),
        ("keys-v2.json", "f622546b8e79497c"),
        ("audit-v1.jsonl", "49fb400916998d16"),
    ],
)
def test_the_samples_of_stored_formats_are_never_edited(name, digest):
    assert hashlib.sha256((SAMPLES / name).read_bytes()).hexdigest()[:16] == digest
