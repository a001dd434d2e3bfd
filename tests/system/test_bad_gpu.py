"""Jobs in which a kernel leaves a GPU with a sticky error."""

import re

import pytest
from launch import DIRECT, STAGED, program, run

BAD_GPU = program("jobs/bad_gpu")


def quarantines(result):
    return [line for line in result.messages if "gets no more tasks" in line]


@pytest.mark.parametrize("backend", [STAGED, DIRECT], ids=lambda backend: backend.name)
def test_the_job_goes_on_without_that_worker(flags, backend):
    result = run([BAD_GPU, "one-of-three"], ranks=4, backend=backend, env=flags.environment)
    assert result.status == 7 and result.records("ended", well="yes"), result
    assert len(result.messages) == 1, result
    assert re.match(
        r"gdrt: warning: GPU 0000:\w\w:00\.0 of rank 2 \(.+\) failed while it ran "
        r"'stand_in_stream' and 'crash_on_cue': .*\(cudaErrorIllegalAddress\); "
        r"worker 1 gets no more tasks",
        result.messages[0],
    )


@pytest.mark.parametrize(("ranks", "workers"), [(1, 1), (4, 3)])
def test_with_no_worker_left_tasks_fail_and_the_job_ends(ranks, workers):
    result = run([BAD_GPU, "every-one"], ranks=ranks, backend=STAGED).succeeded()
    assert len(quarantines(result)) == len(result.messages) == workers, result


def test_data_that_it_has_spilled_can_still_be_read():
    env = {"GDRT_HOST_MEMORY": "16MiB"}
    result = run([BAD_GPU, "spilled"], ranks=2, backend=STAGED, env=env).succeeded()
    assert len(quarantines(result)) == 1, result


def test_phases_end_after_the_application_has_broken_its_gpu():
    result = run([BAD_GPU, "phases"], ranks=3, backend=STAGED).succeeded()
    assert len(quarantines(result)) == 1, result
