"""Binds on the Docker socket, which are copied in and written back, and never mounted."""

import os
import stat
import tempfile
from pathlib import Path

import pytest

from docker_socket import IMAGE, pack, refusal, socket_server
from harness import RUNTIMES

ANN = 54331


@pytest.fixture(scope="module")
def allowed(open_folder):
    made = open_folder / "allowed binds"
    made.mkdir()
    return made


def policy_for(folder):
    return f"limits: {{timeout: 60s, files: 1MiB}}\ndocker: {{folders: ['{folder}']}}"


@pytest.fixture(scope="module")
def server(engine, allowed):
    with socket_server(engine, "runc", "--pool=1", policy=policy_for(allowed)) as started:
        yield started


@pytest.fixture
def source(allowed):
    parent = Path(tempfile.mkdtemp(dir=allowed))
    parent.chmod(0o755)
    (parent / "source").mkdir()
    return parent / "source"


@pytest.fixture
def outside(tmp_path):
    """A folder that the policy does not allow, with a file in it. No test may change that file."""
    (tmp_path / "source").mkdir()
    (tmp_path / "source/private").write_text("private")
    yield tmp_path / "source"
    assert texts_in(tmp_path / "source") == {"private": "private"}


def texts_in(folder):
    paths = [path for path in folder.rglob("*") if not path.is_dir() or path.is_symlink()]
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def bound(source, mode="rw"):
    return {"volumes": {str(source): {"bind": "/data", "mode": mode}}, "working_dir": "/data"}


def shell(container, script):
    exit_code, output = container.exec_run(["sh", "-c", script])
    assert exit_code == 0, output
    return output.decode()


def replace_with_link(folder, target):
    folder.rename(folder.with_name("moved"))
    folder.symlink_to(target)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_run_reads_a_bind_and_its_changes_are_back_at_its_end(engine, allowed, source, runtime):
    (source / "inner").mkdir()
    (source / "inner/input").write_text("one\n")
    (source / "run").write_text("#!/bin/sh\necho two >>inner/input; mkdir new; cp inner/* new\n")
    (source / "run").chmod(0o755)
    with socket_server(engine, runtime, "--pool=0", policy=policy_for(allowed)) as server:
        assert server.client().containers.run(IMAGE, "./run", **bound(source)) == b""
        assert (source / "inner/input").read_text() == "one\ntwo\n"
        assert (source / "new/input").read_text() == "one\ntwo\n"


def test_each_exec_sees_the_hosts_changes_and_the_host_sees_its(client, source):
    (source / "changed").write_text("old ")
    (source / "removed").write_text("removed ")
    container = client.containers.run(IMAGE, "sleep 300", detach=True, **bound(source))
    assert shell(container, "cat *") == "old removed "

    (source / "added").write_text("added ")
    (source / "changed").write_text("new ")
    (source / "removed").unlink()
    assert shell(container, "cat *; printf made >made") == "added new "
    assert texts_in(source) == {"added": "added ", "changed": "new ", "made": "made"}

    # The sandbox still has its own version, which must not replace the host's newer one.
    (source / "made").write_text("edited on the host")
    container.stop()
    assert (source / "made").read_text() == "edited on the host"


def test_a_file_keeps_its_time_and_an_edit_is_newer_than_what_the_sandbox_made(client, source):
    (source / "input").write_text("one")
    os.utime(source / "input", (1_500_000_000, 1_500_000_000))
    container = client.containers.run(IMAGE, "sleep 300", detach=True, **bound(source))
    assert shell(container, "stat -c %Y input; touch /tmp/built") == "1500000000\n"
    (source / "input").write_text("two")
    assert shell(container, "find input -newer /tmp/built") == "input\n"


def test_the_host_folder_is_not_mounted(server, client, engine, source):
    container = client.containers.run(IMAGE, "sleep 300", detach=True, **bound(source))
    assert shell(container, "stat -f -c %T /data") == "tmpfs\n"
    assert str(source) not in engine.docker("inspect", server.audited("result")[-1]["sandbox_id"])


