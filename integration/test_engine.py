"""Finding the engine, pulling from it, and failing closed when it lacks or drops something."""

import hashlib
import json
import shutil
import subprocess
import time
import urllib.parse

import pytest

from harness import MAYFLY, ROOT, Mayfly

CREATE = "/containers/create"


@pytest.mark.parametrize(
    "policy, code, words",
    [
        ("limits: {memroy: 1g}", "invalid_policy", "test.yaml:3:10: unknown key 'memroy'"),
        ("runtime: kata", "runtime_missing", "kata"),
        (
            "languages: {python: {image: '127.0.0.1:1/absent'}}",
            "image_missing",
            "127.0.0.1:1/absent",
        ),
        ("languages: {python: {run: [python9, main.py]}}", "program_missing", "python9"),
        ("languages: {python: {preload: [absent]}}", "preload_failed", "absent"),
    ],
)
def test_what_is_missing_is_named(mayfly, policy, code, words):
    error = mayfly.error(policy=policy)
    assert error["code"] == code and words in error["message"]


def test_a_compiled_languages_runner_is_missing_only_if_no_compiler_could_make_it(mayfly):
    def policy(runner):
        steps = {"compile": ["sh", "-c", "cp main.sh program && chmod +x program"], "run": [runner]}
        language = {"image": "mayfly/python", "file": "main.sh", **steps}
        return f"languages: {{made: {json.dumps(language)}}}\nenv: {{PATH: '/workspace:/usr/bin'}}"

    for runner in "program", "./program", "/workspace/program":
        assert mayfly.output("#!/bin/sh\necho 1", policy(runner), language="made") == "1\n"
    error = mayfly.error("--language=made", "-c", "", policy=policy("/opt/java/bin/java"))
    assert error["code"] == "program_missing" and "/opt/java/bin/java" in error["message"]


def test_a_listed_fallback_is_used_with_a_warning(runc):
    result = runc.run("pass", "runtime: [kata, runc]")
    assert result["runtime"] == "runc" and "no kata" in result["warnings"][0]


def test_an_absent_engine_is_named(runc):
    runc.env["DOCKER_HOST"] = f"unix://{runc.folder}/absent.sock"
    error = runc.error()
    assert error["code"] == "engine_unreachable" and "absent.sock" in error["message"]
    assert runc.call("doctor").returncode == 1


@pytest.mark.parametrize("call", ["/_ping", "/info", CREATE, "/attach", "/start"])
def test_a_hung_engine_meets_a_deadline(faulty, proxy, call):
    proxy.rules[call] = lambda exchange: time.sleep(20)
    assert faulty.error("--engine-timeout", "1s", "-c", "pass")["code"] == "engine_timeout"


def test_another_architecture_is_refused(faulty, proxy):
    proxy.edit_reply("/info", lambda info: info.update(Architecture="s390x"))
    assert "s390x" in faulty.error()["message"]


def test_a_limit_that_the_host_lacks_needs_a_waiver(faulty, proxy):
    proxy.edit_reply("/info", lambda info: info.update(SwapLimit=False))
    assert faulty.error()["code"] == "limit_unenforceable"
    assert "swap" in faulty.run("pass", "waive: [swap]")["warnings"][0]


def test_a_warning_at_create_fails_closed(faulty, proxy):
    proxy.edit_reply(CREATE, lambda reply: reply.update(Warnings=["Limitation discarded."]))
    assert "Limitation discarded" in faulty.error()["message"]


@pytest.mark.parametrize(
    "key, value, code",
    [
        ("PidsLimit", None, "limit_unenforceable"),
        ("MemorySwap", -1, "limit_unenforceable"),
        ("NanoCpus", 0, "limit_unenforceable"),
        ("ReadonlyRootfs", False, "limit_unenforceable"),
        ("CapDrop", [], "sandbox_too_loose"),
    ],
)
def test_a_silently_dropped_setting_fails_closed(faulty, proxy, key, value, code):
    proxy.edit_request(CREATE, lambda body: body["HostConfig"].update({key: value}))
    assert faulty.error()["code"] == code


@pytest.mark.parametrize(
    "key, value",
    [
        ("SecurityOpt", ["no-new-privileges", "seccomp=unconfined"]),
        ("SecurityOpt", ["no-new-privileges", "apparmor=unconfined"]),
        ("SecurityOpt", ["no-new-privileges", 'seccomp={"defaultAction":"SCMP_ACT_ALLOW"}']),
        ("Devices", [{"PathOnHost": "/dev/null", "PathInContainer": "/dev/more",
                      "CgroupPermissions": "r"}]),
        ("DeviceCgroupRules", ["c 1:3 r"]),
        ("Tmpfs", {"/var/tmp": ""}),
        ("MaskedPaths", []),
        ("ReadonlyPaths", ["/proc/bus"]),
        ("Sysctls", {"kernel.shmmax": "1"}),
        ("UTSMode", "host"),
        ("UsernsMode", "host"),
        ("CgroupnsMode", "host"),
        ("GroupAdd", ["0"]),
    ],
)
def test_a_setting_that_a_proxy_adds_fails_closed(faulty, proxy, key, value):
    def loosen(body):
        settings = body["HostConfig"]
        settings[key] = {**settings[key], **value} if key == "Tmpfs" else value
        # The engine refuses a host name beside the host's UTS namespace.
        del body["Hostname"]

    # This run fills the supervisor's volume, which takes a create that must not be edited.
    faulty.output("pass")
    proxy.edit_request(CREATE, loosen)
    error = faulty.error()
    assert error["code"] == "limit_unenforceable" and key in error["message"]


