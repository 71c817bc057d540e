# shellcheck shell=bash
# Sourced after common.sh by the scripts that build and run the tests.

# shellcheck disable=SC2034,SC2154  # build_packages comes from common.sh
test_packages=("${build_packages[@]}" ccache libgtest-dev libgmock-dev librapidcheck-dev
  python3-pytest python3-jsonschema python3-yaml python3-selenium python3-docker curl jq openssl)

# Builds mayfly and its tests in the given folder, and runs the unit tests.
build_and_run_unit_tests() {
  cmake -B "$1" -DMAYFLY_TESTS=ON -DMAYFLY_SANITIZE="${MAYFLY_SANITIZE:-}" >/dev/null
  cmake --build "$1" --parallel "$(nproc)"
  "$1/tests/unit_tests" --gtest_brief=1
}

# Runs the integration tests that need no engine, on the build in the given folder. Needs programs.sh.
run_tests_without_engine() {
  MAYFLY_BUILD=$1 MAYFLY_TEST_WITHOUT_ENGINE=1 MAYFLY_PROMTOOL=$(unpacked_promtool) \
    PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m pytest -q -p no:cacheprovider integration
}