def test_a_read_only_bind_is_never_written_back(client, source):
    (source / "input").write_text("mine")
    command = ["sh", "-c", "cat input; echo changed >input; touch new"]
    assert client.containers.run(IMAGE, command, **bound(source, "ro")) == b"mine"
    assert texts_in(source) == {"input": "mine"}


def test_a_failed_copy_into_the_sandbox_reverts_no_edit_on_the_host(client, source):
    for name in "a", "z":
        (source / name).write_text("old")
    container = client.containers.run(IMAGE, "sleep 60", detach=True, **bound(source))
    # The bind's half of the workspace has no room for the large file, so only "a" arrives.
    for name in "a", "z":
        (source / name).write_text("new")
    (source / "large").write_bytes(bytes(40 << 20))
    refusal(413, container.exec_run, "true")
    (source / "large").unlink()
    (source / "a").write_text("newer")
    container.kill()
    container.wait()
    assert texts_in(source) == {"a": "newer", "z": "new"}


def test_a_file_from_a_failed_copy_stays_deleted(client, source):
    container = client.containers.run(IMAGE, "sleep 60", detach=True, **bound(source))
    (source / "a").write_text("new")
    (source / "large").write_bytes(bytes(40 << 20))
    refusal(413, container.exec_run, "true")
    for path in source.iterdir():
        path.unlink()
    assert shell(container, "ls") == "" and texts_in(source) == {}


def test_a_bind_a_tmpfs_or_a_volume_hides_its_part_of_another_bind(client, source):
    for name in "out", "secrets", "modules":
        (source / name).mkdir()
        (source / name / "hidden").write_text("outer")
    results = source.with_name("results")
    results.mkdir()
    before = texts_in(source)
    printed = client.containers.run(
        IMAGE, ["sh", "-c", "find -type f; echo new | tee out/a secrets/a modules/a >/dev/null"],
        volumes=[f"{source}:/data", f"{results}:/data/out"], working_dir="/data",
        tmpfs={"/data/secrets": ""}, mounts=[{"Type": "volume", "Target": "/data/modules"}],
    )
    assert printed == b""
    assert (texts_in(source), texts_in(results)) == (before, {"a": "new\n"})


def test_more_than_the_limit_on_files_is_not_copied_out_of_a_created_container(client):
    container = client.containers.create(IMAGE, "true")
    assert container.put_archive("/tmp", pack({"large": bytes(2 << 20)}))
    refusal(413, container.get_archive, "/tmp/large")


def test_one_file_can_be_bound(client, source):
    (source / "notes").write_text("one\n")
    (source / "sibling").write_text("not bound")
    volumes = [f"{source}/notes:/app/renamed"]
    command = ["sh", "-c", "ls /app; echo two >>/app/renamed"]
    assert client.containers.run(IMAGE, command, volumes=volumes) == b"renamed\n"
    assert (source / "notes").read_text() == "one\ntwo\n"


@pytest.mark.parametrize("depth", ["source", "parent"])
def test_a_link_made_between_create_and_start_is_refused(server, client, source, outside, depth):
    container = client.containers.create(IMAGE, "cat private", **bound(source))
    starts = server.audited("start")
    if depth == "source":
        replace_with_link(source, outside)
    else:
        source.parent.rename(f"{source.parent}-moved")
        source.parent.symlink_to(outside.parent)
    assert "link" in refusal(403, container.start)
    assert server.audited("start") == starts and container.logs() == b""


def test_a_link_made_before_a_later_exec_is_refused(server, client, source, outside):
    container = client.containers.run(IMAGE, "sleep 300", detach=True, **bound(source))
    assert shell(container, "ls") == ""
    starts = server.audited("start")
    replace_with_link(source, outside)
    assert "link" in refusal(403, container.exec_run, "cat private")
    assert server.audited("start") == starts
    refusal(404, container.get_archive, "/data/private")


def test_a_link_inside_a_bind_is_copied_as_a_link(client, source, outside):
    (source / "to-folder").symlink_to(outside)
    (source / "to-file").symlink_to(outside / "private")
    container = client.containers.run(IMAGE, "sleep 300", detach=True, **bound(source))
    assert shell(container, "readlink to-folder") == f"{outside}\n"
    assert shell(container, "cat to-file to-folder/private 2>/dev/null; true") == ""


