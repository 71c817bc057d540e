"""Sums up the parts of a soak, and judges them."""

import collections
import statistics

from soak.plan import POLICIES
from soak.replies import SLOW_ENGINE

# How much a measure of the idle server may grow within a part: by a factor, and then by an amount.
# Each policy's backend keeps up to four idle connections, and the allocator keeps some memory.
ALLOWED_GROWTH = {"MiB": (1.1, 1), "descriptors": (1, 8), "threads": (1, 2)}
# On a busy host, the engine can be too slow without any fault. If that happens to a greater share
# of a runtime's operations, it could hide a hang of mayfly's own.
ALLOWED_SLOW_SHARE = 0.01


def ends_of(part, measure):
    """Returns the medians of the first and of the last third of a part's samples."""
    values = [sample[measure] for sample in part["samples"]]
    third = max(1, len(values) // 3)
    return statistics.median(values[:third]), statistics.median(values[-third:])


def growth_in(part):
    found = []
    for measure, (factor, amount) in ALLOWED_GROWTH.items():
        early, late = ends_of(part, measure)
        if late > early * factor + amount:
            found.append(f"{measure} went from {early} to {late}")
    return found


def print_outcomes(outcomes):
    totals = sum(outcomes.values(), collections.Counter())
    print(f"{'':28}{'all':>8}", *(f"{policy:>10}" for policy in POLICIES))
    for name, total in totals.most_common():
        print(f"{name:28}{total:8}", *(f"{outcomes[policy][name]:10}" for policy in POLICIES))


def report(parts):
    """Prints the figures and the checks, and returns whether all checks hold."""
    events = collections.Counter()
    outcomes = {policy: collections.Counter() for policy in POLICIES}
    for number, part in enumerate(parts, 1):
        events.update(part["events"])
        for policy, counts in part["outcomes"].items():
            outcomes[policy].update(counts)
        ends = [f"{measure} %g to %g" % ends_of(part, measure) for measure in ALLOWED_GROWTH]
        print(f"part {number}: {part['operations']} operations in {part['seconds']} s",
              f"with the program {part['program']};", ", ".join(ends))
    for name, count in events.items():
        print(f"{count:6} times: {name}")
    print_outcomes(outcomes)

    def from_all(field):
        return [part[field] for part in parts if part[field]]

    objections = {
        "every reply is right": from_all("wrong"),
        "most operations of each runtime gave a result": [
            policy for policy, counts in outcomes.items() if counts["right"] <= counts.total() / 2
        ],
        "the engine was seldom too slow without a fault": [
            policy
            for policy, counts in outcomes.items()
            if counts[SLOW_ENGINE] > counts.total() * ALLOWED_SLOW_SHARE
        ],
        "every reply is in the audit log": from_all("unlogged"),
        "the audit log's chain is whole": from_all("broken chain"),
        "nothing is left": from_all("left"),
        "memory, descriptors and threads are flat": [
            growth for part in parts for growth in growth_in(part)
        ],
    }
    for check, found in objections.items():
        print(f"FAILS  {check}: {str(found)[:2000]}" if found else f"holds  {check}")
    return not any(objections.values())
