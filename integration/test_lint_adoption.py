"""The text report of `mayfly lint`, and its config, excludes and known findings."""

import json
import shutil

import pytest

from harness import ROOT
from linting import HARDENED, lint, places, report, write_files

PLAIN = "services:\n  web:\n    image: nginx\n    ports: ['80:80']\n"
RISKY = PLAIN + "  db:\n    image: postgres:16\n    ports: ['5432:5432']\n    privileged: true\n"
ERRORS = ["compose.yaml:7 exposed-service", "compose.yaml:8 privileged"]


def test_the_text_leads_with_errors_and_groups_missing_hardening(tmp_path):
    write_files(tmp_path, {"compose.yaml": RISKY})
    lines = lint(".", cwd=tmp_path).stdout.splitlines()
    assert [line.split(": ")[1] for line in lines if line.startswith("compose.yaml")] == [
        *["error"] * 2,
        *["warning"] * 4,
    ]
    assert (
        "compose.yaml:2:3: warning: service 'web' lacks read_only, cap_drop, no-new-privileges, "
        "a memory limit, a CPU limit and a process limit [MF012 MF015 MF017 MF019 MF020 MF021]"
    ) in lines
    assert lines.count("fix for MF015 capabilities-kept: Set cap_drop: [ALL].") == 1
    verbose = lint(".", "--verbose", cwd=tmp_path).stdout
    assert verbose.count("  fix: ") == len(report(tmp_path, ".")["findings"])


def test_the_text_stays_short_but_shows_all_that_fails(tmp_path):
    services = "".join(f"  s{number}: {{image: nginx}}\n" for number in range(200))
    write_files(tmp_path, {"compose.yaml": "services:\n" + services})
    short = lint(".", cwd=tmp_path).stdout
    assert len(short.splitlines()) < 30
    assert "  and 195 more [MF025 unpinned-image]\n" in short
    assert "  and 190 more with missing hardening\n" in short
    failing = lint(".", "--fail-on=warning", cwd=tmp_path).stdout
    assert failing.count(" lacks ") == failing.count("which has no version") == 200


def test_fingerprints_are_distinct_and_survive_moved_lines(tmp_path):
    def fingerprints(text):
        write_files(tmp_path, {"compose.yaml": text})
        in_json = [finding["fingerprint"] for finding in report(tmp_path, ".")["findings"]]
        (run,) = json.loads(lint(".", "--format=sarif", cwd=tmp_path).stdout)["runs"]
        assert in_json == [result["partialFingerprints"]["mayfly/v1"] for result in run["results"]]
        return in_json

    twice = RISKY + "    volumes: ['/etc:/a', '/etc:/b']\n"
    before = fingerprints(twice)
    assert len(set(before)) == len(before)
    assert fingerprints("# moved\n\n" + twice) == before


def test_only_new_findings_fail_once_the_others_are_known(tmp_path):
    write_files(tmp_path, {"app/compose.yaml": RISKY + "    volumes: ['/etc:/a']\n"})
    assert lint("app", "--write-known=app/known.json", cwd=tmp_path).returncode == 0
    folder = tmp_path / "app"
    write_files(folder, {"compose.yaml": "# moved\n" + RISKY + "    volumes: ['/etc:/a']\n"})
    assert lint(".", "--known=known.json", "--fail-on=note", cwd=folder).returncode == 0

    more = "    volumes:\n      - /etc:/a\n      - /etc:/b\n    pid: host\n"
    write_files(folder, {"compose.yaml": RISKY + more})
    found = report(folder, ".", "--known=known.json")
    assert places(found) == ["compose.yaml:11 system-mount", "compose.yaml:12 host-namespace"]
    everything = report(folder, ".")["findings"]
    assert len(found["known"]) + len(found["findings"]) == len(everything)
    sarif = lint(".", "--known=known.json", "--format=sarif", cwd=folder).stdout
    results = json.loads(sarif)["runs"][0]["results"]
    assert len(results) == len(everything)
    assert sum("suppressions" not in result for result in results) == 2


def test_the_stored_config_and_known_findings_of_version_1_still_work(tmp_path):
    write_files(tmp_path, {"compose.yaml": RISKY, "examples/compose.yaml": RISKY})
    shutil.copy(ROOT / "tests/samples/lint-config-v1.yaml", tmp_path / ".mayfly-lint.yaml")
    shutil.copy(ROOT / "tests/samples/lint-known-v1.json", tmp_path)
    found = report(tmp_path, ".")
    assert found["findings"] == []
    assert found["excluded"] == ["examples"]
    assert [finding["name"] for finding in found["suppressed"]] == ["published-port"]
    assert {f["severity"] for f in found["known"] if f["rule"] == "MF025"} == {"error"}


