"""One suite for every backend: the same policy and request give the same result on each."""

import os
import signal
import stat
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from backends import BACKENDS, with_file
from harness import EMULATED, MICROVM, cases, check_case, slow_on, wait_until
from serving import Server
from test_contest_programs import MANY_PRINTS, PRINTED
from test_grading import Grader, check_that_no_trace_is_found
from test_isolation import ERRNO, HOG
from test_pool import LEAVE_TRACES, READY
from test_tools import Run
from test_verify import verify

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
KERNEL_DOORS = """
import ctypes, errno, os, platform
libc = ctypes.CDLL(None, use_errno=True)
keyctl = {'x86_64': 250, 'aarch64': 219}[platform.machine()]
print(*[line.split()[1] for line in open('/proc/self/status') if line.startswith('Seccomp:')])
print(libc.unshare(0x10000000), libc.syscall(keyctl, 0, -3, 1) < 0)
print([name for name in ['kcore', 'keys', 'timer_list']
       if os.path.isfile('/proc/' + name)], os.access('/proc/sys/kernel/core_pattern', os.W_OK))
"""
# Where the kernel lacks one of these, it gives another error than the filter does.
RARE_DOORS = """
import ctypes, errno, os, resource, socket
def refusal(action):
    try:
        action()
    except OSError as error:
        return errno.errorcode[error.errno]
def io_uring():
    if ctypes.CDLL(None, use_errno=True).syscall(425, 1, ctypes.create_string_buffer(120)) < 0:
        raise OSError(ctypes.get_errno(), 'io_uring_setup')
def limit_descriptors(pid):
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (100, 100))
print(refusal(lambda: socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)))
print(refusal(lambda: socket.socket(socket.AF_VSOCK)))
print(refusal(io_uring))
print(refusal(lambda: limit_descriptors(1)), refusal(lambda: limit_descriptors(os.getpid())))
"""
LIMITS_SEEN = """
import glob, resource, sys
print(resource.getrlimit(resource.RLIMIT_CPU)[0], resource.getrlimit(resource.RLIMIT_STACK)[0])
if sys.argv[1] != 'runsc':
    files = glob.glob('/sys/fs/cgroup/memory.max') + glob.glob('/sys/fs/*/memory/memory.limit_*')
    print(open(files[0]).read(), end='')
"""
SURROUNDINGS = """
import os, socket, resource
print(os.getuid(), os.getgid(), os.getcwd(), socket.gethostname(), oct(os.umask(0)))
print(*sorted(name for name in os.environ if not name.endswith('_THREADS')))
print(socket.gethostbyname('localhost'), [name for _, name in socket.if_nameindex()])
print([os.statvfs(path).f_blocks * os.statvfs(path).f_frsize >> 20
       for path in ['/workspace', '/home/user', '/tmp', '/dev/shm']])
print(resource.getrlimit(resource.RLIMIT_NOFILE), sorted(os.listdir('/proc/self/fd')))
print([path for path in ['/', '/var/tmp', '/run', '/dev', '/etc', '/.mayfly']
       if os.access(path, os.W_OK) and not os.statvfs(path).f_flag & os.ST_RDONLY])
"""


def slow_unless_docker_runc(name):
    """CI still runs the cases on the other backends, in the test of warm runs."""
    return name if name == "docker-runc" else pytest.param(name, marks=pytest.mark.slow)


def slow_unless_bubblewrap(name):
    """For a test that another file runs on Docker."""
    return name if name == "bubblewrap" else pytest.param(name, marks=pytest.mark.slow)


@pytest.mark.parametrize("case", cases(), ids=lambda case: case["name"])
@pytest.mark.parametrize("backend", list(map(slow_unless_docker_runc, BACKENDS)), indirect=True)
def test_case_gives_its_expected_result(backend, case):
    check_case(backend.run(**case["request"]), case["expect"])


def warm_cases(backend):
    """Two cases allow two seconds. That is too little for an emulated CPU that refills the pool."""
    by_name = {case["name"]: case for case in cases()}
    if backend.emulated:
        del by_name["background-child-does-not-hold-run"]
        request = by_name["thirty-two-threads"]["request"]
        request["code"] = request["code"].replace("gate.wait(2)", "gate.wait(60)")
    return by_name.values()


