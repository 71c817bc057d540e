"""The C++ API, through the examples and tests/library/."""

import subprocess

from harness import BUILD


def run(mayfly, program, *arguments):
    return subprocess.run([BUILD / program, *arguments], env=mayfly.env, check=True, timeout=300,
                          stdout=subprocess.PIPE, text=True).stdout


def test_the_examples_run(runc):
    assert run(runc, "examples/hello") == "285\n"
    assert run(runc, "examples/threads").split() == [str(n * n) for n in range(1, 9)]


def test_the_library_keeps_its_promises(mayfly):
    mayfly.env["MAYFLY_TEST_POLICY"] = mayfly.policy()
    assert "[  PASSED  ]" in run(mayfly, "tests/library_tests")
