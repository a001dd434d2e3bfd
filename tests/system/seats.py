"""Reading what programs/jobs/seats says that each rank has."""

import os
from pathlib import Path

import pytest
from launch import MPIRUN, STAGED, program

SEATS = [program("jobs/seats"), "show"]
UNBOUND = MPIRUN.with_options("--bind-to", "none")
SCHEDULER_WORKS = {"GDRT_SCHEDULER_WORKS": 1}
FOUR_GPUS = STAGED.with_gpus(4)
CPUS = sorted(os.sched_getaffinity(0))[:2]


def count_cores():
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({Path(siblings.format(cpu)).read_text() for cpu in os.sched_getaffinity(0)})


needs_two_cores = pytest.mark.skipif(count_cores() < 2, reason="needs two cores")


def bus_id(index):
    """Of an emulated GPU."""
    return f"0000:{0x0A + 0x10 * index:02X}:00.0"


def workers_of(result):
    return sorted(result.succeeded().records("worker"), key=lambda worker: worker.rank)


def gpus_of(result):
    return [worker.gpu for worker in workers_of(result)]


def cpus_of(record):
    return [int(cpu) for cpu in str(record.cpus).split(",")]


def assert_own_gpus(result, count):
    __tracebackhide__ = True
    gpus = [(worker.host, worker.gpu) for worker in workers_of(result)]
    assert len(set(gpus)) == len(gpus) == count and all(gpu for _, gpu in gpus), result


def assert_one_message(result, *parts):
    __tracebackhide__ = True
    assert len(result.messages) == 1, result
    assert all(part in result.messages[0] for part in parts), result
