"""What is particular to `runtime: fork`. test_conformance.py has what all runtimes share."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

from backends import with_file
from docker_socket import IMAGE, SocketServer
from forking import templates_of
from harness import MAYFLY, wait_until
from serving import Server
from test_programs import LOOKS, returned

# A forked interpreter comes after the supervisor and a helper. A started one has the id 2.
IS_FORKED = "import os; print(os.getpid() == 3)"
ENDINGS = {
    "to its end": "print('done')",
    "an exit code": "raise SystemExit(3)",
    "an exit code and no globals": "globals().clear() or __import__('sys').exit(4)",
    "an exception": "def f(): 1 / 0\nf()",
    "a syntax error": "def",
    "an interrupt": "raise KeyboardInterrupt",
    "an open file": "f = open('f', 'w'); f.write('kept')",
    "an open database": "import sqlite3; db = sqlite3.connect('db', isolation_level=None)\n"
                        "db.execute('pragma journal_mode = wal'); db.execute('create table t (a)')",
    "a frozen heap": "import gc\nclass A:\n def __del__(self, say=print): say('last')\n"
                     "import os; os.kept = A(); gc.freeze()",
    "a finalizer": "class A:\n def __del__(self): print('last')\na = A()",
    "a generator's finally": "def g():\n try: yield\n finally: print('last')\nx = g(); next(x)",
    "a thread and a handler": "import atexit, threading\natexit.register(print, 'handler')\n"
                              "threading.Timer(0.05, print, ['thread']).start()",
    "a buffered stdout": "import sys; sys.stdout = open(1, 'w', closefd=False); print('late')",
    "a closed stdout": "import sys; sys.stdout.close()",
    "C's buffer": "import ctypes; c = ctypes.CDLL(None); c.fopen.restype = ctypes.c_void_p\n"
                  "c.fputs(b'kept', ctypes.c_void_p(c.fopen(b'f', b'w')))",
    "a child": "import os\nif os.fork(): print(os.wait()[1])",
    "a signal to its group": "import os; os.setpgrp(); os.kill(0, 15)",
    "a pool": "import multiprocessing as m\nwith m.Pool(2) as pool: print(pool.map(abs, [-1, -2]))",
}
USES_THINGS = """
import os, threading, leaves_things as things
print(things.table.read(2), os.readlink('/home/user/.cache/things/link'))
things.table.write(b'XX')
print(open('/home/user/.cache/things/table').read(), len(things.version.read()) > 0)
print(os.readlink(f'/proc/self/fd/{things.ends[0].fileno()}'), threading.active_count())
print(things.generator.random())
print(oct(os.stat('/home/user/.cache/things').st_mode), things.pid > 1000)
things.log.write('kept')
"""
ANALYSIS = """
import numpy, pandas, matplotlib.pyplot as pyplot
matrix = numpy.ones((400, 400))
print((matrix @ matrix).sum(), pandas.Series([1, 2]).sum())
pyplot.plot([1, 2]); pyplot.title('a title')
print(numpy.random.random(), numpy.random.randn(), pandas.Series(range(10 ** 6)).sample(2).sum())
"""


def test_a_fork_looks_like_a_python_that_has_just_started(fork):
    started = fork.output(LOOKS, "runtime: bubblewrap", args=["a b"])
    assert fork.output(LOOKS, args=["a b"]) == started
    assert fork.output(IS_FORKED) == "True\n"


def test_a_program_ends_as_in_a_python_that_was_started_for_it(on_backend):
    def outcomes(name):
        with Server(on_backend(name), "--pool=2") as server:
            results = {ending: server.run(code) for ending, code in ENDINGS.items()}
        fields = ("status", "exit_code", "signal", "stdout", "stderr", "files", "exception")
        return {ending: list(map(result.get, fields)) for ending, result in results.items()}

    assert outcomes("fork") == outcomes("bubblewrap")


def test_what_cannot_be_forked_is_started_in_the_same_sandbox(fork):
    with Server(fork, "--pool=0") as server:
        assert server.run("echo $$", language="bash")["stdout"] == "2\n"
        assert templates_of(server.process) == []
        seeded = server.run("import sys; print(sys.flags.hash_randomization)",
                            env={"PYTHONHASHSEED": "0"})
        assert seeded["stdout"] == "0\n"
    isolated = "languages: {python: {run: [python3, -I, main.py]}}"
    assert fork.output(IS_FORKED, isolated) == "False\n"
    missing = "languages: {python: {run: [python9, main.py]}}"
    assert fork.error(policy=missing)["code"] == "program_missing"


def test_a_python_without_ctypes_is_started_and_mayfly_says_so(fork, engine):
    (fork.folder / "ctypes.py").write_text("raise ImportError('this build has no ctypes')")
    container = engine.docker("create", "mayfly/python", "true")
    engine.docker("cp", fork.folder / "ctypes.py", f"{container}:/opt")
    engine.docker("commit", "--change=ENV PYTHONPATH=/opt", container, "test/no-ctypes")
    engine.docker("rm", container)
    done = fork.cli("-c", IS_FORKED, policy="languages: {python: {image: test/no-ctypes}}")
    assert done.stdout == b"False\n"
    assert b"cannot be a template" in done.stderr and b"this build has no ctypes" in done.stderr


def test_each_fork_has_its_own_of_what_the_imports_left(fork, preloading):
    with Server(fork, "--pool=0", policy=preloading("leaves_things")) as server:
        results = [server.run(USES_THINGS) for _ in range(3)]
        assert re.search(r"no fork can keep: socket:.*the thread sleeper", server.log.read_text())
    outputs = [result["stdout"].splitlines() for result in results]
    assert len({lines.pop(3) for lines in outputs}) == 3
    assert outputs == [["b'cd' table", "abcdXX True", "/dev/null 1", "0o40555 True"]] * 3
    assert returned(results[0]) == {"log": b"kept"}


def test_a_slow_import_stalls_no_other_language_and_outlasts_its_caller(fork, preloading):
    slow = preloading("takes_its_time")
    with Server(fork, "--pool=0", "--max-running=16", policy=slow) as server:
        assert server.run("echo 1", language="bash")["stdout"] == "1\n"
        callers = [server.open("POST", "/v1/runs", {"code": ""}) for _ in range(10)]
        (template,) = wait_until(lambda: templates_of(server.process))
        server.wait_for("mayfly_running", len(callers))
        assert server.run("echo 1", language="bash")["stdout"] == "1\n"
        for caller in callers:
            caller.close()
        server.wait_for("mayfly_running", 0)
        Path(f"/proc/{template}/root/tmp/go").touch()
        assert server.run(IS_FORKED)["stdout"] == "True\n"
        assert templates_of(server.process) == [template]


def test_a_guest_that_uses_up_its_users_descriptors_in_flight_fails_no_other_run(fork):
    hoard = """
