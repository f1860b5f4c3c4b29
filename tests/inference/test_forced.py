"""Quadrature forced on models with closed forms: its stated error must cover its true one."""

import numpy as np
import pytest

import priorly


def rates(rng, unit):
    shape, n = 10 ** rng.uniform(-1, 2), rng.integers(1, 200)
    return f"t ~ Gamma({shape}, {unit}); y ~ Poisson(t * {unit})", {"y": rng.poisson(10 ** rng.uniform(-2, 2), n)}


def proportions(rng, unit):
    a, b, n = *10 ** rng.uniform(-0.7, 2, 2), int(10 ** rng.uniform(0, 6))
    return f"t ~ Beta({a}, {b}); y ~ Binomial({n}, t)", {"y": [rng.binomial(n, rng.beta(0.3, 0.3))]}


def variances(rng, unit):
    y = unit * rng.normal(size=rng.integers(1, 12))
    return f"t ~ InverseGamma({rng.uniform(0.1, 4)}, {unit**2}); y ~ Normal(0, var=t)", {"y": y}


def tops(rng, unit):
    y = unit * rng.uniform(0, 3, rng.integers(1, 30))
    return f"t ~ Pareto(shape={rng.uniform(0.5, 3)}, scale={unit}); y ~ Uniform(0, t)", {"y": y}


def means_and_variances(rng, unit):
    centre = unit * rng.normal(0, 100)
    model = f"v ~ InverseGamma({rng.uniform(1, 4)}, {unit**2}); t ~ Normal({centre}, var=v * 10); y ~ Normal(t, var=v)"
    return model, {"y": centre + unit * rng.normal(size=rng.integers(3, 40))}


def lines(rng, unit):
    x = rng.normal(10 ** rng.uniform(0, 3), 1, rng.integers(3, 30))
    model = f"t, b ~ Normal(0, {1e3 * unit}); y ~ Normal(t + b * x, {unit})"
    return model, {"x": x, "y": unit * rng.normal(x)}


def two_peaks(rng, unit):
    prior = (
        f"0.3 * Normal({-rng.uniform(0, 50) * unit}, {unit}) + 0.7 * Normal({rng.uniform(0, 50) * unit}, {unit / 3})"
    )
    return f"t ~ {prior}; y ~ Normal(t, {40 * unit})", {"y": [unit * rng.normal()]}


@pytest.mark.parametrize("make", [rates, proportions, variances, tops, means_and_variances, lines, two_peaks])
@pytest.mark.parametrize("seed", range(15))
def test_the_stated_error_covers_the_true_one(make, seed):
    rng = np.random.default_rng(seed)
    model, table = make(rng, 10 ** rng.uniform(-6, 6))
    exact, forced = priorly.fit(model, table), priorly.fit(model, table, method="quadrature")
    assert (exact.method, forced.method) == ("exact", "quadrature")
    assert abs(forced.log_evidence.value - exact.log_evidence.value) <= forced.log_evidence.error <= 1e-6
    for name in exact.names:
        true, found = exact[name].summary(), forced[name].summary()
        for moment in ("mean", "sd"):
            wanted, got = getattr(true, moment), getattr(found, moment)
            if np.isinf(wanted):
                assert got == wanted
            elif np.isnan(got):
                # A moment that barely exists is left unsettled.
                assert exact[name].to_scipy().args[0] < (1.07 if moment == "mean" else 2.07)
            else:
                assert abs(got - wanted) <= found.error + true.error
        width = true.sd if np.isfinite(true.sd) else true.upper - true.lower
        assert found.error <= 1.01e-6 * width or np.isinf(true.sd)
        for end in ("lower", "upper"):
            assert abs(getattr(found, end) - getattr(true, end)) <= min(
                found.quantile_error + true.quantile_error, 1e-5 * width
            )


def test_the_exact_method_says_what_stands_in_the_way():
    with pytest.raises(priorly.MethodError, match=r"exact method cannot.*log\(t\).*not a power"):
        priorly.fit("t ~ LogNormal(0, 1); y ~ Poisson(t); y = 3", method="exact")


def test_an_unknown_method_is_refused():
    with pytest.raises(priorly.MethodError, match="exact, quadrature, importance, hmc, nuts"):
        priorly.fit("t ~ Gamma(1, 1); y ~ Poisson(t); y = 3", method="magic")
