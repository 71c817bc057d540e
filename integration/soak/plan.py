"""Which jobs the callers do, and in which order."""

from collections import namedtuple

# How often each is picked. Each policy has the name of its runtime.
POLICIES = {"runc": 21, "runsc": 7, "bubblewrap": 20, "fork": 52}
ON_DOCKER = ("runc", "runsc")
KINDS = {
    "good": 36,
    "failing": 10,
    "memory": 3,
    "output": 3,
    "timeout": 3,
    "cancelled": 4,
    "session": 7,
    "grade": 8,
    "process": 6,
    "tool": 6,
    "container": 10,
    "execs": 4,
}
# An operation is one piece of code that is sent to be run. The other kinds have one.
OPERATIONS = {"session": 3, "execs": 2}


class Job(namedtuple("Job", "kind policy number")):
    """The number is the job's own, and goes into its code, so that no other job's reply fits."""

    @property
    def operations(self):
        return OPERATIONS.get(self.kind, 1)


def pick(dice, weights):
    return dice.choices(list(weights), weights.values())[0]


def plan(dice, first, operations):
    """Yields jobs that have exactly so many operations, with numbers from `first` on."""
    number, end = first, first + operations
    while number < end:
        job = Job(pick(dice, KINDS), pick(dice, POLICIES), number)
        if number + job.operations <= end:
            yield job
            number += job.operations
