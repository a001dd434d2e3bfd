"""Starting a job: under each launcher, and with each thing that can be wrong."""

import os
import re

import pytest
from launch import BUILD, HOST, PROMPTLY, STAGED, program, run

LIFECYCLE = program("lifecycle")
WORKERS = [LIFECYCLE, "workers"]
AUTO = {"GDRT_DEVICE": None}


def workers_of(result):
    lines = result.succeeded().stdout.splitlines()
    return [dict(field.split("=") for field in line.split()) for line in lines]


def refusal(argv=WORKERS, **how):
    """The one line of a job that must not start."""
    __tracebackhide__ = True
    result = run(argv, timeout=PROMPTLY, **how)
    assert result.status > 0 and not result.stdout and len(result.messages) == 1, result
    return result.messages[0]


@pytest.mark.parametrize("launcher", ["mpirun", "srun"], indirect=True)
@pytest.mark.parametrize(("ranks", "worker_ranks"), [(1, "0"), (2, "1"), (4, "123")])
def test_every_rank_but_the_scheduler_works(launcher, ranks, worker_ranks):
    workers = workers_of(run(WORKERS, ranks=ranks, launcher=launcher))
    assert [worker["rank"] for worker in workers] == [*worker_ranks]


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("scenario", ["compute", "time-out"])
def test_the_driver_and_tasks_do_not_hold_each_other_up(flags, scenario, ranks):
    assert run([LIFECYCLE, scenario], ranks=ranks, env=flags.environment).status == 0


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("stack", ["8192", "$(ulimit -H -s)"])
def test_a_task_has_a_main_threads_signals_and_stack(ranks, stack):
    limited = ["sh", "-c", f'ulimit -S -s {stack} && exec "$@"', "sh"]
    assert run([*limited, LIFECYCLE, "demanding"], ranks=ranks).succeeded().stderr == ""


def test_each_worker_has_a_gpu_of_its_own_and_the_scheduler_none(srun):
    backend = STAGED.with_gpus(2)
    workers = workers_of(run(WORKERS, ranks=5, launcher=srun.on_nodes(2), backend=backend))
    assert len({(worker["host"], worker["gpu"]) for worker in workers}) == 4
    assert {worker["device"] for worker in workers} == {"cuda"}


def test_more_workers_than_gpus_are_refused():
    message = refusal(ranks=4, backend=STAGED.with_gpus(2))
    assert "3 workers" in message and "2 GPUs" in message


def test_a_mask_set_by_the_user_is_kept():
    cpu = str(max(os.sched_getaffinity(0)))
    assert workers_of(run(["taskset", "-c", cpu, *WORKERS]))[0]["cpus"] == cpu


@pytest.mark.parametrize("plugin", ["none", "pmi2"])
def test_srun_without_pmix_is_refused(srun, plugin):
    launcher = srun.with_options(f"--mpi={plugin}")
    assert "--mpi=pmix" in refusal(ranks=4, launcher=launcher)


@pytest.mark.parametrize("plugin", ["none", "pmi2"])
def test_one_rank_needs_no_pmix(srun, plugin):
    assert len(workers_of(run(WORKERS, launcher=srun.with_options(f"--mpi={plugin}")))) == 1


def test_a_lone_rank_among_many_that_srun_started_is_refused():
    message = refusal(env={"SLURM_STEP_NUM_TASKS": 64})
    assert "64 tasks" in message and "--mpi=pmix" in message


def test_a_program_run_directly_in_a_batch_script_is_fine():
    assert len(workers_of(run(WORKERS, env={"SLURM_NTASKS": 64}))) == 1


BAD_SETTINGS = [
    ("GDRT_DEVICE", "tpu", "auto, cuda, host"),
    ("GDRT_SCHEDULER_WORKS", "maybe", "true, false"),
    ("GDRT_HOST_MEMORY", "lots", "such as 38GB"),
    ("GDRT_HOST_MEMORY", "900TB", "that this node has"),
    ("GDRT_HOST_MEMORY", "38", "from 1 MiB"),
    ("GDRT_SCRATCH_DIR", "/no/such/folder", "such as /tmp"),
    ("GDRT_SCRATCH_DIR", "/dev/null", "Not a directory"),
    ("GDRT_INTERFACE", "nosuch0", "lo"),
    ("GDRT_LIVENESS_TIMEOUT", "-5s", "such as 60s"),
    ("GDRT_LOG", "loud\nand clear", "off, warn, info, debug"),
    ("UCX_NET_DEVICES", "mlx5_99:1", "lo"),
    ("UCX_TLS", "pigeon", "UCX cannot"),
]


@pytest.mark.parametrize(("name", "value", "advice"), BAD_SETTINGS)
def test_one_ranks_bad_setting_fails_the_job(name, value, advice):
    message = refusal(ranks=4, rank_env={2: {name: value}})
    assert message.startswith(f"gdrt: rank 2 ({os.uname().nodename}): ")
    assert name in message and advice in message


