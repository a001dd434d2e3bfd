"""The API's suites in each shape of job that ThreadSanitizer should see; for .ci/sanitize-threads.

Large data and long chains are slow there, so their suites run in one shape or in none.
"""

from test_api import SUITES, check  # noqa: F401 (a fixture)

ONLY_ALONE = {"joins"}  # where the worker has every core for its team
ONLY_WITH_THE_MOST_THREADS = {"failures", "graphs", "scatters", "broadcasts", "shuffles"}
NOWHERE = {"chains", "maps", "data", "tables", "table-misuse"}


def suites_with(extra=frozenset()):
    left_out = (ONLY_ALONE | ONLY_WITH_THE_MOST_THREADS | NOWHERE) - extra
    return [suite for suite in SUITES if suite not in left_out]


def test_alone(check):  # noqa: F811
    check(*suites_with(ONLY_ALONE))


def test_two_workers(check):  # noqa: F811
    check(*suites_with(), ranks=3)


def test_a_scheduler_that_works_too(check):  # noqa: F811
    check(*suites_with(ONLY_WITH_THE_MOST_THREADS), ranks=3, env={"GDRT_SCHEDULER_WORKS": "1"})
