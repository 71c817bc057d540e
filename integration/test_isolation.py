"""The sandbox is closed. Where a test could pass for a wrong reason, a control shows otherwise."""

import json
import subprocess
import sys
import time

import pytest

ERRNO = """
import errno
try:
    {}
    print("worked")
except OSError as error:
    print(errno.errorcode[error.errno])
"""
HOG = "blocks = [b'm' * (16 << 20) for _ in range(40)]"


def test_shadow_cannot_be_read(mayfly):
    probe = ERRNO.format("open('/etc/shadow').read()")
    assert mayfly.output(probe) == "EACCES\n"
    assert mayfly.output(probe, "user: root") == "worked\n"


def test_root_is_a_read_only_file_system(mayfly):
    # gVisor checks permissions first, so nobody tries a folder that all may write to.
    assert mayfly.output(ERRNO.format("open('/var/tmp/new', 'w')")) == "EROFS\n"
    probe = ERRNO.format("open('/new', 'w')")
    assert mayfly.output(probe, "user: root") == "EROFS\n"
    assert mayfly.output(probe, "user: root\nfilesystem: {read_only: false}") == "worked\n"


def test_a_listener_on_the_host_cannot_be_reached(mayfly, engine):
    listen = ("import socket, sys; s = socket.create_server(('127.0.0.1', 0));"
              "print(s.getsockname()[1], flush=True); sys.stdin.read()")
    with subprocess.Popen([*engine.in_network(), sys.executable, "-c", listen],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as listener:
        port = int(listener.stdout.readline())
        probe = ERRNO.format(f"import socket; socket.create_connection(('127.0.0.1', {port}), 3)")
        assert engine.docker("run", "--rm", "--network=host", "mayfly/python",
                             "python3", "-c", probe) == "worked"
        assert mayfly.output(probe) == "ECONNREFUSED\n"
    interfaces = "import socket; print([name for _, name in socket.if_nameindex()])"
    assert mayfly.output(interfaces) == "['lo']\n"


def test_forking_past_the_limit_fails(mayfly):
    code = """
import os, time
count = 0
try:
    for count in range(60):
        if os.fork() == 0:
            time.sleep(9)
            os._exit(0)
except BlockingIOError:
    pass
print(count)
"""
    assert 20 <= int(mayfly.output(code, "limits: {processes: 32}")) < 32
    assert mayfly.output(code, "limits: {processes: 100, memory: 1g}") == "59\n"


def test_a_live_container_is_locked_down(mayfly, engine):
    with mayfly.sleeper() as process:
        (container,) = json.loads(engine.docker("inspect", *engine.containers()))
    host = container["HostConfig"]
    assert process.returncode == 0
    assert (host["Runtime"], host["NetworkMode"]) == (mayfly.runtime, "none")
    assert host["Memory"] == host["MemorySwap"] == 256 << 20
    assert host["NanoCpus"] == 10 ** 9
    assert host["PidsLimit"] == {"runc": 64, "runsc": 576}[mayfly.runtime]
    assert host["ReadonlyRootfs"] and not host["Privileged"] and not host["CapAdd"]
    assert (host["CapDrop"], host["SecurityOpt"]) == (["ALL"], ["no-new-privileges"])
    assert container["Config"]["User"] == "65534:65534"
    assert [(mount["Type"], mount["RW"]) for mount in container["Mounts"]] == [("volume", False)]


def test_nothing_of_the_host_is_visible(mayfly, tmp_path):
    mayfly.env["HOST_SECRET"] = "hunter2"
    code = f"""
import os
print(os.path.exists({str(tmp_path)!r}), os.path.exists('/var/run/docker.sock'))
print(b'hunter2' in open('/proc/self/environ', 'rb').read())
print(*sorted(name for name in os.environ if not name.endswith('_THREADS') and name[:4] != 'PIP_'))
"""
    assert mayfly.output(code) == "False False\nFalse\nHOME HOSTNAME LANG PATH PYTHONUNBUFFERED\n"


def test_two_busy_processes_share_half_a_cpu(mayfly, engine):
    def cpu_seconds(container):
        stats = subprocess.check_output(
            ["curl", "-sS", "--unix-socket", engine.socket,
             f"http://localhost/containers/{container}/stats?stream=0&one-shot=1"])
        return json.loads(stats)["cpu_stats"]["cpu_usage"]["total_usage"] / 1e9

    code = "import os\nif os.fork(): print('up')\nwhile True: pass"
    with mayfly.spawn(code, "limits: {cpus: 0.5}") as process:
        assert process.stdout.readline() == b"up\n"
        (container,) = engine.containers()
        start, used = time.monotonic(), -cpu_seconds(container)
        time.sleep(2)
        used += cpu_seconds(container)
        assert 0.1 < used / (time.monotonic() - start) <= 0.6
        process.terminate()


@pytest.mark.parametrize("code", [
    HOG,
    f"import subprocess; subprocess.run(['python3', '-c', {HOG!r}])",
    f"import subprocess, time; subprocess.run(['python3', '-c', {HOG!r}]); time.sleep(9)",
], ids=["itself", "child", "child-then-timeout"])
def test_a_memory_hog_is_named(mayfly, code):
    result = mayfly.run(code, "limits: {memory: 100m, timeout: 3s}")
    assert (result["status"], result["exit_code"]) == ("memory_limit", None)


@pytest.mark.parametrize("code, signal", [
    ("import sys; sys.exit(137)", None), ("import os; os.kill(os.getpid(), 9)", 9)])
def test_code_137_is_not_taken_for_memory(mayfly, code, signal):
    result = mayfly.run(code)
    assert (result["status"], result["exit_code"], result["signal"]) == ("error", 137, signal)


def test_an_endless_loop_times_out_with_its_output_and_files(mayfly):
    code = "open('a', 'w').write('x'); print('so far', end='')\nwhile True: pass"
    result = mayfly.run(code, timeout_ms=1000)
    assert (result["status"], result["stdout"]) == ("timeout", "so far")
    assert 1000 <= result["wall_ms"] < 2000
    assert [file["path"] for file in result["files"]] == ["a"]


@pytest.mark.parametrize("folder", ["/tmp", "/workspace", "/home/user", "/dev/shm"])
def test_a_full_folder_is_an_ordinary_write_error(mayfly, folder):
    probe = ERRNO.format(f"with open('{folder}/big', 'wb') as file: file.write(bytes(3 << 20))")
    assert mayfly.output(probe, "filesystem: {tmp: 2m, workspace: 2m, shm: 2m}") == "ENOSPC\n"


def test_an_image_cannot_loosen_the_policy(mayfly, engine):
    engine.derive_image("test/loose", "USER root", 'VOLUME ["/data/", "/workspace", "/dev/shm"]',
                        'ENTRYPOINT ["false"]', "HEALTHCHECK --interval=1ms CMD touch /tmp/health",
                        "WORKDIR /etc", "ENV HOME=/root")
    code = ERRNO.format("open('/data/x', 'w')") + """
import os, time
time.sleep(0.3)
print(os.getuid(), os.getcwd(), os.environ['HOME'], os.listdir('/tmp'))
"""
    mayfly.output("pass")  # the first run on an engine makes the supervisor's volume
    volumes = set(engine.docker("volume", "ls", "-q").split())
    assert mayfly.output(code, "languages: {python: {image: test/loose}}") == (
        "EROFS\n65534 /workspace /home/user []\n")
    assert set(engine.docker("volume", "ls", "-q").split()) == volumes
