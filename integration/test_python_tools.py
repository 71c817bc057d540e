"""Functions of a Python program as a guest's tools, through clients/python."""

import asyncio
import contextvars
import functools
import importlib
import logging
import threading

import pytest

from harness import ROOT, Mayfly, documented, wait_until
from serving import Server

# Prints the message of the ToolError that each of the calls raises.
ERRORS_OF = """
for call in {calls!r}:
    try:
        print("no error:", eval("tools." + call))
    except Exception as error:
        print(type(error).__name__, error)
"""


@pytest.fixture(scope="module")
def server(engine, tmp_path_factory):
    mayfly = Mayfly(engine, "runc", tmp_path_factory.mktemp("tools"))
    key = mayfly.key("a")
    with Server(mayfly, "--pool=0", "--keys=keys.json") as started:
        started.key = key
        yield started


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "clients/python")
    return importlib.import_module("mayfly").Client(server.url, key=server.key)


def errors_of(client, calls, tools, **options):
    result = client.run(ERRORS_OF.format(calls=calls), tools=tools, **options)
    lines = result.stdout.splitlines()
    assert result.ok and len(lines) == len(calls), result
    assert all(line.startswith("ToolError") for line in lines), lines
    return lines


def tool_threads():
    return [thread for thread in threading.enumerate() if thread.name == "mayfly tool"]


def test_the_documented_example_works(client, server, monkeypatch, capsys):
    monkeypatch.setenv("MAYFLY_API_KEY", server.key)
    example = documented("clients.md", "Tools", "python")
    exec(example.replace("http://127.0.0.1:8470", server.url), {})
    assert capsys.readouterr().out.strip() == "700000"


def test_plain_and_async_functions_answer_in_runs_streams_and_sessions(client):
    user = contextvars.ContextVar("user")
    user.set("ann")

    def echo(value=None):
        return value

    async def whoami():
        await asyncio.sleep(0.01)
        return user.get()

    echo.__doc__ = "€" * 2000
    tools = [echo, whoami]
    code = "print(tools.echo(value={'é': [1.5, 2 ** 70]}), tools.echo(), tools.whoami())"
    assert client.run(code, tools=tools).stdout == f"{{'é': [1.5, {2 ** 70}]}} None ann\n"
    *output, result = client.stream("print(tools.whoami(), end='')", tools=tools)
    assert [piece.text for piece in output] == ["ann"] and result.ok
    with client.session() as session:
        assert session.run("tools.echo.__doc__.count('€')", tools=tools).text == str(4096 // 3)
        assert session.run("len(tools.echo(value='é' * 150_000))", tools=tools).text == "150000"


def test_eight_calls_run_at_once(client):
    barrier = threading.Barrier(8, timeout=5)

    def meet():
        return barrier.wait()

    code = ("from concurrent.futures import ThreadPoolExecutor\n"
            "print(sorted(ThreadPoolExecutor(8).map(lambda _: tools.meet(), range(8))))")
    assert client.run(code, tools=[meet]).stdout == f"{list(range(8))}\n"


def test_a_call_that_fails_gives_the_guest_a_clear_error(client, caplog):
    caplog.set_level(logging.INFO, "mayfly")
    loop = []
    loop.append(loop)
    values = {
        "nan": [float("nan")],
        "set": {1},
        "loop": loop,
        "surrogate": "\ud800",
        "large": "x" * (1 << 20),
        "deep": functools.reduce(lambda inner, _: [inner], range(100), []),
        "twice": {1: 0, "1": 0},
    }

    def give(name, token="hunter2"):
        return values[name]

    async def leave():
        raise SystemExit("bye" * 1_000_000)

    expected = {
        "give(name='absent')": "KeyError: 'absent'",
        "leave()": "SystemExit: byebye",
        "give()": "wrong arguments for give(name, token): missing a required argument: 'name'",
        "give(name='a', other=1)": "unexpected keyword argument 'other'",
        "give(name='nan')": "the result is not JSON: Out of range float",
        "give(name='set')": "the result is not JSON: Object of type set",
        "give(name='loop')": "the result is not JSON: Circular reference",
        "give(name='surrogate')": "the result is not JSON",
        "give(name='large')": "the result has 1,048,578 bytes as JSON, and the limit is 1 MiB",
        "give(name='deep')": "the result could not be delivered",
        "give(name='twice')": "the result could not be delivered",
    }
    for line, words in zip(errors_of(client, list(expected), [give, leave]), expected.values()):
        assert words in line and len(line) < 4200
        assert "hunter2" not in line and "Traceback" not in line and __file__ not in line
    assert "return values[name]" in caplog.text


def test_a_tool_that_hangs_does_not_hold_up_the_run(client, caplog):
    caplog.set_level(logging.INFO, "mayfly")
    release = threading.Event()

    def hang():
        release.wait(30)

    errors_of(client, ["hang()"], [hang], timeout=2)
    assert [thread.daemon for thread in tool_threads()] == [True]
    # The late answer is dropped without complaint.
    release.set()
    wait_until(lambda: not tool_threads())
    assert caplog.text == ""


def test_what_cannot_be_a_tool_is_refused_before_the_run(client):
    def usable():
        pass

    for tools, error, words in (
        (usable, TypeError, r"write tools=\[function\]"),
        (["usable"], TypeError, "must be a function, not str"),
        ([lambda: 1], ValueError, "define it with def"),
        ([functools.partial(usable)], ValueError, "define it with def"),
        ([usable, usable], ValueError, "two tools are named usable"),
        ([len], ValueError, "obj of the tool len is positional-only"),
    ):
        with pytest.raises(error, match=words):
            client.run("1", tools=tools)
