"""The Docker socket, with the unmodified docker package."""

import contextlib
import io
import json
import os
import re
import runpy
import socket
import subprocess
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import docker
import pytest

from docker_socket import IMAGE, download, pack, refusal, socket_server, unpack
from harness import REGISTRY, ROOT, RUNTIMES, wait_until

# Each name is on loopback, so that not even a faulty server would pull from anywhere else.
POLICY = f"""
limits: {{timeout: 60s}}
docker: {{images: ['{REGISTRY}/allowed/*']}}
"""
FILES = {"data": None, "data/empty": b"", "data/in/naïve name": bytes(range(256)) * 1024}
FILES_AND_FOLDERS = {**FILES, "data/in": None}


@pytest.fixture(scope="module")
def server(engine):
    with socket_server(engine, "runc", "--pool=1", policy=POLICY) as started:
        yield started


@pytest.fixture
def session(client):
    return client.containers.run(IMAGE, ["sleep", "300"], detach=True)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_baseline_runner_works_and_gets_warm_sandboxes(engine, runtime, monkeypatch):
    bench = runpy.run_path(str(ROOT / "bench/common.py"))
    with socket_server(engine, runtime, "--pool=1", with_metrics=True) as server:
        for name in ("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("DOCKER_HOST", server.host)
        run = bench["baseline"](runtime)
        assert run() == bench["ANSWER"]
        # The other ready sandbox is for the HTTP port.
        wait_until(lambda: server.metric("mayfly_pool_ready") == 2, 60)
        assert run() == bench["ANSWER"]
        results = server.audited("result")
        assert [(line["runtime"], line["warm"]) for line in results] == [
            (runtime, False),
            (runtime, True),
        ]
        assert [line["code"] for line in server.audited("start")] == [bench["JOB"]] * 2
        assert server.containers() == []


def test_the_server_describes_itself(client, session):
    assert client.ping()
    assert (client.version()["Os"], client.info()["OSType"]) == ("linux", "linux")
    assert client.info()["ContainersRunning"] == 1


def test_run_returns_the_output_or_raises_with_stderr(client):
    assert client.containers.run(IMAGE, "echo hello world", remove=True) == b"hello world\n"
    with pytest.raises(docker.errors.ContainerError) as raised:
        client.containers.run(IMAGE, ["python", "-c", "print(1); 1 / 0"], remove=True)
    assert raised.value.exit_status == 1
    assert raised.value.stderr.startswith(b'Traceback (most recent call last):\n  File "<string>"')
    assert client.containers.list(all=True) == []


def test_python_sees_the_command_line_that_it_was_given(client):
    code = "import sys; print(sys.argv, repr(sys.path[0]), __name__, '__file__' in dir())"
    output = client.containers.run(IMAGE, ["python", "-c", code, "-x", "a b"])
    assert output == b"['-c', '-x', 'a b'] '' __main__ False\n"


def test_the_images_settings_apply_unless_the_client_has_its_own(client, engine):
    name = f"{REGISTRY}/allowed/settings"
    engine.derive_image(
        name,
        'ENTRYPOINT ["sh", "-c", "echo $0 $GREETING $PWD"]',
        'CMD ["default"]',
        "ENV GREETING=hello",
        "WORKDIR /usr",
    )
    assert client.containers.run(name) == b"default hello /usr\n"
    own = {"environment": {"GREETING": "hi"}, "working_dir": "/new/folder"}
    assert client.containers.run(name, "mine", **own) == b"mine hi /new/folder\n"
    assert client.containers.run(name, entrypoint="pwd") == b"/usr\n"


def test_logs_outlive_the_container_and_keep_its_streams_apart(client):
    script = "echo one; echo two; echo three; echo wrong >&2"
    container = client.containers.run(IMAGE, ["sh", "-c", script], detach=True)
    assert container.wait()["StatusCode"] == 0
    assert container.logs(stderr=False) == b"one\ntwo\nthree\n"
    assert container.logs(stdout=False) == b"wrong\n"
    stamped = container.logs(stderr=False, timestamps=True).decode()
    assert re.findall(r"(?m)^[\d-]{10}T[\d:.]+Z (.*)", stamped) == ["one", "two", "three"]
    assert container.logs(since=int(time.time()) + 60) == b""


def attach_without_reading(server, container):
    path = f"/containers/{container.id}/attach?stream=1&stdout=1"
    connection = server.open("POST", path, Connection="Upgrade", Upgrade="tcp")
    connection.sock.recv(1, socket.MSG_PEEK)
    return contextlib.closing(connection)


def test_a_wait_does_not_overtake_the_output_of_an_attachment(server, client):
    # The server holds output back for a second while the head is unread, so the exit comes first.
    client.containers.run(IMAGE, ["true"])
    container = client.containers.create(IMAGE, ["echo", "the last words"])
    with attach_without_reading(server, container) as attached:
        container.start()
        assert container.wait()["StatusCode"] == 0
        assert attached.sock.recv(4096).endswith(b"the last words\n")


def test_a_wait_leaves_a_client_time_to_read_the_last_output(server, client):
    container = client.containers.create(IMAGE, ["head", "-n", "1"], stdin_open=True)
    attached = container.attach_socket(params={"stream": 1, "stdin": 1, "stdout": 1})
    with contextlib.closing(attached):
        container.start()
        before_the_output = time.monotonic()
        os.write(attached.fileno(), b"the last words\n")
        assert container.wait()["StatusCode"] == 0
        assert time.monotonic() - before_the_output >= 0.2
        assert attached.read(4096).endswith(b"the last words\n")


def test_a_wait_ends_although_an_attachment_is_never_read(server, client):
    container = client.containers.create(IMAGE, ["head", "-c", "900000", "/dev/zero"])
    with attach_without_reading(server, container):
        container.start()
        assert container.wait(timeout=30)["StatusCode"] == 0


def test_exec_run_has_streams_an_exit_code_and_settings(session):
    script = "echo $WORD $PWD; echo wrong >&2; exit 4"
    settings = {"environment": {"WORD": "hi"}, "workdir": "/usr", "demux": True}
    assert session.exec_run(["sh", "-c", script], **settings) == (4, (b"hi /usr\n", b"wrong\n"))
    assert session.exec_run(["sh", "-c", "test -t 0 && echo tty"], tty=True) == (0, b"tty\r\n")
    exit_code, output = session.exec_run("no-such-program")
    assert exit_code == 126 and b"executable file not found" in output


def test_a_detached_exec_goes_on_in_the_background(session):
    script = "until [ -e /tmp/go ]; do sleep 0.05; done; echo done >/tmp/result"
    session.exec_run(["sh", "-c", script], detach=True)
    assert session.exec_run("touch /tmp/go").exit_code == 0
    wait_until(lambda: session.exec_run("cat /tmp/result") == (0, b"done\n"))


def test_200_execs_lose_no_output(session):
    for number in range(200):
        script = f"echo {number}; exit {number % 7}"
        assert session.exec_run(["sh", "-c", script]) == (number % 7, b"%d\n" % number)


def test_execs_at_once_keep_their_own_output(server, session):
    def count_from(first):
        container = server.client().containers.get(session.id)
        return container.exec_run(["seq", str(first), str(first + 19_999)])

    firsts = range(0, 160_000, 20_000)
    with ThreadPoolExecutor(8) as callers:
        for first, result in zip(firsts, callers.map(count_from, firsts)):
            expected = b"".join(b"%d\n" % number for number in range(first, first + 20_000))
            assert result == (0, expected)


def test_archives_go_into_and_out_of_a_running_container(session):
    assert session.put_archive("/tmp", pack(FILES))
    assert session.exec_run(["sh", "-c", "cat /tmp/data/in/na* | wc -c"]) == (0, b"262144\n")
    assert download(session, "/tmp/data") == FILES_AND_FOLDERS
    chunks, stat = session.get_archive("/tmp/data/in/naïve name")
    assert list(unpack(b"".join(chunks))) == ["naïve name"]
    assert (stat["name"], stat["size"], stat["mode"]) == ("naïve name", 262144, 0o644)
    assert "/tmp/absent" in refusal(404, session.get_archive, "/tmp/absent")
    refusal(404, session.put_archive, "/tmp/absent", pack(FILES))
    assert "not a directory" in refusal(400, session.put_archive, "/tmp/data/empty", pack(FILES))


def test_archives_go_in_before_the_start_and_out_after_the_end(client):
    container = client.containers.create(IMAGE, "sh job", working_dir="/sandbox")
    assert container.put_archive("/sandbox", pack({**FILES, "job": b"rm job; echo new >made"}))
    assert download(container, "/sandbox/data") == FILES_AND_FOLDERS
    container.start()
    assert container.wait()["StatusCode"] == 0
    assert download(container, "/sandbox/made") == {"made": b"new\n"}
    assert download(container, "/sandbox/data") == FILES_AND_FOLDERS
    assert b"root:" in download(container, "/etc/passwd")["passwd"]
    refusal(404, container.get_archive, "/sandbox/job")


def test_an_archive_keeps_modes_and_links(session):
    script = "mkdir /tmp/a; cd /tmp/a; echo echo ran >run; chmod 750 run; ln -s run link"
    assert session.exec_run(["sh", "-c", script]).exit_code == 0
    archive = b"".join(session.get_archive("/tmp/a")[0])
    with tarfile.open(fileobj=io.BytesIO(archive)) as entries:
        assert entries.getmember("a/run").mode & 0o777 == 0o750
        assert entries.getmember("a/link").linkname == "run"
    assert session.exec_run("mkdir /tmp/b").exit_code == 0
    assert session.put_archive("/tmp/b", archive)
    assert session.exec_run(["sh", "-c", "/tmp/b/a/link"]) == (0, b"ran\n")


def test_events_tell_a_containers_life(client):
    events = client.events(decode=True, filters={"label": "job=mine"})
    client.containers.run(IMAGE, "true", labels={"job": "other"}, remove=True)
    container = client.containers.run(IMAGE, "sh -c 'exit 3'", labels={"job": "mine"}, detach=True)
    container.wait()
    container.remove()
    seen = [next(events) for _ in range(4)]
    events.close()
    assert [event["Action"] for event in seen] == ["create", "start", "die", "destroy"]
    assert {event["Actor"]["ID"] for event in seen} == {container.id}
    assert seen[2]["Actor"]["Attributes"]["exitCode"] == "3"


def test_containers_are_listed_by_their_state_label_and_name(client, session):
    waiting = client.containers.create(IMAGE, "true", name="waiting", labels={"job": "1"})
    assert client.containers.list() == [session]
    assert client.containers.list(all=True) == [waiting, session]
    for filters in {"label": "job=1"}, {"status": "created"}, {"name": "wait"}:
        assert client.containers.list(all=True, filters=filters) == [waiting]
    assert client.containers.get("waiting") == client.containers.get(waiting.id[:10]) == waiting


def test_an_image_is_found_by_its_name_or_its_id(client, engine):
    image = client.images.get(IMAGE)
    assert image.id == engine.docker("image", "inspect", "-f{{.Id}}", IMAGE)
    assert image.tags == [f"{IMAGE}:latest"]
    assert image in client.images.list() and client.images.list(IMAGE) == [image]
    assert client.images.get(image.id) == client.images.get(image.short_id) == image
    assert client.containers.run(image.id, "echo by id") == b"by id\n"
    with pytest.raises(docker.errors.ImageNotFound):
        client.images.get(f"{REGISTRY}/allowed/absent")


def test_an_image_outside_the_list_is_refused_and_not_shown(client, engine):
    name = f"{REGISTRY}/other"
    engine.derive_image(name, "ENV OTHER=1")
    image_id = engine.docker("image", "inspect", "-f{{.Id}}", name)
    assert "docker.images" in refusal(403, client.containers.run, name, "true")
    assert "docker.images" in refusal(403, client.containers.run, image_id, "true")
    assert "docker.images" in refusal(403, client.images.pull, name)
    assert "docker.images" in refusal(404, client.images.get, name)
    assert image_id not in [image.id for image in client.images.list()]
    assert client.containers.list(all=True) == []


def small_image():
    """Returns a root filesystem that has only the host's echo and its libraries."""
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/echo"], text=True))
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w", dereference=True) as archive:
        for path in ["/bin/echo", *libraries]:
            archive.add(path)
    return data.getvalue()


def test_run_pulls_an_image_that_the_list_allows(server, client, engine, tmp_path):
    with engine.registry(tmp_path) as registry:
        name = f"{registry}/allowed/echo:1"
        subprocess.run(["docker", "import", "-", name], input=small_image(), env=engine.env,
                       check=True)
        engine.docker("push", name)
        engine.docker("rmi", name)
        assert client.containers.run(name, "/bin/echo pulled") == b"pulled\n"
        assert client.images.pull(name).tags == [name]
        with pytest.raises(docker.errors.APIError, match="allowed/absent"):
            client.images.pull(f"{registry}/allowed/absent:1")


@pytest.mark.parametrize(
    "method, path",
    [("POST", "/build"), ("GET", "/networks"), ("POST", "/volumes/create"), ("POST", "/commit")],
)
def test_another_route_is_refused_in_dockers_shape(server, method, path):
    reply = server.call(method, f"/v1.41{path}", json.dumps({}) if method == "POST" else None)
    assert reply.status == 403 and path in reply.body["message"]
