"""Random models: the truth falls evenly within the posterior, and how a problem is written changes nothing."""

import re
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from inference.random_models import place_of_truth, random_case
from inference.structured_models import KINDS, structured_case
from scipy import stats

import priorly


def quick(case):
    """Funnels that need a long run are left to benchmarks/calibration.py."""
    return "c[g]" not in case.model or (
        ("tau" in case.model) == ("y ~ Normal" in case.model) and "s ~" not in case.model
    )


CASES = {seed: case for seed in range(80) if quick(case := random_case(seed))}


@cache
def fitted(seed, method):
    return priorly.fit(CASES[seed].model, CASES[seed].data, method=method)


@pytest.mark.parametrize(("method", "most"), [(None, 52), ("importance", 30)])
@pytest.mark.slow
def test_the_truth_is_uniform_within_the_posterior(method, most):
    places = [place_of_truth(fitted(seed, method), CASES[seed], seed) for seed in list(CASES)[:most]]
    assert stats.kstest(places, "uniform").pvalue > 0.01


@pytest.mark.slow
def test_the_truth_is_uniform_across_the_kinds_with_structure():
    places = {}
    for kind in KINDS:
        case = structured_case(kind, 1)
        places[kind] = place_of_truth(priorly.fit(case.model, case.data, tables=case.tables), case, 1)
    assert {kind: place for kind, place in places.items() if not 1e-3 < place < 1 - 1e-3} == {}
    assert stats.kstest(list(places.values()), "uniform").pvalue > 0.01


def rescaled(seed, case):
    return random_case(seed, 1.0)


def shuffled(seed, case):
    order = np.random.default_rng(seed).permutation(len(case.data["y"]))
    return case._replace(data={name: np.asarray(column)[order] for name, column in case.data.items()})


def relabelled(seed, case):
    labels = [label.replace("g0", "last") for label in case.data["g"]]
    return case._replace(data={**case.data, "g": labels}, name=case.name.replace("g0", "last"))


def respelt(seed, case):
    model = re.sub(r"Exponential\((\w+)\)", r"Gamma(shape=1, scale=1 / \1)", case.model).replace(
        "b * x", "x / 2 * (b + b)"
    )
    return case._replace(model=model.replace("c[g] ~ Normal(a, sd=tau)", "z[g] ~ Normal(0, 1); c[g] = a + tau * z[g]"))


@pytest.mark.parametrize("change", [rescaled, shuffled, relabelled, respelt])
@pytest.mark.slow
def test_the_answer_does_not_depend_on_how_it_is_put(change):
    for seed, case in list(CASES.items())[:25]:
        found, changed = [], change(seed, case)
        for own, fit in [(case, fitted(seed, None)), (changed, priorly.fit(changed.model, changed.data))]:
            law = fit[own.name]
            found.append(np.array([law.median, law.quantile_error(0.5)]) / own.unit)
        (first, error), (second, other) = found
        assert abs(first - second) <= 4 * (error + other) + 1e-12, case.model


@pytest.mark.parametrize("seed", [463, 570, 638, 719, 758, 987, 1215, 1416])
def test_proper_priors_are_not_called_improper_where_rounding_makes_a_density_infinite(seed, monkeypatch):
    """Each is a funnel or an underflow. Short of a long run of NUTS, it is answered or passed on."""
    monkeypatch.setattr("priorly.inference.planner.METHODS", ("exact", "quadrature", "importance"))
    monkeypatch.setattr("priorly.inference.quadrature.grid.MAX_NODES", 100_000)
    case = random_case(seed)
    with suppress(priorly.MethodError):
        assert 0 < priorly.fit(case.model, case.data)[case.name].cdf(case.truth) < 1
