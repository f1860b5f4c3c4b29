"""The foot of a forest and the survival curves, against dense grids, closed forms and SciPy."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import optimize, special, stats

import priorly
from priorly.display.plots.choice import pictures
from priorly.display.plots.marks import Band, Curve, Diamond, Dots, Segments
from priorly.display.plots.sheet import svg

TAILS = np.array([0.025, 0.5, 0.975])
SCHOOLS = {"y": np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), "s": np.array([15.0, 10, 16, 11, 9, 11, 10, 18])}
HYPER, ROWS = "mu ~ Normal(0, 5); tau ~ HalfCauchy(5)", "y ~ Normal(theta[row], s)"
ARMS = "r[arm] ~ Gamma(2, 10); t ~ Censored(Exponential(r[arm]), right=alive)"


def picture_of(model, table, kind, *names):
    return pictures(priorly.fit(model, table)._source(()), 0.95, kind, names)[0]


def marks_of(picture, kind):
    return [mark for mark in picture.marks if isinstance(mark, kind) and len(mark[1])]


def foot(picture):
    """The diamonds and the prediction intervals."""
    bars = [mark for mark in marks_of(picture, Segments) if mark.pen.width > 3]
    return [mark.x for mark in marks_of(picture, Diamond)], [np.append(bar.start[0], bar.end[0]) for bar in bars]


def normalised(logs):
    return np.exp(logs - special.logsumexp(logs))


def follow_up(seed, size=60):
    rng = np.random.default_rng(seed)
    death, leaving = np.ceil(rng.exponential(10, (2, size)))
    return {"t": np.minimum(death, leaving), "alive": 1 * (leaving < death), "arm": np.resize(["a", "b"], size)}


@pytest.mark.parametrize(
    ("groups", "name", "undo"),
    [
        ("theta[row] ~ Normal(mu, tau)", "theta", np.array),
        ("z[row] ~ Normal(0, 1); theta[row] = mu + tau * z[row]", "theta", np.array),
        ("theta[row] ~ Normal(mu, tau); ratio[row] = exp(theta[row] / 10)", "ratio", lambda x: 10 * np.log(x)),
    ],
)
def test_eight_schools_by_a_dense_grid(groups, name, undo):
    (diamond,), (bar,) = foot(picture_of(f"{HYPER}; {groups}; {ROWS}", SCHOOLS, "forest", name))
    mu, tau = np.arange(-25, 30, 0.02)[:, None] + 0.01, stats.halfcauchy(scale=5).ppf(np.arange(0.5, 400) / 400)
    rows = sum(stats.norm.logpdf(y, mu, np.hypot(s, tau)) for y, s in zip(*SCHOOLS.values(), strict=True))
    weights = normalised(stats.norm.logpdf(mu, 0, 5) + rows)
    assert np.interp(undo(diamond), mu.ravel() + 0.01, weights.sum(axis=1).cumsum()) == pytest.approx(TAILS, abs=1e-4)
    assert [(weights * stats.norm.cdf(x, mu, tau)).sum() for x in undo(bar)] == pytest.approx(TAILS[::2], abs=1e-4)


@pytest.mark.parametrize("size", [12, 300])
@pytest.mark.parametrize("family", ["Beta", "Gamma"])
def test_conjugate_populations_by_a_dense_grid(family, size):
    rng = np.random.default_rng(size)
    y = rng.binomial(20, rng.beta(2, 5, size))
    likelihood = "Binomial(20, p[row])" if family == "Beta" else "Poisson(p[row])"
    model = f"a, b ~ LogNormal(0.5, 1); p[row] ~ {family}(a, b); y ~ {likelihood}"
    picture = picture_of(model, {"y": y}, "forest")
    (diamond,), (bar,) = foot(picture)
    a, b = np.exp(np.linspace(-3, 5, 500))[:, None], np.exp(np.linspace(-3, 5, 457))
    rows, means = (
        (stats.betabinom(20, a, b), a / (a + b)) if family == "Beta" else (stats.nbinom(a, b / (1 + b)), a / b)
    )
    population = stats.beta if family == "Beta" else lambda a, b: stats.gamma(a, scale=1 / b)
    logs = sum(count * rows.logpmf(value) for value, count in zip(*np.unique(y, return_counts=True), strict=True))
    weights = normalised(logs + stats.norm.logpdf(np.log(a), 0.5) + stats.norm.logpdf(np.log(b), 0.5))
    assert [weights[means <= x].sum() for x in diamond] == pytest.approx(TAILS, abs=3e-3)
    held = weights > 1e-12
    assert [
        weights[held] @ population(*(own[held] for own in np.broadcast_arrays(a, b))).cdf(x) for x in bar
    ] == pytest.approx(TAILS[::2], abs=1e-3)
    assert picture.x.window.holds(bar).all()
    assert picture.y.window.lower < marks_of(picture, Diamond)[0].at < marks_of(picture, Dots)[0].y.min()


def test_a_student_population_is_centred_on_its_location():
    fit = priorly.fit("mu ~ Normal(0, 5); theta[row] ~ StudentT(3, mu, 4); y ~ Normal(theta[row], s)", SCHOOLS)
    (diamond,), (bar,) = foot(pictures(fit._source(()), 0.95, "forest")[0])
    mu, theta = np.arange(-20, 25, 0.05)[:, None], np.arange(-100, 120, 0.25)
    groups = stats.t.pdf(theta, 3, mu, 4) @ stats.norm.pdf(theta[:, None], *SCHOOLS.values())
    weights = normalised(np.log(groups).sum(axis=1) + stats.norm.logpdf(mu.ravel(), 0, 5))
    assert np.interp(diamond, mu.ravel() + 0.025, weights.cumsum()) == pytest.approx(TAILS, abs=0.02)
    assert weights @ stats.t.cdf(bar, 3, mu, 4) == pytest.approx(TAILS[::2], abs=0.01)


@pytest.mark.parametrize("mean", ["m[kind]", "a + b * (kind == 'y')", "a + b * x"])
def test_subgroups_and_predictors_by_weighted_least_squares(mean):
    table = {**SCHOOLS, "kind": list("xxxyyyyy"), "x": np.arange(8.0)}
    model = f"{'m[kind]' if 'm[' in mean else 'a, b'} ~ Flat(); theta[row] ~ Normal({mean}, 4); {ROWS}"
    diamonds, bars = foot(picture_of(model, table, "forest", "theta"))
    design = np.column_stack([np.ones(8), table["x"] if "x" in mean else table["x"] > 2])
    weighted, at = design.T / (16 + SCHOOLS["s"] ** 2), np.array([[1, 3.5]] if "x" in mean else [[1, 0], [1, 1]])
    covariance = np.linalg.inv(weighted @ design)
    centre, variance = at @ covariance @ weighted @ SCHOOLS["y"], np.diag(at @ covariance @ at.T)
    np.testing.assert_allclose(diamonds, stats.norm.ppf(TAILS[:, None], centre, variance**0.5).T)
    np.testing.assert_allclose(bars, stats.norm.ppf(TAILS[::2, None], centre, (variance + 16) ** 0.5).T)


def test_a_new_group_of_a_nested_hierarchy_has_a_new_parent():
    model = f"mu ~ Flat(); m[kind] ~ Normal(mu, 3); theta[row] ~ Normal(m[kind], 4); {ROWS}"
    (diamond,), (bar,) = foot(picture_of(model, {**SCHOOLS, "kind": list("xxxyyyzz")}, "forest", "theta"))
    sd = np.ptp(diamond) / np.ptp(stats.norm.ppf(TAILS))
    assert bar == pytest.approx(stats.norm.ppf(TAILS[::2], diamond[1], np.sqrt(sd**2 + 9 + 16)))


def test_an_overridden_group_is_no_part_of_the_population():
    model, rest = f"{HYPER}; theta[row] ~ Normal(mu, tau); {ROWS}", {name: own[1:] for name, own in SCHOOLS.items()}
    overridden = picture_of(f"theta[1] = 0; {model}", SCHOOLS, "forest")
    for found, expected in zip(foot(overridden), foot(picture_of(model, rest, "forest")), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_intercepts_and_slopes_have_a_forest_each():
    table = {"g": list("aabbcc"), "x": [0, 100] * 3, "y": [1, 2, 4, 3, 9, 12]}
    model = "a, b ~ Flat(); u[g] ~ MVN([a, b], cov=[[9, 0], [0, 1e-4]]); y ~ Normal(u[g][1] + u[g][2] * x, 1)"
    fit = priorly.fit(model, table)
    found = pictures(fit._source(()), 0.95, "forest")
    assert [picture.title for picture in found] == ["Each u[g][1]", "Each u[g][2]"]
    for part, (picture, centre) in enumerate(zip(found, "ab", strict=True), 1):
        assert list(picture.y.tick_labels) == [*"abc", "pooled", "new group"]
        assert marks_of(picture, Dots)[0].x == pytest.approx([fit[f"u[{g},{part}]"].median for g in "abc"])
        assert foot(picture)[0][0][1] == pytest.approx(fit[centre].median)


def test_a_fixed_centre_has_no_interval():
    picture = picture_of(f"{HYPER}; u[row] ~ Normal(0, tau); y ~ Normal(mu + u[row], s)", SCHOOLS, "forest")
    assert foot(picture)[0][0].tolist() == [0, 0, 0]
    assert "pooled" not in picture.alt + "".join(picture.y.tick_labels)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (f"theta[row] ~ Normal(0, 9); {ROWS}", "theta"),
        (f"{HYPER}; z[row] ~ Normal(0, 1); theta[row] = mu + tau * z[row]; {ROWS}", "z"),
        ("w ~ HalfNormal(9); m[row] ~ Normal(0, 9); y ~ Normal(m[row], w); d[row] = m[row] / w", "d"),
        ("w ~ Beta(1, 1); c[row] ~ Bernoulli(w); y ~ Normal(9 * c[row], s)", "c"),
    ],
)
def test_nothing_is_pooled(model, name):
    assert foot(picture_of(model, SCHOOLS, "forest", name)) == ([], [])


def curves_of(picture):
    """The model's, and the data's."""
    curves = marks_of(picture, Curve)
    return [own for own in curves if own.label], [own for own in curves if not own.label]


@pytest.mark.parametrize("seed", range(3))
def test_gamma_exponential_curves_over_kaplan_meier(seed):
    table = follow_up(seed)
    picture = picture_of(ARMS, table, "survival")
    marks = zip("ab", *curves_of(picture), marks_of(picture, Band), marks_of(picture, Dots), strict=True)
    for arm, curve, steps, band, ticks in marks:
        t, alive = (table[name][table["arm"] == arm] for name in ("t", "alive"))
        shape, rate = 2 + (1 - alive).sum(), 10 + t.sum()
        assert curve.label == f"arm = {arm}"
        np.testing.assert_allclose(curve.y, stats.lomax(shape, scale=rate).sf(curve.x), atol=0.006)
        rates = np.array(stats.gamma(shape, scale=1 / rate).interval(0.95))[:, None]
        np.testing.assert_allclose([band.upper, band.lower], np.exp(-rates * band.x), atol=0.015)
        sf, between = stats.ecdf(stats.CensoredData.right_censored(t, alive)).sf, np.arange(0.5, t.max())
        np.testing.assert_allclose(np.interp(between, steps.x, steps.y), sf.evaluate(between), atol=1e-12)
        np.testing.assert_allclose([ticks.x, ticks.y], [own := np.unique(t[alive == 1]), sf.evaluate(own)], atol=1e-12)


def test_curves_are_standardised_over_the_weighted_rows():
    rng = np.random.default_rng(0)
    x, w = rng.lognormal(0, 1.5, 5_000), rng.integers(1, 4, 5_000)
    t = rng.exponential(1 / x) ** 0.5 / 9
    fit = priorly.fit("r ~ Gamma(1, 1); t ~ Exponential(r * x)", {"t": t, "x": x, "w": w}, weights="w")
    assert "survival" not in [own.kind for own in pictures(fit._source(()), 0.95)]
    (band,) = marks_of(pictures(fit._source(()), 0.95, "survival")[0], Band)
    rates = np.array(stats.gamma(1 + w.sum(), scale=1 / (1 + w @ (x * t))).interval(0.95))[:, None, None]
    np.testing.assert_allclose([band.upper, band.lower], np.exp(-rates * band.x[:, None] * x) @ w / w.sum(), atol=0.004)


def test_frailties_are_integrated_out():
    rng = np.random.default_rng(0)
    t = rng.exponential(1 / rng.gamma(1, 1, 40), (3, 40)).clip(max=4)
    model = "k, r ~ LogNormal(0, 1); u[g] ~ Gamma(k, k); t ~ Censored(Exponential(r * u[g]), right=t >= 4)"
    picture = picture_of(model, {"t": t.ravel(), "g": np.tile(np.arange(40), 3)}, "survival")
    k, r = np.exp(np.linspace(-3, 4, 150))[:, None, None], np.exp(np.linspace(-2, 2, 150))[:, None]
    deaths = (t < 4).sum(axis=0)
    groups = special.gammaln(k + deaths) - special.gammaln(k) + k * np.log(k) + deaths * np.log(r)
    groups -= (k + deaths) * np.log(k + r * t.sum(axis=0))
    weights = normalised(groups.sum(axis=2, keepdims=True) - (np.log(k) ** 2 + np.log(r) ** 2) / 2)
    (band,), ((curve,), _) = marks_of(picture, Band), curves_of(picture)
    marginal = stats.lomax.sf(curve.x, k, scale=k / r)
    np.testing.assert_allclose(curve.y, (weights * marginal).sum(axis=(0, 1)), atol=0.008)
    ends = np.quantile(
        marginal.reshape(weights.size, -1), TAILS[::2], 0, method="inverted_cdf", weights=weights.ravel()
    )
    np.testing.assert_allclose([band.lower, band.upper], ends, atol=0.015)


def test_a_censored_count_may_equal_its_bound():
    table = {"t": [1, 2, 2, 3], "alive": [0, 1, 0, 0]}
    picture = picture_of("p ~ Beta(1, 1); t ~ Censored(Geometric(p), right=alive)", table, "survival")
    (curve,), (steps,) = curves_of(picture)
    assert np.interp([1.5, 2.5], steps.x, steps.y) == pytest.approx([3 / 4, 3 / 8])
    assert np.interp([0.5, 2.5], curve.x, curve.y) == pytest.approx(stats.betanbinom(1, 4, 9).sf([0, 2]), abs=0.01)


def most_likely_survival(lower, upper):
    """At 1, 2, ..., for values in (lower, upper], by a general optimiser."""
    inside = (lower[:, None] < np.arange(1, 9)) & (np.arange(1, 9) <= upper[:, None])
    found = optimize.minimize(lambda x: -np.log(inside @ special.softmax(x)).sum(), np.zeros(8), tol=1e-10)
    return 1 - special.softmax(found.x).cumsum()


@pytest.mark.parametrize("seed", range(3))
def test_rows_censored_on_both_sides_follow_turnbull(seed):
    rng = np.random.default_rng(seed)
    t = rng.integers(1, 7, 200)
    dead = rng.exponential(4, 200) < t
    model = "r ~ Gamma(1, 1); t ~ Censored(Exponential(r), right=dead == 0, left=dead)"
    _, (steps,) = curves_of(picture_of(model, {"t": t, "dead": 1 * dead}, "survival"))
    expected = most_likely_survival(np.where(dead, 0, t), np.where(dead, t, np.inf))
    np.testing.assert_allclose(np.interp(np.arange(1, 7), steps.x, steps.y), expected[:6], atol=1e-4)


@pytest.mark.parametrize("law", ["Exponential(r)", "Geometric(r)"])
@pytest.mark.parametrize("seed", range(3))
def test_intervals_follow_turnbull(law, seed):
    rng = np.random.default_rng(seed)
    lower = rng.integers(0, 7, 150).astype(float)
    upper = lower + rng.integers(1, 4, 150)
    upper[upper > 7] = np.inf
    table = {"lo": lower, "hi": np.where(upper > 7, np.nan, upper)}
    found = pictures(priorly.fit(f"r ~ Beta(1, 1); lo ~ Censored({law}, upper=hi)", table)._source(()), 0.95)
    (picture,) = [own for own in found if own.kind == "survival"]
    (curve,), (steps,) = curves_of(picture)
    at = np.arange(1, 7)
    expected = most_likely_survival(lower, upper)[:6]
    np.testing.assert_allclose(np.interp(at + 1e-9, steps.x, steps.y), expected, atol=1e-4)
    r = np.arange(0.0005, 1, 0.001)[:, None]
    sf = stats.expon(scale=1 / r).sf if law[0] == "E" else stats.geom(r, loc=-1).sf
    weights = normalised(np.log(sf(lower) - sf(upper)).sum(axis=1))
    np.testing.assert_allclose(np.interp(at + 1e-9, curve.x, curve.y), weights @ sf(at), atol=0.003)


def test_imputed_cells_are_neither_strata_nor_a_population():
    table = {**follow_up(0), "x": np.append([np.nan] * 3, np.linspace(-1, 1, 57))}
    model = "m ~ Normal(0, 1); r ~ Gamma(1, 1); x ~ Normal(m, 1); t ~ Censored(Exponential(r * exp(x)), right=alive)"
    survival, forest = pictures(priorly.fit(model, table)._source(()), 0.95, "survival,forest")
    assert survival.title == "Survival of t"
    assert foot(forest) == ([], [])


def test_names_choose_the_strata():
    table = {**follow_up(0), "sex": np.arange(60) // 30}
    fit = priorly.fit(
        "b, c ~ Normal(0, 3); t ~ Censored(Weibull(1, exp(b * sex + c * (arm == 'b'))), right=alive)", table
    )

    def titles(kind, *names):
        return [own.title for own in pictures(fit._source(()), 0.95, kind, names) if own.kind == "survival"]

    assert titles(None) == ["Survival of t by arm", "Survival of t by sex"]
    assert titles(None, "arm") == titles("survival", "arm") == ["Survival of t by arm"]
    assert titles("survival", "t") == ["Survival of t"]
    with pytest.raises(priorly.PriorlyError, match="needs a censored or positive observation"):
        priorly.fit("m ~ Flat(); x ~ Normal(m, 1); x = [1, 2]").plot("survival")


def test_a_saved_fit_has_the_curves_alone(tmp_path):
    fit = priorly.fit(ARMS, follow_up(0))
    fit.save(tmp_path / "fit.json")
    curves, steps = curves_of(pictures(priorly.load(tmp_path / "fit.json")._source(()), 0.95, "survival")[0])
    assert not steps
    for curve, arm in zip(curves, "ab", strict=True):
        shape, scale = (fit["r"][arm].mean / fit["r"][arm].sd) ** 2, fit["r"][arm].mean / fit["r"][arm].sd ** 2
        np.testing.assert_allclose(curve.y, stats.lomax(shape, scale=scale).sf(curve.x), atol=0.006)
        assert curve.y[-1] < 0.1


def test_the_report_has_both_and_labels_stay_text(tmp_path):
    labels = ["<script>$x$", r"$\broken{$"]
    model = ARMS.replace("Gamma(2, 10)", "Gamma(2, b); b ~ Gamma(2, 0.1)")
    fit = priorly.fit(model, {**follow_up(0), "arm": labels * 30})
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "prediction interval for a new group" in page
    assert "Beneath is the Kaplan–Meier estimate" in page
    assert "<script" not in page + "".join(base64.b64decode(own).decode() for own in re.findall('base64,(.*?)"', page))
    texts = ElementTree.fromstring(svg(pictures(fit._source(()), 0.95, "survival")[0])).itertext()
    assert {f"arm = {label}" for label in labels} <= set(texts)


@pytest.mark.parametrize("spread", ["cov=[[1, 1], [1, 4]]", "sd=[1, 2], cor=[[1, 0.5], [0.5, 1]]"])
def test_correlated_effects_are_integrated_out_together(spread):
    model = f"m ~ Normal(0, 0.001); u[g] ~ MVN([m, m], {spread}); y ~ Normal(u[g][1] + u[g][2] * x, 1)"
    table = {"g": np.arange(40) // 4, "x": np.tile([1, 1, -1, -1], 10), "y": np.linspace(0.1, 5, 40)}
    picture = picture_of(model.replace("y ~", "y ~ Censored(") + ", left=y < 0)", table, "survival")
    for curve, variance in zip(curves_of(picture)[0], (4, 8), strict=True):
        np.testing.assert_allclose(curve.y, stats.norm.sf(curve.x, 0, variance**0.5), atol=0.006)
