"""`mayfly lint` and `mayfly schema` from the command line."""

import json
import os
import re
import subprocess

import jsonschema
import pytest
import yaml

from harness import BUILD, MAYFLY, ROOT, shared
from linting import lint

BAD = "services:\n  a:\n    privileged: true\n    environment: {DB_PASSWORD: hunter2}\n"


def names(done, severity="error"):
    """Lists the file, line and rule name of each finding with that severity."""
    return sorted(
        (os.path.basename(found["file"]), found["line"], found["name"])
        for found in json.loads(done.stdout)["findings"]
        if found["severity"] == severity
    )


def test_public_compose_files_have_exactly_these_errors():
    assert names(lint(shared("data/compose"), "--format=json")) == [
        ("awesome-plex.yaml", 5, "host-namespace"),
        ("awesome-traefik-golang.yaml", 10, "docker-socket"),
        ("awesome-wireguard.yaml", 21, "system-mount"),
        ("awesome-wireguard.yaml", 22, "system-mount"),
        ("piston.yaml", 8, "privileged"),
        ("ragflow-sandbox.yaml", 8, "privileged"),
        ("ragflow-sandbox.yaml", 12, "docker-socket"),
        ("snekbox.yaml", 5, "privileged"),
    ]


@pytest.mark.parametrize("policy", ["default", "strict"])
def test_shipped_policies_and_their_create_bodies_are_clean(policy):
    assert lint(f"policies/{policy}.yaml", "--fail-on=warning").returncode == 0
    body = subprocess.check_output([MAYFLY, "explain", "--json", "--policy", policy], text=True)
    assert lint("-", "--fail-on=warning", "--baseline", policy, input=body).returncode == 0


def test_exit_codes(tmp_path):
    web = "services: {web: {image: nginx, ports: ['80:80']}}"
    (tmp_path / "chart.yaml").write_text("{{ not yaml")
    (tmp_path / "package.json").write_text('{"version": "1.0.0", "name": "x"}')
    assert lint("-", input=web).returncode == 0
    assert lint("-", "--fail-on=warning", input=web).returncode == 1
    assert lint(tmp_path / "chart.yaml").returncode == 1
    for arguments in (
        [tmp_path],
        [],
        ["absent.yaml"],
        ["-", "--format=xml"],
        ["--running"],
        ["--what"],
        ["-", "--baseline=absent"],
        ["-", "--baseline=strict", "--service=typo"],
    ):
        assert lint(*arguments, input=web).returncode == 2, arguments
    assert "CIS 5.5" in lint("--explain", "MF001").stdout


@pytest.mark.parametrize("format", ["text", "json", "sarif", "github"])
def test_a_secret_is_never_printed(format):
    for text in (
        BAD,
        BAD + "  broken: [\n",
        "services: {a: {environment: {DB_PASSWORD: hunter2}}}",
        "version: 1\nenv: {A_TOKEN: hunter2, 1B: x}",
        "version: 1\nenv: [A_TOKEN=hunter2]",
    ):
        done = lint("-", "--format", format, "--baseline=strict", input=text)
        assert done.returncode == 1 and "hunter2" not in done.stdout + done.stderr


def test_each_format_places_the_finding(tmp_path):
    (tmp_path / "a, b%.yaml").write_text(BAD, encoding="utf-16", newline="\r\n")
    shown = {
        format: lint(".", "--format", format, cwd=tmp_path).stdout
        for format in ("text", "github", "sarif")
    }
    assert (
        "3:17: error: service 'a' is privileged [MF001 privileged]\n"
        "        privileged: true\n                    ^\n" in shown["text"]
    )
    assert "::error file=a%2C b%25.yaml,line=3,col=17,title=MF001 privileged::" in shown["github"]
    (run,) = json.loads(shown["sarif"])["runs"]
    (result,) = [result for result in run["results"] if result["level"] == "error"]
    assert result["locations"] == [
        {
            "physicalLocation": {
                "artifactLocation": {"uri": "a%2C%20b%25.yaml"},
                "region": {"startLine": 3, "startColumn": 17, "endLine": 3, "endColumn": 21},
            }
        }
    ]
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]


