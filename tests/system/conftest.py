"""Options and fixtures of the end-to-end tests."""

import signal
import sys
from pathlib import Path

import pytest
from cluster import slurm_cluster
from launch import ALONE, BACKENDS, BUILD, MPIRUN, SANITIZED

# Without ThreadSanitizer it would only repeat test_api.py.
collect_ignore = [] if SANITIZED == "thread" else ["test_races.py"]


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="add the campaigns and the largest sizes")


def keep_ignored_signals_from_jobs():
    """nohup and a shell's & ignore these. Children inherit that, but not a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_configure(config):
    keep_ignored_signals_from_jobs()
    config.addinivalue_line("markers", "long: a campaign or a large size, run only with --long")
    if not (BUILD / "build.ninja").exists():
        raise pytest.UsageError(f"{BUILD} is not a build; run tests/run, or set GDRT_TEST_BUILD")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture(scope="session")
def srun():
    """A launcher for the tests' own Slurm: four nodes of 16 CPUs, with ranks dealt over them."""
    with slurm_cluster() as launcher:
        yield launcher


@pytest.fixture(params=["alone", "mpirun", "srun"])
def launcher(request):
    """Each launcher in turn. Parametrize it indirectly, by name, to have only some."""
    if request.param == "srun":
        return request.getfixturevalue("srun")
    return {"alone": ALONE, "mpirun": MPIRUN}[request.param]


@pytest.fixture(params=BACKENDS, ids=lambda backend: backend.name)
def backend(request):
    """Each back end in turn."""
    request.param.skip_if_absent()
    return request.param


@pytest.fixture(params=[1, 2, 4], ids=["one-rank", "one-worker", "three-workers"])
def ranks(request):
    """A worker in the driver's process, a single one outside it, and several."""
    return request.param


class Flags:
    """Files through which a test and its job's ranks order their steps."""

    def __init__(self, folder: Path):
        self._folder = folder
        self.environment = {"GDRT_TEST_FLAGS": folder}

    def raise_flag(self, name):
        (self._folder / name).touch()

    def take(self, name):
        """Whether the flag was up. It is down afterwards."""
        was_up = (self._folder / name).exists()
        (self._folder / name).unlink(missing_ok=True)
        return was_up

    def counter(self, name):
        """The value of a number that the ranks have shared."""
        return int.from_bytes((self._folder / name).read_bytes(), sys.byteorder)


@pytest.fixture
def flags(tmp_path_factory):
    return Flags(tmp_path_factory.mktemp("flags"))
