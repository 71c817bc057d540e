"""How `mayfly lint` finds a Compose project's files, and what it does with those it cannot read."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import MAYFLY, ROOT
from linting import HARDENED, lint, places, report, write_files

CASES_FILE = ROOT / "tests/samples/lint-cases.jsonl"
CASES = [json.loads(line) for line in CASES_FILE.read_text().splitlines()]
APP = "services:\n  app:" + HARDENED
PRIVILEGED = "services:\n  app:\n    image: a:1\n    privileged: true\n"
BY_VARIABLE = "services:\n  app:\n    image: a:1\n    privileged: ${PRIV}\n"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_confirmed_fault_gives_the_right_findings(case, tmp_path):
    write_files(tmp_path, case["files"])
    done = lint("--format=json", *case["args"], cwd=tmp_path)
    findings = json.loads(done.stdout)["findings"]
    names = {finding["name"] for finding in findings}
    expected = case["expect"]
    assert done.returncode == expected["exit"]
    assert names >= set(expected["finds"])
    assert not names & set(expected["not_finds"])
    if "finding_at" in expected:
        assert f"{expected['finding_at']} {expected['finds'][0]}" in places({"findings": findings})


def test_a_finding_names_the_variable_that_set_its_value(tmp_path):
    write_files(tmp_path, {"compose.yaml": BY_VARIABLE, ".env": "# on\nPRIV=true\n"})
    assert "  set by: PRIV at .env:2\n" in lint(".", cwd=tmp_path).stdout
    (finding,) = [f for f in report(tmp_path, ".")["findings"] if f["name"] == "privileged"]
    assert (finding["file"], finding["line"]) == ("compose.yaml", 4)
    assert finding["set_by"] == {"variable": "PRIV", "file": ".env", "line": 2}
    (run,) = json.loads(lint(".", "--format=sarif", cwd=tmp_path).stdout)["runs"]
    (result,) = [result for result in run["results"] if result["ruleId"] == "MF001"]
    assert result["relatedLocations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": ".env"},
        "region": {"startLine": 2},
    }


def test_the_environment_is_read_only_when_asked(tmp_path):
    write_files(tmp_path, {"compose.yaml": BY_VARIABLE, "prod.env": "PRIV=yes\n"})
    found = report(tmp_path, ".", env={"PRIV": "true"})
    assert places(found) == []
    assert places(found, name="unknown-value") == ["compose.yaml:4 unknown-value"]
    write_files(tmp_path, {".env": "PRIV=false\n"})
    for flags in (["--use-environment"], ["--env-file", "prod.env"]):
        found = report(tmp_path, ".", *flags, env={"PRIV": "true"})
        assert places(found) == ["compose.yaml:4 privileged"]
    assert lint(".", "--env-file", "absent.env", cwd=tmp_path).returncode == 2


def test_an_explicit_list_is_merged_in_order_and_alone(tmp_path):
    write_files(
        tmp_path,
        {
            "compose.yaml": PRIVILEGED,
            "compose.override.yaml": "services:\n  app:\n    pid: host\n",
            "safe.yaml": "services:\n  app:\n    privileged: false\n",
        },
    )
    base, safe = "--compose-file=compose.yaml", "--compose-file=safe.yaml"
    assert places(report(tmp_path, base, safe)) == []
    assert places(report(tmp_path, safe, base)) == ["compose.yaml:4 privileged"]
    assert lint(base, "--compose-file=absent.yaml", cwd=tmp_path).returncode == 2


@pytest.mark.parametrize(
    "arguments",
    [["."], ["compose.yaml"], ["compose.override.yml"], ["./compose.yaml", "compose.override.yml"]],
)
def test_each_way_to_name_a_project_gives_each_finding_once(arguments, tmp_path):
    override = "services:\n  app:\n    pid: host\n"
    write_files(tmp_path, {"compose.yaml": PRIVILEGED, "compose.override.yml": override})
    found = report(tmp_path, *arguments)
    assert [place.removeprefix("./") for place in sorted(places(found), key=lambda p: p[-1])] == [
        "compose.yaml:4 privileged",
        "compose.override.yml:3 host-namespace",
    ]
    assert len(found["checked"]) == 2


def test_a_file_of_partial_services_is_laid_over_the_default_file(tmp_path):
    write_files(
        tmp_path,
        {"compose.yaml": APP, "compose.prod.yaml": "services:\n  app:\n    read_only: false\n"},
    )
    assert places(report(tmp_path, "."), "warning") == ["compose.prod.yaml:3 writable-root"]


def test_the_files_that_dotenv_lists_are_one_project(tmp_path):
    write_files(
        tmp_path,
        {
            ".env": "COMPOSE_FILE=parts/base.yaml:parts/more.yaml\nPRIV=true\n",
            "parts/base.yaml": APP,
            "parts/more.yaml": "services:\n  app:\n    privileged: $PRIV\n",
        },
    )
    found = report(tmp_path, ".")
    assert places(found) == ["parts/more.yaml:3 privileged"]
    assert places(found, "warning") == []


def test_an_included_file_is_judged_with_the_variables_of_its_project(tmp_path):
    write_files(
        tmp_path,
        {
            "compose.yaml": "include: [parts/app.yaml]\n",
            ".env": "PRIV=false\n",
            "parts/app.yaml": APP + "    privileged: ${PRIV:-true}\n",
        },
    )
    found = report(tmp_path, ".")
    assert places(found) == []
    assert found["checked"] == ["compose.yaml", "parts/app.yaml"]


@pytest.mark.parametrize(
    "path",
    ["../outside.yaml", "link.yaml", "oci://user:hunter2@registry.invalid/app", "${UNSET}.yaml"],
)
def test_an_include_that_is_not_followed_is_reported(path, tmp_path):
    project = tmp_path / "project"
    write_files(tmp_path, {"outside.yaml": PRIVILEGED})
    write_files(project, {"compose.yaml": f"include:\n  - {path}\n" + APP})
    (project / "link.yaml").symlink_to("../outside.yaml")
    found = report(project, "compose.yaml")
    assert places(found) == []
    assert places(found, "warning") == ["compose.yaml:2 not-checked"]
    strict = lint("compose.yaml", "--baseline=default", "--verbose", cwd=project).stdout
    assert "compose.yaml:2:5: error: what is not checked here can be looser" in strict
    assert "hunter2" not in strict


def test_a_named_file_may_include_from_its_whole_work_tree(tmp_path):
    write_files(
        tmp_path,
        {".git/HEAD": "", "a/compose.yaml": "include: [../b/app.yaml]\n", "b/app.yaml": PRIVILEGED},
    )
    assert places(report(tmp_path, "a/compose.yaml")) == ["b/app.yaml:4 privileged"]
    assert places(report(tmp_path, "a"), "warning") == ["a/compose.yaml:1 not-checked"]


def test_no_env_file_is_read_from_outside_the_checked_folder(tmp_path):
    project = tmp_path / "project"
    write_files(tmp_path, {"outside.env": "PRIV=true\nDB_PASSWORD=hunter2\n"})
    write_files(project, {"compose.yaml": BY_VARIABLE + "    env_file: ../outside.env\n"})
    (project / ".env").symlink_to("../outside.env")
    found = report(project, ".")
    assert places(found) == places(found, name="secret-in-env") == []
    assert places(found, name="not-checked") == [
        "compose.yaml:1 not-checked",
        "compose.yaml:5 not-checked",
    ]


def numbered(count, text):
    """Makes files that each refer to the next. The last one ends the chain."""
    files = {f"{number}.yaml": text.format(next=f"{number + 1}.yaml") for number in range(count)}
    return {**files, f"{count}.yaml": APP, "compose.yaml": text.format(next="0.yaml")}


def alias_bomb():
    lines = ["x-0: &a0 [a, a, a, a, a, a, a, a]"]
    lines += [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]" for n in range(1, 20)]
    return "\n".join(lines) + "\n" + APP


def wide_extends():
    base = "services:\n  base:\n    image: a\n    cap_add: [" + "A, " * 5000 + "A]\n"
    return base + "".join(f"  s{number}: {{extends: base}}\n" for number in range(5000))


BOMBS = {
    "includes itself": {"compose.yaml": "include: [a.yaml]", "a.yaml": "include: [compose.yaml]"},
    "extends itself": {"compose.yaml": "services: {a: {extends: b}, b: {extends: a}}"},
    "more than 32 includes": numbered(40, "include: [{next}]"),
    "more than 32 'extends'": numbered(
        40, "services: {{app: {{extends: {{file: {next}, service: app}}}}}}"
    ),
    "more than 5,000 times": numbered(30, "include: [{next}, {next}, {next}]"),
    "aliases expand": {"compose.yaml": alias_bomb()},
    "expands to more than 64MiB": {"compose.yaml": wide_extends()},
    "the project expands": {"compose.yaml": APP, ".env": "A=aaaaaaaa\n" + "A=$A$A$A$A\n" * 40},
}


@pytest.mark.parametrize("cause", BOMBS)
def test_a_project_without_end_is_refused(cause, tmp_path):
    write_files(tmp_path, BOMBS[cause])
    findings = report(tmp_path, "compose.yaml")["findings"]
    (refusal,) = [finding for finding in findings if finding["name"] == "invalid-file"]
    assert cause in refusal["message"]


def test_the_summary_counts_unreadable_and_foreign_files(tmp_path):
    write_files(
        tmp_path,
        {
            "compose.yaml": APP,
            "old/docker-compose.yml": "web:\n  image: nginx\n",
            "stack.yml": "services:\n  a:\n    image: b\n  - c\n",
            "large.compose.yaml": APP + "#" * 9_000_000,
            "large.json": "[" + " " * 9_000_000 + "]",
            ".github/workflows/docker-compose.yml": "on: push\njobs:\n  build: {}\n",
            ".woodpecker.yml": "steps: {}\nservices:\n  db:\n    image: postgres\n",
            "chart/templates/pod.yaml": "{{ if .Values.on }}\nkind: Pod\n",
            ".lando.yml": "name: a\nservices:\n  app:\n    build: [composer install]\n",
            ".gitlab-ci.yml": "include: [ci/test.yml]\n",
            "tool.yaml": "version: 1\ndocker: {image: a}\n",
            "templates/docker-compose.yml": "services:\n  a:\n    image: {{ image }}\n",
            "tsconfig.json": '{"a": 1, /* b */ "a": 2}',
        },
    )
    found = report(tmp_path, ".")
    assert found["unreadable"] == ["large.compose.yaml", "old/docker-compose.yml", "stack.yml"]
    assert len(found["skipped"]) == 8
    assert places(found, "warning") == ["templates/docker-compose.yml:1 not-checked"]
    assert "unreadable: 3, skipped: 8," in lint(".", cwd=tmp_path).stdout


def test_what_may_not_be_opened_is_reported():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        files = {"compose.yaml": APP, "a.compose.yaml": APP, "b.json": "{}", "data/c.yaml": APP}
        write_files(folder, files)
        for closed in ("a.compose.yaml", "b.json", "data"):
            (folder / closed).chmod(0)
        # Root may open anything, and another user may not reach the build folder.
        program = shutil.copy(MAYFLY, folder / "mayfly.bin")
        done = subprocess.run(
            [program, "lint", "--format=json", "."],
            cwd=folder,
            capture_output=True,
            user="nobody" if os.geteuid() == 0 else None,
        )
    found = json.loads(done.stdout)
    assert places(found) == ["a.compose.yaml:1 invalid-file"]
    assert places(found, "warning") == ["b.json:1 not-checked", "data:1 not-checked"]


SECRET = "Zq7-hunter2"
LEAKS = [
    {"compose.yaml": APP + "    env_file: a.env\n", "a.env": f"DB_PASSWORD={SECRET}\n"},
    {"compose.yaml": APP, ".env": f"X='{SECRET}\n"},
    {"compose.yaml": APP, ".env": f"A=1\n{SECRET}!\n"},
    {"compose.yaml": APP + "    volumes: ['/etc/${A_TOKEN}:/a']\n", ".env": f"A_TOKEN={SECRET}\n"},
    {"compose.yaml": APP + "    volumes: ['/etc/$B:/a']\n", ".env": f"A_PW={SECRET}\nB=$A_PW\n"},
    {"compose.yaml": APP + "    devices: ['${A_TOKEN:-" + SECRET + "}']\n"},
    {"compose.yaml": "include: ['$A_TOKEN']\n", ".env": f"A_TOKEN={SECRET}\n"},
    {"compose.yaml": APP + f"    environment: [A_TOKEN={SECRET}]\n    devices: [/dev/{SECRET}]\n"},
    {"compose.yaml": f"services: {{a: {{pid: host, command: [db, --password, {SECRET}]}}}}"},
    {"compose.yaml": f"services:\n  a:\n    environment:\n      A_TOKEN:\n        @{SECRET}\n"},
    {"compose.yaml": APP + f"    environment: ['A_PW:{SECRET}=db://a:b@c']\n"},
    {"run.sh": f"docker run --privileged mysql:8 mysql -p{SECRET}\n"},
    {"run.sh": f"docker run --privileged -e DB_PASSWORD={SECRET} alpine\n"},
    {"run.py": f"c.containers.run('a', privileged=True, environment={{'A_PW': '{SECRET}'}})\n"},
]


@pytest.mark.parametrize("files", LEAKS)
def test_no_format_shows_a_secret_of_the_project(files, tmp_path):
    write_files(tmp_path, files)
    for flag in ("--verbose", "--format=json", "--format=sarif", "--format=github"):
        done = lint(".", flag, "--baseline=strict", cwd=tmp_path)
        assert done.returncode == 1
        assert "hunter2" not in done.stdout + done.stderr
    lint(".", "--write-known=known.json", cwd=tmp_path)
    assert "hunter2" not in (tmp_path / "known.json").read_text()


def test_scripts_are_found_and_point_to_the_docker_socket(tmp_path):
    write_files(
        tmp_path,
        {
            "bin/start": "#!/usr/bin/env bash\ndocker run \\\n  --privileged \\\n  alpine:3\n",
            "grade.py": "import docker\nclient.containers.run('a:1', pid_mode='host')\n",
            "accepted.sh": "# mayfly: ignore MF001 -- why\ndocker run \\\n --privileged a:1\n",
            "other.py": "print('docker')\n",
        },
    )
    found = report(tmp_path, ".")
    assert places(found) == ["bin/start:3 privileged", "grade.py:2 host-namespace"]
    assert found["checked"] == ["accepted.sh", "bin/start", "grade.py"]
    assert all("--docker-socket" in finding["fix"] for finding in found["findings"])


def test_service_picks_among_the_containers_of_scripts(tmp_path):
    write_files(tmp_path, {"run.sh": "docker run --name sandbox a:1\ndocker run b:1\n"})
    found = report(tmp_path, ".", "--baseline=default", "--service=sand*")
    assert set(places(found)) == {"run.sh:1 looser-than-baseline"}


def test_what_a_script_does_not_write_out_is_unknown(tmp_path):
    script = 'docker run \\\n -v "$DIR":/a \\\n -m "$MEMORY" \\\n "$IMAGE"\ndocker run $FLAGS a:1\n'
    write_files(tmp_path, {"run.sh": script})
    findings = report(tmp_path, ".")["findings"]
    unknown = [(f["line"], f["severity"]) for f in findings if f["name"] == "unknown-value"]
    assert unknown == [(2, "warning"), (3, "note"), (4, "note"), (5, "warning")]
    assert [f["name"] for f in findings if f["line"] == 5] == ["unknown-value", "unpinned-image"]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_script_is_read_with_any_line_ends(line_end, tmp_path):
    script = "#!/bin/sh\ndocker run \\\n  --privileged a:1\n"
    (tmp_path / "run.sh").write_text(script, newline=line_end)
    assert places(report(tmp_path, ".")) == ["run.sh:3 privileged"]


def test_only_a_part_of_a_service_is_not_said_to_lack_hardening(tmp_path):
    partial = "services:\n  app:\n    restart: always\n"
    write_files(tmp_path, {"a/compose.yaml": partial, "b/compose.gpu.yaml": partial})
    assert places(report(tmp_path, "."), name="writable-root") == ["a/compose.yaml:2 writable-root"]


@pytest.mark.parametrize(
    "files",
    [
        {"prod.yml": "include: [app.conf]\n", "app.conf": PRIVILEGED},
        {"prod.yml": "other: !reset null\n" + PRIVILEGED},
        {"prod.yml": "netwroks: {}\n" + PRIVILEGED},
        {"env/lib/site-packages/compose.yaml": PRIVILEGED},
        {
            "prod.yml": APP + "    privileged: ${PRIV:-true}\n",
            "tests/compose.yaml": "include: [../prod.yml]\n",
            "tests/.env": "PRIV=false\n",
        },
    ],
)
def test_a_privileged_service_is_found_in_an_unusual_file(files, tmp_path):
    write_files(tmp_path, files)
    assert len(places(report(tmp_path, "."), name="privileged")) == 1


def test_including_a_policy_does_not_hide_it(tmp_path):
    policy = "version: 1\nuser: root\n"
    write_files(tmp_path, {"p.yaml": policy, "compose.yml": "include: [p.yaml]"})
    assert places(report(tmp_path, ".")) == ["p.yaml:2 root-user"]


def test_a_link_to_a_folder_outside_is_noted(tmp_path):
    write_files(tmp_path, {"outside/compose.yaml": PRIVILEGED, "project/a/compose.yaml": APP})
    (tmp_path / "project/out").symlink_to("../outside")
    (tmp_path / "project/in").symlink_to("a")
    found = report(tmp_path / "project", ".")
    assert found["checked"] == ["a/compose.yaml"]
    assert places(found, name="not-checked") == ["out:1 not-checked"]


@pytest.mark.parametrize("entry", ["absent.yaml", "../outside.yaml", "${UNSET}more.yaml"])
def test_a_listed_file_that_is_not_followed_is_reported(entry, tmp_path):
    listed = f"COMPOSE_PATH_SEPARATOR=::\nCOMPOSE_FILE=compose.yaml::{entry}::more.conf\n"
    write_files(tmp_path, {"outside.yaml": APP})
    write_files(tmp_path / "a", {"compose.yaml": APP, ".env": listed, "more.conf": PRIVILEGED})
    for argument in (".", "compose.yaml"):
        found = report(tmp_path / "a", argument)
        assert places(found) == ["more.conf:4 privileged"]
        assert places(found, "warning") == [".env:2 not-checked"]


def test_the_list_of_files_can_come_from_the_command_line(tmp_path):
    listed = "compose.yaml:more.conf"
    write_files(
        tmp_path, {"compose.yaml": APP, "more.conf": PRIVILEGED, "a.env": f"COMPOSE_FILE={listed}"}
    )
    for flag in ("--env-file=a.env", "--use-environment"):
        found = report(tmp_path, "compose.yaml", flag, env={"COMPOSE_FILE": listed})
        assert places(found) == ["more.conf:4 privileged"]
    assert places(report(tmp_path, ".", "--env-file=/dev/null")) == []


def test_a_mount_is_judged_by_what_its_link_names(tmp_path):
    write_files(tmp_path, {"compose.yaml": APP + "    volumes:\n      - ./a:/a\n      - ./b/:/b\n"})
    (tmp_path / "a").symlink_to("/var/run/docker.sock")
    (tmp_path / "b").symlink_to("/etc")
    assert places(report(tmp_path, "compose.yaml")) == [
        "compose.yaml:13 docker-socket",
        "compose.yaml:14 system-mount",
    ]
