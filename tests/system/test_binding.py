"""The CPUs that the ranks of a running job really have, and what it says about them."""

import os

import pytest
from launch import HOST, MPIRUN, STAGED, program, run
from seats import (
    CPUS,
    FOUR_GPUS,
    SEATS,
    UNBOUND,
    assert_one_message,
    assert_own_gpus,
    bus_id,
    count_cores,
    cpus_of,
    needs_two_cores,
    workers_of,
)

# CPUs, on a made-up machine of two sockets. Each has one of this machine's CPUs, and one GPU.


def bitmap(*indexes):
    digits = f"{sum(1 << index for index in indexes):0{max(indexes) // 32 * 8 + 8}x}"
    return ",".join(f"0x{digits[at : at + 8]}" for at in range(0, len(digits), 8))


def element(kind, index, cpus, numa, content="", scopes=("", "complete_")):
    sets = (f'{s}cpuset="{bitmap(*cpus)}" {s}nodeset="{bitmap(*numa)}"' for s in scopes)
    return f'<object type="{kind}" os_index="{index}" {" ".join(sets)}>{content}</object>'


def socket(index, gpu):
    where = [CPUS[index]], [index]
    core = element("Core", index, *where, element("PU", CPUS[index], *where))
    card = (
        f'<object type="PCIDev" pci_busid="{bus_id(gpu).lower()}" '
        'pci_type="0302 [10de:20b0] [10de:134f] a1"/>'
    )
    return element("Package", index, *where, element("NUMANode", index, *where) + core + card)


@pytest.fixture
def crossed(tmp_path):
    """Runs a job on the made-up machine, where GPU 0 is next to the second CPU."""
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")
    sockets = socket(0, gpu=1) + socket(1, gpu=0)
    machine = element("Machine", 0, CPUS, [0, 1], sockets, ("", "complete_", "allowed_"))
    path = tmp_path / "node.xml"
    path.write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
        f'<topology version="2.0">{machine}</topology>\n'
    )

    def run_there(masks, backend=None, **how):
        """A rank for each mask. A shell stays its parent, as if the job had no other CPUs."""
        cases = " ".join(f"{r}) cpus={','.join(map(str, m))};; " for r, m in enumerate(masks))
        script = (
            f"case ${{PMIX_RANK:-0}} in {cases} esac; "
            'taskset -pc $cpus $$ >/dev/null && HWLOC_XMLFILE=$0 "$@"; exit'
        )
        return run(
            ["sh", "-c", script, path, *SEATS],
            ranks=len(masks),
            launcher=UNBOUND if len(masks) > 1 else None,
            backend=backend or STAGED.with_gpus(2),
            **how,
        ).succeeded()

    return run_there


def seats_of(result):
    return [(worker.gpu, cpus_of(worker)) for worker in workers_of(result)]


def test_unbound_workers_move_to_their_gpus(crossed):
    result = crossed([CPUS] * 3).succeeded_quietly()
    assert seats_of(result) == [(bus_id(0), CPUS[1:]), (bus_id(1), CPUS[:1])]


def test_bound_workers_get_the_gpus_next_to_them(crossed):
    result = crossed([CPUS, CPUS[:1], CPUS[1:]]).succeeded_quietly()
    assert seats_of(result) == [(bus_id(1), CPUS[:1]), (bus_id(0), CPUS[1:])]


def test_workers_stay_off_the_cores_of_another_job(crossed):
    result = crossed([CPUS[:1]] * 3)
    assert sorted(seats_of(result)) == [(bus_id(0), CPUS[:1]), (bus_id(1), CPUS[:1])]
    assert_one_message(result, "warning", "1 of this node's 2 workers", bus_id(0).lower())


def test_the_scheduler_takes_the_cores_that_no_worker_needs(crossed):
    result = crossed([CPUS] * 2, env={"CUDA_VISIBLE_DEVICES": 0}).succeeded_quietly()
    assert seats_of(result) == [(bus_id(0), CPUS[1:])]
    assert cpus_of(result.records("driver")[0]) == CPUS[:1]


def test_host_workers_split_a_shared_mask(crossed):
    result = crossed([CPUS] * 3, HOST).succeeded_quietly()
    assert sorted(seats_of(result)) == [("", CPUS[:1]), ("", CPUS[1:])]


def test_more_gpus_than_cores(crossed):
    result = crossed([CPUS] * 5, FOUR_GPUS)
    assert_own_gpus(result, 4)
    assert all(set(cpus) <= set(CPUS) for _, cpus in seats_of(result))
    assert {worker.team for worker in workers_of(result)} == {1}


def test_binding_can_be_switched_off(crossed):
    result = crossed([CPUS] * 3, env={"GDRT_BIND": "no"}).succeeded_quietly()
    assert seats_of(result) == [(bus_id(0), CPUS), (bus_id(1), CPUS)]
    assert all(cpus_of(thread) == CPUS for thread in result.records("thread"))


@pytest.mark.parametrize("ranks", [1, 2])
def test_every_thread_stays_inside_the_users_mask(ranks):
    result = run(["taskset", "-c", CPUS[-1], *SEATS], ranks=ranks).succeeded()
    threads = result.records("thread")
    assert len(threads) > 2 * ranks and all(cpus_of(each) == CPUS[-1:] for each in threads), result


def test_openmp_teams_that_overlap_are_reported():
    openmp = program("jobs/openmp")
    if not openmp.exists():
        pytest.skip("the compiler has no OpenMP")
    env = {"OMP_PROC_BIND": "true"}
    result = run([openmp, "teams", "cold"], ranks=3, launcher=UNBOUND, env=env).succeeded()
    assert_one_message(result, "warning", "same CPUs", "OMP_PROC_BIND")


# mpirun


@needs_two_cores
def test_mpiruns_default_binding_is_widened_where_it_is_known_to_be_that():
    marks = run(["env"], launcher=MPIRUN).succeeded().stdout
    result = run(SEATS, launcher=MPIRUN)
    (worker,) = workers_of(result)
    given_cpus = int(run(["nproc"], launcher=MPIRUN).succeeded().stdout)
    is_bound = given_cpus < len(os.sched_getaffinity(0))
    if "OMPI_MCA_orte_bound_at_launch" in marks or not is_bound:
        assert worker.team == count_cores() and not result.stderr, result
    else:
        assert worker.team == 1
        assert_one_message(result, "--bind-to none")


@needs_two_cores
def test_a_binding_that_was_asked_for_is_kept_and_idle_cores_are_counted():
    result = run(SEATS, launcher=MPIRUN.with_options("--bind-to", "core"))
    assert workers_of(result)[0].team == 1
    idle = f"{count_cores() - 1} of this node's {count_cores()} cores idle"
    assert_one_message(result, "warning", idle, "--bind-to none")
