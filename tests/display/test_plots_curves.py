"""The lines on the axes, against SciPy and closed forms."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import integrate, special, stats

import priorly
from priorly.display.plots.choice import pictures

HOURS = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
FAILURES = f"rate ~ Gamma(2, 200); hours ~ Exponential(rate); hours = {HOURS}"
EFFECTS, ERRORS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
SCHOOLS = "mu ~ Normal(0, 5); tau ~ HalfCauchy(5); theta[row] ~ Normal(mu, tau); y ~ Normal(theta[row], s)"


def picture_of(fit, kind, *names):
    """The picture and its marks by label, once each curve is known to be a line on the axes."""
    picture = pictures(fit._source(()), 0.95, kind, names)[0]
    picture.draw(ax := Figure().add_subplot())
    for mark in picture.marks:
        if hasattr(mark, "y"):
            assert any(np.array_equal(line.get_data(), [mark.x, mark.y], equal_nan=True) for line in ax.lines)
    return picture, {mark.label: mark for mark in picture.marks}


def follows(curve, function, tolerance=1e-9):
    expected = function(curve.x)
    np.testing.assert_allclose(curve.y, expected, rtol=0, atol=tolerance * expected.max())


def test_prior_likelihood_posterior_and_region():
    _, marks = picture_of(priorly.fit(FAILURES), "posterior")
    posterior = stats.gamma(14, scale=1 / 1497)
    follows(marks["posterior"], posterior.pdf)
    follows(marks["prior"], stats.gamma(2, scale=1 / 200).pdf)
    inner = marks["likelihood (scaled)"]._replace(x=marks["posterior"].x[1:], y=marks["likelihood (scaled)"].y[1:])
    follows(inner, stats.gamma(13, scale=1 / 1297).pdf, 1e-4)
    band = marks["95% HPD region"]
    ends = band.x[~np.isnan(band.upper)][[0, -1]]
    assert np.diff(posterior.cdf(ends)) == pytest.approx(0.95)
    assert posterior.pdf(ends[0]) == pytest.approx(posterior.pdf(ends[1]))


def test_predictives_lie_over_a_histogram_of_area_one():
    _, marks = picture_of(priorly.fit(FAILURES), "predictive")
    follows(marks["prior predictive"], stats.lomax(2, scale=200).pdf)
    follows(marks["posterior predictive"], stats.lomax(14, scale=1497).pdf)
    bars = marks["data (12 rows)"]
    np.testing.assert_allclose(bars.heights, np.histogram(HOURS, [*bars.left, bars.right[-1]], density=True)[0])


def test_summaries_give_the_densities_alone():
    fit = priorly.fit("r ~ Gamma(2, 60); x ~ Exponential(r); n(x) = 50; sum(x) = 6638")
    picture, marks = picture_of(fit, "predictive")
    assert list(marks) == ["prior predictive", "posterior predictive"]
    assert "no histogram" in picture.alt
    follows(marks["posterior predictive"], stats.lomax(52, scale=6698).pdf)


def test_rows_that_differ_are_mixed_by_their_weights():
    table = {"x": [1, 9], "t": [1.0, 4.0], "w": [3, 1]}
    _, marks = picture_of(priorly.fit("r ~ Gamma(2, 1); x ~ Poisson(r * t)", table, weights="w"), "predictive")
    short, long = stats.nbinom(14, 8 / 9), stats.nbinom(14, 8 / 12)
    follows(marks["posterior predictive"], lambda x: 0.75 * short.pmf(x) + 0.25 * long.pmf(x), 0.02)
    assert sorted(marks["data (4 rows)"].heights)[-2:] == [0.25, 0.75]


def test_censored_rows_follow_kaplan_and_meier():
    weeks, failed = np.array([1.5, 4.5, 4.5, 9.5, 14.5, 22.5, 30.5]), np.array([1, 0, 1, 1, 0, 1, 0])
    model = "r ~ Gamma(1, 10); weeks ~ Censored(Exponential(r), right=failed == 0)"
    bars = picture_of(priorly.fit(model, {"weeks": weeks, "failed": failed}), "predictive")[1]["data (Kaplan–Meier)"]
    cdf = stats.ecdf(stats.CensoredData.right_censored(weeks, failed == 0)).cdf
    np.testing.assert_allclose(np.cumsum(bars.heights * (bars.right - bars.left)), cdf.evaluate(bars.right))


def test_a_discrete_unknown_has_bars():
    bars = picture_of(priorly.fit("n ~ DiscreteUniform(1, 30); x ~ Binomial(n, 0.4); x = 4"), "posterior")[1]
    n = np.round((bars["posterior"].left + bars["posterior"].right) / 2)
    expected = stats.binom.pmf(4, n, 0.4) / stats.binom.pmf(4, np.arange(1, 31), 0.4).sum()
    np.testing.assert_allclose(bars["posterior"].heights, expected, atol=1e-12)


def test_a_point_mass_stands_beside_the_density():
    fit = priorly.fit("p ~ 0.5 * Point(0.5) + 0.5 * Beta(1, 1); x ~ Binomial(20, p); x = 15")
    picture, marks = picture_of(fit, "posterior")
    spike = 1 / (1 + 1 / 21 / stats.binom.pmf(15, 20, 0.5))
    assert [mark.masses[0] for mark in picture.marks if hasattr(mark, "masses")] == pytest.approx([spike, 0.5])
    follows(marks["posterior"], lambda p: (1 - spike) * stats.beta(16, 6).pdf(p))


def test_an_improper_prior_is_drawn_as_its_kernel():
    _, marks = picture_of(priorly.fit("s ~ LogFlat(); x ~ Normal(0, s); x = [1, -2, 3, 1, 2]"), "posterior")
    prior = marks["prior (improper)"]
    np.testing.assert_allclose((prior.x * prior.y)[1:], prior.x[1] * prior.y[1])


def test_many_decades_get_a_log_axis_on_which_area_is_probability():
    picture, marks = picture_of(priorly.fit("s ~ LogNormal(0, 4)"), "posterior")
    assert picture.x.window.log
    follows(marks["prior"], lambda s: stats.norm(0, 4 / np.log(10)).pdf(np.log10(s)))


@pytest.mark.parametrize(
    "model",
    [
        "m ~ Normal(0, 1e6); x ~ Normal(m, 1); x = [1, 2]",
        "m ~ Gamma(0.001, 0.001); x ~ Poisson(m); x = [1, 2]",
        "m ~ Cauchy(0, 1)",
        "m ~ Flat(); x ~ Cauchy(m, 1); x = 1e8",
    ],
)
def test_the_interval_fills_much_of_the_axis(model):
    fit = priorly.fit(model)
    (lower, upper), window = fit["m"].hpd()[0], picture_of(fit, "posterior")[0].x.window
    assert window.lower <= lower < upper <= window.upper
    assert upper - lower > window.width / 8


def test_the_forest_shows_shrinkage():
    _, marks = picture_of(priorly.fit(SCHOOLS, {"y": EFFECTS, "s": ERRORS}), "forest")
    np.testing.assert_allclose(marks["own data alone"].x, EFFECTS, atol=1e-3)
    assert np.ptp(marks["median"].x) < np.ptp(EFFECTS) / 5


def test_ten_thousand_groups_are_thinned():
    x = np.random.default_rng(0).integers(0, 41, 10_000)
    picture, marks = picture_of(priorly.fit("p[row] ~ Beta(2, 2); x ~ Binomial(40, p[row])", {"x": x}), "forest")
    assert "100 of 10,000" in picture.title
    own = np.round(40 * marks["own data alone"].x)
    assert (own.min(), own.max()) == (0, 40)
    interval = marks["95% interval"]
    np.testing.assert_allclose([interval.start[0], interval.end[0]], stats.beta(2 + own, 42 - own).interval(0.95))


def test_groups_overlaid():
    fit = priorly.fit("p[g] ~ Beta(1, 1); x ~ Binomial(9, p[g]); x = [3, 8]; g = ['A', 'B']")
    follows(picture_of(fit, "overlay")[1]["p[B]"], stats.beta(9, 2).pdf)


@pytest.mark.parametrize("other", [0, 1])
def test_the_regression_band_is_that_of_least_squares(other):
    x, z, noise = np.random.default_rng(1).normal(size=(3, 200))
    y = 1 + 2 * x + 5 * other * z + noise
    model = f"a, b{', c' * other} ~ Flat(); s ~ LogFlat(); y ~ Normal(a + b * x{' + c * z' * other}, s)"
    _, marks = picture_of(priorly.fit(model, {"x": x, "y": y, "z": z}), "regression", "x")
    band, design = marks["its 95% band"], np.column_stack([x**0, x, z][: 2 + other])
    slopes, (squares,), *_ = np.linalg.lstsq(design, y)
    at, df = np.column_stack([band.x**0, band.x, 0 * band.x + z.mean()][: 2 + other]), 198 - other
    leverage = np.einsum("ij,jk,ik->i", at, np.linalg.inv(design.T @ design), at)
    for own, extra, tolerance in [(band, 0, 0.08), (marks["95% for a new row"], 1, 0.2)][: 2 - other]:
        expected = stats.t(df, at @ slopes, np.sqrt(squares / df * (leverage + extra))).interval(0.95)
        np.testing.assert_allclose([own.lower, own.upper], expected, atol=tolerance)


@pytest.mark.parametrize("shift", [0, 30])
def test_contours_hold_their_probability(shift):
    x, y = np.array([-1.0, 0, 1, 3]) + shift, np.array([0.5, 1, 2, 4])
    _, marks = picture_of(priorly.fit("a, b ~ Flat(); y ~ Normal(a + b * x, 1)", {"x": x, "y": y}), "joint")
    design = np.column_stack([x**0, x])
    law = stats.multivariate_normal(np.linalg.lstsq(design, y)[0], np.linalg.inv(design.T @ design))
    contour, peak = marks["95% region"], law.pdf(law.mean)
    np.testing.assert_allclose(contour.heights, law.pdf(np.stack(contour.grid, axis=-1)), atol=0.01 * peak)
    assert (contour.threshold, marks["50% region"].threshold) == pytest.approx((0.05 * peak, 0.5 * peak), rel=0.05)


def test_laplace_has_the_mode_and_the_curvature():
    _, marks = picture_of(priorly.fit(FAILURES), "laplace")
    follows(marks["Normal at the mode"], stats.norm(13 / 1497, 13**0.5 / 1497).pdf, 1e-5)


def test_a_posterior_by_quadrature_and_by_draws():
    def kernel(a):
        return stats.norm.pdf(a, 0, 2) * stats.binom.pmf(2, 10, special.expit(a))

    model, area = "a ~ Normal(0, 2); x ~ Binomial(10, logistic(a)); x = 2", integrate.quad(kernel, -20, 20)[0]
    follows(picture_of(priorly.fit(model), "posterior")[1]["posterior"], lambda a: kernel(a) / area, 1e-5)
    fit = priorly.fit(model, method="importance")
    steps = picture_of(fit, "posterior")[1]["posterior (draws)"]
    for (lower, upper), height in zip(steps.x.reshape(-1, 2), steps.y[::2], strict=True):
        mass, pairs = integrate.quad(kernel, lower, upper)[0] / area, fit.diagnostics["ess"] / 2
        # The draws come in mirrored pairs, which may fall in one bin.
        assert height * (upper - lower) == pytest.approx(mass, abs=4.5 * np.sqrt((mass + 1 / pairs) / pairs))


def test_rows_accumulate_in_order():
    _, marks = picture_of(priorly.fit(FAILURES), "accumulation")
    assert list(marks) == ["prior", "1 row", "2 rows", "5 rows", "12 rows"]
    for count, curve in zip((0, 1, 2, 5, 12), marks.values(), strict=True):
        follows(curve, stats.gamma(2 + count, scale=1 / (200 + sum(HOURS[:count]))).pdf)


def test_traces_and_ranks_are_those_of_the_chains():
    fit = priorly.fit("a ~ Normal(0, 2); x ~ Binomial(10, logistic(a)); x = 2", method="metropolis")
    assert {"trace", "rank"} <= {picture.kind for picture in pictures(fit._source(()), 0.95)}
    chains = fit.posterior.parts[0].points.values["a"].reshape(4, -1)
    trace = picture_of(fit, "trace")[1]["chain 2"]
    np.testing.assert_array_equal(trace.y, chains[1, trace.x.astype(int) - 1])
    ranks = (stats.rankdata(chains).reshape(4, -1) - 0.5) / chains.size
    counts, bars = np.histogram(ranks[0], 20, (0, 1))[0], picture_of(fit, "rank")[0].marks[0]
    np.testing.assert_allclose(bars.heights / bars.heights.sum(), counts / counts.sum())


def test_the_lindley_curve():
    comparison = priorly.compare("x ~ Normal(0, 1); x = 2.5", "m ~ Normal(0, 3); x ~ Normal(m, 1); x = 2.5")
    curves, bars = comparison.plot().axes
    widths, decades = curves.lines[1].get_data()
    np.testing.assert_allclose(10**decades, stats.norm.pdf(2.5) / stats.norm.pdf(2.5, 0, np.hypot(1, widths)))
    assert bars.get_title("left") == "Probability of each model"


def test_a_group_without_data_has_no_mark_of_its_own():
    fit = priorly.fit(
        "p[g] ~ Beta(2, 2); k ~ Binomial(n, p[g])", {"g": list("abc"), "k": [3, 0, None], "n": [10, 0, 5]}
    )
    own = picture_of(fit, "forest")[1]["own data alone"].x
    assert own[np.isfinite(own)] == pytest.approx([0.3], abs=1e-3)


def test_the_own_estimate_of_a_share_leaves_room_for_the_others():
    table = {"g": list("aaaabbbbb"), "z": [1, 2, 3, 3, 1, 1, 1, 2, 3]}
    own = picture_of(priorly.fit("p[g] ~ Dirichlet([1, 1, 1]); z ~ Categorical(p[g])", table), "forest")[1]
    assert own["own data alone"].x == pytest.approx([1 / 4, 3 / 5, 1 / 4, 1 / 5, 2 / 4, 1 / 5], abs=1e-4)
