"""Engines and runtimes as hosts really have them: renamed, wrapped, stock, old or confined."""

import json
import os
import re
import shlex
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from conftest import leaving_nothing, private_engine
from fault_proxy import FaultProxy
from harness import PROGRAMS, ROOT, Mayfly, wait_until, write_script
from test_conformance import KERNEL_DOORS

CREATE = "/containers/create"
RUNSC = f"{PROGRAMS}/usr/bin/runsc"
# This script runs runc, after the jq filter in edit.jq has changed the container's OCI spec.
EDITING_RUNC = """
for argument; do
  if [ "$previous" = --bundle ]; then
    edited=$(jq -f "${0%/*}/edit.jq" "$argument/config.json") || exit
    printf %s "$edited" >"$argument/config.json"
  fi
  previous=$argument
done
exec runc "$@"
"""
NO_FILTER = "del(.linux.seccomp)"


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    return tmp_path_factory.mktemp("runtimes")


@pytest.fixture(scope="module")
def odd_engine(scripts):
    wrapper = f'exec {RUNSC} --network=none --ignore-cgroups "$@"'
    runtimes = {
        "hardened": {"path": write_script(scripts / "hardened", EDITING_RUNC)},
        "runsc": {"path": "/bin/false"},
        "runsc-mayfly": {"path": RUNSC, "runtimeArgs": ["--network=none"]},
        "runsc-flag": {"path": RUNSC, "runtimeArgs": ["--network=none", "--ignore-cgroups"]},
        "runsc-wrapped": {
            "path": write_script(scripts / "wrapped", wrapper),
            "runtimeArgs": ["--network=none"],
        },
    }
    with private_engine("--config", json.dumps({"runtimes": runtimes})) as started:
        started.build_image("python")
        yield started


@pytest.fixture
def odd(odd_engine, tmp_path):
    """The CLI under `hardened`, which is runc by another name."""
    yield from leaving_nothing(odd_engine, "hardened", tmp_path)


def test_runc_by_another_name_is_filtered_where_the_engine_has_no_filter(odd, scripts):
    (scripts / "edit.jq").write_text(NO_FILTER)
    assert odd.output(KERNEL_DOORS) == "2\n-1 True\n[] False\n"
    assert "sharing the host's kernel" in odd.doctor()[1]["runtime"]["detail"]


def test_a_runtime_that_is_declared_to_have_its_own_kernel_needs_no_filter(odd, scripts):
    (scripts / "edit.jq").write_text(NO_FILTER)
    assert odd.output(KERNEL_DOORS, "own_kernel: [hardened]").startswith("0\n")
    assert odd.error(policy="own_kernel: [runc]")["code"] == "invalid_policy"


def test_a_supervisor_that_can_no_longer_poll_exits(odd, scripts):
    (scripts / "edit.jq").write_text(NO_FILTER)
    code = "import resource; resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0)); print(1)"
    result = odd.run(code + "\nimport time; time.sleep(1)", "own_kernel: [hardened]")
    assert (result["status"], result["signal"]) == ("error", 9)


@pytest.mark.parametrize(
    "edit, code, words",
    [
        (".linux.maskedPaths = []", "sandbox_too_loose", "/proc/timer_list"),
        (".linux.readonlyPaths = []", "sandbox_too_loose", "/proc/sys"),
        ("del(.linux.resources.memory)", "limit_unenforceable", "memory"),
        ("del(.linux.resources.memory.swap)", "limit_unenforceable", "swap"),
    ],
)
def test_what_a_runtime_drops_is_seen_from_inside(odd, scripts, edit, code, words):
    (scripts / "edit.jq").write_text(edit)
    error = odd.error()
    assert error["code"] == code and words in error["message"]


def test_a_swap_limit_that_the_runtime_skips_can_be_waived(odd, scripts):
    (scripts / "edit.jq").write_text("del(.linux.resources.memory.swap)")
    result = odd.run("print(1)", "waive: [swap]")
    assert result["stdout"] == "1\n" and "swap" in result["warnings"][0]


@pytest.mark.parametrize("runtime", ["runsc-flag", "runsc-wrapped"])
def test_a_runsc_that_ignores_cgroups_needs_a_waiver(odd, runtime):
    policy = f"runtime: {runtime}\n"
    error = odd.error(policy=policy)
    assert error["code"] == "limit_unenforceable"
    ok, checks = odd.doctor(policy)
    assert not ok and "--ignore-cgroups" in json.dumps(checks)
    assert "cpus" in odd.error(policy=policy + "waive: [memory]")["message"]
    result = odd.run("print(1)", policy + "waive: [memory, cpus]")
    assert (result["stdout"], len(result["warnings"])) == ("1\n", 2)


def test_mayflys_own_runsc_entry_is_preferred(odd):
    result = odd.run("print(1)", "runtime: runsc")
    assert (result["runtime"], result["stdout"], result["warnings"]) == ("runsc", "1\n", [])


def test_the_advice_leaves_a_users_runsc_entry_alone(faulty, proxy):
    proxy.edit_reply("/info", lambda info: info["Runtimes"].pop("runsc"))
    advice = faulty.error(policy="runtime: runsc")["fix"]
    arguments = shlex.split(re.search(r"sudo runsc install (.*?) &&", advice)[1])
    theirs = {"path": "/opt/runsc", "runtimeArgs": ["--debug"]}
    config = faulty.folder / "daemon.json"
    config.write_text(json.dumps({"runtimes": {"runsc": theirs}}))
    subprocess.run([RUNSC, "install", "--config_file", config, *arguments], check=True)
    assert json.loads(config.read_text())["runtimes"] == {
        "runsc": theirs,
        "runsc-mayfly": {"path": RUNSC, "runtimeArgs": ["--network=none"]},
    }


