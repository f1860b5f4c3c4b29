"""A Python function goes through the same ladder as a model."""

import math

import numpy as np
import pytest
from scipy import special

import priorly


def test_few_unknowns_are_integrated():
    def log_density(rate, shift):
        return 4 * math.log(rate) - 2 * rate - (shift - 1e6) ** 2 / 2

    fit = priorly.fit_density(log_density, {"rate": 1, "shift": 1e6 + 3}, bounds={"rate": (0, None)})
    assert fit.method == "quadrature"
    assert (fit["rate"].mean, fit["shift"].mean, fit["shift"].sd) == pytest.approx((2.5, 1e6, 1), abs=1e-6)
    assert fit.log_evidence.value == pytest.approx(math.log(24 / 32 * math.sqrt(2 * math.pi)), abs=1e-6)
    assert fit.ask("P(rate < 1)").value == pytest.approx(special.gammainc(5, 2), abs=1e-6)
    assert "log p(rate, shift) = log_density(rate, shift)" in fit.summary()
    assert "trapezoid" in fit.explain()


@pytest.mark.parametrize("stream", [4, 9])
def test_a_log_density_near_the_limit_of_doubles_does_not_break_the_search(monkeypatch, stream):
    """These streams scatter starts far up the walls, where the entries of a Hessian differ by 90 powers of ten."""
    make = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda seed: make([*np.ravel(seed).tolist(), 2**31, stream]))
    marginal = priorly.fit_density(lambda x: 20 * x.sum() - np.exp(x).sum(), np.zeros(15))["x"][1]
    assert abs(marginal.mean - special.digamma(20)) < 4 * marginal.error < 0.02


@pytest.mark.parametrize(("size", "method"), [(6, None), (2, "nuts")])
@pytest.mark.slow
def test_more_are_sampled(size, method):
    shapes = np.arange(2.0, 2 + size)
    fit = priorly.fit_density(lambda x: shapes @ x - np.exp(x).sum(), np.zeros(size), method=method)
    assert fit.method == (method or "importance")
    for marginal, mean in zip(fit["x"].values(), special.digamma(shapes), strict=True):
        assert abs(marginal.mean - mean) < 4 * marginal.error
        assert marginal.error < 2 * (0.03 if method else 0.015) * marginal.sd  # Twice what the method aims for.
    assert abs(fit.log_evidence.value - special.gammaln(shapes).sum()) < 4 * fit.log_evidence.error < 0.05
    assert fit.to_arviz()["posterior"]["x"].shape[2] == size


def test_a_support_that_is_not_declared():
    fit = priorly.fit_density(lambda x: 2 * math.log(x) + math.log(1 - x), 0.5)
    assert fit["x"].mean == pytest.approx(0.6, abs=max(4 * fit["x"].error, 1e-6))


@pytest.mark.parametrize(
    ("function", "start", "bounds", "words"),
    [
        (lambda x: 0.0, 1.0, None, "improper"),
        (lambda x: -math.inf, 1.0, None, "-inf at the start"),
        (lambda x: np.random.default_rng().random(), 1.0, None, "must not be random"),
        (lambda x: -x, -1.0, {"x": (0, None)}, "between its bounds"),
        (lambda x: -x, 1.0, {"y": (0, None)}, "y needs a start"),
        (lambda x: 0.0, [[1.0]], None, "flat list"),
        (lambda x: 0.0, {"a b": 1.0}, None, "keyword"),
        (lambda x: 0.0, np.zeros(501), None, "from 1 to 500"),
    ],
)
def test_refusals(function, start, bounds, words):
    with pytest.raises(priorly.PriorlyError, match=words):
        priorly.fit_density(function, start, bounds=bounds)


def test_a_fault_in_the_function_is_not_hidden():
    with pytest.raises(ValueError, match=r"math domain|positive input"):
        priorly.fit_density(lambda x: math.log(x), -1.0)


def test_a_marginal_across_a_curved_ridge():
    """Far along y, x has two narrow modes. A coarse grid's errors there cancel in the moments, but not in a cdf."""
    y, x = (
        priorly.fit_density(lambda x, y: -x * x / 2 - (y - x * x) ** 2, {"x": 0, "y": 0})["y"],
        np.linspace(-9, 9, 4001),
    )
    weights = special.softmax(-x * x / 2)
    for at in (2, 5, 6.5):
        assert y.cdf(at) == pytest.approx(weights @ special.ndtr((at - x * x) * 2**0.5), abs=1e-7)
        assert y.pdf(at) == pytest.approx(weights @ np.exp(-((at - x * x) ** 2)) / math.pi**0.5, rel=1e-5)