def test_running_containers_and_inspect_output(runc, engine):
    with runc.sleeper():
        assert (
            runc.call("lint", "--running", "--fail-on=warning", "--baseline=default").returncode
            == 0
        )
    loose = engine.docker("run", "-d", "--pid=host", "mayfly/python", "sleep", "30")
    try:
        for done in (
            runc.call("lint", "--running", "--format=json"),
            lint("-", "--format=json", input=engine.docker("inspect", loose)),
        ):
            assert [name for _, _, name in names(done)] == ["host-namespace"]
    finally:
        engine.docker("rm", "-f", loose)


def test_the_hook_takes_compose_files_and_policies_and_no_other_yaml():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    wanted = ["compose.yaml", "app/docker-compose.prod.yml", "mayfly.yaml", "policies/strict.yaml"]
    others = [".github/workflows/mayfly.yml", "app/.mayfly-lint.yaml", "mkdocs.yml"]
    assert wanted == [
        path
        for path in wanted + others
        if re.search(hook["files"], path) and not re.search(hook["exclude"], path)
    ]


def test_the_hook_and_the_action_fail_a_bad_file(tmp_path):
    (tmp_path / "compose.yaml").write_text(BAD)
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    step = action["runs"]["steps"][-1]
    env = {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    for variable, expression in step["env"].items():
        # Each expression has the form "${{ inputs.NAME }}".
        input_name = expression.split(".")[1].strip(" }")
        env[variable] = action["inputs"][input_name]["default"]
    for command, words in (
        ([*hook["entry"].split(), "compose.yaml"], "compose.yaml:3:17"),
        (["bash", "-ec", step["run"]], "::error file=compose.yaml,line=3"),
    ):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 1 and words in done.stdout


def mutations(value):
    """Yields copies of the value, each with one part made wrong or one unknown key added."""
    yield from (None, "not valid!", -1, [[]], {"?": {}})
    if isinstance(value, dict):
        yield {**value, "Unknown key": 1}
        for key in value:
            for wrong in mutations(value[key]):
                yield {**value, key: wrong}
    if isinstance(value, list) and value:
        for wrong in mutations(value[0]):
            yield [wrong, *value[1:]]


def test_the_schema_agrees_with_the_loader(tmp_path):
    schema = json.loads(subprocess.check_output([MAYFLY, "schema"]))
    jsonschema.Draft7Validator.check_schema(schema)
    sample = yaml.safe_load((ROOT / "tests/samples/policy-v1.yaml").read_text())
    sample["scan"] = "off"
    sample["filesystem"]["scratch"] = {"/sandbox": "64MiB"}
    sample["docker"] = {"images": ["python:3.*-slim"], "folders": ["/srv/work"]}
    del sample["extends"]  # Only the loader can know whether a file exists.
    policies = [
        sample,
        *(yaml.safe_load(path.read_text()) for path in ROOT.glob("policies/*")),
        *mutations(sample),
    ]
    verdicts = set()
    for policy in policies:
        (tmp_path / "p.yaml").write_text(json.dumps(policy))
        loaded = subprocess.run(
            [MAYFLY, "explain", "--policy", tmp_path / "p.yaml"], capture_output=True
        )
        verdicts.add(loaded.returncode)
        assert jsonschema.Draft7Validator(schema).is_valid(policy) == (loaded.returncode == 0), (
            loaded.stderr,
            policy,
        )
    assert verdicts == {0, 125}


def test_an_extended_compose_file_that_does_not_decode_is_named(tmp_path):
    (tmp_path / "base.yaml").write_bytes("services:\n  a: {}\n# café\n".encode("latin-1"))
    compose = "services: {b: {extends: {file: base.yaml, service: a}}}"
    (tmp_path / "compose.yaml").write_text(compose)
    done = lint("compose.yaml", cwd=tmp_path)
    assert done.returncode == 1
    assert "cannot read 'base.yaml' at line 3: it is not valid UTF-8" in done.stdout