@pytest.mark.parametrize("backend", BACKENDS, indirect=True)
def test_the_cases_give_the_same_results_warm(backend):
    with Server(backend, "--pool=2") as server:
        for case in warm_cases(backend):
            wait_until(lambda: server.metric(READY), 60)
            result = server.run(**case["request"])
            assert result["warm"], case["name"]
            check_case(result, case["expect"])


@pytest.mark.parametrize(
    "backend", slow_on(BACKENDS, "containerd-runsc", "oci-runsc"), indirect=True
)
def test_every_probe_of_verify_holds(backend):
    policy = "limits: {memory: 100m, cpus: 0.5}\nscan: reject"
    report, probes = verify(backend, policy, "--slo=1m")
    # The controls of the first two need root.
    first = "not_shown" if backend.is_rootless else "holds"
    assert list(probes.values()) == [first] * 2 + ["holds"] * 6, report
    assert report["ok"] and report["latency"]["start_ms"] > 0


def test_the_guest_finds_the_same_surroundings(backend):
    backend.env["HOST_SECRET"] = "hunter2"
    assert backend.output(SURROUNDINGS).splitlines() == [
        "65534 65534 /workspace sandbox 0o22",
        "HOME HOSTNAME LANG PATH PIP_BREAK_SYSTEM_PACKAGES PIP_DISABLE_PIP_VERSION_CHECK "
        "PIP_INDEX_URL PIP_NO_CACHE_DIR PIP_RETRIES PYTHONUNBUFFERED",
        "127.0.0.1 ['lo']",
        "[64, 64, 16, 16]",
        "(4096, 4096) ['0', '1', '2', '3']",
        "[]",
    ]


def test_the_callers_umask_and_limits_do_not_reach_the_guest(backend):
    backend.program[:0] = ["bash", "-c", 'umask 077; ulimit -St 500 -Ss 4000; exec "$@"', "sh"]
    assert backend.output(LIMITS_SEEN, args=[backend.runtime]) == "-1 8388608\n" + (
        "" if backend.runtime == "runsc" else "268435456\n"
    )


@pytest.mark.parametrize("user", ["nobody", "root"])
def test_a_shared_kernel_is_behind_a_filter_and_masks(backend, user):
    if backend.runtime == "runsc":
        version = backend.output("import os; print(os.uname().release)", f"user: {user}")
        assert version.strip() != os.uname().release
    elif backend.runtime == MICROVM:
        guests_id = backend.output(f"print(open('{BOOT_ID}').read())", f"user: {user}")
        assert uuid.UUID(guests_id.strip()) != uuid.UUID(BOOT_ID.read_text().strip())
    else:
        assert backend.output(KERNEL_DOORS, f"user: {user}") == "2\n-1 True\n[] False\n"
        assert backend.output(RARE_DOORS, f"user: {user}") == "EPERM\nEPERM\nEPERM\nEPERM None\n"


def test_root_in_the_sandbox_cannot_touch_the_hosts_devices(backend):
    # Some runtimes bind the host's /dev/full into the sandbox, so mayfly sees a node of the test's.
    node = backend.folder / "full"
    os.mknod(node, stat.S_IFCHR, os.makedev(1, 7))
    node.chmod(0o666)
    backend.program[:0] = with_file(node, "/dev/full")
    probe = ERRNO.format("import os; os.chmod('/dev/full', 0o667)")
    assert backend.output(probe, "user: root") in ["worked\n", "EROFS\n", "EPERM\n"]
    assert stat.S_IMODE(node.stat().st_mode) == stat.S_IMODE(os.stat("/dev/full").st_mode) == 0o666


def test_a_writable_root_is_the_runs_own(backend):
    policy = "user: root\nfilesystem: {read_only: false}"
    if backend.is_rootless:
        assert backend.error(policy=policy)["code"] == "policy_unsupported"
        return
    code = "import os; print(os.path.exists('/etc/new')); open('/etc/new', 'w')"
    assert [backend.output(code, policy) for _ in range(2)] == ["False\n"] * 2


@pytest.mark.parametrize(
    "code",
    [HOG, f"import os; os.system('python3 -c \"' + {HOG!r} + '\"')"],
    ids=["itself", "child"],
)
def test_a_memory_hog_is_named(backend, code):
    result = backend.run(code, "limits: {memory: 100m}")
    assert (result["status"], result["exit_code"]) == ("memory_limit", None)


