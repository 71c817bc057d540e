"""A warm run is a cold run, only sooner."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SLOW_UNDER_RUNSC, Mayfly, wait_until
from serving import Server
from test_programs import LOOKS

READY = "mayfly_pool_ready"
LEAVE_TRACES = """
import builtins, os, random, subprocess
folders = ['/workspace', '/tmp', '/home/user', '/dev/shm']
print([os.listdir(folder) for folder in folders], sum(map(str.isdigit, os.listdir('/proc'))),
      hasattr(builtins, 'trace'), 'TRACE' in os.environ)
print(random.random(), hash('seed'))
for folder in folders:
    open(folder + '/trace', 'w').close()
builtins.trace = os.environ['TRACE'] = 'x'
subprocess.Popen(['sleep', '60'])
random.seed(1)
"""


def test_a_warm_interpreter_looks_like_a_cold_one(mayfly):
    policy = "languages: {python: {preload: [decimal]}}"
    cold = mayfly.output(LOOKS, policy, args=["x"])
    with Server(mayfly, "--pool=2", policy=policy) as server:
        server.wait_for(READY, 2)
        assert server.run(LOOKS, args=["x"])["stdout"] == cold and "'decimal'" in cold
        seeded = server.run("import sys; print(sys.flags.hash_randomization)",
                            env={"PYTHONHASHSEED": "0"})
        assert (seeded["warm"], seeded["stdout"]) == (True, "0\n")


@pytest.mark.parametrize("mayfly", SLOW_UNDER_RUNSC, indirect=True)
def test_nothing_passes_between_200_runs(mayfly):
    with Server(mayfly, policy="languages: {python: {preload: [random]}}") as server:
        server.wait_for(READY, 4)
        with ThreadPoolExecutor(3) as callers:
            results = list(callers.map(server.run, [LEAVE_TRACES] * 200))
    seen, dice = zip(*(result["stdout"].splitlines() for result in results))
    assert set(seen) == {"[[], [], ['.mayfly-code'], []] 2 False False"}
    assert len({result["sandbox_id"] for result in results}) == 200
    assert len({number for line in dice for number in line.split()}) == 400


def test_an_empty_pool_is_a_cold_start_and_other_languages_follow(runc):
    with Server(runc, "--pool=1") as server:
        assert not server.run("true", language="bash")["warm"]
        server.wait_for(READY, 2)
        assert server.run("true", language="bash")["warm"]


def test_only_a_sessions_sandbox_has_a_long_expiry(runc, engine):
    def minutes_left(sandbox):
        labels = json.loads(engine.docker("inspect", "-f{{json .Config.Labels}}", sandbox))
        return (int(labels["mayfly.expires"]) - time.time()) / 60

    with Server(runc, "--pool=1") as server:
        server.wait_for(READY, 1)
        assert [minutes_left(sandbox) < 15 for sandbox in engine.containers()] == [True]
        assert not server.session().run("1")["warm"]
        server.wait_for(READY, 2)
        result = server.session().run("1")
        assert result["warm"] and minutes_left(result["sandbox_id"]) > 60


def test_steady_traffic_in_one_language_does_not_keep_another_cold(runc):
    done = threading.Event()

    def call_bash():
        for _ in range(400):
            if not done.is_set():
                server.run("true", language="bash")

    with Server(runc, "--pool=6") as server, ThreadPoolExecutor(3) as callers:
        server.wait_for(READY, 6)
        calls = [callers.submit(call_bash) for _ in range(3)]
        try:
            time.sleep(2)
            warm = [server.run("pass")["warm"] for _ in range(6)]
            wait_until(lambda: server.run("pass")["warm"], 20)
        finally:
            done.set()
        for finished in calls:
            finished.result()
    assert all(warm)


def test_an_engines_error_does_not_make_sandboxes_stale(faulty, proxy, engine):
    asked = []

    def fail(exchange):
        asked.append(exchange)
        exchange.reply(500, {"message": "busy"})

    with Server(faulty, "--pool=2") as server:
        server.wait_for(READY, 2)
        pooled = set(engine.containers())
        proxy.rules["/info"] = fail
        engine.docker("tag", "mayfly/python", "test/unrelated")  # mayfly looks again at any image
        wait_until(lambda: len(asked) > 3)
        assert server.run("pass")["sandbox_id"] in pooled


def test_a_pull_does_not_hold_up_removal(faulty, proxy, engine):
    released = threading.Event()
    proxy.rules["/images/create"] = lambda exchange: released.wait(60)
    engine.docker("tag", "mayfly/python", "test/going")
    with Server(faulty, "--pool=2", policy="languages: {python: {image: test/going}}") as server:
        server.wait_for(READY, 2)
        engine.docker("rmi", "test/going")
        try:
            wait_until(lambda: not engine.containers())
        finally:
            released.set()


def test_dead_and_outdated_sandboxes_are_replaced(runc, engine):
    def replaced(old):
        wait_until(lambda: len(now := set(engine.containers())) == 2 and not now & set(old))
        server.wait_for(READY, 2)

    engine.derive_image("test/moving", "ENV EDITION=1")
    with Server(runc, "--pool=2", policy="languages: {python: {image: test/moving}}") as server:
        server.wait_for(READY, 2)
        engine.docker("kill", *(first := engine.containers()))
        replaced(first)
        second = engine.containers()
        engine.derive_image("test/moving", "ENV EDITION=2")
        replaced(second)
        result = server.run("import os; print(os.environ['EDITION'])")
        assert (result["warm"], result["stdout"]) == (True, "2\n")


def test_an_engine_restart_under_load_gives_errors_then_recovery(new_engine, tmp_path):
    engine = new_engine()
    engine.build_image("python")
    replies, calling = [], True

    def call():
        for _ in range(2000):
            if calling:
                replies.append(server.post({"code": "import time; time.sleep(0.3); print(7)"}))
                time.sleep(0.05)

    with Server(Mayfly(engine, "runc", tmp_path)) as server, ThreadPoolExecutor(4) as callers:
        calls = [callers.submit(call) for _ in range(4)]
        try:
            wait_until(lambda: len(replies) > 8)
            engine.stop()
            assert server.call("GET", "/readyz").status == 503
            engine.start()
            wait_until(lambda: replies[-1].status == 200)
        finally:
            calling = False
        for finished in calls:
            finished.result()
        server.wait_for(READY, 4)
        assert server.call("GET", "/readyz").status == 200
        wait_until(lambda: len(engine.containers()) == 4)
    assert {reply.body["stdout"] for reply in replies if reply.status == 200} == {"7\n"}
    failed = [reply for reply in replies if reply.status != 200]
    assert failed and all(reply.status == 503 and reply.body["retryable"] for reply in failed)
    assert engine.containers() == []


def test_kill_9_of_a_busy_server_leaves_nothing(mayfly, engine):
    with Server(mayfly) as server:
        server.wait_for(READY, 4)
        callers = [server.open("POST", "/v1/runs", {"code": "while True: pass"}) for _ in range(6)]
        server.wait_for("mayfly_running", len(callers))
        server.process.kill()
    killed = time.monotonic()
    time.sleep(3)  # for starts that the engine had under way
    wait_until(lambda: not engine.containers("status=running"), killed + 10 - time.monotonic())
    with Server(mayfly, "--pool=0"):
        wait_until(lambda: not engine.containers())
