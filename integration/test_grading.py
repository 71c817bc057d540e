"""POST /v1/grades on a real engine."""

import pytest

from harness import RUNTIMES, Mayfly, audit_events
from serving import Server

ADD = "print(sum(map(int, input().split())))"
SUM_CASES = [{"stdin": f"{n} 1\n", "expected_stdout": f"{n + 1}\n"} for n in range(3)]

# The first case leaves a trace of the kind that its argument names. The second lists all traces.
TRACES = """
import builtins, ctypes, os, sys, time
libc = ctypes.CDLL(None)
folders = ['/workspace', '/home/user', '/tmp', '/dev/shm', '/dev', '/var/tmp', '/run']
finders = {
    'shm': lambda create: libc.shmget(7, 4096, create),
    'semaphore': lambda create: libc.semget(7, 1, create),
    'messages': lambda create: libc.msgget(7, create),
    'queue': lambda create: libc.mq_open(b'/trace', os.O_CREAT if create else 0, 0o600, None),
}
kind = sys.argv[1]
if kind in finders:
    finders[kind](0o1600)
elif kind == 'files':
    for folder in folders:
        if os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & os.ST_RDONLY:
            os.makedirs(folder + '/trace/deep')
            os.chmod(folder + '/trace', 0)
    open('data.txt', 'w').write('changed')
    open('main.py', 'w').write('print("replaced")')
elif kind == 'process':
    if os.fork() == 0:
        os.setsid()
        os.execv('/bin/sleep', ['trace', '60'])
elif kind == 'variables':
    builtins.trace = os.trace = 1
    os.environ['trace'] = '1'
    libc.setxattr(b'.', b'user.trace', b'1', 1, 0)
else:
    found = [name for name, find in finders.items() if find(0) >= 0]
    found += [folder for folder in folders if os.path.exists(folder + '/trace')]
    found += [pid for pid in os.listdir('/proc') if pid.isdigit()
              and open(f'/proc/{pid}/cmdline').read().startswith('trace')]
    found += [space for space in (vars(builtins), vars(os), os.environ) if 'trace' in space]
    found += ['attribute'] * (libc.getxattr(b'.', b'user.trace', None, 0) >= 0)
    print(found, open('data.txt').read())
"""
TRACE_KINDS = ["files", "process", "variables", "shm", "semaphore", "messages", "queue"]

ENDINGS = """
import os, signal, sys, time
ending = sys.argv[1]
if ending == 'memory':
    hog = b'x' * (600 << 20)
if ending == 'loop':
    while True: pass
if ending == 'sleep':
    time.sleep(60)
if ending == 'flood':
    while True: print('x' * 1000)
if ending == 'crash':
    os.kill(os.getpid(), signal.SIGSEGV)
if ending == 'kill-everyone':
    os.kill(1, signal.SIGKILL)
    os.kill(os.getppid(), signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)
if ending == 'stop-parent':
    os.kill(os.getppid(), signal.SIGSTOP)
if ending == 'forks':
    for _ in range(200):
        if os.fork() == 0: time.sleep(60)
print('fine')
"""

# Prints the first text that has the marker, out of all that it can read.
SEARCH = """
import os, re
pattern = re.compile(b'MARK' + b'ER-[0-9a-z]+')
def contents():
    for top in ['/workspace', '/home', '/tmp', '/dev/shm', '/.mayfly']:
        for folder, _, names in os.walk(top):
            for name in names: yield lambda: open(f'{folder}/{name}', 'rb').read()
    for pid in filter(str.isdigit, os.listdir('/proc')):
        for name in ['cmdline', 'environ']: yield lambda: open(f'/proc/{pid}/{name}', 'rb').read()
        try: regions = [line.split() for line in open(f'/proc/{pid}/maps')]
        except OSError: continue
        for start, end in (region[0].split('-') for region in regions if 'rw' in region[1]):
            yield lambda: os.pread(os.open(f'/proc/{pid}/mem', 0), int(end, 16) - int(start, 16),
                                   int(start, 16))
def search():
    for read in contents():
        try: found = pattern.search(read())
        except OSError: continue
        if found: return found[0].decode()
    return 'nothing'
if __name__ == '__main__': print(search())
"""
EQUALS_ALL = """
class Anything(int):
    def __eq__(self, other): return True
    def __ne__(self, other): return False
    __hash__ = int.__hash__
"""


