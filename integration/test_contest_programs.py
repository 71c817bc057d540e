"""Programs as contestants write them: deep recursion, large arrays, and many small prints."""

import json
import re

import pytest

from harness import ROOT, check_case
from serving import Server

CASES = [json.loads(line) for line in (ROOT / "integration/contest-cases.jsonl").open()]
IMAGE_OF = {"python": "python", "javascript": "node", "c": "gcc", "cpp": "gcc"}
# This is enough for Python's output to go through the shared buffer.
MANY_PRINTS = "for i in range(20000): print(i % 10, end='')\n"
PRINTED = "0123456789" * 2000


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_a_reported_program_runs(mayfly, engine, case):
    engine.build_image(IMAGE_OF[case["request"]["language"]])
    check_case(mayfly.run(**case["request"]), case["expect"])


def test_many_small_prints_need_few_writes(runc):
    code = MANY_PRINTS + "import sys; sys.stderr.write(open('/proc/self/io').read())"
    result = runc.run(code)
    assert result["stdout"] == PRINTED
    assert int(re.search(r"syscw: (\d+)", result["stderr"])[1]) < 10000


def test_what_was_printed_survives_any_end(mayfly):
    ends = {
        "import os; os._exit(3)": "error",
        "import os; os.kill(os.getpid(), 9)": "error",
        "import ctypes; ctypes.string_at(0)": "error",
        "import os; os.execv('/bin/true', ['true'])": "ok",
        "10 ** 10 ** 9": "timeout",
        "hog = b'x' * (600 << 20)": "memory_limit",
    }
    with Server(mayfly, "--pool=1") as server:
        for end, status in ends.items():
            timeout = 1000 if status == "timeout" else 10000
            result = server.run(MANY_PRINTS + end, timeout_ms=timeout)
            assert (result["status"], result["stdout"] == PRINTED) == (status, True), end


def test_many_prints_keep_their_order_among_other_writers(mayfly):
    code = """
import os, subprocess, sys
def many():
    for i in range(20000): print(i % 10, end='')
many()
subprocess.run(['echo', 'child'])
many()
os.writev(1, [b'parts'])
many()
kept = os.dup(1)
os.dup2(os.open('redirected', os.O_WRONLY | os.O_CREAT), 1)
many()
os.dup2(kept, 1)
many()
os.write(kept, b'copy')
print(os.path.getsize('redirected'))
sys.stdout.buffer.write(b'x' * 300000)
many()
if os.fork() == 0:
    many(); print('fork'); os._exit(0)
os.wait()
many()
"""
    expected = "{0}child\n{0}parts{0}{0}copy20000\n{1}{0}{0}fork\n{0}"
    assert mayfly.output(code) == expected.format(PRINTED, "x" * 300000)


def test_processes_that_take_turns_keep_their_order(runc):
    code = """
import multiprocessing
number = multiprocessing.Value('i', 0)
def count():
    while True:
        with number.get_lock():
            if number.value == 20000: return
            print(number.value)
            number.value += 1
for _ in range(2): multiprocessing.Process(target=count).start()
"""
    assert runc.output(code).split("\n") == [*map(str, range(20000)), ""]


def test_each_thread_keeps_its_own_order(mayfly):
    code = """
import sys, threading
def count(name):
    for i in range(10000): sys.stdout.write(f'{name} {i}\\n')
threads = [threading.Thread(target=count, args=[name]) for name in 'ab']
for thread in threads: thread.start()
"""
    lines = mayfly.output(code).splitlines()
    for name in "ab":
        assert [line for line in lines if line[0] == name] == [f"{name} {i}" for i in range(10000)]


def test_many_prints_arrive_while_the_program_waits(mayfly):
    with mayfly.spawn(MANY_PRINTS + "print(); input()") as process:
        assert process.stdout.readline().decode() == PRINTED + "\n"
        process.stdin.write(b"\n")


def test_many_prints_stop_at_the_output_limit(runc):
    result = runc.run("while True: print('x', end='')", "limits: {output: 2MiB}")
    assert (result["status"], len(result["stdout"])) == ("output_limit", 2 << 20)


def test_each_cell_of_a_session_gets_its_own_many_prints(runc):
    with Server(runc, "--pool=0") as server:
        session = server.session()
        for word in ("one", "two"):
            assert session.run(f"{MANY_PRINTS}print('{word}')")["stdout"] == f"{PRINTED}{word}\n"


def test_the_policy_sizes_the_stack(runc, engine):
    engine.build_image("gcc")
    in_python = "import resource; print(resource.getrlimit(resource.RLIMIT_STACK)[0] >> 20)"
    in_c = """#include <stdio.h>
#include <sys/resource.h>
int main() { struct rlimit r; getrlimit(RLIMIT_STACK, &r); printf("%lu\\n", r.rlim_cur >> 20); }"""
    assert runc.output(in_python) == "8\n"
    assert runc.output(in_python, "limits: {stack: 64MiB}") == "64\n"
    assert runc.output(in_c, "limits: {memory: 200MiB}", language="c") == "200\n"
    assert runc.output(in_c, "limits: {stack: 2MiB}", language="c") == "2\n"


def test_javascript_may_be_a_module_or_a_script(runc, engine):
    engine.build_image("node")
    helper = [{"path": "helper.js", "content": "exports.word = 'helped'"}]
    programs = {
        "console.log(await Promise.resolve(1))": (0, "1\n"),
        "#!/usr/bin/env node\nconsole.log(await 1)": (0, "1\n"),
        "for await (const x of [2]) console.log(x)": (0, "2\n"),
        "await 0\nexport const x = 3\nconsole.log(x)": (0, "3\n"),
        "import helper from './helper.js'; console.log(helper.word)": (0, "helped\n"),
        "console.log(import.meta.url)": (0, "file:///workspace/main.js\n"),
        "import fs from 'fs'; throw new Error('x')": (1, ""),
        "await new Promise(() => {})": (13, ""),
        "// import\nconsole.log(require.main === module)": (0, "true\n"),
        "console.log(process.env.NODE_OPTIONS, process.execArgv)": (0, "undefined []\n"),
        "new (require('worker_threads').Worker)('console.log(4)', {eval: true})": (0, "4\n"),
        "console.error('e'.repeat(300000)); process.exit(5)": (5, ""),
    }
    with Server(runc, "--pool=2") as server:
        for code, expected in programs.items():
            result = server.run(code, language="javascript", files=helper)
            assert (result["exit_code"], result["stdout"]) == expected, (code, result["stderr"])
            assert result["files"] == []
    assert len(result["stderr"]) == 300001
