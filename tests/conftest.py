"""`--slow` adds the long runs of sampling, calibration and fuzzing, and those on servers.

`--reseed N` runs the tests on other random numbers, to show that none rests on a lucky seed.
"""

import os
import sys

import numpy as np
import pytest


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run the tests that are marked slow or servers too")
    parser.addoption("--reseed", type=int, metavar="N", help="join N to each seed that priorly gives to NumPy")


def pytest_runtest_setup(item):
    if any(map(item.get_closest_marker, ("slow", "servers"))) and not item.config.getoption("--slow"):
        pytest.skip("a long run, which --slow adds")


def pytest_configure(config):
    """Workers that each have a core gain nothing from BLAS's threads, which spin while they wait for one."""
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True, scope="session")
def _reseeded(request):
    """The tests' own generators are left alone, since they make the data to which the expected values belong."""

    def reseeded(make):
        def generator(seed=None):
            if seed is not None and sys._getframe(1).f_globals.get("__name__", "").startswith("priorly."):
                seed = [*np.ravel(seed).tolist(), 2**31, stream]
            return make(seed)

        return generator

    with pytest.MonkeyPatch.context() as patch:
        if (stream := request.config.getoption("--reseed")) is not None:
            for name in ("default_rng", "SFC64"):
                patch.setattr(np.random, name, reseeded(getattr(np.random, name)))
        yield


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """Compiled programs stay out of the user's cache, and the workers of a run share them."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.getbasetemp()
        patch.setenv("XDG_CACHE_HOME", str(folder.parent if folder.name.startswith("popen-") else folder))
        yield