def test_a_session_and_the_allowlist_work(backend, site):
    fetch = f"import urllib.request as u; u.urlopen('http://{site.address}/').status"
    policy = f"network: {{allow: ['{site.address}']}}"
    with Server(backend, "--pool=0", policy=policy) as server:
        session = server.session()
        assert session.value("x = 6") is None
        assert (session.value("x * 7"), session.value(fetch)) == ("42", "200")


@pytest.mark.parametrize(
    "backend", slow_on(BACKENDS, *set(BACKENDS) - {"bubblewrap", "docker-runsc"}), indirect=True
)
def test_tools_contexts_and_a_restart_work(backend):
    with Server(backend, "--pool=0") as server:
        assert Run(server, "print(tools.echo(a=1))").echo_all()["stdout"] == "{'a': 1}\n"
        session = server.session(restart=True)
        in_bash = {"language": "bash", "context": "main"}
        session.run("x=1; mkdir d; cd d", **in_bash)
        session.run("echo $x >f", **in_bash)
        killed = session.run("blocks = [b'x' * (8 << 20) for _ in range(64)]")
        assert (killed["status"], killed["restarted"]) == ("memory_limit", True)
        assert session.run("cat d/f; echo ${x-gone}", **in_bash)["stdout"] == "1\ngone\n"


@pytest.mark.parametrize("backend", list(map(slow_unless_bubblewrap, BACKENDS)), indirect=True)
def test_a_terminal_works_side_by_side_with_a_run(backend):
    with Server(backend, "--pool=0") as server:
        session = server.session()
        request = {"command": ["bash", "-c", "read name; cat $name; stty size"], "terminal": True}
        assert session.call("POST", "/processes", request).status == 201
        session.run("open('f', 'w').write('shared')")
        session.call("POST", "/processes/1/stdin", b"f\n")
        events = server.call("GET", session.path + "/processes/1", Accept="text/event-stream").body
    assert all(text in events for text in ("shared", "24 80", '"status":"ok"')), events


def test_nothing_passes_between_pooled_runs(backend):
    # The pool refills while a caller starts a sandbox of its own. One emulated CPU cannot start
    # more than two at once in the time allowed.
    at_once = 1 if EMULATED else 2
    with Server(backend, f"--pool={at_once}") as server, ThreadPoolExecutor(at_once) as callers:
        results = list(callers.map(server.run, [LEAVE_TRACES] * 8))
    seen, dice = zip(*(result["stdout"].splitlines() for result in results))
    assert set(seen) == {"[[], [], ['.mayfly-code'], []] 2 False False"}
    numbers, hashes = zip(*map(str.split, dice))
    # The forks of one template share its hash seed, as SECURITY.md says.
    assert (len(set(numbers)), len(set(hashes))) == (8, 1 if backend.runtime == "fork" else 8)


@pytest.mark.parametrize("backend", list(map(slow_unless_bubblewrap, BACKENDS)), indirect=True)
def test_a_grade_works_and_many_prints_survive_a_kill(backend):
    with Server(backend, "--pool=0") as server:
        check_that_no_trace_is_found(Grader(server))
        killed = server.run(MANY_PRINTS + "import os; os.kill(os.getpid(), 9)")
    assert (killed["signal"], killed["stdout"]) == (9, PRINTED)


def test_a_signal_removes_the_sandbox_before_mayfly_exits(backend):
    with backend.sleeper() as process:
        assert backend.sandboxes()
        process.terminate()
        assert process.wait(15) == 128 + signal.SIGTERM
        assert backend.leftovers() == []


def test_after_kill_9_the_sandbox_goes_by_itself(backend):
    with backend.spawn("print('up')\nwhile True: pass") as process:
        assert process.stdout.readline() == b"up\n"
        process.kill()
    wait_until(lambda: not backend.leftovers(), 10)


def test_kill_9_of_a_busy_server_leaves_nothing_past_the_next_start(backend):
    with Server(backend) as server:
        server.wait_for(READY, 4)
        callers = [server.open("POST", "/v1/runs", {"code": "while True: pass"}) for _ in range(6)]
        server.wait_for("mayfly_running", len(callers))
        server.process.kill()
    # A start that the engine had under way may end after the first sweep.
    wait_until(lambda: backend.call("sweep").returncode == 0 and not backend.leftovers(), 30)
