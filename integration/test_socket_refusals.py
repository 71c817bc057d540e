"""What the Docker socket refuses or lowers, and how it keeps its users apart."""

import json
import stat
import time

import pytest

from docker_socket import IMAGE, DockerApi, pack, refusal, socket_server
from harness import REGISTRY

ANN, BOB = 54331, 54332
# Fields of HostConfig, with values that ask for what a sandbox never has.
NEVER_GIVEN = [
    ("Privileged", True),
    ("PidMode", "host"),
    ("IpcMode", "host"),
    ("UTSMode", "host"),
    ("UsernsMode", "host"),
    ("CgroupnsMode", "host"),
    ("NetworkMode", "host"),
    ("PidMode", "container:other"),
    ("CapAdd", ["SYS_ADMIN"]),
    ("Devices", [{"PathOnHost": "/dev/null", "PathInContainer": "/dev/x"}]),
    ("DeviceRequests", [{"Count": -1, "Capabilities": [["gpu"]]}]),
    ("SecurityOpt", ["seccomp=unconfined"]),
    ("PortBindings", {"80/tcp": [{"HostIp": "127.0.0.1", "HostPort": "8080"}]}),
    ("VolumesFrom", ["other"]),
    ("Binds", ["named:/data"]),
    ("Binds", ["FOLDER/outside:/data"]),
    ("Binds", ["FOLDER/allowed/../outside:/data"]),
    ("Binds", ["FOLDER/allowed/link:/data"]),
    ("Binds", ["FOLDER/allowed/link/inner:/data"]),
    ("Binds", ["FOLDER/allowed-too:/data"]),
    ("Mounts", [{"Type": "bind", "Source": "FOLDER/allowed/../outside", "Target": "/data"}]),
    ("Mounts", [{"Type": "bind", "Source": "FOLDER/allowed/link", "Target": "/data"}]),
    ("FieldOfTheFuture", True),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("host")
    for name in ("allowed", "allowed-too", "outside/inner"):
        (made / name).mkdir(parents=True)
    (made / "allowed/link").symlink_to(made / "outside")
    return made


@pytest.fixture(scope="module")
def server(engine, folder):
    policy = f"limits: {{timeout: 60s}}\ndocker: {{folders: ['{folder}/allowed']}}"
    with socket_server(engine, "runc", "--pool=0", policy=policy) as started:
        yield started


def spellings(field, value):
    """Returns the ways in which Docker would read the field from a body, as members of JSON."""
    member = f'"{field}": {json.dumps(value)}'
    harmless = f'"{field}": {json.dumps(type(value)())}'

    def renamed(name):
        return f'"{name}": {json.dumps(value)}'

    return {
        "plain": f'"HostConfig": {{{member}}}',
        "lower case": f'"hostconfig": {{{renamed(field.lower())}}}',
        "upper case": f'"HOSTCONFIG": {{{renamed(field.upper())}}}',
        "a long s": f'"HoſtConfig": {{{renamed(field.replace("s", "ſ"))}}}',
        "twice, first": f'"HostConfig": {{{member}, {harmless}}}',
        "twice, last": f'"HostConfig": {{{harmless}, {member}}}',
        "twice, in two cases": f'"HostConfig": {{{renamed(field.lower())}, {harmless}}}',
        "in the first of two objects": f'"HostConfig": {{{member}}}, "HostConfig": {{}}',
        "in the last of two objects": f'"HostConfig": {{}}, "hostConfig": {{{member}}}',
        "top level": member,
        "top level, in lower case": renamed(field.lower()),
        "top level and inside": f'{member}, "HostConfig": {{{harmless}}}',
    }


@pytest.mark.parametrize("field, value", NEVER_GIVEN, ids=str)
def test_what_a_sandbox_never_has_is_refused_in_every_spelling(server, folder, field, value):
    starts, refusals = server.audited("start"), len(server.audited("refused"))
    bodies = spellings(field, value)
    for spelling, members in bodies.items():
        body = f'{{"Image": "{IMAGE}", "Cmd": ["true"], {members}}}'.replace("FOLDER", str(folder))
        reply = server.call("POST", "/containers/create", body.encode())
        assert reply.status == 403, (spelling, reply.body)
        named = "HostConfig" if "two objects" in spelling else field
        assert named.casefold() in reply.body["message"].casefold(), (spelling, reply.body)
    assert server.containers() == []
    assert server.audited("start") == starts
    assert len(server.audited("refused")) == refusals + len(bodies)


def test_a_privileged_exec_is_refused(client):
    container = client.containers.run(IMAGE, "sleep 300", detach=True)
    assert "Privileged" in refusal(403, container.exec_run, "touch /tmp/ran", privileged=True)
    assert container.exec_run("ls /tmp") == (0, b"")


def test_the_body_of_a_start_changes_nothing(server, client):
    # Old versions of Docker took a HostConfig here.
    container = server.create("grep", "CapEff", "/proc/self/status")
    server.call("POST", f"/v1.23{container}/start", {"Privileged": True, "CapAdd": ["ALL"]})
    server.call("POST", f"{container}/start")
    server.call("POST", f"{container}/wait")
    assert b"CapEff:\t0000000000000000\n" in server.call("GET", f"{container}/logs?stdout=1").body


@pytest.mark.parametrize(
    "body, status, words",
    [
        (b"{", 400, "JSON"),
        (b"[]", 400, "object"),
        (b'{"Cmd": ["true"]}', 400, "Image"),
        (b'{"Image": "mayfly/python"}', 400, "no command"),
        (b'{"Image": "mayfly/python", "Cmd": 7}', 400, "Cmd"),
        (f'{{"Image": "{REGISTRY}/other", "Cmd": "true"}}'.encode(), 403, "docker.images"),
        (b'{"Image": "mayfly/python", "Cmd": "true"' + b" " * (1 << 20) + b"}", 400, "1MiB"),
    ],
    ids=["cut", "list", "no-image", "no-command", "wrong-type", "other-image", "too-large"],
)
def test_a_bad_body_gets_an_error_that_names_the_cause(server, body, status, words):
    reply = server.call("POST", "/containers/create", body)
    assert reply.status == status and words in reply.body["message"], reply.body
    assert server.containers() == []


def test_lowered_fields_give_warnings_which_the_audit_log_has_too(server, client):
    asked = {"Memory": 8 << 30, "NanoCpus": 64 * 10**9, "PidsLimit": 9999, "Runtime": "kata",
             "NetworkMode": "backend"}
    body = {"Image": IMAGE, "Cmd": ["id", "-u"], "User": "root", "HostConfig": asked}
    created = server.call("POST", "/containers/create", body).body
    named = sorted(warning.split()[0] for warning in created["Warnings"])
    assert named == sorted(["User", *(f"HostConfig.{field}" for field in asked)])

    container = client.containers.get(created["Id"])
    container.start()
    assert (container.wait()["StatusCode"], container.logs()) == (0, b"65534\n")
    line, start, result = (server.audited(event)[-1] for event in ("container", "start", "result"))
    assert (line["container"], line["caller"]) == (container.id, "uid:0")
    assert line["warnings"] == created["Warnings"]
    assert (start["container"], start["args"]) == (container.id, ["id", "-u"])
    assert (result["id"], result["stdout"]["text"]) == (start["id"], "65534\n")
    assert server.mayfly.call("audit", "verify", server.audit_log).returncode == 0


def test_only_the_sockets_user_and_group_can_connect(engine):
    with socket_server(engine, "runc", "--pool=0") as server:
        assert stat.filemode(server.folder.joinpath("docker.sock").stat().st_mode) == "srw-rw----"
        with pytest.raises(PermissionError):
            DockerApi(server.path, {}, ANN).call("GET", "/_ping")
        assert server.as_user(ANN).call("GET", "/_ping").body == b"OK"


def events_so_far(api):
    connection = api.open("GET", f"/events?since=1&until={time.time():.6f}")
    return [json.loads(line) for line in connection.getresponse()]


@pytest.mark.parametrize("stranger", [BOB, 0], ids=["another-user", "root"])
def test_one_user_never_sees_anothers_containers(server, client, stranger):
    ann, other = server.as_user(ANN), server.as_user(stranger)
    container = ann.start("sleep", "300", name="job")
    container_id = container.removeprefix("/containers/")
    exec_path = ann.create_exec(container, "touch", "/tmp/ran")

    calls = [
        ("GET", "/json", None),
        ("GET", "/logs?stdout=1", None),
        ("GET", "/archive?path=/tmp", None),
        ("PUT", "/archive?path=/tmp", pack({"planted": b""})),
        ("POST", "/attach?stream=1&stdout=1", None),
        ("POST", "/exec", {"Cmd": ["true"]}),
        ("POST", "/resize?h=1&w=1", None),
        *(("POST", f"/{call}", None) for call in ("start", "wait", "stop", "kill")),
        ("DELETE", "?force=1", None),
    ]
    for reference in (container_id, container_id[:12], "job"):
        for method, path, body in calls:
            reply = other.call(method, f"/containers/{reference}{path}", body)
            assert reply.status == 404
            assert reply.body == {"message": f"No such container: {reference}"}
    assert other.call("GET", f"{exec_path}/json").status == 404
    assert other.call("POST", f"{exec_path}/start", {}).status == 404
    assert other.containers() == [] and other.call("GET", "/info").body["Containers"] == 0
    assert container_id in [event["id"] for event in events_so_far(ann)]
    assert container_id not in [event["id"] for event in events_so_far(other)]

    # The name is free for the other user, and then means that user's container.
    other.create("true", name="job")
    assert other.call("DELETE", "/containers/job").status == 204
    assert ann.execute("/containers/job", "ls", "/tmp") == (0, b"", b"")
    assert server.audited("start")[-1]["caller"] == f"uid:{ANN}"
    assert ann.call("DELETE", "/containers/job?force=1").status == 204