def test_nothing_is_written_back_through_a_link(client, source, outside):
    (source / "to-folder").symlink_to(outside)
    (source / "to-file").symlink_to(outside / "private")
    script = "rm to-*; mkdir to-folder; echo changed | tee to-file to-folder/private to-folder/new"
    output = client.containers.run(IMAGE, ["sh", "-c", script], stderr=True, **bound(source))
    assert b"to-folder/private' was not copied back" in output


def test_a_link_made_during_a_run_stops_the_writing_back(server, client, source, outside):
    options = {"OpenStdin": True, "StdinOnce": True, "HostConfig": {"Binds": [f"{source}:/data"]}}
    container = server.create("sh", "-c", "cat >/data/private", **options)
    stream = server.hijack(f"{container}/attach?stream=1&stdin=1&stderr=1")
    assert server.call("POST", f"{container}/start").status == 204
    replace_with_link(source, outside)
    assert b"Nothing was copied back" in stream.finish(b"changed")


def test_only_plain_files_come_back(client, source):
    script = "ln -s /etc/passwd link; mkfifo pipe; touch program; chmod 6777 program"
    output = client.containers.run(IMAGE, ["sh", "-c", script], stderr=True, **bound(source))
    assert os.listdir(source) == ["program"]
    assert stat.S_IMODE((source / "program").stat().st_mode) == 0o755
    assert b"link' was not copied back" in output


def test_what_passes_the_limit_on_files_stays_behind_with_a_warning(client, source):
    command = ["sh", "-c", "head -c 2M /dev/zero >large"]
    output = client.containers.run(IMAGE, command, stderr=True, **bound(source))
    assert b"limits.files" in output and os.listdir(source) == []


def test_only_changed_files_count_against_the_limit_on_files(client, source):
    (source / "input").write_bytes(bytes(2 << 20))
    container = client.containers.run(IMAGE, "sleep 300", detach=True, **bound(source))
    assert shell(container, "wc -c <input >size") == ""
    assert (source / "size").read_text() == f"{2 << 20}\n"

    # Removing the input leaves more room in the sandbox, but not in the limit.
    assert "limits.files" in shell(container, "mv input moved")
    assert sorted(os.listdir(source)) == ["input", "size"]


def test_a_pipe_in_a_bind_is_left_out_with_one_warning(client, source):
    container = client.containers.run(IMAGE, "sleep 300", detach=True, **bound(source))
    os.mkfifo(source / "pipe")
    assert shell(container, "ls").startswith(f"mayfly: '{source}/pipe'")
    assert shell(container, "ls") == ""


def test_a_bind_is_written_with_the_clients_rights(server, source):
    os.chown(source, ANN, ANN)
    (source / "roots").mkdir()
    (source / "roots/file").write_text("root's")
    ann = server.as_user(ANN)
    container = ann.start("sleep", "300", HostConfig={"Binds": [f"{source}:/data"]})
    script = "cd /data; printf changed | tee mine roots/file roots/new"
    exit_code, _, warnings = ann.execute(container, "sh", "-c", script)
    assert ann.call("DELETE", f"{container}?force=1").status == 204
    assert exit_code == 0 and warnings.count(b"was not copied back") == 2
    assert texts_in(source) == {"mine": "changed", "roots/file": "root's"}
    assert ((source / "mine").stat().st_uid, (source / "mine").stat().st_gid) == (ANN, ANN)


def test_a_bind_is_read_with_the_clients_rights(server, source):
    (source / "private").write_text("root's")
    (source / "private").chmod(0o640)
    ann = server.as_user(ANN)
    body = {"Image": IMAGE, "Cmd": ["cat", "/data/private"], "Binds": [f"{source}:/data"]}
    container = ann.create(**body)
    reply = ann.call("POST", f"{container}/start")
    assert reply.status == 403 and "private" in reply.body["message"]
    assert ann.call("DELETE", container).status == 204

    source.parent.chmod(0o750)
    reply = ann.call("POST", "/containers/create", body)
    assert reply.status == 403 and "Permission denied" in reply.body["message"]