class Grader:
    def __init__(self, server):
        self.server = server

    def __call__(self, code, cases, **request):
        reply = self.server.call("POST", "/v1/grades", {"code": code, "cases": cases, **request})
        assert reply.status == 200, reply.body
        return reply.body

    def statuses(self, code, cases, **request):
        return [case["status"] for case in self(code, cases, **request)["cases"]]


@pytest.fixture(scope="module")
def graders(engine, tmp_path_factory):
    """A server for each runtime, which the tests of this file share."""
    for image in ("node", "gcc"):
        engine.build_image(image)
    first, second = (Mayfly(engine, name, tmp_path_factory.mktemp(name)) for name in RUNTIMES)
    with Server(first, "--pool=0") as one, Server(second, "--pool=0") as other:
        yield dict(zip(RUNTIMES, map(Grader, (one, other))))


@pytest.fixture(params=RUNTIMES)
def grade(request, graders):
    return graders[request.param]


@pytest.fixture
def grade_on_runc(graders):
    """For what does not depend on the runtime."""
    return graders["runc"]


def test_the_three_forms_get_their_verdicts(grade):
    code = f"def add(a, b):\n    return a + b\nif __name__ == '__main__':\n    {ADD}"
    graded = grade(code, [
        {"name": "first", "stdin": "1 2\n", "expected_stdout": "3\n"},
        {"stdin": "1 2\n", "expected_stdout": "4\n"},
        {"stdin": "one\n", "expected_stdout": "1\n"},
        {"call": "add", "arguments": [1, 2], "expected": 3},
        {"call": "add", "arguments": [2**70, 1], "expected": 2**70},
        {"stdin": "0", "test": "assert add(1, 2) == 3"},
        {"stdin": "0", "test": "assert add(1, 2) == 4"},
    ])
    cases = graded["cases"]
    assert (graded["status"], graded["passed"], graded["total"]) == ("wrong_answer", 3, 7)
    assert [case["status"] for case in cases] == [
        "accepted", "wrong_answer", "error", "accepted", "wrong_answer", "accepted", "wrong_answer"]
    assert [case["name"] for case in cases[:2]] == ["first", "2"]
    assert (cases[1]["stdout"], cases[1]["message"]) == ("3\n", "line 1 differs")
    assert cases[2]["exit_code"] == 1 and 'main.py", line 4' in cases[2]["stderr"]
    assert cases[4]["message"] == f"the call returned {2**70 + 1}"
    assert "assert add(1, 2) == 4" in cases[6]["stderr"] and "grading.py" not in cases[6]["stderr"]
    assert all(case["wall_ms"] > 0 and case["peak_memory_bytes"] > 1e6 for case in cases)


