"""`checkpoint: true`: under gVisor, each sandbox is restored with its imports done."""

import pytest

from harness import cases, check_case, wait_until
from serving import Server
from test_fork import ANALYSIS
from test_grading import Grader, check_that_no_trace_is_found
from test_isolation import HOG
from test_programs import LOOKS
from test_verify import verify

RESTORED = "languages: {python: {checkpoint: true}}"
DRAWS = """
import os, random, ssl, draws_numbers as module
module.notes.write(b', used')
print(open('/tmp/notes').read(), os.listdir('/workspace'), hash('seed'))
open('trace', 'w').close()
print(random.random(), module.generator.random(), ssl.RAND_bytes(12).hex(), os.urandom(12).hex())
"""


@pytest.fixture
def gvisor(on_backend):
    return on_backend("oci-runsc")


def restoring(policy):
    return policy.replace("preload:", "checkpoint: true, preload:")


def test_each_sandbox_is_a_fresh_copy_with_new_random_numbers(gvisor, preloading):
    with Server(gvisor, "--pool=0", policy=restoring(preloading("draws_numbers"))) as server:
        results = [server.run(DRAWS) for _ in range(3)]
        assert server.run(HOG)["status"] == "memory_limit"
        session = server.session()
        assert (session.value("x = 6"), session.value("x * 7")) == (None, "42")
    found, numbers = zip(*(result["stdout"].splitlines() for result in results))
    # The common hash seed shows that they come from one checkpoint.
    assert len(set(found)) == 1 and found[0].startswith("imported, used [] ")
    assert len({number for line in numbers for number in line.split()}) == 12
    assert not any(result["warnings"] for result in results)


def test_a_restored_python_looks_like_one_that_has_just_started(gvisor):
    assert gvisor.output(LOOKS, RESTORED, args=["a"]) == gvisor.output(LOOKS, args=["a"])


def test_a_failed_import_is_named(gvisor, preloading):
    error = gvisor.error(policy=restoring(preloading("no_such_module")))
    assert error["code"] == "preload_failed" and "no_such_module" in error["message"]


def test_the_checkpoint_goes_with_a_killed_mayfly(gvisor):
    with Server(gvisor, "--pool=0", policy=RESTORED) as server:
        server.run("")
        assert list(gvisor.cache.glob("sandboxes/*/checkpoint/*"))
        server.process.kill()
    wait_until(lambda: not gvisor.leftovers())


def test_elsewhere_the_result_says_that_it_has_no_effect(on_backend):
    (warning,) = on_backend("bubblewrap").run("", RESTORED)["warnings"]
    assert "`checkpoint` has no effect" in warning and "--engine oci" in warning


@pytest.mark.slow
def test_the_cases_a_grade_and_verify_hold(gvisor):
    with Server(gvisor, "--pool=2", policy=RESTORED) as server:
        for case in cases():
            check_case(server.run(**case["request"]), case["expect"])
        check_that_no_trace_is_found(Grader(server))
    report, _ = verify(gvisor, f"{RESTORED}\nlimits: {{memory: 100m, cpus: 0.5}}", "--slo=1m")
    assert report["ok"], report


@pytest.mark.slow
def test_more_scratch_folders_and_the_allowlist_work(gvisor, site):
    code = (
        "import os, urllib.request\nprint(os.listdir('/new')); open('/new/f', 'w')\n"
        f"print(urllib.request.urlopen('http://{site.address}/').status)"
    )
    policy = f"filesystem: {{scratch: {{/new: 1m}}}}\nnetwork: {{allow: ['{site.address}']}}"
    with Server(gvisor, "--pool=0", policy=f"{RESTORED}\n{policy}") as server:
        assert [server.run(code)["stdout"] for _ in range(2)] == ["[]\n200\n"] * 2


@pytest.mark.slow
def test_numpy_pandas_and_matplotlib_work_in_each_copy(gvisor, data_analysis):
    policy = data_analysis.replace("    preload:", "    checkpoint: true\n    preload:")
    with Server(gvisor, "--pool=0", policy=policy) as server:
        results = [server.run(ANALYSIS) for _ in range(3)]
    assert all("image/png" in result["results"][0] for result in results)
    assert len({number for result in results for number in result["stdout"].split()[2:]}) == 9
