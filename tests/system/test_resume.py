"""What a rerun skips, and what it must not."""

import shutil
import signal

import pytest
from job import wait_until
from launch import BUILD, TESTS, TIMEOUT, run, start
from resuming import RESUMING, Checkpoint, kill_all

SWARM = BUILD / "docs/examples/swarm"
SAMPLE = TESTS / "fixtures/checkpoint-sample"
UNMARKED = ["plain.0"]
SHUFFLE = "shuffle.0 shuffle.0 shuffle.1 shuffle.1 shuffle.2"  # two splits and three combines
OF_JOIN = "join group map-of-join"
OF_LOADED = f"{OF_JOIN} sort hash hash-again range map"


@pytest.fixture
def checkpoint(tmp_path):
    return Checkpoint(tmp_path)


def tables_made(outcome):
    return {name[:-2] for name in outcome.ran if not name.startswith("kept.")} - {"plain"}


def test_a_rerun_skips_marked_tasks_at_any_worker_count(checkpoint, ranks):
    right = checkpoint.without("graph")
    assert not checkpoint.folder.exists()
    first = checkpoint.run("graph", ranks=ranks)
    assert (first.digests, first.ran) == (right.digests, right.ran)
    for other in (1, 3):
        again = checkpoint.run("graph", ranks=other, check_leaks=ranks == 1)
        assert (again.digests, again.ran) == (right.digests, UNMARKED)
        assert again.result.messages[0].startswith(f"{RESUMING}{checkpoint.folder}")


def test_a_rerun_skips_marked_tables_at_any_worker_count(checkpoint, ranks):
    work = "tables rows=20000"
    right = checkpoint.without(work)
    first = checkpoint.run(work, ranks=ranks)
    assert first.digests == right.digests and tables_made(first) == set(OF_LOADED.split())
    for other in (1, 3):
        again = checkpoint.run(work, ranks=other, check_leaks=ranks == 1)
        assert (again.digests, again.ran) == (right.digests, UNMARKED)


def test_results_move_between_gpus_and_hosts(checkpoint, backend):
    if backend.device == "host":
        pytest.skip("the other tests have host workers")
    work = "sample device=1 rows=2000 size=1500000"
    right = checkpoint.without(work)
    assert checkpoint.run(work, ranks=3, backend=backend).digests == right.digests
    for again in (checkpoint.run(work, ranks=2, backend=backend), checkpoint.run(work)):
        assert (again.digests, again.ran) == (right.digests, UNMARKED * 2)


def test_under_srun(checkpoint, srun):
    work = "sample rows=2000"
    right = checkpoint.without(work)
    assert checkpoint.run(work, ranks=8, launcher=srun).digests == right.digests
    again = checkpoint.run(work, ranks=3, launcher=srun)
    assert (again.digests, again.ran) == (right.digests, UNMARKED * 2)