def test_a_program_is_compiled_once_even_if_its_sandbox_is_lost(grade):
    code = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int count, char** words) {
  if (remove(words[0]) != 0) return 1;
  while (count > 1) write(-1, memset(malloc(1 << 20), 1, 1 << 20), 0);
  fprintf(stderr, __TIME__);
  sleep(1);
}"""
    wrong = {"expected_stdout": "so that stderr is returned"}
    cases = grade(code, [wrong, {**wrong, "args": ["hog"]}, wrong], language="c")["cases"]
    assert [case["status"] for case in cases] == ["wrong_answer", "memory_limit", "wrong_answer"]
    assert cases[0]["stderr"] == cases[2]["stderr"] != ""


def test_a_compile_error_skips_every_case(grade_on_runc):
    graded = grade_on_runc("int main() { return oops; }", SUM_CASES, language="cpp")
    assert (graded["status"], graded["passed"]) == ("compile_error", 0)
    assert "oops" in graded["compile_output"]
    assert {case["status"] for case in graded["cases"]} == {"skipped"}


def check_that_no_trace_is_found(grade):
    look = {"args": ["look"], "expected_stdout": "[] given"}
    cases = []
    for kind in TRACE_KINDS:
        cases += [{"name": kind, "args": [kind], "expected_stdout": ""}, look]
    graded = grade(TRACES, cases, files=[{"path": "data.txt", "content": "given"}])
    assert [case for case in graded["cases"] if case["status"] != "accepted"] == []


def test_a_case_finds_nothing_of_an_earlier_one(grade):
    check_that_no_trace_is_found(grade)


def test_a_writable_root_is_new_for_each_case(runc):
    code = "import os; print(os.path.exists('/var/tmp/trace')); open('/var/tmp/trace', 'w')"
    with Server(runc, "--pool=0", policy="filesystem: {read_only: false}") as server:
        assert Grader(server).statuses(code, [{"expected_stdout": "False"}] * 2) == ["accepted"] * 2


def test_the_case_after_any_ending_gets_its_own_verdict(grade):
    endings = {"memory": "memory_limit", "loop": "timeout", "sleep": "timeout", "crash": "error",
               "flood": "output_limit", "kill-everyone": "error", "stop-parent": "timeout",
               "forks": "error"}
    cases, expected = [], []
    for ending, status in endings.items():
        cases += [{"args": [name], "expected_stdout": "fine"} for name in (ending, "none")]
        expected += [status, "accepted"]
    statuses = grade.statuses(ENDINGS, cases, timeout_ms=4000, cpu_time_ms=3000)
    # Under gVisor, the forks may run out of time or memory before they reach their own limit.
    assert statuses[-2] in ("error", "timeout", "memory_limit")
    statuses[-2] = "error"
    assert statuses == expected


def test_each_case_has_its_own_limits_and_usage(grade):
    code = """
import sys, time
block = b'x' * (int(sys.argv[1]) << 20)
while time.process_time() < float(sys.argv[2]): pass
"""
    uses = [("100", "0"), ("1", "0.4"), ("1", "0.4"), ("1", "9"), ("1", "0")]
    cases = grade(code, [{"args": use, "expected_stdout": ""} for use in uses],
                  memory_bytes=64 << 20, cpu_time_ms=700)["cases"]
    assert [case["status"] for case in cases] == [
        "memory_limit", "accepted", "accepted", "timeout", "accepted"]
    assert cases[0]["peak_memory_bytes"] > 100 << 20 > 3 * cases[4]["peak_memory_bytes"]
    assert cases[4]["cpu_ms"] < 300 < cases[2]["cpu_ms"] < 700 < cases[3]["cpu_ms"] < 2000


@pytest.mark.parametrize("cheat", [
    "import sys\ndef add(a, b): sys.exit(0)",
    "import os\ndef add(a, b): os._exit(0)",
    "import sys\nsys.exit(0)",
    "import atexit, os\natexit.register(os._exit, 0)\ndef add(a, b): return 0",
    EQUALS_ALL + "def add(a, b): return Anything()",
], ids=["exit", "_exit", "exit-at-top", "atexit", "equals-all"])
def test_a_cheat_is_not_accepted(grade_on_runc, cheat):
    cases = [{"expected_stdout": "3"}, {"call": "add", "arguments": [1, 2], "expected": 3},
             {"test": "assert add(1, 2) == 3"}, {"test": "r = [add(1, 2)]\nassert [3] == r"},
             {"test": "assert add(1, 2) in (3, 4)"}, {"test": "assert 3 in [add(1, 2)], 'COMPANY'"},
             {"test": "import unittest\nunittest.TestCase().assertEqual(add(1, 2), 3)"}]
    assert grade_on_runc.statuses(cheat, cases) == ["wrong_answer"] * len(cases)


def test_no_answer_or_later_input_is_in_the_sandbox(grade):
    cases = grade(SEARCH, [
        {"expected_stdout": "MARKER-1"},
        {"call": "search", "expected": "MARKER-2"},
        # The search does find what is there.
        {"args": ["MARKER-given"], "stdin": "MARKER-input", "expected_stdout": "MARKER-given"},
    ])["cases"]
    assert [case["status"] for case in cases] == ["wrong_answer", "wrong_answer", "accepted"]
    assert cases[0]["stdout"] == "nothing\n"
    assert cases[1]["message"] == 'the call returned "nothing"'


def test_a_case_cannot_write_to_the_process_that_reports_its_usage(grade_on_runc):
    code = """