@pytest.mark.parametrize("kind, runtime", [("docker", "runsc"), ("podman", "crun")])
def test_the_default_policy_runs_on_a_stock_engine(new_engine, tmp_path, kind, runtime):
    engine = new_engine("--kind", kind, "--stock")
    engine.build_image("python")
    mayfly = Mayfly(engine, runtime, tmp_path)
    created = []
    assert mayfly.call("run", "-c", "print(1)").stdout == b"1\n"
    with FaultProxy(engine.socket) as proxy:
        proxy.edit_request(CREATE, created.append)
        mayfly.env["DOCKER_HOST"] = proxy.address
        result = json.loads(mayfly.call("run", "--json", "-c", "print(1)").stdout)
    assert (result["runtime"], result["stdout"]) == (runtime, "1\n")
    assert len(created) == 1 and engine.containers() == []


def test_doctor_tells_what_a_stock_runsc_costs(faulty, proxy):
    proxy.edit_reply("/info", lambda info: info["Runtimes"]["runsc"].pop("runtimeArgs", None))
    check = faulty.doctor("runtime: runsc")[1]["gvisor network"]
    assert check["status"] == "warning" and "--runtime=runsc-mayfly" in check["fix"]


def test_podmans_runtime_is_read_and_not_assumed(on_backend, podman):
    backend = on_backend("podman-runc")
    with FaultProxy(podman.socket) as proxy:
        backend.env["DOCKER_HOST"] = proxy.address
        assert backend.output("print(1)") == "1\n"
        proxy.edit_reply("/libpod/containers/", lambda found: found.update(OCIRuntime="/bin/other"))
        error = backend.error()
    assert error["code"] == "limit_unenforceable" and '"other"' in error["message"]


def test_a_snap_starts_without_no_new_privileges_and_the_guest_has_it(faulty, proxy):
    options = []
    faulty.output("pass")
    proxy.edit_reply("/info", lambda info: info.update(DockerRootDir="/var/snap/docker/common"))
    proxy.edit_request(CREATE, lambda body: options.append(body["HostConfig"]["SecurityOpt"]))
    assert "NoNewPrivs:\t1" in faulty.output("print(open('/proc/self/status').read())")
    assert options[-1] == []
    assert "MAYFLY_NO_NEW_PRIVILEGES" in faulty.doctor()[1]["snap"]["fix"]


def test_under_selinux_the_label_is_off_for_gvisor_alone(mayfly, proxy):
    options = []
    mayfly.output("pass")
    mayfly.env["DOCKER_HOST"] = proxy.address
    proxy.edit_reply("/info", lambda info: info["SecurityOptions"].append("name=selinux"))
    proxy.edit_request(CREATE, lambda body: options.append(body["HostConfig"]["SecurityOpt"]))
    assert mayfly.output("print(1)") == "1\n"
    assert ("label=disable" in options[-1]) == (mayfly.runtime == "runsc")


def test_with_systemds_driver_a_kill_with_no_report_is_put_down_to_memory(runsc, proxy, engine):
    def as_the_kernel_does(sandbox):
        os.kill(engine.pid_of(sandbox), signal.SIGKILL)

    def killed(kill=as_the_kernel_does):
        with ThreadPoolExecutor() as caller:
            result = caller.submit(runsc.run, "open('up', 'w'); import time; time.sleep(9)")
            (sandbox,) = wait_until(lambda: engine.containers("status=running"))
            wait_until(lambda: "up" in engine.docker("exec", sandbox, "ls", "/workspace").split())
            kill(sandbox)
            return result.result()

    runsc.env["DOCKER_HOST"] = proxy.address
    assert killed()["status"] == "error"
    proxy.edit_reply("/info", lambda info: info.update(CgroupDriver="systemd"))
    result = killed()
    assert result["status"] == "memory_limit" and "likely cause" in result["warnings"][0]
    assert runsc.run("exit(137)")["status"] == "error"
    assert killed(lambda sandbox: engine.docker("kill", sandbox))["status"] == "error"


def test_doctor_names_a_runsc_that_is_too_old(faulty, proxy):
    old = write_script(faulty.folder / "runsc", "echo runsc version 0.0~20221219.0")
    proxy.edit_reply("/info", lambda info: info["Runtimes"]["runsc"].update(path=old))
    check = faulty.doctor("runtime: runsc")[1]["gvisor"]
    assert "20221219" in check["detail"] and "bookworm-backports" in check["fix"]


def test_a_bubblewrap_that_is_too_old_is_named(on_backend):
    backend = on_backend("bubblewrap")
    backend.replace_program("bwrap", '[ "$1" = --version ] && echo bubblewrap 0.6.1')
    error = backend.error()
    assert error["code"] == "runtime_missing" and "0.6.1" in error["message"]


def test_no_shipped_file_names_an_image_of_docker_hubs_mayfly():
    # mayfly itself never pulls such a name, and scripts/build-image makes them for it.
    made_here = {"mayfly/python", "mayfly/node", "mayfly/gcc", "mayfly/data-analysis",
                 "mayfly/code-interpreter"}
    patterns = ["*.md", "docs/*.md", "action.yml", ".github/**/*.yml", "packaging/**/*"]
    patterns += ["scripts/package", "scripts/test-install"]
    files = [path for pattern in patterns for path in ROOT.glob(pattern) if path.is_file()]
    found = {
        (str(path.relative_to(ROOT)), name)
        for path in files
        for name in re.findall(r"(?:[\s`=]|:-)(mayfly/[\w-]+)", path.read_text())
        if name not in made_here or path.suffix != ".md"
    }
    assert len(files) > 20 and found == set()
