"""The API's suites in each shape of job that ThreadSanitizer should see; for .ci/sanitize-threads.

Checking large data byte by byte is slow there, so those suites run only where most threads meet.
"""

import pytest
from test_api import SUITES, check  # noqa: F401 (a fixture)

BULKY = {"data", "shuffles", "tables", "joins", "table-misuse"}
LIGHT = [suite for suite in SUITES if suite not in BULKY]


@pytest.mark.parametrize("ranks", [1, 3])
def test_tasks_threads_and_nesting(check, ranks):  # noqa: F811
    check(*LIGHT, ranks=ranks)


def test_every_suite_with_a_scheduler_that_works(check):  # noqa: F811
    check(*SUITES, ranks=3, env={"GDRT_SCHEDULER_WORKS": "1"})
