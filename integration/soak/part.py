"""One part of the soak: a new rig, rounds of jobs under faults, and a look at what is left."""

import collections
import random
import time
from concurrent.futures import ThreadPoolExecutor

from soak import docker_jobs, http_jobs
from soak.events import Changes, Faults
from soak.plan import ON_DOCKER, POLICIES, Job, plan
from soak.replies import SLOW_ENGINE, Failed, Replies, Wrong
from soak.rig import Rig

CALLERS = 8
OPERATIONS_PER_ROUND = 1000
MIN_ROUNDS = 4
# mayfly is killed only in this share of the rounds. One process lives through the later ones, so
# that a leak in it would show.
SHARE_WITH_KILLS = 0.3
FAULTS = [
    Faults.restart_the_engine,
    Faults.stall_the_socket,
    Faults.cut_the_socket,
    Faults.fill_the_disk,
]
KILLS = [Faults.kill_mayfly] * 3
CHANGES = [
    Changes.reload_a_changed_policy,
    Changes.reload_a_changed_policy,
    Changes.reload_a_bad_policy,
    Changes.rotate_the_key,
    Changes.rotate_the_log,
]
# One job of each of these kinds makes a pool learn every kind of sandbox that the soak uses.
POOL_KINDS = ["good", "session", "grade", "tool", "container", "execs"]


def steps_of(rig, job):
    jobs = docker_jobs if job.kind in ("container", "execs") else http_jobs
    return getattr(jobs, job.kind)(rig, job)


class Part:
    def __init__(self, rig, dice):
        self.rig, self.dice = rig, dice
        self.faults, self.changes = Faults(rig), Changes(rig)
        self.replies, self.events = Replies(), collections.Counter()

    def do(self, job):
        began, left = time.monotonic(), job.operations
        try:
            for logged in steps_of(self.rig, job):
                left -= 1
                self.replies.count(job, "hung up" if job.kind == "cancelled" else "right")
                if logged:
                    self.replies.note_result(*logged)
            return
        except Failed as failure:
            self.judge(job, began, failure)
        except Wrong as wrong:
            self.replies.note_wrong(job, wrong)
        if left > 1:
            self.replies.count(job, "not sent", left - 1)

    def judge(self, job, began, failure):
        if self.faults.can_explain(job, began):
            self.replies.count(job, failure.outcome)
        elif job.policy in ON_DOCKER and "did not answer" in str(failure):
            self.replies.count(job, SLOW_ENGINE)
        else:
            self.replies.note_wrong(job, f"no fault explains {failure}")
            return
        if failure.code and not self.faults.was_broken("disk", began):
            self.replies.note_error(failure.code)
        # Otherwise the callers would use up their jobs during one outage.
        time.sleep(0.5)

    def scatter(self, events, jobs):
        """Pairs each event with a job after which it comes, in the order of the jobs."""
        places = sorted(self.dice.choices(range(len(jobs)), k=len(events)))
        return list(zip([jobs[place] for place in places], self.dice.sample(events, len(events))))

    def run_round(self, jobs, faults):
        def operate(changes, dice):
            for job, change in changes:
                job.result()
                change(self.changes, dice)

        with ThreadPoolExecutor(CALLERS) as callers, ThreadPoolExecutor(1) as operator:
            done = [callers.submit(self.do, job) for job in jobs]
            operators_dice = random.Random(self.dice.random())
            operating = operator.submit(operate, self.scatter(CHANGES, done), operators_dice)
            for job, fault in self.scatter(faults, done):
                job.result()
                fault(self.faults, self.dice.uniform(1, 8))
            for task in [*done, operating]:
                task.result()
        self.events.update(event.__name__.replace("_", " ") for event in faults + CHANGES)

    def measure(self):
        """Measures the server with the same pools each time. These jobs are not counted."""
        def fill_pools(policy):
            for kind in POOL_KINDS:
                # An earlier fault may still show.
                for attempts_left in reversed(range(20)):
                    try:
                        list(steps_of(self.rig, Job(kind, policy, 0)))
                        break
                    except Failed:
                        if not attempts_left:
                            raise
                        time.sleep(0.5)

        with ThreadPoolExecutor(len(POLICIES)) as callers:
            list(callers.map(fill_pools, POLICIES))
        return self.rig.measure()


def run_part(seed, first, operations):
    """Returns what happened, as a value that JSON can hold."""
    dice, began, samples = random.Random(f"{seed} {first}"), time.monotonic(), []
    jobs = list(plan(dice, first, operations))
    rounds = max(MIN_ROUNDS, operations // OPERATIONS_PER_ROUND)
    with Rig() as rig:
        part = Part(rig, dice)
        version = rig.program_hash()
        for number in range(rounds):
            has_kills = number < round(rounds * SHARE_WITH_KILLS)
            part.run_round(jobs[number::rounds], FAULTS + (KILLS if has_kills else []))
            sample = {} if has_kills else part.measure()
            if sample:
                samples.append(sample)
            print(f"round {number + 1} of {rounds} after {time.monotonic() - began:.0f} s:",
                  sample or "mayfly was killed", flush=True)
        rig.stop_server()
        chain = rig.cli.call("audit", "verify", *rig.log_files())
        return {
            "seed": seed,
            "operations": operations,
            "program": version,
            "seconds": round(time.monotonic() - began),
            "events": part.events,
            "outcomes": part.replies.outcomes,
            "samples": samples,
            "wrong": part.replies.wrong,
            "unlogged": part.replies.missing_from(rig.log_files()),
            "broken chain": chain.stderr.decode() if chain.returncode else "",
            "left": rig.leftovers(),
        }