def test_a_sandbox_that_dies_during_the_upload_is_no_verdict(faulty, proxy, engine):
    def kill_at_the_upload(data):
        if b"the upload" in data:
            engine.docker("kill", *engine.containers())

    proxy.rules["/attach"] = lambda exchange: exchange.forward(kill_at_the_upload)
    error = faulty.error("-c", "print('the upload')")
    assert (error["code"], error["retryable"]) == ("start_failed", True)


def test_the_engines_own_loopback_works_too(mayfly, proxy):
    mayfly.env["DOCKER_HOST"] = proxy.address
    proxy.edit_reply("/info", lambda info: info["Runtimes"]["runsc"].pop("runtimeArgs"))
    code = "import socket; print(socket.gethostbyname('localhost'), open('/etc/hosts').read() > '')"
    assert mayfly.output(code) == f"127.0.0.1 {mayfly.runtime == 'runsc'}\n"


def test_the_current_context_is_followed(runc, engine):
    meta = runc.folder / "contexts/meta" / hashlib.sha256(b"mine").hexdigest()
    meta.mkdir(parents=True)
    host = runc.env.pop("DOCKER_HOST")
    (meta / "meta.json").write_text(json.dumps({"Endpoints": {"docker": {"Host": host}}}))
    (runc.folder / "config.json").write_text('{"currentContext": "mine"}')
    runc.env["DOCKER_CONFIG"] = str(runc.folder)
    assert runc.output("print(1)") == "1\n"


def test_doctor_reports_each_part(runc):
    _, checks = runc.doctor("languages: {c: {image: test/absent}}")
    assert [checks[name]["status"] for name in ("engine", "cgroups", "sandbox")] == ["ok"] * 3
    assert checks["runtime"]["status"] == "warning" and "runsc" in checks["runtime"]["fix"]
    assert "docker pull test/absent" in checks["image c"]["fix"]


def test_an_image_is_pulled_with_progress(runc, engine):
    with engine.registry(runc.folder) as registry:
        name = f"{registry}/python"
        engine.docker("tag", "mayfly/python", name)
        engine.docker("push", name)
        engine.docker("rmi", name)
        done = runc.cli("-c", "print(1)", policy=f"languages: {{python: {{image: '{name}'}}}}")
        assert done.stdout == b"1\n" and f"pulling {name}".encode() in done.stderr
        error = runc.error(policy=f"languages: {{python: {{image: '{name}-private'}}}}")
        assert f"docker pull {name}-private" in error["fix"]


def test_a_pulls_progress_has_figures_and_is_throttled(faulty, proxy):
    # Docker 29 sends no "progress" text.
    events = [
        {"status": "Downloading", "id": "a1", "progressDetail": {"current": n, "total": 8 << 20}}
        for n in range(1 << 20, 2 << 20, 1 << 14)
    ]
    stream = "\n".join(map(json.dumps, [*events, {"error": "the end"}, {}]))
    proxy.rules["/images/create"] = lambda exchange: exchange.client.sendall(
        b"HTTP/1.0 200 OK\r\n\r\n" + stream.encode()
    )
    said = faulty.cli("-c", "", policy="languages: {python: {image: x/y}}").stderr.decode()
    assert "Downloading a1 1.0 of 8.0 MiB" in said and said.count("Downloading") < 5


@pytest.mark.parametrize("name", ["mayfly/absent", "docker.io/mayfly/absent:1"])
def test_a_name_under_mayfly_is_never_pulled(faulty, proxy, name):
    pulled = []

    def refuse(exchange):
        pulled.append(urllib.parse.unquote(exchange.head.split()[1].decode()))
        exchange.reply(404, {"message": "no such image"})

    proxy.rules["/images/create"] = refuse
    error = faulty.error(policy=f"languages: {{python: {{image: '{name}'}}}}")
    assert (error["code"], pulled) == ("image_missing", []) and "docker pull" not in error["fix"]
    faulty.error(policy=f"languages: {{python: {{image: ['{name}', x/y]}}}}")
    assert len(pulled) == 1 and "x/y" in pulled[0]


