"""Checkpoint folders that are damaged, full, read-only, in use or of a later release."""

import os
import random
import shutil
import subprocess

import pytest
from job import wait_until
from launch import MPIRUN, TIMEOUT
from resuming import MARK, RESUMER, Checkpoint

WORK = "sample size=5000 rows=300"
SEED = int(os.environ.get("GDRT_TEST_SEED", "1"))
# A label's first 24 bytes: the magic, version 2, and the checksum of those.
FORMAT_2 = b"GDRTCKPT" + (2).to_bytes(8, "little") + bytes.fromhex("26cab9aa2abdf199")


@pytest.fixture
def checkpoint(tmp_path):
    return Checkpoint(tmp_path)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A checkpoint that three processes wrote, and a run without it."""
    original = Checkpoint(tmp_path_factory.mktemp("saved"))
    original.run(WORK, ranks=3)
    return original.folder, original.without(WORK)


def renew(checkpoint, folder):
    shutil.rmtree(checkpoint.folder, ignore_errors=True)
    shutil.copytree(folder, checkpoint.folder)


def flip(file, *offsets):
    content = bytearray(file.read_bytes())
    for at in offsets:
        content[at] ^= 0x10
    file.write_bytes(content)


def record_ends(log):
    content = log.read_bytes()
    return [*[at for at in range(len(content)) if content.startswith(MARK, at)][1:], len(content)]


def harm(file, how, at):
    content = file.read_bytes()
    if how == "flip":
        flip(file, at)
    elif how == "cut":
        file.write_bytes(content[:at])
    elif how == "zeros":
        file.write_bytes((content[:at] + bytes(4096) + content[at + 4096 :])[: len(content)])
    else:
        file.unlink()


def check_recovery(checkpoint, right, what, ranks=1):
    outcome = checkpoint.attempt(WORK, ranks=ranks)
    assert outcome.result.status == 0 and outcome.digests == right.digests, (what, outcome.result)
    return outcome


@pytest.mark.parametrize("rounds", [24, pytest.param(2000, marks=pytest.mark.long)])
def test_damage_anywhere_gives_the_right_results(checkpoint, saved, rounds):
    folder, right = saved
    draw = random.Random(SEED)
    n_repeated = 0
    for number in range(rounds):
        renew(checkpoint, folder)
        file = draw.choice(sorted(checkpoint.folder.iterdir(), key=lambda f: f.stat().st_size))
        how = draw.choice(["flip", "flip", "flip", "cut", "cut", "zeros", "remove"])
        at = draw.randrange(file.stat().st_size)
        harm(file, how, at)
        outcome = check_recovery(checkpoint, right, (file, how, at), 3 if number % 8 == 7 else 1)
        n_repeated += len(outcome.ran) > 2
    assert n_repeated >= rounds // 6


@pytest.mark.parametrize("ranks", [1, 3])
def test_damage_to_every_payload_is_made_good(checkpoint, saved, ranks):
    folder, right = saved
    renew(checkpoint, folder)
    for log in checkpoint.logs():
        flip(log, *(end - 1 for end in record_ends(log)))
    outcome = check_recovery(checkpoint, right, "all", ranks)
    assert set(right.ran) <= set(outcome.ran) and outcome.warnings
    assert check_recovery(checkpoint, right, "healed").ran == ["plain.0"] * 2


@pytest.mark.parametrize(("how", "size"), [("cut", 8), ("cut", 3_000_000), ("flip", 3_000_000)])
def test_a_torn_or_damaged_result_alone_is_computed_again(checkpoint, how, size):
    work = f"many count=4 size={size}"
    first = checkpoint.run(work)
    (log,) = checkpoint.logs()
    harm(log, how, log.stat().st_size - 3)
    again = checkpoint.attempt(work, ranks=3)
    assert again.digests == first.digests and len(again.ran) == 1, again.result
    (warning,) = again.warnings
    assert log.name in warning


def test_a_table_that_lacks_a_partition_is_made_again_whole(checkpoint):
    work = "tables rows=5000"
    first = checkpoint.run(work, ranks=4)
    by_size = sorted(checkpoint.logs(), key=lambda log: log.stat().st_size)
    by_size[-1].unlink()  # a worker's
    again = checkpoint.run(work, ranks=3)
    assert again.digests == first.digests and {"join.0", "sort.0"} <= set(again.ran)
    assert checkpoint.run(work).ran == ["plain.0"]


def check_refusal(checkpoint, outcome, *words):
    (cause,) = outcome.result.messages
    assert outcome.result.status != 0 and not outcome.ran, outcome.result
    assert all(word in cause for word in (str(checkpoint.folder), *words)), cause


def test_a_folder_in_use_is_refused_and_its_job_is_unharmed(checkpoint):
    right = checkpoint.without("many")
    with checkpoint.start("many stall=5") as job:
        assert wait_until(lambda: checkpoint.count_records() == 5, TIMEOUT)
        checkpoint.take_tally()
        before = checkpoint.contents()
        for ranks in (1, 3):
            check_refusal(checkpoint, checkpoint.attempt("graph", ranks=ranks), "is in use by")
        assert checkpoint.contents() == before
        (checkpoint.home / "go").touch()
        job.wait(TIMEOUT).succeeded_quietly()
    checkpoint.take_tally()
    again = checkpoint.run("many")
    assert (again.digests, again.ran) == (right.digests, [])


def test_a_newer_format_is_refused_and_left_untouched(checkpoint, saved, ranks):
    renew(checkpoint, saved[0])
    label = checkpoint.folder / "gdrt-checkpoint.id"
    label.write_bytes(FORMAT_2 + label.read_bytes()[len(FORMAT_2) :])
    before = checkpoint.contents()
    check_refusal(checkpoint, checkpoint.attempt(WORK, ranks=ranks), "format 2", "newer")
    assert checkpoint.contents() == before


def test_a_file_in_place_of_the_folder_is_refused(checkpoint):
    checkpoint.folder.write_text("precious")
    check_refusal(checkpoint, checkpoint.attempt(WORK), "Not a directory")
    assert checkpoint.folder.read_text() == "precious"


def mounted(checkpoint, options):
    """A prefix that runs a command with a disk of its own at the folder."""
    checkpoint.folder.mkdir()
    mount = f'mount -t tmpfs -o {options} tmpfs "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, checkpoint.folder]
    trial = subprocess.run([*prefix, "true"], capture_output=True, text=True, timeout=60)
    if trial.returncode != 0:
        pytest.skip(f"cannot mount a small disk: {trial.stderr.strip()}")
    return prefix


def test_a_read_only_disk_is_refused_at_the_start(checkpoint):
    outcome = checkpoint.attempt(WORK, prefix=mounted(checkpoint, "ro"))
    check_refusal(checkpoint, outcome, "Read-only file system")


@pytest.mark.parametrize(("ranks", "size"), [(1, 1000), (3, 1000), (3, 30_000)])
def test_a_full_disk_warns_and_keeps_what_it_has(checkpoint, ranks, size):
    work = f"many count=400 size={size}"
    right = checkpoint.without(work)
    launch = MPIRUN.command(ranks) if ranks > 1 else []
    # The second run is the one that the test appends.
    first = " ".join(map(str, [*launch, RESUMER, work]))
    twice = ["sh", "-c", f'{first} && exec "$@"', "sh"]
    prefix = [*mounted(checkpoint, "size=256k"), *twice]
    outcome = checkpoint.attempt(work, prefix=prefix, env=MPIRUN.environment())
    digests = [each.digest for each in outcome.result.succeeded().records("result")]
    assert digests == [right.digests["many"]] * 2 and 400 < len(outcome.ran) < 800
    full = [line for line in outcome.warnings if "No space left" in line]
    assert len(full) == 2 and all(f"cannot save to {checkpoint.folder}" in line for line in full)
