"""Ordinary programs behave as on a laptop."""

import base64
import random

import pytest

LOOKS = """
import inspect, os, signal, sys
print(sorted(sys.modules), sys.path, sys.argv, sys.orig_argv, sys.flags, sorted(os.environ))
print(list(globals()), __file__, type(__loader__), len(inspect.stack()), sys.excepthook)
print(os.listdir('/proc/self/fd'), signal.pthread_sigmask(0, []), signal.getsignal(2))
print(sorted(sys.path_importer_cache), sys.modules['sitecustomize'].__file__)
"""


def returned(result):
    return {file["path"]: base64.b64decode(file["content_base64"]) for file in result["files"]}


def test_the_bootstrap_leaves_nothing_behind(mayfly):
    plain = "languages: {python: {run: [env, python3, main.py]}}"
    assert mayfly.output(LOOKS, args=["a b"]) == mayfly.output(LOOKS, plain, args=["a b"])


def test_exit_is_pythons_own(mayfly):
    result = mayfly.run(
        """
import atexit, threading, time
class Last:
    def __del__(self):
        print("finalizer")
last = Last()
unclosed = open("unclosed.txt", "w")
unclosed.write("flushed")
atexit.register(print, "atexit")
threading.Thread(target=lambda: (time.sleep(0.1), print("thread"))).start()
"""
    )
    assert result["stdout"] == "thread\natexit\nfinalizer\n"
    assert returned(result) == {"unclosed.txt": b"flushed"}


def test_a_class_that_cannot_be_hashed_does_not_break_the_exit(runc):
    code = "class M(type): __eq__ = None\nclass A(metaclass=M): pass\na = A()"
    assert runc.run(code)["stderr"] == ""


def test_a_default_timeout_for_sockets_does_not_cut_a_large_report(runc):
    code = """import socket, sys
socket.setdefaulttimeout(5)
sys.path.append('/.mayfly/python')
from _mayfly import report
report.send_bundle({'text/plain': 'x' * 900_000})"""
    assert len(runc.run(code)["results"]) == 1


def test_a_traceback_has_no_frame_of_ours(mayfly):
    assert mayfly.run("raise ValueError('x')")["stderr"] == (
        'Traceback (most recent call last):\n'
        '  File "/home/user/.mayfly-code/main.py", line 1, in <module>\n'
        "    raise ValueError('x')\nValueError: x\n"
    )


def test_large_code_stdin_arguments_environment_and_files(mayfly):
    blob = random.Random(1).randbytes(3 << 20)
    code = (
        f"# {'x' * (5 << 20)}"
        + """
import os, sys, shutil, helper
print(len(sys.stdin.read()), sys.argv[1:], os.environ['GREETING'], helper.NAME)
shutil.copy('in/blob', 'in/copy')
open('same-size', 'w').write('new')
"""
    )
    result = mayfly.run(
        code,
        stdin="y" * (4 << 20),
        args=["", "-c", "é $x"],
        env={"GREETING": "a=b", "PYTHONPATH": "lib"},
        files=[
            {"path": "in/blob", "content_base64": base64.b64encode(blob).decode()},
            {"path": "same-size", "content": "old"},
            {"path": "lib/helper.py", "content": "NAME = 'helper'"},
        ],
    )
    assert result["stdout"] == "4194304 ['', '-c', 'é $x'] a=b helper\n"
    assert returned(result) == {"in/copy": blob, "same-size": b"new"}


def test_streams_arrive_as_they_are_written(mayfly):
    with mayfly.spawn("while True: print(input().upper())") as process:
        for word in (b"one\n", b"two\n"):
            process.stdin.write(word)
            process.stdin.flush()
            assert process.stdout.readline() == word.upper()


def test_local_names_resolve_and_others_fail_at_once(mayfly):
    assert (
        mayfly.output(
            """
import socket
print(socket.gethostbyname(socket.gethostname()), socket.getfqdn('127.0.0.1'))
try:
    socket.gethostbyname('name.invalid')
except socket.gaierror:
    print('unknown')
""",
            timeout_ms=3000,
        )
        == "127.0.0.1 localhost\nunknown\n"
    )


@pytest.mark.parametrize(
    "language, image, code",
    [
        ("javascript", "node", "console.log(require('fs').readFileSync(0) + process.argv[2])"),
        ("bash", "python", 'read -r word\r\necho "$word$1"\r\nls >/dev/null\r\n'),
        (
            "c",
            "gcc",
            '#include <stdio.h>\nint main(int n, char** v) { char w[9]; gets(w); '
            'printf("%s%s\\n", w, v[1]); }',
        ),
        (
            "cpp",
            "gcc",
            "#include <bits/stdc++.h>\nint main(int, char** v) { std::string w; "
            "std::cin >> w; std::cout << w << v[1] << '\\n'; }",
        ),
    ],
    ids=lambda value: value[:10],
)
def test_each_language_runs(mayfly, engine, language, image, code):
    engine.build_image(image)
    result = mayfly.run(code, language=language, stdin="may", args=["fly"])
    assert (result["status"], result["stdout"], result["stderr"]) == ("ok", "mayfly\n", "")
    assert result["files"] == []


def test_the_compile_step_has_its_own_verdicts(mayfly, engine):
    engine.build_image("gcc")
    result = mayfly.run("int main() { return oops; }", language="c")
    assert (result["status"], result["exit_code"]) == ("compile_error", 1)
    assert "oops" in result["stderr"]
    crash = mayfly.run(
        '#include <stdio.h>\nint main() { puts("kept"); *(volatile int*)0 = 1; }', language="c"
    )
    assert (crash["status"], crash["signal"], crash["stdout"]) == ("error", 11, "kept\n")
    slow = (
        "languages: {bash: {compile: [sleep, '1.2']}}\nlimits: {timeout: 1s, compile_timeout: %s}"
    )
    assert mayfly.output("echo ran", slow % "9s", language="bash") == "ran\n"
    assert mayfly.run("echo ran", slow % "100ms", language="bash")["status"] == "timeout"


def test_a_new_language_is_only_policy_data(runc):
    policy = "languages: {perl: {image: mayfly/python, file: main.pl, run: [perl, main.pl]}}"
    (runc.folder / "job.pl").write_text("print 6 * 7")
    assert runc.cli("job.pl", policy=policy).stdout == b"42"


def test_an_open_file_is_flushed_though_a_loaded_module_holds_the_programs_globals(runc):
    result = runc.run("import os\nos.path.mine = lambda: 1\nf = open('out', 'w')\nf.write('hello')")
    assert [file["size"] for file in result["files"]] == [5]


def test_a_program_leads_its_group_and_its_helpers_may_finish(mayfly):
    assert mayfly.output("import os; os.setpgrp(); print(os.getpgrp() == os.getpid())") == "True\n"
    assert mayfly.output("exec > >(cat); sleep 0.5; echo one", language="bash") == "one\n"


def test_a_project_runs_from_its_own_folder(runc):
    (runc.folder / "main.py").write_text("import helper")
    (runc.folder / "helper.py").write_text("print(1)")
    assert runc.cli("main.py", "--file", ".").stdout == b"1\n"
