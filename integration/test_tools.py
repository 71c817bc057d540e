"""Guest code calls its host's tools, over HTTP."""

import json
import signal

import pytest

from harness import SLOW_UNDER_RUNSC, Mayfly, audit_events
from serving import Server

TOOLS = [{"name": "lookup", "description": "Finds a city."}, {"name": "echo"}]


class Run:
    """A run whose events are read one by one."""

    def __init__(self, server, code, path="/v1/runs", tools=TOOLS, **request):
        self.server = server
        body = {"code": code, "tools": tools, **request}
        connection = server.open("POST", path, body, key=server.key, Accept="text/event-stream")
        self.response = connection.getresponse()
        assert self.response.status == 200, self.response.read()
        self.result = None

    def calls(self):
        for line in self.response:
            event = line.decode().removeprefix("event: ").strip()
            data = json.loads(next(self.response).removeprefix(b"data: "))
            next(self.response)
            assert event != "error", data
            if event == "tool_call":
                yield data
            if event == "result":
                self.result = data

    def answer(self, call, key=None, **answer):
        path = f"/v1/runs/{call['run']}/tool-results"
        body = {"call": call["call"], **answer}
        return self.server.call("POST", path, body, key=key or self.server.key)

    def echo_all(self):
        for call in self.calls():
            assert self.answer(call, result=call["arguments"]).status == 204
        return self.result


@pytest.fixture(scope="module", params=SLOW_UNDER_RUNSC)
def server(request, engine, tmp_path_factory):
    engine.build_image("node")
    mayfly = Mayfly(engine, request.param, tmp_path_factory.mktemp("tools"))
    keys = [mayfly.key(name) for name in ("ann", "bob")]
    flags = ["--pool=1", "--keys=keys.json", "--audit=audit.log"]
    with Server(mayfly, *flags, policy="limits: {timeout: 60s}") as started:
        started.key, started.other_key = keys
        started.audit = mayfly.folder / "audit.log"
        yield started


def catching(language, call):
    """Code that prints the message of the ToolError from each of the calls."""
    if language == "python":
        return f"try:\n    {call}\nexcept ToolError as error:\n    print(error)\n"
    return f"await {call}.catch((e) => console.log(e instanceof ToolError && e.message));\n"


@pytest.mark.parametrize("language, code", [
    ("python", "print(tools.lookup(city='Tromsø')['people'] + 1)"),
    ("javascript", "console.log((await tools.lookup({city: 'Tromsø'})).people + 1)"),
])
def test_a_call_goes_out_as_an_event_and_only_its_key_can_answer(server, language, code):
    run = Run(server, code, language=language)
    for call in run.calls():
        assert (call["call"], call["name"], call["arguments"]) == (1, "lookup", {"city": "Tromsø"})
        assert run.answer(call, key=server.other_key, result={"people": 0}).status == 404
        assert run.answer({**call, "call": 2}, result={"people": 0}).status == 404
        assert run.answer(call, result={"people": 77}).status == 204
        assert run.answer(call, result={"people": 0}).status == 404
    assert (run.result["stdout"], run.result["id"]) == ("78\n", call["run"])
    for event in "tool_call", "tool_result":
        assert audit_events(server.audit, event)[-1]["id"] == call["run"]
    assert audit_events(server.audit, "start")[-1]["tools"] == ["lookup", "echo"]


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_each_kind_of_failure_is_a_clear_error_in_the_guest(server, language):
    large = "{'a': 'x' * (1 << 20)}" if language == "python" else "{a: 'x'.repeat(1 << 20)}"
    calls = ["tools.secret()", f"tools.echo({large})"] + ["tools.lookup()"] * 4
    code = "".join(catching(language, call) for call in calls)
    run = Run(server, code, language=language, timeout_ms=4000)
    seen = run.calls()
    assert run.answer(next(seen), error="no such city").status == 204
    assert run.answer(next(seen), result="x" * (1 << 20)).status == 413
    unanswered = next(seen)
    assert list(seen) == [] and run.result["status"] == "ok"
    assert run.result["stdout"].splitlines() == [
        "there is no tool 'secret'; this run has: lookup, echo",
        "a tool call may have at most 1MiB",
        "the tool 'lookup' failed: no such city",
        "the result of the tool 'lookup' is larger than 1MiB; ask it for less",
        "the tool 'lookup' did not answer within the run's time",
        "the run has no time left for a tool call",
    ]
    assert run.answer(unanswered, result=1).status == 404


