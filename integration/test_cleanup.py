"""No container stays, and none is removed that is still someone's."""

import contextlib
import os
import signal
import socket
import subprocess
import threading
import time

import pytest

from forking import children_of
from harness import MAYFLY, Mayfly, wait_until

# The `mayfly` fixture fails any test that leaves a container.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_removes_the_container_before_mayfly_exits(mayfly, engine, number):
    with mayfly.sleeper() as process:
        process.send_signal(number)
        assert process.wait(15) == 128 + number
        assert engine.containers() == []


def test_a_failed_start_leaves_nothing(mayfly, proxy):
    mayfly.env["DOCKER_HOST"] = proxy.address
    proxy.rules["/start"] = lambda exchange: exchange.reply(500, {"message": "no luck"})
    assert "no luck" in mayfly.error()["message"]


@pytest.mark.parametrize("late", [False, True])
def test_a_create_whose_reply_was_lost_leaves_nothing(mayfly, proxy, late):
    statuses = []

    def lose_the_reply(exchange):
        if late:
            exchange.client.shutdown(socket.SHUT_RDWR)
            time.sleep(0.5)
        statuses.append(exchange.fetch()[0])

    mayfly.env["DOCKER_HOST"] = proxy.address
    proxy.rules["/containers/create"] = lose_the_reply
    assert mayfly.error()["code"] == "engine_unreachable"
    assert 201 in statuses


def kill_at(mayfly, proxy, call, act):
    """Runs mayfly and kills it at the call, once `act` has dealt with that."""
    reached = threading.Event()

    def rule(exchange):
        act(exchange)
        process.kill()
        reached.set()

    proxy.rules[call] = rule
    process = subprocess.Popen([MAYFLY, "run", "--policy", mayfly.policy(), "-c", "pass"],
                               env={**mayfly.env, "DOCKER_HOST": proxy.address},
                               stdin=subprocess.DEVNULL)
    assert process.wait(30) == -signal.SIGKILL and reached.wait(30)


@pytest.mark.parametrize("cleaner", ["sweep", "next run"])
@pytest.mark.parametrize("call, done", [
    ("/containers/create", True), ("GET .*/containers/mayfly.*/json", False), ("HEAD", False),
    ("/attach", False), ("/start", False), ("/start", True), ("/wait", False)])
def test_killed_at_any_step_it_is_cleaned_up_after(mayfly, engine, proxy, call, done, cleaner):
    def let_the_engine_act_if_done(exchange):
        if done:
            exchange.fetch()

    kill_at(mayfly, proxy, call, let_the_engine_act_if_done)
    started = (call, done) in [("/start", True), ("/wait", False)]
    # A container that has started goes by itself.
    if not started:
        assert engine.containers("status=created")
    if cleaner == "sweep":
        assert mayfly.call("sweep").returncode == 0
    else:
        assert mayfly.output("print(1)") == "1\n"
    assert engine.containers() == []


def test_the_sweep_takes_only_what_nobody_can_own(mayfly, engine):
    def create(name, expires):
        labels = ["-l", "mayfly.owner=other-boot/1/1/1", "-l", f"mayfly.expires={expires}"]
        return engine.docker("create", "--name", name, *(labels if expires else []),
                             "mayfly/python", "true")

    with mayfly.sleeper() as living:
        others = [create("mayfly-unlabelled", None), create("committed-from-ours", 1),
                  create("mayfly-of-another-host", int(time.time()) + 600)]
        kept = set(engine.containers())
        create("mayfly-expired", 1)
        assert b"removed mayfly-expired" in mayfly.call("sweep", "--all").stdout
        assert set(engine.containers()) == kept and len(kept) == 4
    assert living.returncode == 0
    engine.docker("rm", *others)


def test_the_volume_survives_first_runs_at_once_and_a_prune(mayfly, engine):
    assert mayfly.output("print(1)") == "1\n"
    assert "mayfly-supervisor" in engine.docker("volume", "ls")
    engine.docker("volume", "prune", "-f", "--filter=label=mayfly.volume")
    mayfly.call("sweep", "--all")
    assert "mayfly-supervisor" not in engine.docker("volume", "ls")
    command = [MAYFLY, "run", "--policy", mayfly.policy(), "-c"]
    runs = [subprocess.Popen([*command, f"print({n})"], env=mayfly.env, stdout=subprocess.PIPE,
                             stdin=subprocess.DEVNULL) for n in range(8)]
    assert [int(run.communicate()[0]) for run in runs] == list(range(8))


def test_the_volume_survives_a_kill_while_it_is_filled(mayfly, proxy):
    def fill_half(exchange):
        exchange.body = exchange.body[:len(exchange.body) // 2]
        exchange.fetch()

    mayfly.call("sweep", "--all")
    kill_at(mayfly, proxy, "PUT", fill_half)
    assert mayfly.output("print(1)") == "1\n"


def processes_of(container):
    found = subprocess.run(["pgrep", "--full", container], stdout=subprocess.PIPE, text=True)
    return found.stdout.split()


def test_a_hung_gvisor_sandbox_does_not_outlive_its_engine(new_engine, tmp_path):
    engine = new_engine()
    engine.build_image("python")
    with Mayfly(engine, "runsc", tmp_path).spawn("print('up')\nwhile True: pass", "") as process:
        assert process.stdout.readline() == b"up\n"
        [container] = engine.containers()
        sentry = engine.pid_of(container)
        # The guest's threads are the sentry's grandchildren. gVisor cannot end one that is stopped.
        threads = [thread for stub in children_of(sentry) for thread in children_of(stub)]
        assert threads
        for thread in threads:
            os.kill(thread, signal.SIGSTOP)
        process.kill()
    assert processes_of(container)
    engine.stop()
    wait_until(lambda: not processes_of(container), 2)


def test_a_sandbox_that_ends_while_it_is_removed_ends_once_for_the_engine(faulty, engine, proxy):
    """Docker may keep listing a removed container if it has handled the container's end twice."""
    def end_the_sandbox_first(exchange):
        # It also ends by itself once mayfly has closed its stream.
        with contextlib.suppress(ProcessLookupError):
            os.kill(supervisor, signal.SIGKILL)
        exchange.forward()

    since = time.time()
    containers = []
    for _ in range(20):
        with faulty.sleeper() as process:
            [container] = engine.containers()
            containers.append(container)
            supervisor = engine.pid_of(container)
            proxy.rules["DELETE"] = end_the_sandbox_first
            process.terminate()
            process.wait(15)
            proxy.rules.clear()
        assert not engine.containers()
    ended = engine.docker("events", f"--since={since}", f"--until={time.time()}",
                          "--filter=event=die", "--format={{.Actor.ID}}")
    assert ended.split() == containers
