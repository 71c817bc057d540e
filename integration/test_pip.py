"""pip works with what is installed, installs where the policy allows it, and else says why not."""

from serving import Server

# The image has these two, and pip must not look for an index to confirm that.
SPELLINGS = [
    ("python", "!pip install pip {}"),
    ("python", "%pip install -q wheel {}"),
    ("bash", "python3 -m pip install --upgrade pip {}"),
]


def test_without_a_network_only_a_missing_package_fails_and_names_the_policy(runc):
    with Server(runc, "--pool=0", policy="limits: {timeout: 60s}") as server:
        session = server.session()
        for language, code in SPELLINGS:
            result = session.run(code.format(""), language=language)
            assert result["status"] == "ok" and "error" not in result["stderr"].lower(), result
        failed = session.run("pip3 install -q tinystats", language="bash")
        assert failed["exit_code"] == 1 and "use the pypi policy" in failed["stderr"]
        assert "Retrying" not in failed["stderr"]


def test_a_cell_installs_from_an_allowed_index_and_imports_at_once(runc, site):
    policy = (
        "limits: {timeout: 60s}\n"
        f"network: {{allow: ['{site.address}']}}\n"
        f"env: {{PIP_INDEX_URL: 'http://{site.address}/simple'}}"
    )
    code = "!pip install -q tinystats\nimport tinystats\ntinystats.spread([1, 5])"
    with Server(runc, "--pool=0", policy=policy) as server:
        assert server.session().value(code) == "4"


def test_a_request_may_change_pips_settings(runc):
    assert runc.output("echo $PIP_RETRIES", language="bash", env={"PIP_RETRIES": "3"}) == "3\n"
