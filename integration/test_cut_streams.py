"""Wherever the engine's connection to a sandbox is cut, the caller gets the truth or an error."""

import itertools
import socket
import types

import pytest

from harness import slow_on
from serving import Server
from soak.http_jobs import call
from soak.part import steps_of
from soak.plan import KINDS, Job
from soak.replies import Failed, expect

# A flood of output has as many pieces as the host happens to make of it.
MAX_PIECES = 60
PRINTS_ONE = [{"expected_stdout": "1\n"}] * 2
RIGHT_SOLUTIONS = {
    "call": {"code": "def one(): return 1", "cases": [{"call": "one", "expected": 1}]},
    "test": {"code": "def one(): return 1", "cases": [{"test": "assert one() == 1"}]},
    "checker": {
        "code": "print(1)",
        "cases": PRINTS_ONE,
        "checker": {"language": "python", "code": "pass"},
    },
    "compiled": {
        "language": "c",
        "code": '#include <stdio.h>\nint main(void) { puts("1"); }',
        "cases": PRINTS_ONE,
    },
}


class Cutter:
    """A rule that lets so many pieces of the streams pass, in either direction, and no more."""

    def __init__(self, pieces):
        self.pieces, self.seen, self.has_cut = pieces, itertools.count(), False

    def __call__(self, exchange):
        def cut_if_due(_):
            if next(self.seen) == self.pieces:
                self.has_cut = True
                exchange.client.shutdown(socket.SHUT_RDWR)
                raise ConnectionAbortedError

        exchange.forward(before_sending=cut_if_due, before_replying=cut_if_due)


@pytest.fixture
def rig(faulty, open_folder):
    """A server behind the proxy, in the form that the soak's jobs take."""
    path = open_folder / "cut.sock"
    policy = "limits: {memory: 100m, output: 4k}\nscan: off"
    with Server(faulty, "--pool=0", f"--docker-socket={path}", policy=policy) as server:
        yield types.SimpleNamespace(server=server, key="", docker_socket=lambda _: path)


def try_with_each_cut(proxy, attempt):
    """The attempt raises Failed for a stated error, and Wrong for a reply that is not right.

    Returns whether every piece has had its cut.
    """
    errors = 0
    for pieces in range(MAX_PIECES):
        cutter = proxy.rules["/attach"] = Cutter(pieces)
        try:
            attempt()
        except Failed:
            assert cutter.has_cut
            errors += 1
        if not cutter.has_cut:
            break
    assert errors > 0
    return not cutter.has_cut


# A cancelled job waits for no reply.
@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "cancelled"])
def test_no_cut_makes_a_reply_wrong(rig, proxy, kind):
    job = Job(kind, "test", number=2)
    is_complete = try_with_each_cut(proxy, lambda: list(steps_of(rig, job)))
    assert is_complete or kind == "output"


@pytest.mark.parametrize("form", slow_on(RIGHT_SOLUTIONS, "test", "checker", "compiled"))
def test_no_cut_is_blamed_on_a_solution(rig, proxy, engine, form):
    if form == "compiled":
        engine.build_image("gcc")

    def grade():
        expect(call(rig, "POST", "/v1/grades", RIGHT_SOLUTIONS[form]), status="accepted")

    assert try_with_each_cut(proxy, grade)
