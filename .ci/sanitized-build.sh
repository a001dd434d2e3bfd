# shellcheck shell=bash
# What .ci/sanitize and .ci/sanitize-threads share. They source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# build_sanitized SUFFIX SANITIZERS MESON_OPTION...
# Builds in the folder of tests/run with SUFFIX appended, and points the tests at that.
build_sanitized() {
    GDRT_TEST_BUILD=$(realpath -m "${GDRT_TEST_BUILD:-$root/build}")$1
    export GDRT_TEST_BUILD GDRT_TEST_SANITIZED=$2
    "$root/bin/setup" --tests "$GDRT_TEST_BUILD" -Db_sanitize="$2" -Db_lundef=false "${@:3}"
}
