"""The cases of notebook-cases.jsonl.

A case has one `request` with its `expect`, or a `session` and its `cells`, each of which has those
two. It runs under the data-analysis policy if its `policy` says so, and else in its language's
plain image.
"""

import contextlib
import functools
import json

import pytest

from harness import IMAGES, ROOT, SLOW_UNDER_RUNSC, Mayfly, check_case
from serving import Server

LINES = (ROOT / "integration/notebook-cases.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]


@pytest.fixture(scope="module", params=SLOW_UNDER_RUNSC)
def server_for(request, engine, tmp_path_factory):
    """Gives the server of a policy's text, which the cases share."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def start(policy):
            mayfly = Mayfly(engine, request.param, tmp_path_factory.mktemp("cases"))
            return stack.enter_context(Server(mayfly, "--pool=0", policy=policy))

        yield start


def check(result, expect):
    """Adds `result_types`, `result_text` and `exception_name` to the keys of check_case."""
    expect = dict(expect)
    types = {mime_type for bundle in result["results"] for mime_type in bundle}
    assert types >= set(expect.pop("result_types", [])), result
    if "result_text" in expect:
        texts = [bundle.get("text/plain") for bundle in result["results"]]
        assert texts[-1:] == [expect.pop("result_text")], result
    if "exception_name" in expect:
        assert result["exception"]["name"] == expect.pop("exception_name")
    check_case(result, expect)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(request, engine, server_for, case):
    if "policy" in case:
        assert case["policy"] == "data-analysis"
        server = server_for(request.getfixturevalue("data_analysis"))
    else:
        language = (case.get("session") or case.get("request", {})).get("language", "python")
        engine.build_image(IMAGES[language].removeprefix("mayfly/"))
        server = server_for("")
    if "request" in case:
        check(server.run(**case["request"]), case["expect"])
        return
    session = server.session(**case["session"])
    try:
        for cell in case["cells"]:
            check(session.run(**cell["request"]), cell["expect"])
    finally:
        session.call("DELETE")