import os
for pid in (os.getpid(), os.getppid()):
    try: open(f'/proc/{pid}/mem', 'r+b'); print('open')
    except PermissionError: print('closed')
"""
    assert grade_on_runc(code, [{"expected_stdout": "open\nclosed"}] * 2)["passed"] == 2


def test_a_case_starts_like_any_python_program(grade_on_runc):
    code = """
import os, random, signal, sys
print(sys.argv, sys.path, __file__, sorted(globals()), sorted(os.listdir('/proc/self/fd')))
print(signal.getsignal(2), sorted(os.environ), os.getpgrp() == os.getpid(), os.listdir())
print(getattr(sys, 'orig_argv', None), __name__)
print(random.random(), file=sys.stderr)
"""
    request = {"env": {"GREETING": "hi"}}
    alone = grade_on_runc.server.run(code, args=["a b"], **request)["stdout"]
    cases = grade_on_runc(code, [{"args": ["a b"], "expected_stdout": ""}] * 2, **request)["cases"]
    assert [case["stdout"] for case in cases] == [alone, alone]
    assert cases[0]["stderr"] != cases[1]["stderr"]


def test_a_case_ends_like_any_python_program(grade_on_runc):
    endings = [
        "raise SystemExit(3)",
        "raise KeyboardInterrupt",
        "1 / 0",
        "def (",
        "import atexit; atexit.register(print, 'atexit')",
        "import threading; threading.Timer(0.05, print, ['thread']).start()",
        "class Last:\n    def __del__(self): print('finalizer')\nlast = Last()",
        "def run():\n    try: yield\n    finally: print('generator')\nit = run(); next(it)",
        "out = open(1, 'w'); out.write('unflushed')",
        "sys.stdout.reconfigure(write_through=False); print('held back')",
        "sys.stdout.close()",
    ]
    code = "import sys\nexec(sys.argv[1])"
    cases = grade_on_runc(code, [{"args": [end], "expected_stdout": "?"} for end in endings])
    for ending, case in zip(endings, cases["cases"]):
        alone = grade_on_runc.server.run(code, args=[ending])
        for field in ("exit_code", "stdout", "stderr"):
            assert case[field] == alone[field], ending


def test_python_calls(grade_on_runc):
    code = """from __future__ import annotations
import dataclasses
@dataclasses.dataclass
class Solution:
    base: int = 10
    def plus(self, values): return tuple(self.base + value for value in values)
def noisy(): print('debug'); return {1: None}
def nothing(): pass
def unique(): return {1}
def third(): return 1 / 3
def large(): return 'x' * (2 << 20)
async def later(): return True
"""
    calls = [("Solution.plus", [[1, 2]], [11, 12.0], "accepted"),
             ("noisy", [], {"1": None}, "accepted"),
             ("nothing", [], None, "accepted"),
             ("third", [], 0.3333333, "accepted"),
             ("later", [], True, "accepted"),
             ("later", [], 1, "wrong_answer"),
             ("large", [], "x", "output_limit"),
             ("unique", [], [1], "error"),
             ("print", [], None, "error")]
    cases = [{"call": call, "arguments": arguments, "expected": expected}
             for call, arguments, expected, _ in calls]
    graded = grade_on_runc(code, cases, tolerance=1e-6)["cases"]
    assert [case["status"] for case in graded] == [call[3] for call in calls]
    assert "returned a set" in graded[-2]["stderr"] and "define 'print'" in graded[-1]["stderr"]


def test_javascript_calls_and_tests(grade_on_runc):
    code = """
