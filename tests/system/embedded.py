"""Running the programs in programs/embedded."""

from launch import MPIRUN, program, run

ENDINGS = program("embedded/endings")


def check_suites(flags, *groups, ranks=4, launcher=MPIRUN, env=None, quiet=True, **how):
    """Run groups such as "Cw:publishing,fetching" in one job; embedded/main.c explains them."""
    __tracebackhide__ = True
    argv = [program("embedded/embedded-suites"), *groups]
    env = flags.environment | (env or {})
    result = run(argv, ranks=ranks, launcher=launcher, env=env, **how).succeeded()
    suites = [suite for group in groups for suite in group.rpartition(":")[2].split(",")]
    assert [passed.suite for passed in result.records("passed")] == suites, result
    assert not (quiet and result.messages), result
    return result
