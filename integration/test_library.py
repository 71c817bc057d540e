"""The C++ API and the sandbox's steps, through the examples and tests/engine/."""

import re
import shutil
import subprocess

from harness import BUILD, ROOT


def run(mayfly, program, *arguments):
    return subprocess.run([BUILD / program, *arguments], env=mayfly.env, check=True, timeout=300,
                          stdout=subprocess.PIPE, text=True).stdout


def test_the_examples_run(runc):
    assert run(runc, "examples/hello") == "285\n"
    assert run(runc, "examples/threads").split() == [str(n * n) for n in range(1, 9)]


def test_the_library_keeps_its_promises(mayfly):
    mayfly.engine.build_image("node")
    mayfly.env["MAYFLY_TEST_POLICY"] = mayfly.policy()
    assert re.search(r"\[  PASSED  \] [1-9]", run(mayfly, "tests/library_tests"))


def test_processes_run_side_by_side_and_a_sandbox_resets(backend):
    # The test program takes the place of mayfly. A user may be unable to enter the build's folder.
    program = shutil.copy(BUILD / "tests/sandbox_tests", backend.folder)
    done = subprocess.run([*backend.program[:-1], program], timeout=900, capture_output=True,
                          env={**backend.env, "MAYFLY_TEST_POLICY": backend.policy()}, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"\[  PASSED  \] [1-9]", done.stdout)


def test_the_examples_build_on_their_own_against_an_installed_mayfly(runc, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "source")
    for arguments in (["--install", BUILD, "--prefix", "prefix"],
                      ["-S", "source", "-B", "out", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix"],
                      ["--build", "out", "--target", "hello"]):
        subprocess.run(["cmake", *arguments], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    assert run(runc, tmp_path / "out/hello") == "285\n"
    assert run(runc, tmp_path / "prefix/bin/mayfly", "--version").startswith("mayfly 0.")