def test_known_findings_are_written_over_nothing_else(tmp_path):
    write_files(tmp_path, {"compose.yaml": RISKY})
    done = lint(".", "--write-known", "compose.yaml", cwd=tmp_path)
    assert done.returncode == 2 and "is no file of known findings" in done.stderr
    assert (tmp_path / "compose.yaml").read_text() == RISKY
    done = lint(".", "--known=absent.json", cwd=tmp_path)
    assert done.returncode == 2 and "--write-known" in done.stderr


@pytest.mark.parametrize(
    "glob, left_out",
    [
        ("old", ["a/old", "old"]),
        ("old/", ["a/old", "old"]),
        ("./old", ["old"]),
        ("a/old", ["a/old"]),
        ("**/old/*.yaml", ["a/old/compose.yaml", "old/compose.yaml"]),
        ("*.dev.yaml", ["a/compose.dev.yaml"]),
        ("ol", []),
    ],
)
def test_exclude_leaves_out_what_its_glob_matches(glob, left_out, tmp_path):
    names = ["compose.yaml", "old/compose.yaml", "a/old/compose.yaml", "a/compose.dev.yaml"]
    write_files(tmp_path, dict.fromkeys(names, RISKY))
    found = report(tmp_path, ".", "--exclude", glob)
    assert found["excluded"] == left_out
    assert set(found["checked"]) == {name for name in names if not name.startswith((*left_out,))}
    write_files(tmp_path, {".mayfly-lint.yaml": f"exclude: ['{glob}']"})
    assert len(report("/", tmp_path)["excluded"]) == len(left_out)


def test_a_run_whose_files_are_all_excluded_passes(tmp_path):
    write_files(tmp_path, {"old/compose.yaml": RISKY})
    assert lint("old/compose.yaml", "--exclude=old", cwd=tmp_path).returncode == 0


def test_the_config_changes_a_rules_level(tmp_path):
    config = "rules:\n  privileged: off\n  MF036: note\n  published-port: error\n"
    write_files(tmp_path, {"compose.yaml": RISKY, "other.yaml": config})
    assert places(report(tmp_path, ".")) == ERRORS
    found = report(tmp_path, ".", "--config=other.yaml")
    assert places(found) == ["compose.yaml:4 published-port"]
    assert "compose.yaml:7 exposed-service" in places(found, "note")
    assert [finding["reason"] for finding in found["suppressed"]] == [
        "the rule is off in other.yaml"
    ]


@pytest.mark.parametrize(
    "config, words",
    [
        ("rules: {priviliged: off}", "Did you mean 'privileged'?"),
        ("rules: {privileged: false}", "off, note, warning or error"),
        ("rules: {privileged: off, MF001: note}", "set twice"),
        ("rules: {looser-than-baseline: off}", "cannot change how the baseline"),
        ("excludes: [a]", ".mayfly-lint.yaml:1:1: there is no key 'excludes'"),
        ("exclude: a", "must be a list"),
        ("version: 2", "only version 1"),
    ],
)
def test_a_wrong_config_is_refused_with_its_cause(config, words, tmp_path):
    write_files(tmp_path, {"compose.yaml": RISKY, ".mayfly-lint.yaml": config})
    done = lint(".", cwd=tmp_path)
    assert done.returncode == 2 and words in done.stderr


def test_nothing_in_a_project_lifts_the_baseline(tmp_path):
    write_files(
        tmp_path,
        {
            "a/compose.yaml": "services:\n  app:" + HARDENED + "    privileged: true\n",
            "b/compose.yaml": "services: [",
            ".mayfly-lint.yaml": "rules: {privileged: off, invalid-file: off}\nexclude: [a, b]\n",
        },
    )
    enforced = places(report(tmp_path, ".", "--baseline=default"))
    assert "a/compose.yaml:12 looser-than-baseline" in enforced
    assert "b/compose.yaml:1 invalid-file" in enforced
    assert lint(".", "--baseline=default", "--write-known=k.json", cwd=tmp_path).returncode == 1

    findings = report(tmp_path, ".", "--baseline=default")["findings"]
    forged = {"version": 1, "known_findings": [{**finding, "count": 9} for finding in findings]}
    write_files(tmp_path, {"k.json": json.dumps(forged)})
    assert places(report(tmp_path, ".", "--baseline=default", "--known=k.json")) == enforced


def test_a_baseline_hides_nothing_that_an_excluded_project_includes(tmp_path):
    write_files(
        tmp_path,
        {
            "app.yaml": RISKY,
            "test.compose.yaml": "include: [app.yaml]\n",
            ".mayfly-lint.yaml": "exclude: [test.compose.yaml]\n",
        },
    )
    assert "app.yaml:8 privileged" in places(report(tmp_path, ".", "--baseline=default"))


def test_a_known_finding_does_not_depend_on_the_working_folder(tmp_path):
    write_files(tmp_path, {"a/compose.yaml": "include: [parts/absent.yaml]\n"})
    lint(".", "--write-known=known.json", cwd=tmp_path)
    assert lint(tmp_path, "--known", tmp_path / "known.json").returncode == 0
