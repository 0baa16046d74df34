"""Property tests are quick and seeded. `--fuzz SECONDS` runs only them: long, at random, in capped memory.

A test sets nothing but `max_examples`, which is then the size of one round.
"""

import os
from functools import wraps

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings

_MOST_BYTES = 4 << 30
_MOST_CASE_MILLISECONDS = 30_000
_RUNS = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--fuzz", type=float, metavar="SECONDS", help="CPU time to give each property test.")


def pytest_configure(config):
    config.stash[_RUNS] = []
    fuzzing = bool(config.getoption("fuzz"))
    settings.register_profile(
        "glasswood",
        derandomize=not fuzzing,
        deadline=_MOST_CASE_MILLISECONDS if fuzzing else None,
        database=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile("glasswood")
    if fuzzing:
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))


def pytest_collection_modifyitems(config, items):
    if seconds := config.getoption("fuzz"):
        items[:] = [item for item in items if is_hypothesis_test(getattr(item, "obj", None))]
        for item in items:
            item.add_marker(pytest.mark.timeout(600 + 10 * seconds))


def _cpu_seconds():
    """With that of ended child processes, in which some parsers run."""
    return sum(os.times()[:4])


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not (seconds := pyfuncitem.config.getoption("fuzz")):
        return None
    test, cases, start = pyfuncitem.obj, 0, _cpu_seconds()
    one_case = test.hypothesis.inner_test
    fixtures = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}

    @wraps(one_case)
    def counted(*arguments, **named):
        nonlocal cases
        cases += 1
        return one_case(*arguments, **named)

    test.hypothesis.inner_test = counted
    try:
        while _cpu_seconds() - start < seconds:
            test(**fixtures)
    finally:
        test.hypothesis.inner_test = one_case
        spent = _cpu_seconds() - start
        pyfuncitem.config.stash[_RUNS].append(f"{pyfuncitem.nodeid}: {cases:,} cases in {spent:.0f} s")
    return True


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash[_RUNS]:
        terminalreporter.line(line)