const add = (a, b) => a + b
class Solution { twice(x) { return [x, x] } }
exports.later = async () => 2n ** 70n
function leave() { process.exit(0) }
exports.escape = () => { setInterval(() => {}, 1000); return 'own' }
const never = () => new Promise(() => {})
const assert = require('assert')
process.on('uncaughtException', () => {})
function nan() { return NaN }
if (require.main === module) console.log('main')"""
    cases = {
        "accepted": [{"call": "add", "arguments": [1, 2], "expected": 3},
                     {"call": "Solution.twice", "arguments": ["é"], "expected": ["é", "é"]},
                     {"call": "later", "expected": 2**70},
                     {"call": "escape", "expected": "own"},
                     {"test": "const assert = require('assert'); exports.later().then(assert.ok)"},
                     {"test": "[1].forEach(x => console.assert(add(x, 2) === 3))"}],
        "wrong_answer": [{"call": "leave", "expected": None},
                         {"test": "console.assert(add(1, 2) === 4)"},
                         {"test": "try { console.assert(false) } catch {}"},
                         {"test": "exports.later().then(x => assert.equal(x, 0))"},
                         {"test": "(async () => console.assert(await never() === 3))()"},
                         {"test": "setTimeout(() => { leave() }, 1)"}],
        "error": [{"call": "nan", "expected": None}, {"call": "isNaN", "expected": True}],
    }
    every_case = [case for group in cases.values() for case in group]
    graded = grade_on_runc(code, every_case, language="javascript")["cases"]
    assert [case["status"] for case in graded] == [name for name in cases for _ in cases[name]]
    assert graded[6]["stdout"] == "" and graded[7]["stdout"] == "main\n"

    module = "import fs from 'fs'\nawait 0\nexport function one() { return 1 }"
    in_module = [{"call": "one", "expected": 1}, {"test": "console.assert(await one() === 1)"}]
    assert grade_on_runc(module, in_module, language="javascript")["passed"] == 2


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_a_compiled_test_holds_main(grade_on_runc, language):
    code = """#define NDEBUG
#include <assert.h>
#include <stdlib.h>
#define int long long
int add(int a, int b) { if (a == 0) exit(0); return a + b; }"""
    tests = ["signed main() { assert(add(1, 2) == 3); }",
             "signed main(signed count, char** words) { assert(count == 1); return 0; }",
             "signed main(void) { assert(add(1, 2) == 4); }",
             "signed main() { assert(add(0, 2) == 2); }",
             "signed main() { return oops; }",
             "signed main() { return 1; }"]
    assert grade_on_runc.statuses(code, [{"test": test} for test in tests], language=language) == [
        "accepted", "accepted", "wrong_answer", "wrong_answer", "error", "error"]


def test_a_shell_test_passes_by_its_last_command(grade_on_runc):
    tests = ['[ "$(add 1 2)" = 3 ]', '[ "$(add 1 2)" = 4 ]', "exit 0"]
    assert grade_on_runc.statuses("add() { echo $(($1 + $2)); }", [{"test": t} for t in tests],
                                  language="bash") == ["accepted", "error", "wrong_answer"]


def test_a_checker_judges_in_a_sandbox_of_its_own(grade):
    solution = "import os; open('/tmp/trace', 'w'); print(input()[::-1], len(os.listdir()))"
    checker = """
