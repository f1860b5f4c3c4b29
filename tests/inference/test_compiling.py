"""What NUTS compiles, keeps and starts from."""

import os
import stat

import jax
import numpy as np
import pytest

import priorly
from priorly.inference.mcmc import chains, compiling, run
from priorly.inference.mcmc.metric import Metric

MODEL = "a, b ~ Normal(0, {sd}); k ~ Poisson(exp(a + b * x)); t = {typed}; t ~ Logistic(a, 3)"


def fitted(seed, sd=2.5, typed=0.37):
    rng = np.random.default_rng(seed)
    table = {"x": rng.normal(size=40), "k": rng.poisson(5, 40)}
    return priorly.fit(MODEL.format(sd=sd, typed=typed), table, method="nuts").posterior.parts[0]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    return tmp_path / "cache"


def compile_something():
    with compiling.caching():
        return jax.jit(lambda x: x + 1).lower(1.0).compile()(1.0)


def test_one_program_serves_all_data_and_gives_the_same_digits(cache):
    settings, cold = dict(jax.config.values), fitted(0)
    (entry,) = cache.glob("*-cache")
    written = entry.stat().st_mtime_ns
    warm, other = fitted(0), fitted(1, sd=1.7, typed=4.2)
    assert (list(cache.glob("*-cache")), entry.stat().st_mtime_ns) == ([entry], written)
    assert (cold.points.values["b"] == warm.points.values["b"]).all()
    assert cold.log_evidence == warm.log_evidence != other.log_evidence
    assert dict(jax.config.values) == settings
    jax.jit(lambda x: 3 * x)(1.0)
    assert list(cache.glob("*-cache")) == [entry]


@pytest.mark.skipif(os.name != "posix", reason="other systems have no such permissions")
def test_the_cache_is_private_or_is_not_used(cache):
    compile_something()
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    for entry in cache.iterdir():
        entry.unlink()
    cache.chmod(0o777)
    assert (compile_something(), list(cache.iterdir())) == (2, [])


def test_a_damaged_or_impossible_cache_costs_only_time(cache, monkeypatch):
    compile_something()
    (entry,) = cache.glob("*-cache")
    entry.write_bytes(b"half a")
    assert compile_something() == 2
    monkeypatch.setattr(compiling, "user_cache_path", lambda *_, **__: entry / "within a file")
    assert compile_something() == 2


def test_the_cache_is_bounded(cache, monkeypatch):
    monkeypatch.setattr(compiling, "MAX_CACHE_BYTES", 12_000)
    for size in range(1, 12):
        with compiling.caching():
            jax.jit(lambda x: x + 1).lower(np.ones(size)).compile()
    sizes = [entry.stat().st_size for entry in cache.glob("*-cache")]
    assert 0 < len(sizes) < 11
    assert sum(sizes) <= 12_000


def test_the_cache_can_be_turned_off(cache):
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        assert (compile_something(), cache.exists()) == (2, False)
    finally:
        jax.config.update("jax_enable_compilation_cache", True)


def test_a_good_laplace_fit_needs_only_a_step_size(monkeypatch):
    goals, original = [], chains.Chains.run
    monkeypatch.setattr(chains.Chains, "run", lambda self, goal=None: goals.append(goal) or original(self, goal))
    assert fitted(0).points.diagnostics["ess"] > run.LEAST_ESS
    assert sum(goal is not None for goal in goals) == 2


@pytest.mark.parametrize("stretch", [1, 0.5, 3])
def test_the_misfit_of_a_metric_is_that_of_its_worst_direction(stretch):
    rng = np.random.default_rng(0)
    root = rng.normal(size=(6, 6)) * 10.0 ** np.arange(6)[:, None]
    true = root * [stretch, 1, 1, 1, 1, 1]
    z = rng.normal(size=(20_000, 6)) @ true.T
    gradients = -np.linalg.solve(true.T, np.linalg.solve(true, z.T)).T
    misfit = Metric.of_root(np.zeros(6), root).misfit(z, gradients)
    assert misfit == pytest.approx((stretch - 1 / stretch) ** 2, rel=0.05, abs=1e-9)
