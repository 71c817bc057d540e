"""Where each suite is, and how it is pointed at the server."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from client_suites.rig import URL

CHECKS = Path(__file__).resolve().parent / "checks"

SDK = "E2B/packages/python-sdk"
NEWEST_SDK = "E2B-newest/packages/python-sdk"
INTERPRETER = "code-interpreter/python"
COMMON_SDK_MODULES = ("attrs", "dateutil", "dockerfile_parse", "h2", "httpx", "packaging", "rich",
                      "typing_extensions", "wcmatch")
SDK_MODULES = (*COMMON_SDK_MODULES, "google.protobuf")
NEWEST_SDK_MODULES = (*COMMON_SDK_MODULES, "connectrpc", "protobuf", "pyqwest")


def e2b_variables(key: str) -> dict[str, str]:
    return {"E2B_API_URL": URL, "E2B_SANDBOX_URL": URL, "E2B_API_KEY": key,
            "E2B_VALIDATE_API_KEY": "false"}


def smolagents_variables(key: str) -> dict[str, str]:
    return {**e2b_variables(key), "RUN_ALL": "1", "HF_HUB_OFFLINE": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1"}


def judge0_variables(key: str) -> dict[str, str]:
    headers = json.dumps({"X-Auth-Token": key})
    return {"JUDGE0_CE_ENDPOINT": URL, "JUDGE0_CE_AUTH_HEADERS": headers,
            "JUDGE0_EXTRA_CE_ENDPOINT": f"{URL}/extra-ce", "JUDGE0_EXTRA_CE_AUTH_HEADERS": headers,
            # Without these, the fixtures for the hosted services give no client.
            "JUDGE0_CLOUD_CE_AUTH_HEADERS": headers, "JUDGE0_CLOUD_EXTRA_CE_AUTH_HEADERS": headers,
            "JUDGE0_RAPID_API_KEY": "unused", "JUDGE0_ATD_API_KEY": "unused"}


def verl_variables(_key: str) -> dict[str, str]:
    return {"SANDBOX_FUSION_URL": f"{URL}/run_code"}


@dataclass(frozen=True)
class Suite:
    """Its paths are relative to FOLDER, except for `tests`, which is relative to `directory`."""

    name: str
    directory: str
    tests: str
    # The folders that the clients are imported from.
    sources: tuple[str, ...]
    # What the Python must have, beside pytest.
    modules: tuple[str, ...]
    variables: Callable[[str], dict[str, str]]
    # The checkout of E2B's SDK, for a suite that calls E2B's routes.
    sdk: str = ""
    # Importing the data packages takes most of a sandbox's start, so few suites have that done.
    preloads: bool = False
    plugins: tuple[str, ...] = ()
    # How many tests run side by side.
    workers: int = 1
    seconds_per_test: int = 120

    def images(self) -> tuple[str, ...]:
        return ("code-interpreter",) if self.sdk else ("python", "gcc")

    def policy(self, e2b_policy: str, runtime: str) -> dict[str, object]:
        policy: dict[str, object] = {"version": 1, "runtime": runtime}
        if not self.sdk:
            images = {"python": {"image": "mayfly/python"}, "cpp": {"image": "mayfly/gcc"}}
            return {**policy, "languages": images}
        if not self.preloads:
            policy["languages"] = {"python": {"preload": []}}
        return {**policy, "extends": e2b_policy}


SUITES = {suite.name: suite for suite in [
    Suite("code-interpreter", INTERPRETER, "tests/sync", sources=(SDK, INTERPRETER),
          modules=(*SDK_MODULES, "pytest_asyncio"), variables=e2b_variables, sdk=SDK,
          preloads=True, workers=3),
    Suite("e2b", SDK, "tests/sync/sandbox_sync", sources=(SDK,),
          modules=(*SDK_MODULES, "pytest_asyncio"), variables=e2b_variables, sdk=SDK, workers=4),
    Suite("e2b-newest", NEWEST_SDK, "tests/sync/sandbox_sync", sources=(NEWEST_SDK,),
          modules=(*NEWEST_SDK_MODULES, "pytest_asyncio"), variables=e2b_variables, sdk=NEWEST_SDK,
          workers=4),
    Suite("judge0", "judge0-python", "tests", sources=("judge0-python/src",),
          modules=("dotenv", "httpx", "pydantic"), variables=judge0_variables,
          plugins=("judge0_addresses",), workers=2),
    Suite("smolagents", "smolagents", "tests/test_remote_executors.py::TestE2BExecutorIntegration",
          sources=("smolagents/src", SDK, INTERPRETER),
          modules=(*SDK_MODULES, "docker", "dotenv", "huggingface_hub", "jinja2", "PIL",
                   "requests"),
          variables=smolagents_variables, sdk=SDK, workers=2),
    Suite("openai-agents", "openai-agents-python", str(CHECKS / "openai_example.py"),
          sources=("openai-agents-python/src", SDK, INTERPRETER),
          modules=(*SDK_MODULES, "griffe", "mcp", "openai", "pydantic", "requests", "websockets"),
          variables=e2b_variables, sdk=SDK, workers=2),
    Suite("verl", "verl", "tests/utils/reward_score/reward_score/test_sandbox_fusion_on_cpu.py",
          sources=("verl",), modules=("requests",), variables=verl_variables,
          plugins=("verl_without_trainer",), workers=2),
    Suite("verl-overload", "verl", str(CHECKS / "verl_overload.py"), sources=("verl",),
          modules=("requests",), variables=verl_variables, plugins=("verl_without_trainer",),
          seconds_per_test=400),
]}
