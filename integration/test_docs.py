"""The docs' links lead somewhere, and their commands exist."""

import re
import shlex

import pytest

from harness import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
PINNED = {
    line.removesuffix(" TEXT")
    for line in (ROOT / "tests/samples/command-line.txt").read_text().splitlines()
}


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
    for script in re.findall(r"\b(?:scripts|packaging)/[\w/.-]*\w", text):
        assert (ROOT / script).exists()
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for line in re.findall(r"(?:^|sudo |build/|\| )mayfly (.*)", block, re.MULTILINE):
            words = shlex.split(line.partition(" -- ")[0], comments=True)
            command = " ".join(words[: 2 if words[0] in ("keys", "audit", "image") else 1])
            assert {
                command,
                *(f"{command} {word}" for word in words if re.match("--?[a-z]", word)),
            } <= PINNED
