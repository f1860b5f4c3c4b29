"""A count in each group that has many values, summed out, against the same sum over SciPy's masses."""

import numpy as np
import pytest
from scipy import special, stats

import priorly

RNG = np.random.default_rng(0)
SITE, AREA = np.repeat(np.arange(6), 2), np.repeat(RNG.uniform(0.5, 2, 6), 2)
SEEN = RNG.binomial(RNG.poisson(4 * AREA[::2]).repeat(2), 0.4)


@pytest.mark.parametrize("method", [None, "importance"])
@pytest.mark.parametrize(("chance", "effort"), [("p", 1), ("p^area", AREA)], ids=["products", "mixed terms"])
def test_an_n_mixture(chance, effort, method):
    model = f"p ~ Beta(4, 4); N[site] ~ Truncated(Poisson(4 * area), upper=30); seen ~ Binomial(N[site], {chance})"
    fit = priorly.fit(model, {"site": SITE, "area": AREA, "seen": SEEN}, method=method)
    nodes, weights = np.polynomial.legendre.leggauss(200)
    p, n = (nodes[:, None, None] + 1) / 2, np.arange(31)[:, None]
    prior = stats.poisson.logpmf(n, 4 * AREA[::2]) - stats.poisson.logcdf(30, 4 * AREA[::2])
    joint = prior + stats.binom.logpmf(SEEN, n, p**effort).reshape(200, 31, 6, 2).sum(axis=3)
    masses = weights / 2 * stats.beta.pdf(p.ravel(), 4, 4) * np.exp(special.logsumexp(joint, axis=1).sum(axis=1))
    counts = masses @ (special.softmax(joint, axis=1) * n).sum(axis=1) / masses.sum()
    errors = 4 if method else 1
    assert abs(fit.log_evidence.value - np.log(masses.sum())) < errors * fit.log_evidence.error
    assert abs(fit["p"].mean - masses @ p.ravel() / masses.sum()) < errors * fit["p"].error
    assert (np.abs(fit["N"].mean - counts) < errors * fit["N"].error).all()