def test_an_image_for_another_platform_is_named(runc, engine):
    layer = bytes(1024)
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    config = {"os": "linux", "architecture": "s390x", "config": {}, "rootfs": layers}
    manifest = [{"Config": "config.json", "RepoTags": ["test/foreign:latest"], "Layers": ["layer"]}]
    image = runc.folder / "image"
    image.mkdir()
    (image / "layer").write_bytes(layer)
    (image / "config.json").write_text(json.dumps(config))
    (image / "manifest.json").write_text(json.dumps(manifest))
    engine.docker("load", "-i", shutil.make_archive(image, "tar", image))
    error = runc.error(policy="languages: {python: {image: test/foreign}}")
    assert error["code"] == "bad_image" and "linux/s390x" in error["message"]


def test_a_pull_that_fails_inside_a_200_is_an_error(faulty, proxy):
    proxy.rules["/images/create"] = lambda exchange: exchange.client.sendall(
        b'HTTP/1.0 200 OK\r\n\r\n{"status":"Pulling"}\n{"errorDetail":{"message":"disk full"}}\n'
    )
    assert "disk full" in faulty.error(policy="languages: {python: {image: x/y}}")["message"]


def test_tls_and_a_runtime_that_only_claims_to_be_gvisor(new_engine, tmp_path):
    def certificate(folder):
        folder.mkdir()
        subprocess.run(
            [
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "rsa:2048",
                "-nodes",
                "-days",
                "1",
                "-subj",
                "/CN=test",
                "-addext",
                "subjectAltName=IP:127.0.0.1",
                "-keyout",
                folder / "key.pem",
                "-out",
                folder / "cert.pem",
            ],
            check=True,
            capture_output=True,
        )
        (folder / "ca.pem").symlink_to("cert.pem")
        return str(folder)

    good, other = certificate(tmp_path / "good"), certificate(tmp_path / "other")
    local = f"{tmp_path.parent}/tls.sock"
    engine = new_engine(
        "--socket",
        local,
        "--config",
        json.dumps(
            {
                "hosts": [f"unix://{local}", "tcp://127.0.0.1:2376"],
                "tlsverify": True,
                "tlscacert": f"{good}/ca.pem",
                "tlscert": f"{good}/cert.pem",
                "tlskey": f"{good}/key.pem",
                "runtimes": {"runsc": {"path": "/var/lib/mayfly/programs/usr/sbin/runc"}},
            }
        ),
    )
    engine.env["DOCKER_HOST"] = f"unix://{local}"
    engine.build_image("python")
    assert "not gVisor" in Mayfly(engine, "runsc", tmp_path).error()["message"]

    def over_tls(folder):
        env = {
            "DOCKER_HOST": "tcp://127.0.0.1:2376",
            "DOCKER_TLS_VERIFY": "1",
            "DOCKER_CERT_PATH": folder,
        }
        return subprocess.run(
            [
                *engine.in_network(),
                MAYFLY,
                "run",
                "--policy",
                Mayfly(engine, "runc", tmp_path).policy(),
                "-c",
                "print(input())",
            ],
            env=env,
            input=b"z" * 900_000,
            capture_output=True,
        )

    assert over_tls(good).stdout == b"z" * 900_000 + b"\n"
    refused = over_tls(other)
    assert refused.returncode == 125 and b"certificate" in refused.stderr


def test_quickstart_uses_an_engine_without_gvisor_as_it_is(new_engine):
    engine = new_engine("--config", '{"runtimes": {}}')
    done = subprocess.run(
        [ROOT / "scripts/quickstart", "--offline"], env=engine.env, capture_output=True, text=True
    )
    assert done.stdout == "285\n" and "runsc install" in done.stderr
    assert engine.docker("images", "--format={{.Repository}}") == "mayfly/python"


def test_quickstart_starts_an_engine_where_none_answers(engine):
    # In a mount namespace of its own, no socket or private engine of this machine is seen.
    script = """
        mkdir -p /var/lib/mayfly/engine
        mount -t tmpfs none /run && mount -t tmpfs none /var/lib/mayfly/engine || exit
        trap 'scripts/engine stop /var/lib/mayfly/engine' EXIT
        scripts/quickstart --offline && build/mayfly run --json -c 'print(1)' | jq -r .runtime"""
    env = {
        name: value
        for name, value in engine.env.items()
        if name not in ("DOCKER_HOST", "XDG_RUNTIME_DIR")
    }
    done = subprocess.run(
        ["unshare", "--mount", "bash", "-c", script],
        cwd=ROOT,
        text=True,
        env={**env, "DOCKER_CONFIG": "/run"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    assert done.stdout == "285\nrunsc\n", done.stderr
    assert "needs root" in done.stderr and "To stop it" in done.stderr


def test_doctor_fails_a_policy_whose_image_was_never_built(runc):
    policy = runc.policy("languages: {python: {image: test/absent, packages: [a==1]}}")
    done = runc.call("doctor", "--policy", policy)
    assert done.returncode == 1 and b"mayfly image build" in done.stdout


def test_a_cut_stream_is_an_error_and_not_the_guests_doing(mayfly, proxy):
    mayfly.env["DOCKER_HOST"] = proxy.address
    with mayfly.sleeper() as process:
        proxy.cut()
        assert process.wait(30) == 125