import socket, sys
ends = socket.socketpair()
for _ in range(17):
    socket.send_fds(ends[0], [b'x'], [0] * 250)
print('up')
sys.stdin.read()
"""
    # The user is the test's own, so that nothing else on this host is affected.
    policy = "user: 54322"
    with fork.spawn(hoard, policy) as hoarder:
        assert hoarder.stdout.readline() == b"up\n"
        assert fork.output(IS_FORKED, policy) == "False\n"
    assert fork.output(IS_FORKED, policy) == "True\n"


def test_numpy_pandas_and_matplotlib_work_in_each_fork(fork, data_analysis):
    # With two threads, OpenBLAS starts a pool in the template.
    policy = data_analysis + "env: {OPENBLAS_NUM_THREADS: '2'}"
    with Server(fork, "--pool=0", policy=policy) as server:
        results = [server.run(ANALYSIS) for _ in range(3)]
        assert server.session().value("import numpy; int(numpy.arange(4).sum())") == "6"
    for result in results:
        assert (result["stdout"].splitlines()[0], result["stderr"]) == ("64000000.0 3", "")
        assert "image/png" in result["results"][0]
    assert len({number for result in results for number in result["stdout"].split()[2:]}) == 9


def test_imports_that_fail_or_share_memory_are_refused(fork, preloading):
    error = fork.error(policy=preloading("shares_memory"))
    assert error["code"] == "preload_failed" and "shared memory" in error["message"]
    error = fork.error(policy=preloading("no_such_module"))
    assert error["code"] == "preload_failed" and "no_such_module" in error["message"]


def test_the_imports_have_the_policys_memory(fork, data_analysis):
    error = fork.error(policy=data_analysis.replace("memory: 1GiB", "memory: 24MiB"))
    assert "out of memory" in error["message"] and "limits.memory" in error["fix"]


def test_a_template_has_no_right_on_the_host(fork, preloading):
    code = "import json, tries_rights; print(json.dumps(tries_rights.seen))"
    seen = json.loads(fork.output(code, preloading("tries_rights")))
    assert seen.pop("user namespace") != os.readlink("/proc/self/ns/user")
    # The capabilities are SYS_ADMIN and SYS_CHROOT. The last descriptor is that of the listing.
    assert seen == {"uid": 65534, "capabilities": "0000000000240000", "mount": -1, "unshare": -1,
                    "descriptors": ["0", "1", "2", "3", "4"]}


def test_a_run_cannot_reach_the_template_or_use_its_rights(fork):
    code = """
