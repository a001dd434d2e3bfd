"""Task phases between an application's own, the roles of its ranks, and its own buffers."""

import pytest
from embedded import check_suites

PHASES = "phase-rules,phase-work"
BUFFERS = "publishing,withdrawals,fetching"
API = "broadcasts,cancels,everywhere,graphs,joins,nesting,shuffles"


def test_phases_and_roles(flags, backend):
    check_suites(flags, f"h:{PHASES}", "roles", backend=backend)


def test_buffers_of_a_hybrid_rank_and_of_a_client(flags, backend):
    check_suites(flags, f"hHh:{BUFFERS}", f"Cw:{BUFFERS}", ranks=3, backend=backend)


def test_what_a_driver_can_do_a_client_can_do_in_a_phase(flags):
    check_suites(flags, "Ch:cancels,everywhere,graphs,nesting")


@pytest.mark.long
def test_the_other_layouts(flags, backend):
    groups = [f"Hh:{BUFFERS}", f"wwCw:{BUFFERS}", f"Ch:{API}", f"Cw:{API}"]
    check_suites(flags, *groups, backend=backend, check_leaks=True, timeout=600)


@pytest.mark.long
@pytest.mark.parametrize("ranks", [2, 7])
def test_many_phases(flags, backend, ranks):
    groups = [f"h:{PHASES}", "hHh:withdrawals"]
    env = {"GDRT_TEST_EFFORT": 50}
    check_suites(flags, *groups, ranks=ranks, backend=backend, env=env, timeout=600)
