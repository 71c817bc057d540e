"""Runs the jobs while the faults come, and then judges what is left."""

import collections
import hashlib
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import audit_events
from soak.jobs import Caller, plan
from soak.rig import Rig

CALLERS = 8
ROUNDS = 10
FAULTS = [Rig.restart_the_engine, Rig.stall_the_socket, Rig.cut_the_socket, Rig.fill_the_disk]


class Tally:
    def __init__(self):
        self.outcomes, self.faults = collections.Counter(), collections.Counter()
        self.results, self.lock = {}, threading.Lock()

    def record(self, outcome, result=None):
        with self.lock:
            self.outcomes[outcome] += 1
            if result:
                self.results[result["id"]] = (
                    result["status"],
                    hashlib.sha256(result["stdout"].encode()).hexdigest(),
                )


def run_round(rig, jobs, faults, dice, tally):
    """Each fault comes once the job that the dice pick has ended."""
    with ThreadPoolExecutor(CALLERS) as callers:
        done = [
            callers.submit(lambda job: Caller(rig.server.port, tally.record).do(*job), job)
            for job in jobs
        ]
        for place, fault in zip(
            sorted(dice.sample(range(len(jobs)), len(faults))), dice.sample(faults, len(faults))
        ):
            done[place].result()
            fault(rig, dice.uniform(1, 8))
            tally.faults[fault.__name__.replace("_", " ")] += 1
        for job in done:
            job.result()


def main(runs=10_000, seed=1):
    dice, tally, samples, start = random.Random(seed), Tally(), [], time.monotonic()
    jobs = list(plan(dice, runs))
    with Rig() as rig:
        for number in range(ROUNDS):
            # One process lives through the later rounds, so that a leak in it would show.
            kills = [Rig.kill_mayfly] * (3 if number < 3 else 0)
            run_round(rig, jobs[number::ROUNDS], FAULTS + kills, dice, tally)
            samples.append(rig.measure())
            print(
                f"round {number + 1}: {samples[-1][0]} MiB, {samples[-1][1]} descriptors",
                flush=True,
            )
        rig.stop_server()
        left = rig.leftovers()
        logged = {
            line["id"]: (line["status"], line["stdout"]["sha256"])
            for line in audit_events(rig.log, "result")
        }
        chain = rig.cli.call("audit", "verify", rig.log)
    print(f"{runs} runs with seed {seed} in {time.monotonic() - start:.0f} s")
    for name, count in [*tally.faults.items(), *tally.outcomes.most_common()]:
        print(f"{count:6} {name}")
    memory, descriptors = zip(*samples[3:])
    checks = {
        "every reply is right": not any(name.startswith("WRONG") for name in tally.outcomes),
        "most runs gave a result": len(tally.results) > runs / 2,
        "every result is in the audit log": tally.results.items() <= logged.items(),
        "the audit log's chain is whole": chain.returncode == 0,
        f"nothing is left {left or ''}": not left,
        "memory is flat": memory[-1] <= 1.1 * memory[0],
        # Each policy's backend keeps up to four idle connections.
        "descriptors are flat": descriptors[-1] <= descriptors[0] + 8,
    }
    for name, held in checks.items():
        print("holds " if held else "FAILS ", name)
    return all(checks.values())


sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