import ctypes, errno, os
libc = ctypes.CDLL(None, use_errno=True)
print(sorted(name for name in os.listdir('/proc') if name.isdigit()), os.getsid(0) != 0)
print(libc.setns(-1, 0), errno.errorcode[ctypes.get_errno()])
print({line.split()[1] for line in open('/proc/self/status') if line.startswith('Cap')})
print(open('/proc/1/cmdline').read().replace(chr(0), ' ').split(), os.path.exists('/images'))
"""
    assert fork.output(code).splitlines() == [
        "['1', '3'] True", "-1 EPERM", "{'0000000000000000'}", "['supervisor', 'start'] False"
    ]


def test_a_fork_that_is_not_confined_gets_no_code(fork, preloading):
    error = fork.error(policy=preloading("forks_loosely"))
    assert error["code"] == "sandbox_too_loose"
    for difference in ["CapPrm", "filters", "net namespace", "cgroups", "root", "descriptors"]:
        assert difference in error["message"]


def test_root_gets_the_capabilities_that_a_user_namespace_can_give(fork):
    code = "import os; os.chown('/workspace', 5, 5); print(open('/proc/self/status').read())"
    status = fork.output(code, "user: root\ncapabilities: [CHOWN]")
    assert "CapEff:\t0000000000000001" in status and "CapAmb:\t0000000000000000" in status
    error = fork.error(policy="user: root\ncapabilities: [SYS_ADMIN]")
    assert error["code"] == "policy_unsupported" and "SYS_ADMIN" in error["message"]


def test_the_docker_socket_forks_only_the_policys_own_python(fork, preloading):
    with SocketServer(fork, "--pool=0", policy="docker: {images: [test/preloads]}") as server:
        with contextlib.closing(server.client()) as client:
            def run(python, image=IMAGE, code=IS_FORKED, **options):
                return client.containers.run(image, [python, "-c", code], remove=True, **options)

            assert (run("python"), run("python3", mem_limit="32m")) == (b"True\n", b"True\n")
            assert run("/usr/bin/python3") == run("python", "test/preloads") == b"False\n"
            where = "import os; print(os.getpid(), os.getcwd()); open('f', 'w')"
            assert run("python", code=where, working_dir="/app") == b"3 /app\n"
            assert len(templates_of(server.process)) == 2
            container = client.containers.run(IMAGE, ["sleep", "60"], detach=True)
            assert container.exec_run(["echo", "in"]).output == b"in\n"
            container.remove(force=True)


def test_doctor_names_the_runtime_and_what_the_host_lacks(fork):
    ok, checks = fork.doctor()
    assert ok and checks["sandbox"]["status"] == "ok"
    assert checks["runtime"]["status"] == "warning" and "kernel" in checks["runtime"]["detail"]
    (fork.folder / "none").write_text("0\n")
    fork.program[:0] = with_file(fork.folder / "none", "/proc/sys/user/max_user_namespaces")
    ok, checks = fork.doctor()
    assert not ok and "user.max_user_namespaces" in checks["runtime"]["fix"]
    assert fork.error()["code"] == "runtime_missing"


def test_explain_shows_the_template_and_the_limits():
    def explain(*flags):
        command = [MAYFLY, "explain", "--policy=data-analysis", "--runtime=fork", "--json", *flags]
        return json.loads(subprocess.check_output(command, env={}))

    python = explain()
    assert python["template"]["preload"] == ["numpy", "pandas", "matplotlib.pyplot"]
    assert python["cgroup"]["memory_bytes"] == 1 << 30 and "net" in python["namespaces"]
    assert explain("--language=bash")["template"] is None