@pytest.mark.parametrize("language, code", [
    ("python", """
for n in range(100_000):
    try:
        tools.echo(n=n)
    except ToolError as error:
        last = error
print(last)"""),
    pytest.param("javascript", """
let last;
for (let n = 0; n < 100000; n++) await tools.echo({n}).catch((error) => { last = error });
console.log(last.message)""", marks=pytest.mark.slow),
], ids=["python", "javascript"])
def test_a_hundred_thousand_calls_end_within_the_runs_time(server, language, code):
    run = Run(server, code, language=language)
    count = 0
    for call in run.calls():
        count += 1
        # This leaves out the check against the OpenAPI document, which is slow.
        body = {"call": call["call"], "result": None}
        connection = server.open("POST", f"/v1/runs/{call['run']}/tool-results", body, server.key)
        assert connection.getresponse().status == 204
    assert (count, run.result["stdout"]) == (1000, "a run may make at most 1000 tool calls\n")


@pytest.mark.parametrize("language, code", [
    ("python", """
from concurrent.futures import ThreadPoolExecutor
print(sum(ThreadPoolExecutor(20).map(lambda n: tools.echo(n=n)['n'] * n, range(20))))"""),
    ("javascript", """
const all = await Promise.all([...Array(20).keys()].map((n) => tools.echo({n})));
console.log(all.reduce((sum, {n}, index) => sum + n * index, 0))"""),
], ids=["python", "javascript"])
def test_eight_calls_are_open_at_once_and_each_gets_its_own_answer(server, language, code):
    run = Run(server, code, language=language)
    calls = run.calls()
    for call in reversed([next(calls) for _ in range(8)]):
        assert run.answer(call, result=call["arguments"]).status == 204
    assert run.echo_all()["stdout"] == "2470\n"


def test_python_describes_its_tools_and_passes_values_unchanged(server):
    code = """
import multiprocessing
print(dir(tools), tools.lookup.__doc__)
values = {'big': 10**30, 'text': 'é\\0"\\n' * 50_000, 'nested': [None, True, 0.1, {}]}
print(tools.echo(values) == values)
def ask(n): return tools.echo(n=n)
print(multiprocessing.Pool(2).map(ask, [1]))
tools.echo('Oslo')"""
    result = Run(server, code).echo_all()
    assert result["stdout"] == "['echo', 'lookup'] Finds a city.\nTrue\n[{'n': 1}]\n"
    assert "takes its arguments by name" in result["exception"]["value"]


@pytest.mark.parametrize("language, call", [
    ("python", "tools.echo(n=1)"), ("javascript", "tools.echo({n: 1})"),
])
def test_in_a_session_the_tools_are_those_of_each_run(server, language, call):
    session = server.session(key=server.key, language=language)
    in_session = {"path": session.path + "/runs", "context": "main"}
    assert session.run(call, context="main")["exception"]["name"] in ("NameError", "ReferenceError")
    for _ in range(2):
        value = Run(server, call, **in_session).echo_all()["results"][0]["text/plain"]
        assert value in ("{'n': 1}", "{ n: 1 }")
        error = session.run(call, context="main")["exception"]
        assert (error["name"], error["value"]) == ("ToolError", "this run has no tools")
    other = Run(server, call, tools=TOOLS[:1], **in_session).echo_all()
    assert other["exception"]["value"] == "there is no tool 'echo'; this run has: lookup"
    session.call("DELETE")


def test_a_server_that_is_shutting_down_still_takes_answers(engine, tmp_path):
    with Server(Mayfly(engine, "runc", tmp_path), "--pool=0") as server:
        run = Run(server, "print(tools.echo())")
        call = next(run.calls())
        server.process.send_signal(signal.SIGTERM)
        while server.call("GET", "/readyz").status == 200:
            pass
        assert run.answer(call, result="late").status == 204
        assert run.echo_all()["stdout"] == "late\n"
        server.process.wait(30)
