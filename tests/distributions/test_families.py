"""The contract that every family keeps, checked against the table of references."""

from functools import cache

import numpy as np
import pytest
from distributions.references import TABLE, mp
from numpy.testing import assert_allclose, assert_array_equal

from priorly.distributions.affine import affine
from priorly.distributions.catalogue import families, find_family
from priorly.distributions.moments import numerical_moments
from priorly.numerics.namespace import NUMPY

CASES = [pytest.param(name, case, id=f"{name}{case}") for name, row in TABLE.items() for case in row.cases]
TAILS = np.array([1e-300, 1e-40, 1e-7, 0.025, 0.45])
BULK = np.array([0.01, 0.2, 0.45, 0.8, 0.99])


def ordinary(name):
    return find_family(name)(*TABLE[name].cases[0])


@cache
def tail_quantiles(name, case):
    law = find_family(name)(*case)
    return law.quantile(TAILS), law.upper_quantile(TAILS)


def reference(name, case):
    return TABLE[name].reference(*map(mp.mpf, case))


def exact_log_tails(law, functions, x, upper):
    """(log cdf, log sf) by mpmath, from the smaller, which may be the `upper` one."""
    if x >= law.upper:
        return 0.0, -np.inf
    if x < law.lower or (x == law.lower and not law.discrete):
        return -np.inf, 0.0
    smaller = functions[1 + upper](mp.mpf(x))
    pair = float(mp.log(smaller)), float(mp.log1p(-smaller))
    return pair[::-1] if upper else pair


def test_every_family_has_a_row():
    assert sorted(family.name for family in families()) == sorted(TABLE)


@pytest.mark.parametrize(("name", "case"), CASES)
def test_density_and_tails_match_mpmath(name, case):
    law, functions = find_family(name)(*case), reference(name, case)
    points = np.concatenate(tail_quantiles(name, case))
    # Twice as far out as the last quantile, a light tail is far below the smallest double.
    beyond = points[[0, 5]] + np.clip(points[[0, 5]] - law.median, -1e300, 1e300)
    points = np.unique(np.append(points, beyond))
    inside = (
        (points >= law.lower) & (points <= law.upper) if law.discrete else (points > law.lower) & (points < law.upper)
    )
    points = points[inside & (np.abs(points) < 1e305)]
    assert points.size
    tails = np.array([law.log_cdf(points), law.log_sf(points)]).T
    exact = np.array(
        [exact_log_tails(law, functions, x, own[1] < own[0]) for x, own in zip(points, tails, strict=True)]
    )
    densities = [float(mp.log(functions[0](mp.mpf(x)))) for x in points]
    assert_allclose(law.log_density(points), densities, rtol=1e-13, atol=1e-9, err_msg=f"{points=}")
    assert_allclose(tails, exact, rtol=1e-13, atol=1e-9, err_msg=f"{points=}")
    assert_allclose(tails.max(axis=1), exact.max(axis=1), rtol=1e-9, atol=1e-305, err_msg=f"{points=}")


@pytest.mark.parametrize(("name", "case"), CASES)
def test_quantiles_invert_the_tails(name, case):
    law = find_family(name)(*case)
    for x, log_tail, sign in zip(tail_quantiles(name, case), (law.log_cdf, law.log_sf), (1, -1), strict=True):
        finite = np.clip(x, -1e307, 1e307)
        if law.discrete:
            slack = 1e-11 * finite * (finite > 1e15)
            before, after = finite - np.maximum(1, slack), x + slack
        else:
            reach = np.minimum(
                np.abs(finite), np.fmin(np.abs(finite - law.median) + law.sd, np.abs(finite - law.median) * 9)
            )
            slack = 1e-11 * reach + 4 * np.spacing(np.abs(finite))
            before, after = np.minimum(x, finite) - slack, np.maximum(x, finite) + slack
        assert np.all(sign * (log_tail(before) - np.log(TAILS)) <= 1e-13)
        assert np.all(sign * (log_tail(after) - np.log(TAILS)) >= -1e-13)


@pytest.mark.parametrize(("name", "case"), CASES)
def test_moments_match_an_integral(name, case):
    law = find_family(name)(*case)
    mean, sd = numerical_moments(law)
    assert_allclose(law.sd, sd, rtol=1e-9, atol=1e-60)
    spread = sd if np.isfinite(sd) else np.fmin(law.quantile(0.75) - law.quantile(0.25), 1e300)
    assert_allclose(law.mean, mean, rtol=0, atol=1e-9 * spread + 1e-60)


@pytest.mark.parametrize(("name", "case"), CASES)
def test_density_is_monotone_between_turning_points(name, case):
    law = find_family(name)(*case)
    x = np.unique(law.quantile(np.linspace(0.001, 0.999, 25)))
    turns = law.turning_points()
    x = np.unique(np.append(x[(np.abs(x) < 1e300) & ((x == 0) | (np.abs(x) > 1e-300))], turns[~np.isnan(turns)]))
    stretch = np.sum(x[:, None] > turns, axis=1)
    for index in np.unique(stretch):
        steps = np.diff(law.log_density(x[stretch == index]))
        assert np.all(steps > -1e-12) or np.all(steps < 1e-12)


def test_a_summed_tail_settles_ties():
    """Under a uniform chance, k failures or more come first with the probability 1 / (k + 1)."""
    k = np.array([1, 2, 8, 18, 38, 98, 300, 998])
    law = find_family("BetaNegativeBinomial")(1, 1, 1)
    assert_array_equal(law.upper_quantile(1 / (k + 2)), k)
    assert_allclose(law.sf(k), 1 / (k + 2), rtol=1e-13)


