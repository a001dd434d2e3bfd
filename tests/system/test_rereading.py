"""Reading results and tables whose workers have been killed, under `gdrt run`."""

import pytest
from launch import BUILD, HOST, STAGED, program, run

LONG = pytest.mark.long
MISALIGNED = "partition {} was lost after some of it had been read"
ANOTHER = "was run again to rebuild a lost result, and has given another"
AUTO, SHUFFLE, BROADCAST_RIGHT = 0, 1, 3


@pytest.fixture
def job(flags):
    def run_job(*words, workers=2, restarts=8, **how):
        __tracebackhide__ = True
        argv = [BUILD / "bin/gdrt", "run", "--restarts", restarts, program("rereading/rereading")]
        env = flags.environment | how.pop("env", {})
        return run([*argv, *words], ranks=workers + 1, env=env, **how).succeeded()

    return run_job


def refusals(result):
    return [line for line in result.stdout.splitlines() if line.startswith("refused: ")]


def makings(result):
    assert not refusals(result), result
    (record,) = result.records("read")
    return record.makings


def test_each_call_reads_what_a_killed_worker_held(job):
    rebuilt = {record.call: record.rebuilt for record in job("results").records("read")}
    assert rebuilt == {"gather": 50, "get": 50, "into": 50, "view": 50}


def test_a_task_rebuilds_its_childs_result_on_the_last_worker(job):
    assert makings(job("task", restarts=0)) == 2


@pytest.mark.parametrize(
    ("env", "cause"), [({}, ANOTHER), ({"GDRT_LINEAGE_MEMORY": "1"}, "raise GDRT_LINEAGE_MEMORY")]
)
def test_what_cannot_be_rebuilt_says_why_at_each_read(job, env, cause):
    first, second = refusals(job("irreplaceable", env=env))
    assert cause in first
    assert second == first


def test_work_is_spread_over_the_workers_that_are_left(job):
    job("without", workers=3, restarts=0)


@pytest.mark.parametrize(
    "words",
    [
        ("columns", "reordered", "before"),
        ("columns", "reframed", "between"),
        pytest.param(("columns", "same", "between"), marks=LONG),
        ("stream", "reframed", 0),
        ("stream", "reordered", 1),
        pytest.param(("stream", "same", 0), marks=LONG),
    ],
    ids=lambda words: "-".join(map(str, words)),
)
def test_reading_goes_on_where_the_rows_line_up(job, words):
    assert makings(job(*words)) == 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("columns", "reordered", "between"), MISALIGNED.format(1)),
        (("stream", "reordered", 0), MISALIGNED.format(0)),
        (("views", "reordered"), MISALIGNED.format(1)),
        (("columns", "shorter", "before"), ANOTHER),
    ],
    ids=["columns", "stream", "views", "shorter"],
)
def test_two_editions_are_never_mixed(job, words, cause):
    (refusal,) = refusals(job(*words))
    assert cause in refusal


def test_a_view_and_an_export_agree_across_two_losses(job):
    assert makings(job("views", "reframed")) == 4


def test_threads_read_through_losses(job):
    assert makings(job("threads", "reframed")) == 4


@pytest.mark.parametrize(
    ("keys", "partitions"), [(1, 3), pytest.param(4, 7, marks=LONG), (500, 150)]
)
def test_a_sort_that_is_partly_rebuilt_has_each_row_once(job, keys, partitions):
    records = job("ties", keys, partitions, workers=3).records("sorted")
    assert [record.rebuilt >= 6 for record in records] == [True] * 3
    if keys == 1:  # it stays balanced
        assert [record.first for record in records] == [40000] * 3


@pytest.mark.parametrize(
    ("plan", "description", "env", "backend"),
    [
        (AUTO, "once the sizes are known", {}, HOST),
        (SHUFFLE, "shuffling both", {"GDRT_HOST_MEMORY": "8MiB"}, HOST),
        pytest.param(BROADCAST_RIGHT, "broadcasting the right", {}, HOST, marks=LONG),
        pytest.param(AUTO, "once the sizes are known", {}, STAGED, marks=LONG),
    ],
    ids=["late-choice", "small-budget", "broadcast", "gpus"],
)
def test_a_join_a_group_by_and_a_sort_are_partly_rebuilt(job, plan, description, env, backend):
    result = job("chain", plan, workers=3, env=env, backend=backend)
    assert description in result.stdout
    assert result.records("chained")[0].rebuilt > 0


@pytest.mark.parametrize("way", ["table", "tasks"])
def test_a_sort_by_sums_of_floats_is_rebuilt_if_they_come_out_the_same(job, way):
    assert makings(job("sums", "same", 12000, way, workers=3)) > 3


def test_a_few_sums_of_floats_are_not_added_again(job):
    assert makings(job("sums", "reordered", 3000, workers=3)) == 3


@pytest.mark.parametrize("way", ["table", "futures", "tasks"])
def test_a_sort_by_sums_that_are_rounded_differently_fails(job, way):
    (refusal,) = refusals(job("sums", "reordered", 12000, way, workers=3))
    assert "its sums of floats rounded differently" in refusal