def test_a_bad_setting_names_its_node(srun):
    message = refusal(ranks=8, launcher=srun, rank_env={6: {"GDRT_INTERFACE": "hsn0"}})
    assert re.match(r"gdrt: rank 6 \(node3\): GDRT_INTERFACE=hsn0.*mini0", message)


def test_a_setting_that_is_bad_everywhere_gives_one_line():
    assert "[first of 4 ranks]" in refusal(ranks=4, env={"GDRT_DEVICE": "tpu"})


def test_alone_the_line_is_all_that_is_printed():
    result = run(WORKERS, env={"GDRT_DEVICE": "tpu"})
    assert result.status == 1 and result.stderr.splitlines() == result.messages
    assert len(result.messages) == 1


def test_every_rank_returns_a_failure():
    report_status = ["sh", "-c", '"$@"; echo "status $?"', "sh", *WORKERS]
    result = run(report_status, ranks=3, rank_env={1: {"GDRT_LOG": "loud"}}, timeout=PROMPTLY)
    assert result.stdout.splitlines() == ["status 1"] * 3


def test_a_pool_larger_than_the_gpu_is_refused():
    message = refusal(ranks=3, backend=STAGED, rank_env={2: {"GDRT_DEVICE_MEMORY": "38GB"}})
    assert "rank 2" in message and "GDRT_DEVICE_MEMORY" in message and "to spare" in message


@pytest.mark.parametrize("rank", [0, 2])
def test_a_kind_that_only_one_rank_has_is_named(rank):
    assert "'fitness'" in refusal(ranks=3, rank_env={rank: {"GDRT_TEST_EXTRA_KIND": "fitness"}})


@pytest.mark.parametrize("kind", ["nap", "gdrt.mine"])
def test_a_duplicate_or_reserved_kind_is_named(kind):
    assert f"'{kind}'" in refusal(env={"GDRT_TEST_EXTRA_KIND": kind})


def test_a_misspelt_setting_gives_one_warning():
    result = run(WORKERS, ranks=3, env={"GDRT_HOST_MEMROY": "1G"}).succeeded()
    (warning,) = result.messages
    assert re.search(r"warning: .*GDRT_HOST_MEMROY.*did you mean GDRT_HOST_MEMORY\?", warning)


@pytest.mark.parametrize("setting", ["UCX_NET_DEVICES=mlx5_99:1,lo", "UCX_TLS=pigeon,sm,tcp"])
def test_what_ucx_was_asked_for_and_lacks_gives_one_warning(setting):
    name, value = setting.split("=")
    (warning,) = run(WORKERS, ranks=3, env={name: value}).succeeded().messages
    assert "warning" in warning and f"'{value.split(',')[0]}' is not available" in warning


@pytest.mark.parametrize(
    "given",
    ["GDRT_DEVICE=cuda", "CUDA_VISIBLE_DEVICES=0,1", "SLURM_JOB_GPUS=0", "SLURM_GPUS_ON_NODE=4"],
)
def test_gpus_that_cannot_start_are_an_error(given):
    env = AUTO | dict([given.split("=")]) | {"CUDA_EMULATOR_FAIL": "init"}
    message = refusal(ranks=3, backend=STAGED, env=env)
    assert "driver" in message and "GDRT_DEVICE=host" in message


def test_gpus_from_slurm_that_cannot_start_are_an_error(srun):
    launcher = srun.with_options("--gres=gpu:1")
    broken = AUTO | {"CUDA_EMULATOR_FAIL": "init"}
    assert "GDRT_DEVICE=host" in refusal(ranks=4, launcher=launcher, backend=STAGED, env=broken)


def test_host_workers_are_the_way_out():
    env = {"GDRT_DEVICE": "host", "CUDA_VISIBLE_DEVICES": "0", "CUDA_EMULATOR_FAIL": "init"}
    result = run(WORKERS, backend=STAGED, env=env).succeeded_quietly()
    assert workers_of(result)[0]["device"] == "host"


@pytest.mark.parametrize("visible", [None, "", "-1", "NoDevFiles"])
def test_without_a_gpu_one_line_says_so(visible):
    if visible is None and os.path.exists("/dev/nvidiactl"):
        pytest.skip("this machine has a GPU")
    result = run(WORKERS, ranks=3, backend=HOST, env=AUTO | {"CUDA_VISIBLE_DEVICES": visible})
    assert {worker["device"] for worker in workers_of(result)} == {"host"}
    (notice,) = result.messages
    assert "no GPU, so using host workers" in notice


def test_the_library_needs_no_cuda_and_exports_only_its_api():
    library = BUILD / "lib/libgdrt.so"
    assert "cuda" not in run(["readelf", "--dynamic", library]).succeeded().stdout
    symbols = run(["nm", "--dynamic", "--defined-only", library]).succeeded().stdout
    exported = re.findall(r" T (\S+)", symbols)
    assert "gdrt_main" in exported and all(name.startswith("gdrt_") for name in exported)
