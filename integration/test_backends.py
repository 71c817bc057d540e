"""What the backends without Docker refuse, fall back to and clean up after."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import threading
import time

import pytest

from backends import CGROUPS, UNIFIED, with_file, without_new_threads
from forking import keeper_of
from harness import BUILD, IMAGES, MAYFLY, PROGRAMS, ROOT, wait_until
from serving import Server
from test_pool import READY

LIMITS = "waive: [memory, swap, cpus, processes]"


def test_a_user_with_no_cgroups_must_waive_each_limit(on_backend):
    backend = on_backend("rootless")
    backend.drop_root()
    error = backend.error()
    assert error["code"] == "limit_unenforceable" and "waive: [memory]" in error["fix"]
    assert "processes" in backend.error(policy="waive: [memory, swap, cpus]")["message"]
    result = backend.run("print(1)", LIMITS)
    assert (result["stdout"], len(result["warnings"])) == ("1\n", 4)
    with backend.sleeper(LIMITS) as process:
        process.kill()
    wait_until(lambda: not backend.leftovers())


@pytest.mark.parametrize("runtime", ["runc", "firejail", "qemu-emulated"])
def test_what_needs_root_says_so(on_backend, runtime):
    error = on_backend("rootless").error(policy=f"runtime: {runtime}")
    assert error["code"] == "runtime_missing" and "needs root" in error["message"]


def test_firejail_asks_for_the_admins_consent_and_edits_nothing(on_backend):
    backend = on_backend("bubblewrap")
    config = backend.folder / "closed.config"
    config.write_text("# chroot yes\nchroot no\n")
    backend.program[:0] = with_file(config, "/etc/firejail/firejail.config")
    ok, checks = backend.doctor("runtime: firejail")
    assert not ok and "`chroot yes`" in checks["runtime"]["fix"]
    assert backend.error(policy="runtime: firejail")["code"] == "runtime_missing"
    assert config.read_text() == "# chroot yes\nchroot no\n"


@pytest.mark.parametrize("name", ["oci-runc", "containerd-runc", "docker-runc", "podman-runc"])
def test_nothing_falls_back_unless_the_policy_lists_it(on_backend, name):
    backend = on_backend(name)
    assert backend.error(policy="runtime: kata")["code"] == "runtime_missing"
    result = json.loads(
        backend.cli("--json", "-c", "", policy="runtime: [kata, bubblewrap]").stdout
    )
    assert result["runtime"] == "bubblewrap" and "for development" in result["warnings"][0]


def test_a_fault_of_an_engine_that_has_answered_is_no_reason_to_fall_back(on_backend, proxy):
    backend = on_backend("docker-runc")
    backend.env["DOCKER_HOST"] = proxy.address
    policy = "runtime: [runc, bubblewrap]"
    proxy.rules["/containers/create"] = lambda exchange: None
    assert backend.error(policy=policy)["retryable"]
    proxy.rules.clear()
    with Server(backend, "--pool=0", policy=policy) as server:
        assert server.run("")["runtime"] == "runc"
        with proxy.absent():
            reply = server.post({"code": ""})
            assert (reply.status, reply.body.get("retryable")) == (503, True)
            assert server.call("GET", "/readyz").status == 503
        assert server.run("")["runtime"] == "runc"


def test_an_engine_that_is_down_is_no_reason_to_fall_back(on_backend):
    backend = on_backend("docker-runc")
    assert backend.call("image", "import", "mayfly/python").returncode == 0
    policy = "runtime: [runc, bubblewrap]"
    path = backend.folder / "down.sock"
    backend.env["DOCKER_HOST"] = f"unix://{path}"
    assert backend.run("", policy)["runtime"] == "bubblewrap"
    with socket.socket(socket.AF_UNIX) as left_by_a_crash:
        left_by_a_crash.bind(str(path))
    error = backend.error(policy=policy)
    assert (error["code"], error["retryable"]) == ("engine_unreachable", True)


def test_a_fallback_from_fork_lasts_where_user_namespaces_are_refused(on_backend):
    backend = on_backend("bubblewrap")
    (backend.folder / "root").mkdir()
    # The kernel refuses a user namespace to a process in a chroot, though no setting says so.
    enter = 'mount --rbind / "$0" && exec chroot "$0" "$@"'
    backend.program[:0] = ["unshare", "--mount", "sh", "-c", enter, str(backend.folder / "root")]
    with Server(backend, "--pool=0", policy="runtime: [fork, bubblewrap]") as server:
        # The server looks for its first choice again while this run sleeps.
        assert server.run("import time; time.sleep(3)")["runtime"] == "bubblewrap"
        assert server.run("")["runtime"] == "bubblewrap"


@pytest.mark.parametrize("name", ["docker-runc", "bubblewrap"])
def test_a_pull_holds_up_no_other_language_and_its_failure_is_told(on_backend, proxy, name):
    backend = on_backend(name)
    backend.env["DOCKER_HOST"] = proxy.address
    released = threading.Event()

    def refuse_late(exchange):
        released.wait(60)
        exchange.reply(500, {"message": "pull rate limit"})

    proxy.rules["/images/create"] = refuse_late
    # There are more waiting runs than places for launches.
    waiting = 4 * os.cpu_count() + 2
    policy = "languages: {javascript: {image: test/absent}}"
    with Server(backend, "--pool=0", f"--max-running={waiting + 1}", policy=policy) as server:
        request = {"language": "javascript", "code": ""}
        callers = [server.open("POST", "/v1/runs", request) for _ in range(waiting)]
        server.wait_for("mayfly_running", waiting)
        assert server.run("print(1)")["stdout"] == "1\n"
        assert server.metric("mayfly_errors_total") == 0
        released.set()
        for caller in callers:
            assert "pull rate limit" in json.load(caller.getresponse())["message"]


def test_the_pool_leaves_a_fallback_once_the_first_choice_is_there(on_backend, proxy):
    backend = on_backend("docker-runc")
    assert backend.call("image", "import", "mayfly/python").returncode == 0
    backend.env["DOCKER_HOST"] = proxy.address
    with contextlib.ExitStack() as stack:
        with proxy.absent():
            policy = "runtime: [runc, bubblewrap]"
            server = stack.enter_context(Server(backend, "--pool=2", policy=policy))
            assert server.run("")["runtime"] == "bubblewrap"
            server.wait_for(READY, 2)
        wait_until(lambda: len(backend.engine.containers("status=running")) == 2)
        assert server.run("")["runtime"] == "runc"


@pytest.mark.parametrize("name", ["docker-runc", "bubblewrap"])
def test_a_sandbox_is_removed_when_mayfly_can_start_no_thread(on_backend, name):
    backend = on_backend(name)
    # In a sanitized build, the check for leaks at exit needs a new thread of its own.
    backend.env["ASAN_OPTIONS"] = "detect_leaks=0"
    with backend.sleeper() as process, without_new_threads(process.pid):
        process.stdin.close()
        assert process.wait(60) == 0


def test_doctors_inspection_changes_no_cgroup(on_backend):
    def cgroups_made():
        return [*CGROUPS.glob(f"{'' if UNIFIED else '*/'}{backend.folder.name}/**/mayfly")]

    backend = on_backend("rootless")
    # With no image, there is no trial run.
    absent = ", ".join(f"{language}: {{image: test/absent}}" for language in IMAGES)
    _, checks = backend.doctor(f"languages: {{{absent}}}")
    assert checks["cgroups"]["status"] == "ok" and cgroups_made() == []
    assert backend.doctor()[0] and cgroups_made()


def test_qemu_is_never_emulated_unasked(on_backend):
    backend = on_backend("bubblewrap")
    (backend.folder / "cpuinfo").write_text("flags: fpu\n")
    backend.program[:0] = with_file(backend.folder / "cpuinfo", "/proc/cpuinfo")
    error = backend.error(policy="runtime: qemu")
    assert error["code"] == "runtime_missing" and "KVM" in error["message"]


def test_a_runtime_that_the_engine_has_registered_passes_through(new_engine, on_backend):
    backend = on_backend("docker-runc")
    runtimes = {"runtimes": {"vendor": {"path": "runc"}}}
    engine = new_engine("--config", json.dumps(runtimes))
    engine.build_image("python")
    backend.env.update(engine.env)
    result = backend.run("print(1)", "runtime: vendor")
    assert (result["runtime"], result["stdout"], engine.containers()) == ("vendor", "1\n", [])


def test_podman_has_its_default_runtime_alone(on_backend):
    backend = on_backend("podman-runc")
    error = backend.error(policy="runtime: runsc")
    assert error["code"] == "runtime_missing" and "--engine oci" in error["fix"]
    assert backend.run("print(1)", "runtime: [runsc, runc]")["runtime"] == "runc"
    assert backend.doctor()[1]["engine"]["detail"].startswith("Podman")


@pytest.mark.parametrize(
    "facts", [{"CgroupDriver": "none"}, {"Rootless": True, "CgroupVersion": "1"}]
)
def test_a_rootless_engine_with_no_cgroups_is_refused(runc, proxy, facts):
    runc.env["DOCKER_HOST"] = proxy.address
    proxy.edit_reply("/info", lambda info: info.update(facts))
    error = runc.error()
    assert error["code"] == "limit_unenforceable" and "rootless" in error["message"]


@pytest.mark.parametrize("name", ["containerd-runsc", "oci-runsc", "bubblewrap"])
def test_doctor_tries_a_sandbox(on_backend, name):
    ok, checks = on_backend(name).doctor()
    assert ok and checks["sandbox"]["status"] == "ok"
    assert checks["cgroups"]["detail"].startswith("v2" if UNIFIED else "v1")
    assert checks["runtime"]["status"] == ("warning" if name == "bubblewrap" else "ok")


@pytest.mark.parametrize(
    "name", ["containerd-runc", "oci-runc", "oci-runsc", "bubblewrap", "firejail"]
)
def test_the_sweep_takes_a_sandbox_whose_keeper_died_too_and_no_other(on_backend, name):
    backend = on_backend(name)
    with backend.sleeper() as living:
        kept = set(backend.leftovers())
        with backend.spawn("print('up')\nwhile True: pass") as process:
            assert process.stdout.readline() == b"up\n"
            process.send_signal(signal.SIGSTOP)
            os.kill(keeper_of(process), signal.SIGKILL)
            process.kill()
        assert set(backend.leftovers()) > kept
        assert b"sandboxes removed: 1" in backend.call("sweep").stdout
        assert set(backend.leftovers()) == kept
    assert living.returncode == 0


def test_a_guest_that_stops_its_supervisor_goes_all_the_same(on_backend):
    backend = on_backend("oci-runsc")
    code = (
        "import os, signal, time; print('up'); time.sleep(0.3); os.kill(1, signal.SIGSTOP)\n"
        "while True: pass"
    )
    with backend.spawn(code) as process:
        assert process.stdout.readline() == b"up\n"
        time.sleep(1)
        process.kill()
    wait_until(lambda: not backend.leftovers())


def test_a_keeper_outlasts_sigterm(on_backend):
    with on_backend("bubblewrap").sleeper() as process:
        os.kill(keeper_of(process), signal.SIGTERM)
        time.sleep(0.3)
    assert process.returncode == 0


def test_the_mount_that_newer_gvisor_makes_is_removed(on_backend):
    backend = on_backend("oci-runsc")
    backend.replace_program(
        "runsc",
        'touch "$2/null-netns" && mount --bind /dev/null "$2/null-netns" &&\n'
        f'exec {PROGRAMS}/usr/bin/runsc "$@"',
    )
    assert backend.output("print(1)") == "1\n" and backend.leftovers() == []


def test_the_sweep_needs_no_docker_and_the_cache_no_umask(on_backend):
    backend = on_backend("bubblewrap")
    backend.program[:0] = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'umask 0; mount -t tmpfs run /run; exec "$@"',
        "sh",
    ]
    backend.env = {"PATH": os.environ["PATH"], "MAYFLY_CACHE": str(backend.folder / "new")}
    assert backend.call("sweep", "--engine=oci").returncode == 0
    done = backend.call("sweep")
    assert done.returncode == 0 and b"no containers are swept" in done.stderr


@pytest.mark.parametrize("runtime", ["runc", "runsc"])
def test_a_server_outlives_a_restart_of_containerd(new_engine, on_backend, runtime):
    backend = on_backend(f"containerd-{runtime}")
    containerd = new_engine("--kind", "containerd")
    backend.use_containerd(containerd)
    with Server(backend, "--pool=0") as server:
        session = server.session()
        containerd.stop()
        assert server.call("GET", "/readyz").status == 503
        assert server.post({"code": ""}).body["code"] == "engine_unreachable"
        session.call("DELETE")
        wait_until(lambda: not backend.sandboxes(), 30)
        containerd.start()
        assert server.run("print(1)")["stdout"] == "1\n"
    assert backend.call("sweep").returncode == 0


@pytest.mark.slow
def test_a_server_tries_a_removal_again_that_containerd_missed(new_engine, on_backend):
    backend = on_backend("containerd-runc")
    containerd = new_engine("--kind", "containerd")
    backend.use_containerd(containerd)

    def records():
        return set(containerd.ctr("containers", "list", "-q").split())

    with Server(backend, "--pool=0") as server:
        session = server.session()
        missed = records()
        containerd.stop()
        session.call("DELETE")
        wait_until(lambda: not backend.sandboxes(), 30)
        containerd.start()
        assert len(missed) == 1 and records() == missed
        living = server.session()
        # The server sweeps once a minute. The owner of both containers lives.
        wait_until(lambda: records().isdisjoint(missed), 90)
        assert living.value("1 + 1") == "2"


@pytest.mark.parametrize("name", ["docker-runc", "oci-runc", "bubblewrap"])
def test_a_changed_spec_can_be_launched(on_backend, name):
    backend = on_backend(name)
    env = {**backend.env, "MAYFLY_TEST_POLICY": backend.policy()}
    done = subprocess.run(
        [BUILD / "tests/launch_tests", "--gtest_filter=Launch.*"],
        env=env, capture_output=True, text=True, timeout=300,
    )
    assert done.returncode == 0 and "[  PASSED  ] 1 test" in done.stdout, done.stdout


def use_a_cache_of_group(backend, group, mode):
    cache = backend.folder / "open"
    cache.mkdir()
    cache.chmod(mode)
    os.chown(cache, 0, group)
    backend.env["MAYFLY_CACHE"] = str(cache)


@pytest.mark.parametrize("mode", [0o757, 0o775])
def test_a_cache_that_others_could_change_is_refused(on_backend, mode):
    backend = on_backend("bubblewrap")
    use_a_cache_of_group(backend, 54321, mode)
    assert backend.error()["code"] == "cache_unusable"


def test_a_cache_that_is_open_to_a_further_group_of_the_user_is_used(on_backend):
    backend = on_backend("bubblewrap")
    use_a_cache_of_group(backend, 54321, 0o775)
    backend.program = ["setpriv", "--groups=54321", *backend.program]
    assert backend.cli("-c", "print(1)").stdout == b"1\n"


def test_explain_prints_the_oci_spec_with_no_engine():
    spec = json.loads(
        subprocess.check_output(
            [MAYFLY, "explain", "--engine=oci", "--runtime=runc", "--json"], env={}, cwd=ROOT
        )
    )
    assert spec["root"]["readonly"] and spec["process"]["noNewPrivileges"]
    assert spec["linux"]["resources"]["memory"] == {"limit": 256 << 20, "swap": 256 << 20}
    assert {"type": "network"} in spec["linux"]["namespaces"]