def test_results_beyond_the_budget(checkpoint):
    work, small = "many count=24 size=1000000", {"GDRT_HOST_MEMORY": "8MiB"}
    right = checkpoint.without(work)
    for expected in (right.ran, []):
        outcome = checkpoint.attempt(work, ranks=2, env=small)
        assert (outcome.digests, outcome.ran) == (right.digests, expected), outcome.result


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A checkpoint of all the default work, and its results."""
    original = Checkpoint(tmp_path_factory.mktemp("saved"))
    return original.folder, original.run("sample").digests


def run_changed(checkpoint, saved, work):
    folder, before = saved
    shutil.copytree(folder, checkpoint.folder)
    right, outcome = checkpoint.without(work), checkpoint.run(work)
    assert outcome.digests == right.digests
    return right, outcome, not right.digests.items() <= before.items()


@pytest.mark.parametrize(
    ("change", "repeated"),
    [
        ("other=2", f"last.0 {SHUFFLE}"),
        ("kind=1", "several.0 second.0"),
        ("args=1", "several.0 second.0"),
        ("outputs=2", "several.0 second.0"),
        ("output=2", "second.0"),
        ("plain=1", "last.0"),
        ("swap=1", "last.0"),
        ("put=1", "put.0"),
        ("big-put=1", "big-put.0"),
        ("broadcast=1", "broadcast.0"),
        ("scatter=1", "scatter.2"),
        ("publish=1", "publish.0"),
        ("item=1", "item.2"),
        ("items=6", "item.5"),
        ("shuffle=1", SHUFFLE),
        ("source=1", SHUFFLE),
        ("shared=1", SHUFFLE),
        ("partitions=2", "shuffle.0 shuffle.0 shuffle.1 shuffle.1"),
        ("priority=3", ""),
    ],
)
def test_a_change_repeats_just_the_tasks_that_it_touches(checkpoint, saved, change, repeated):
    _, outcome, _ = run_changed(checkpoint, saved, f"graph {change}")
    assert outcome.ran == sorted(repeated.split() + UNMARKED)


def test_a_new_version_repeats_its_kind_and_keeps_the_old_results(checkpoint, saved):
    right, outcome, differs = run_changed(checkpoint, saved, "graph blend=2")
    assert differs and outcome.ran == right.ran
    assert checkpoint.run("graph").ran == UNMARKED


@pytest.mark.parametrize(
    ("change", "repeated"),
    [
        *[(f"{cell}=1", OF_LOADED) for cell in ("value", "text", "length", "flag", "null", "type")],
        ("rows=59", OF_LOADED),
        ("junk=5", ""),
        ("price=1", OF_JOIN),
        ("join=1", OF_JOIN),
        ("op=3", "group"),
        ("of=1", "group"),
        ("name=1", "group"),
        ("by=3", "group"),
        ("columns=3", "map map-of-join"),
        ("order=1", "sort"),
        ("sort=1", "sort"),
        ("select=2", "sort"),
        ("cut=5", "hash hash-again range"),
    ],
)
def test_a_change_repeats_just_the_tables_that_it_touches(checkpoint, saved, change, repeated):
    _, outcome, _ = run_changed(checkpoint, saved, f"tables {change}")
    assert tables_made(outcome) == set(repeated.split())


def test_a_table_is_known_through_an_operation_that_is_not_marked(checkpoint):
    right = checkpoint.run("tables mark=0", ranks=3)
    again = checkpoint.run("tables mark=0")
    assert (again.digests, again.ran) == (right.digests, ["join.0", "plain.0"])


def test_what_follows_an_unmarked_map_is_known_by_its_partitions_too(checkpoint):
    work = "tables rows=20000 mark_map=0"
    checkpoint.run(work, ranks=3)
    assert "sort" not in tables_made(checkpoint.run(work, ranks=3))
    assert "sort" in tables_made(checkpoint.run(work, ranks=4))


def test_multi_rank_and_pinned_tasks(checkpoint):
    first = checkpoint.run("graph gang=2 where=1", ranks=3)
    again = checkpoint.run("graph gang=2 where=1", ranks=3)
    assert (again.digests, again.ran) == (first.digests, UNMARKED)
    wider = checkpoint.run("graph gang=2 where=1", ranks=4)
    assert (wider.digests, wider.ran) == (first.digests, ["pinned.0", *UNMARKED])
    assert checkpoint.run("graph gang=1 where=2", ranks=3).ran == ["gang.0", "pinned.0", *UNMARKED]


def test_a_failure_is_not_saved(checkpoint):
    failed = checkpoint.run("failing fail=1").result.records("task")
    assert [each.status != 0 for each in failed] == [False, True, False]
    again = checkpoint.run("failing")
    assert again.ran == ["many.1"] and len(again.result.records("task", status=0)) == 3


def test_a_mark_that_is_in_vain_warns_once(checkpoint):
    for _ in range(2):
        outcome = checkpoint.attempt("unknowable")
        (warning,) = outcome.warnings
        assert "task 'blend' has GDRT_SAVE but is not saved" in warning
        assert outcome.result.succeeded() and outcome.ran == ["each.0", "first.0", "second.0"]


def test_bad_marks_are_refused(checkpoint, saved):
    checkpoint.run("bad-marks", env={"GDRT_CHECKPOINT_DIR": None})
    shutil.copytree(saved[0], checkpoint.folder)
    checkpoint.run("bad-marks")


def test_small_results_share_a_file(checkpoint):
    work = "many count=10000"
    first = checkpoint.run(work, ranks=3)
    assert len(first.ran) == 10000 and len(list(checkpoint.folder.iterdir())) == 2
    before = checkpoint.contents()
    again = checkpoint.run(work, ranks=2)
    assert (again.digests, again.ran) == (first.digests, []) and checkpoint.contents() == before


@pytest.mark.parametrize(("ranks", "size"), [(1, 8), (3, 8), (3, 5000)])
def test_a_killed_run_loses_only_what_had_not_finished(checkpoint, ranks, size):
    work = f"many count=40 size={size}"
    right = checkpoint.without(work)
    with checkpoint.start(f"{work} stall=25", ranks=ranks) as job:
        assert wait_until(lambda: checkpoint.count_records() == 25, TIMEOUT)
        kill_all(job)
    finished = checkpoint.take_tally()
    assert list(checkpoint.folder.glob("*.lock"))
    again = checkpoint.run(work, ranks=2)
    assert again.digests == right.digests and sorted(finished + again.ran) == right.ran


def test_named_state_outlives_a_kill(checkpoint):
    def step(outcome):
        return outcome.result.records("state")[0].step

    assert step(checkpoint.run("state", env={"GDRT_CHECKPOINT_DIR": None})) == 0
    assert step(checkpoint.run("state", ranks=3)) == 0
    killed = checkpoint.attempt("state die=1")
    assert killed.result.status == -signal.SIGKILL and step(killed) == 2
    assert step(checkpoint.run("state forget=1")) == 4
    assert step(checkpoint.run("state")) == 0


def test_misuse_of_named_state(checkpoint):
    checkpoint.run("bad-state", ranks=2)


def test_the_swarm_goes_on_after_a_kill(checkpoint):
    sizes, tally = [30, 40, 200_000], checkpoint.home / "swarm-tally"
    env = checkpoint.environment | {"SWARM_TALLY": tally}
    serial = run([SWARM, "--serial", *sizes]).succeeded().stdout
    with start([SWARM, *sizes], ranks=3, env=env) as job:
        assert wait_until(lambda: checkpoint.count_records() >= 100, TIMEOUT)
        kill_all(job)
    n_saved = checkpoint.count_records()  # with one of named state for each generation
    tally.unlink()
    tally.touch()
    assert run([SWARM, *sizes], ranks=4, env=env).succeeded().stdout == serial
    assert len(tally.read_text().splitlines()) <= 30 * 40 - n_saved * 30 // 31 + 1
    tally.unlink()
    assert run([SWARM, *sizes], env=env).succeeded().stdout == serial and not tally.exists()


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_stored_sample_still_resumes(checkpoint, ranks):
    """If this fails, keys or saved results have changed: see KEY_EPOCH."""
    work = "sample size=5000"
    shutil.copytree(SAMPLE, checkpoint.folder)
    # The junk that fills the heap must not reach a key.
    outcome = checkpoint.run(work, ranks=ranks, env={"MALLOC_PERTURB_": 50 * ranks})
    assert (outcome.digests, outcome.ran) == (checkpoint.without(work).digests, UNMARKED * 2)
    assert outcome.result.records("state", step=2)


@pytest.mark.parametrize("size", [8, 5000])
def test_the_benchmark_saves_every_marked_result(checkpoint, size):
    argv = [BUILD / "benchmarks/gdrt-bench", "save", "-n", 3, "--bytes", size, "--runs", 2]
    argv += ["--warmup-runs", 0]
    report = run([*argv, "--json"], ranks=3, env=checkpoint.environment).json()
    assert report["verified"] and report["save_ratio"] > 0 and len(report["plain_seconds"]) == 2
    assert checkpoint.count_records() == 1 + 2 * 2 * 3
    assert "With GDRT_SAVE" in run(argv, env=checkpoint.environment).succeeded().stdout
    refused = run(argv)
    assert refused.status == 1 and "set GDRT_CHECKPOINT_DIR" in refused.stderr
