"""The links, commands and example policies in the docs are valid."""

import re
import shlex
import subprocess

import pytest

from harness import MAYFLY, ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
# Every command, such as "keys add", and every pair of a command and a flag, such as "run --json".
COMMANDS_AND_FLAGS = {
    line.removesuffix(" TEXT")
    for line in (ROOT / "tests/samples/command-line.txt").read_text().splitlines()
}
COMMANDS_WITH_SUBCOMMANDS = ("keys", "audit", "image")

for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def code_blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    """Returns the anchors that GitHub makes from the page's headings."""
    # A comment in a code block looks like a heading.
    prose = re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_and_flags(arguments):
    """Returns what a mayfly command line uses, in the form of COMMANDS_AND_FLAGS."""
    # The words after " -- " are the guest program's own arguments.
    words = shlex.split(arguments.partition(" -- ")[0], comments=True)
    command_length = 2 if words[0] in COMMANDS_WITH_SUBCOMMANDS else 1
    command = " ".join(words[:command_length])
    flags = [word for word in words if re.match("--?[a-z]", word)]
    return {command, *(f"{command} {flag}" for flag in flags)}


@for_each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in anchors(target), path


@for_each_page
def test_named_scripts_exist(page):
    for script in re.findall(r"\b(?:scripts|packaging)/[\w/.-]*\w", page.read_text()):
        assert (ROOT / script).exists()


@for_each_page
def test_commands_and_flags_exist(page):
    for block in code_blocks(page, "sh"):
        lines = block.replace("\\\n", " ")
        for arguments in re.findall(r"(?:^|sudo |build/|\| )mayfly (.*)", lines, re.MULTILINE):
            assert command_and_flags(arguments) <= COMMANDS_AND_FLAGS


def test_example_policies_load(tmp_path):
    blocks = [block for page in PAGES for block in code_blocks(page, "yaml")]
    policies = [block for block in blocks if block.startswith("version: 1")]
    assert policies
    file = tmp_path / "example.yaml"
    for policy in policies:
        file.write_text(policy)
        done = subprocess.run([MAYFLY, "explain", "--policy", file], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
