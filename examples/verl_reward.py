"""A reward function for verl, which grades a model's Python code on a mayfly server.

Install clients/python where verl's workers run, start `mayfly serve`, and add these settings to
verl's command line:

    custom_reward_function.path=examples/verl_reward.py
    +custom_reward_function.reward_kwargs.url=http://127.0.0.1:8470

If the server needs a key, set MAYFLY_API_KEY for the workers. Use verl's `naive` reward manager:
its `prime` manager scores an exception as 0, which would punish the model for an outage.
"""

from __future__ import annotations

import json
import re
import textwrap
import time
from typing import Any, Mapping

from mayfly import Case, Client, Grade, MayflyError

LONGEST_RETRY_DELAY = 10.0
CODE_BLOCK = re.compile(r"``` *([^\s`]*)[^\n`]*\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
# Solutions in LeetCode's style use names such as List and deque without importing them.
CUSTOMARY_IMPORTS = """\
import bisect, collections, functools, heapq, itertools, math, re, string, sys
from bisect import bisect_left, bisect_right, insort
from collections import Counter, OrderedDict, defaultdict, deque
from functools import cache, lru_cache, reduce
from heapq import heapify, heappop, heappush
from itertools import accumulate, combinations, permutations, product
from math import ceil, floor, gcd, inf, sqrt
from typing import Any, Dict, List, Optional, Set, Tuple
"""


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: str | Mapping[str, Any],
    extra_info: Mapping[str, Any] | None = None,
    *,
    url: str = "http://127.0.0.1:8470",
    timeout: float = 5,
    retry_for: float = 240,
) -> float:
    """Returns the share of the ground truth's tests that the answer passes, from 0 to 1.

    `timeout` is the seconds for each test. A fault that lasts more than `retry_for` seconds raises
    MayflyError, and a malformed ground truth raises ValueError. Neither becomes a reward.
    """
    code = last_python_block(solution_str)
    truth = json.loads(ground_truth) if isinstance(ground_truth, str) else ground_truth
    tests = tests_in(truth, code)
    if not tests:
        raise ValueError(f"a ground truth of {data_source} has no tests")

    cases = [case for alternatives in tests for case in alternatives]
    grade = grade_with_retries(Client(url), with_imports(code), cases, timeout, retry_for)
    results = iter(grade.cases)
    passed = 0
    for alternatives in tests:
        own_results = [next(results) for _ in alternatives]
        passed += any(result.accepted for result in own_results)
    return passed / len(tests)


def last_python_block(answer: str) -> str:
    """Returns the answer's last block of Python code, or the whole answer if it has none."""
    blocks = CODE_BLOCK.findall(answer)
    python = [text for language, text in blocks if language.lower() in ("python", "python3", "py")]
    unlabelled = [text for language, text in blocks if not language]
    # A block in a list is indented as a whole.
    code = textwrap.dedent((python or unlabelled or [answer])[-1])
    # A model can write half of a surrogate pair, which UTF-8 cannot carry.
    return code.encode(errors="replace").decode()


def with_imports(code: str) -> str:
    # Nothing may come before an import from __future__.
    return code if "from __future__ import" in code else CUSTOMARY_IMPORTS + code


def tests_in(truth: Mapping[str, Any], code: str) -> list[list[Case]]:
    """Returns each test as a list of cases, of which one must be accepted."""
    if truth.get("assert_case"):
        return [[{"test": assertion}] for assertion in truth["assert_case"]]
    inputs = truth.get("inputs", [])
    outputs = truth.get("outputs", [])
    if len(inputs) != len(outputs):
        raise ValueError(f"a ground truth has {len(inputs)} inputs and {len(outputs)} outputs")
    pairs = zip(inputs, outputs)
    if not truth.get("fn_name"):
        return [[stdin_case(given, expected)] for given, expected in pairs]

    function = truth["fn_name"]
    if re.search(r"^class Solution\b", code, re.MULTILINE):
        function = f"Solution.{function}"
    return [call_cases(function, given, expected) for given, expected in pairs]


def stdin_case(given: Any, expected: Any) -> Case:
    return {"stdin": as_text(given), "expected_stdout": as_text(expected)}


def as_text(lines: Any) -> str:
    """A data set gives an input or an output either as one text or as a list of lines."""
    return "".join(f"{line}\n" for line in lines) if isinstance(lines, list) else str(lines)


def call_cases(function: str, given: Any, expected: Any) -> list[Case]:
    if isinstance(given, str):
        # Each line is the JSON of one argument, and the output is JSON too.
        given = [json.loads(line) for line in given.split("\n") if line.strip()]
        expected = json.loads(expected)
    # Some data sets wrap the value in a list of one, so verl's own grader takes either reading.
    may_be_wrapped = isinstance(expected, list) and len(expected) == 1
    readings = [expected, expected[0]] if may_be_wrapped else [expected]
    return [{"call": function, "arguments": given, "expected": value} for value in readings]


def grade_with_retries(
    client: Client, code: str, cases: list[Case], timeout: float, retry_for: float
) -> Grade:
    deadline = time.monotonic() + retry_for
    delay = 0.25
    while True:
        try:
            return client.grade(code, cases, compare="tokens", timeout=timeout)
        except MayflyError as error:
            if not error.retryable or time.monotonic() > deadline:
                raise
            time.sleep(max(delay, error.retry_after or 0))
            delay = min(2 * delay, LONGEST_RETRY_DELAY)