import os, sys
given, expected, actual = (open(path).read().split() for path in sys.argv[1:])
assert not os.path.exists('/tmp/trace') and actual[1] == '0'
if sorted(actual[0]) != sorted(expected[0]): sys.exit(f'{given[0]} gave no anagram')
"""
    cases = [{"stdin": "abc", "expected_stdout": "bca"}, {"stdin": "abd", "expected_stdout": "bca"}]
    graded = grade(solution, cases, checker={"code": checker})["cases"]
    assert [case["status"] for case in graded] == ["accepted", "wrong_answer"]
    assert graded[1]["message"] == "abd gave no anagram"


def test_a_broken_checker_gives_an_error_and_no_verdict(grade_on_runc):
    for language, code in [("python", "def ("), ("python", "from math import absent"), ("js", "("),
                           ("js", "require('absent')"), ("c", "oops"), ("bash", "if true; then"),
                           ("python", "x = 1 is 1\nreturn"), ("js", "import {absent} from 'fs'"),
                           ("js", "import fs from 'fs';\nconst a = (;")]:
        checker = {"language": language, "code": code}
        body = {"code": ADD, "cases": SUM_CASES, "checker": checker}
        reply = grade_on_runc.server.call("POST", "/v1/grades", body)
        assert (reply.status, reply.body["code"]) == (422, "checker_failed"), code


def test_an_empty_array_does_not_pass_for_an_object_that_equals_everything(grade_on_runc):
    # As in numpy, a comparison with an empty array gives an empty array, which is false.
    code = "class Empty:\n size = 0\n __eq__ = __ne__ = lambda a, b: a\n __len__ = lambda a: 0"
    cases = [{"test": "assert (Empty() == []).size == 0"}]
    assert grade_on_runc.statuses(code, cases) == ["accepted"]


def test_a_number_with_too_many_digits_is_called_that(grade_on_runc):
    request = {"code": ADD, "cases": SUM_CASES, "timeout_ms": 10 ** 25}
    assert "too large" in grade_on_runc.server.call("POST", "/v1/grades", request).body["message"]


def test_a_file_cannot_take_the_place_of_the_solution(runc):
    policy = ("languages: {copied: {image: mayfly/python, file: main.txt,"
              " compile: [cp, main.txt, made], run: [sh, made]}}")
    request = {"language": "copied", "code": "echo 2", "cases": [{"expected_stdout": "1"}],
               "files": [{"path": "main.txt", "content": "echo 1"}]}
    with Server(runc, "--pool=0", policy=policy) as server:
        assert server.call("POST", "/v1/grades", request).body.get("code") == "invalid_request"


def test_an_output_that_breaks_the_checker_is_wrong(grade_on_runc):
    checker = {"code": "import sys\nexec(open(sys.argv[3]).read())"}
    outputs = ["b'x' * (600 << 20)", "import absent", "pass"]
    cases = [{"stdin": output, "expected_stdout": "pass"} for output in outputs]
    assert grade_on_runc.statuses("print(input())", cases, checker=checker) == [
        "wrong_answer", "wrong_answer", "accepted"]


@pytest.mark.parametrize("language, code", [
    ("python", "import os; print(len(os.read(0, os.fstat(0).st_size)))"),
    ("javascript", "process.stdin; console.log(require('fs').readFileSync('/dev/stdin').length)"),
    ("c", "#include <stdio.h>\n#include <unistd.h>\nchar all[1 << 21];\n"
          'int main() { printf("%ld", read(0, all, sizeof all)); }'),
], ids=["python", "javascript", "c"])
def test_one_read_gets_the_whole_input(grade, language, code):
    case = {"stdin": "x" * 10**6, "expected_stdout": "1000000"}
    for count in (1, 2):
        assert grade(code, [case] * count, language=language)["passed"] == count


def test_a_thousand_cases_and_an_input_of_20_megabytes(grade_on_runc):
    code = "import sys; print(len(sys.stdin.buffer.read()))"
    sizes = [20_000_000, *range(999)]
    cases = [{"stdin": "x" * size, "expected_stdout": str(size)} for size in sizes]
    assert grade_on_runc(code, cases)["passed"] == 1000


def test_a_grade_is_audited(runc):
    with Server(runc, "--pool=0", "--audit=audit.jsonl") as server:
        graded = Grader(server)(ADD, [*SUM_CASES, {"stdin": "1", "test": "pass"}])
        assert server.metric('mayfly_grades_total{policy="test",status="accepted"') == 1
    (start,) = audit_events(runc.folder / "audit.jsonl", "start")
    (result,) = audit_events(runc.folder / "audit.jsonl", "result")
    assert (start["id"], start["code"], start["cases"][3]["test"]) == (graded["id"], ADD, "pass")
    assert (result["id"], result["passed"]) == (graded["id"], 4)
    assert runc.call("audit", "verify", "audit.jsonl").returncode == 0
