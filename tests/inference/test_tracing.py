"""The density that NUTS follows under JAX is the one that NumPy computes, and its gradient is that one's slope."""

import jax
import numpy as np
import pytest
from inference.test_samplers import DATA, MODELS

from priorly.binding.binder import bind
from priorly.inference.coordinates import Centring
from priorly.inference.log_density import LogDensity
from priorly.inference.mcmc.chains import log_density
from priorly.inference.parts import collapse
from priorly.study import Reading, Study

CASES = {name: MODELS[name] for name in ("crossed", "gamma-poisson", "ordered mixture", "change point", "survival")} | {
    "beta groups": "m ~ Beta(2, 2); c ~ Gamma(2, 1); p[g] ~ Beta(m * c, (1 - m) * c); won ~ Bernoulli(p[g])",
    "a scale that follows the block": "v ~ InverseGamma(2, 2); u ~ HalfNormal(1); a[g] ~ Normal(0, var=v * u); "
    "y ~ Normal(a[g], var=v)",
    "nested": "n = 10 * h + won; u, s ~ HalfNormal(1); c[h] ~ Normal(0, u); a[n] ~ Normal(c[h], 1); "
    "y ~ Normal(a[n], s)",
    "classes": "w ~ Beta(2, 2); m ~ Normal(0, 3); z[row] ~ Bernoulli(w); two ~ Cauchy(m * z[row], 1)",
    "a step left to numpy": "a ~ Exponential(1); r[g] ~ Truncated(Gamma(a, 1), upper=9); k ~ Poisson(r[g])",
    "a function left to numpy": "a, b ~ Exponential(1); t ~ Censored(Gamma(a, b), right=cut)",
    "groups with a predictor": "b ~ Normal(0, 1); u ~ HalfNormal(1); a[g] ~ StudentT(4, b * g, u); "
    "won ~ Bernoulli(Phi(a[g]))",
    "shares": "c ~ Gamma(2, 1); w ~ Dirichlet([c, 2 * c]); label = won + 1; label ~ Categorical(w)",
    "a mixture prior": "u ~ HalfNormal(1); a[g] ~ 0.5 * Point(0) + 0.5 * Normal(0, u); y ~ Normal(a[g], 1)",
    "a scale for each group": "c ~ Gamma(3, 1); v[h] ~ InverseGamma(c, 2); a[h] ~ Normal(0, var=4 * v[h]); "
    "y ~ Normal(a[h], var=v[h])",
    "varying slopes": "u, v, s ~ HalfNormal(1); m ~ Normal(0, 3); a[g] ~ Normal(m, u); b[g] ~ Normal(0, v); "
    "y ~ Normal(a[g] + b[g] * x1, s)",
    "a Wishart step": "c ~ Gamma(2, 1); V ~ InverseWishart(4, [[c, 0], [0, c]]); "
    "[y, x1] ~ MultivariateNormal([0, 0], cov=V)",
    "a covariance": "V ~ InverseWishart(4, [[1, 0], [0, 1]]); a[h] ~ MultivariateNormal([0, 0], cov=V); "
    "k ~ Poisson(exp(a[h, 1] + a[h, 2] * x1 / 3))",
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_jax_follows_numpy(name):
    (study,) = Study.several([CASES[name]], DATA, Reading())
    (collapsed,) = collapse(bind(study.script, study.data)[0], method="nuts").parts
    density, rng = LogDensity(collapsed), np.random.default_rng(0)
    z, direction = rng.normal(0, 0.3, (2, 4, density.space.size))
    centring = Centring(*rng.random((2, density.space.size)))
    with jax.enable_x64(True):
        traced = jax.jit(jax.value_and_grad(lambda own: log_density(density, own, centring)))
        found, gradients = map(np.array, zip(*map(traced, z), strict=True))
    expected, values = density.evaluate(z, centring)
    ahead, behind = (density.evaluate(z + step * direction, centring)[0] for step in (1e-4, -1e-4))
    assert found == pytest.approx(expected, abs=1e-7)
    assert (gradients * direction).sum(axis=1) == pytest.approx((ahead - behind) / 2e-4, rel=1e-5, abs=1e-5)
    assert density.space.coordinates(values, centring) == pytest.approx(z)