def test_the_bulk_of_a_beta_is_near_its_quantiles():
    law = find_family("Beta")([[3], [8], [1e9]], [3, 30, 1e6])
    assert_allclose(law.cdf(law.bulk()).T, np.broadcast_to([0.16, 0.5, 0.84], (3, 3, 3)), atol=0.02)


@pytest.mark.parametrize("name", TABLE)
class TestOrdinaryLaw:
    def test_formulas_agree_with_the_methods(self, name):
        law = ordinary(name)
        x = law.quantile(BULK)
        assert_allclose(law.formula(NUMPY, x, *law.arguments), law.log_density(x), rtol=0, atol=1e-12)
        quick = law.broadcast((2, 1)).quick_log_density(x, np.ones(1))
        assert_allclose(quick, [law.log_density(x) + 1] * 2, rtol=0, atol=1e-12)
        if law.survival_formula is not None:
            assert_allclose(law.survival_formula(NUMPY, x, *law.arguments), law.log_sf(x), rtol=1e-12)

    def test_scipy_counterpart_agrees(self, name):
        law = ordinary(name)
        frozen, x = law.to_scipy(), law.quantile(BULK)
        assert_allclose(frozen.cdf(x), law.cdf(x), rtol=1e-9)
        assert_allclose([frozen.mean(), frozen.std()], [law.mean, law.sd], rtol=1e-9)

    def test_outside_the_support(self, name):
        law = ordinary(name)
        x = [-np.inf, law.lower - 0.5, law.upper + 0.5, np.inf, np.nan]
        assert_array_equal(law.log_density(x), [-np.inf] * 4 + [np.nan])
        assert_array_equal(law.cdf(x), [0, 0, 1, 1, np.nan])
        assert_array_equal(law.sf(x), [1, 1, 0, 0, np.nan])
        assert_array_equal(law.quantile([0, 1, -0.1, 1.1, np.nan]), [law.lower, law.upper] + [np.nan] * 3)
        if law.discrete:
            assert law.log_density(law.median + 0.5) == -np.inf
            assert law.cdf(law.median + 0.5) == law.cdf(law.median)

    def test_a_batch_is_its_members(self, name):
        family, cases = find_family(name), TABLE[name].cases[:2] * 2
        batch, members = family(*np.array(cases).T), [family(*case) for case in cases]
        x = batch.quantile(BULK[:, None])
        for index, member in enumerate(members):
            assert batch[index].describe() == member.describe()
            assert_allclose(x[:, index], member.quantile(BULK), rtol=1e-12)
            assert_allclose(batch.log_density(x)[:, index], member.log_density(x[:, index]), rtol=1e-12)
            assert_allclose(batch.log_sf(x)[:, index], member.log_sf(x[:, index]), rtol=1e-12)
        assert {array.shape for array in (batch.mean, batch.sd, batch.lower, *batch.tail_indices)} == {batch.batch}
        assert batch.describe() is None

    def test_draws_follow_the_cdf(self, name):
        law, count = ordinary(name), 4000
        draws, x = law.draw(np.random.default_rng(1), count), law.quantile(BULK)
        p = law.cdf(x)
        assert np.all(np.abs(np.mean(draws[:, None] <= x, axis=0) - p) <= 4.5 * np.sqrt(p * (1 - p) / count))

    def test_tail_indices_are_the_slopes_of_the_tails(self, name):
        law = ordinary(name)
        ends = (law.lower, law.upper), (law.log_cdf, law.log_sf), law.tail_indices, (-1, 1)
        for end, log_tail, index, outwards in zip(*ends, strict=True):
            if np.isfinite(end) and law.discrete:
                assert index == np.inf
                continue
            distance = (1e-40 if end == 0 else 2.0**-30) * np.array([2, 1])
            near, far = log_tail(end - outwards * distance if np.isfinite(end) else outwards * np.array([1e40, 2e40]))
            slope = (near - far) / np.log(2) if far > -np.inf else np.inf
            assert slope > 100 if index == np.inf else slope == pytest.approx(index, rel=1e-6)

    def test_related_laws(self, name):
        law = ordinary(name)
        x = law.quantile(BULK)
        for shift, scale in ((0.0, 2.5), (3.0, 1.0), (1.0, -1.0), (-2.0, -0.3)):
            image = affine(law, shift, scale)
            expected = law.cdf(x) if scale > 0 else law.sf(law.just_below(x))
            assert_allclose(image.cdf(shift + scale * x), expected, rtol=1e-10)
            assert_allclose([image.mean, image.sd], [shift + scale * law.mean, abs(scale) * law.sd], rtol=1e-12)
        for k in (-1, 0.5, -2):
            if (power := law.power(k)) is not None:
                assert_allclose(power.cdf(x**k), law.cdf(x) if k > 0 else law.sf(x), rtol=1e-10)

    def test_a_keyword_means_what_it_says(self, name):
        law, measures = ordinary(name), TABLE[name].keywords
        given = dict(zip(law.parameters, law.arguments, strict=True))
        assert measures.keys() == law.alternatives.keys()
        for keyword, (replaced, _, convert) in law.alternatives.items():
            assert convert(NUMPY, measures[keyword](law), given) == pytest.approx(given[replaced], rel=1e-12)

    def test_declarations(self, name):
        family, case = find_family(name), TABLE[name].cases[0]
        law = family(**dict(zip(family.parameters, case, strict=True)))
        assert law.arguments == case
        assert all(domain.contains(value) for domain, value in zip(family.parameters.values(), case, strict=True))
        assert all(smaller < larger for smaller, larger in family.ordered(*case))
        lower, upper = family.bounds(*case)
        assert lower <= law.lower < law.upper <= upper
        assert all(find_family(alias) is family for alias in family.aliases)
        assert family.ambiguous <= {name, *family.aliases}
