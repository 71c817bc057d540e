"""Programs that other sandboxes got wrong."""

import pytest

from harness import cases, check_case


@pytest.mark.parametrize("case", cases())
def test_case_gives_its_expected_result(mayfly, case):
    check_case(mayfly.run(**case["request"]), case["expect"])
