"""200 callers score right solutions at once, with verl's own code and its default timeouts.

On two cores the work takes far longer than the 30 seconds for which verl waits for a reply.
"""

import collections
import os
from concurrent.futures import ThreadPoolExecutor

from verl.utils.reward_score.sandbox_fusion import compute_score

CALLERS = 200
SLOW_CALLERS = 8
QUICK_CPU_SECONDS = 0.3
# This is well within verl's 10 seconds on a whole core, but not on a quarter of one.
SLOW_CPU_SECONDS = 3.5
MEMORY_MIB = 1024

COMPLETION = """```python
import time
end = time.process_time() + {seconds}
while time.process_time() < end:
    pass
print(2 * int(input()))
```"""


def score(number: int) -> str:
    """Returns verl's name for the outcome, which is "success" if the solution got its reward."""
    seconds = SLOW_CPU_SECONDS if number < SLOW_CALLERS else QUICK_CPU_SECONDS
    cases = {"inputs": [str(number)], "outputs": [str(2 * number)]}
    reward, details = compute_score(os.environ["SANDBOX_FUSION_URL"], None, MEMORY_MIB,
                                    COMPLETION.format(seconds=seconds), cases)
    return "success" if reward == 1 else str(details[0].get("status"))


def test_every_right_solution_gets_its_reward() -> None:
    with ThreadPoolExecutor(CALLERS) as callers:
        outcomes = dict(collections.Counter(callers.map(score, range(CALLERS))))
    print(outcomes)
    assert outcomes == {"success": CALLERS}
