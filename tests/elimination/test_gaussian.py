"""The Gaussian block against dense linear algebra, in mpmath where the conditioning matters."""

import itertools

import mpmath
import numpy as np
import pytest
from scipy import linalg, stats
from scipy.special import logsumexp

import priorly
from priorly.errors import ImproperError

mp = mpmath.mp.clone()
mp.dps = 60

RNG = np.random.default_rng(7)
N = 24
X1, X2, W = RNG.normal(2, 1, N), RNG.normal(0, 2, N), RNG.uniform(0.5, 3, N)
Y = 1 + 0.5 * X1 - 0.3 * X2 + RNG.normal(0, 0.7, N)
PUPIL, RATER, OTHER = RNG.permutation(N) % 8, RNG.permutation(N) % 3, RNG.permutation(N) % 8
DATA = {"y": Y, "x1": X1, "x2": X2, "w": W, "pupil": PUPIL, "form": PUPIL // 2, "school": PUPIL // 4}
DATA |= {"rater": RATER, "other": OTHER, "e": np.exp(Y)}
ONES = np.ones(N)
DESIGN = np.column_stack([ONES, X1, X2])


def exact(model, data=DATA):
    return priorly.fit(model, data, method="exact")


def assert_law(marginal, law):
    expected = [law.mean(), law.std(), *law.interval(0.95)]
    assert [marginal.mean, marginal.sd, *marginal.interval()] == pytest.approx(expected, abs=1e-9 * law.std())


def least_squares(design, y, weights=None):
    """The coefficients, the inverse of X'WX and the residual sum of squares."""
    x, y = mp.matrix(design.tolist()), mp.matrix(y.tolist())
    w = mp.eye(len(y)) if weights is None else mp.diag(weights.tolist())
    inverse = (x.T * w * x) ** -1
    beta = inverse * x.T * w * y
    squares = ((y - x * beta).T * w * (y - x * beta))[0]
    return np.array(beta, dtype=float).ravel(), np.array(inverse.tolist(), dtype=float), float(squares)


@pytest.mark.parametrize(
    ("scale", "spread", "lost", "variance"),
    [
        ("s ~ LogFlat()", "s", 0, "s^2"),
        ("s ~ HalfFlat()", "s", 1, "s^2"),
        ("s ~ LogFlat()", "var=s", 0, "s"),
        ("s ~ HalfFlat()", "var=s", 2, "s"),
        ("s ~ Jeffreys()", "precision=s", 0, "1 / s"),
    ],
)
def test_flat_priors_give_the_classical_regression(scale, spread, lost, variance):
    fit = exact(f"a, b, c ~ Flat(); {scale}; y ~ Normal(a + b * x1 + c * x2, {spread}); v = {variance}")
    beta, inverse, squares = least_squares(DESIGN, Y)
    df = N - 3 - lost
    for at, name in enumerate("abc"):
        assert_law(fit[name], stats.t(df, beta[at], np.sqrt(squares / df * inverse[at, at])))
    assert_law(fit["v"], stats.invgamma(df / 2, scale=squares / 2))
    new = fit.predict({"x1": [0.0, 9.0], "x2": [1.0, -4.0]})
    for label, row in zip(new, np.array([[1, 0, 1], [1, 9, -4]]), strict=True):
        assert_law(new[label], stats.t(df, row @ beta, np.sqrt(squares / df * (1 + row @ inverse @ row))))
    assert fit.log_evidence is None


@pytest.mark.parametrize(
    ("statements", "design", "y", "weights"),
    [
        ("y ~ Normal(b[1] + b[2] * x1 + b[3] * x2, s)", DESIGN, Y, ONES),
        ("y ~ Normal(dot(b, [1, x1, x2]), s)", DESIGN, Y, ONES),
        ("m = x2 * b[3] - (-b[1] - x1 * b[2]); y ~ Normal(2 * m / 2, sd=sqrt(s^2))", DESIGN, Y, ONES),
        ("y ~ Normal(b[1] + dot([b[2], b[3]], center(x1..x2)), s)", DESIGN - [0, X1.mean(), X2.mean()], Y, ONES),
        (
            "y ~ Normal(w + (b[1] + b[2] * x1) * (1 + x2) + b[3], s)",
            np.column_stack([1 + X2, X1 * (1 + X2), ONES]),
            Y - W,
            ONES,
        ),
        (
            "y ~ Normal(where(rater == 0, b[1], b[2]) + b[3] * x1^2, s)",
            np.column_stack([RATER == 0, RATER != 0, X1**2]),
            Y,
            ONES,
        ),
        ("y ~ Normal(dot(b, [1, x1, x2]), s / sqrt(w))", DESIGN, Y, W),
        ("y ~ Normal(dot(b, [1, x1, x2]), precision=w / s^2)", DESIGN, Y, W),
        ("y ~ Normal(dot(b, [1, x1, x2]), where(rater == 0, s, 2 * s))", DESIGN, Y, np.where(RATER == 0, 1, 0.25)),
        ("e ~ LogNormal(dot(b, [1, x1, x2]), s)", DESIGN, Y, ONES),
        ("log(e) ~ Normal(dot(b, [1, x1, x2]), s)", DESIGN, Y, ONES),
    ],
)
def test_spellings_and_weights(statements, design, y, weights):
    fit = exact(f"b ~ Flat()^⊗3; s ~ LogFlat(); {statements}")
    beta, inverse, squares = least_squares(design, y, weights)
    for at in range(3):
        assert_law(fit["b"][at + 1], stats.t(N - 3, beta[at], np.sqrt(squares / (N - 3) * inverse[at, at])))


def conjugate_regression(design, y, mean, covariance, shape, scale):
    """From the joint t of coefficients and data: log evidence, df, centre, scale matrix, law of the variance."""
    marginal, residual = np.eye(len(y)) + design @ covariance @ design.T, y - design @ mean
    gain, df = covariance @ design.T @ np.linalg.inv(marginal), 2 * shape + len(y)
    squares = 2 * scale + residual @ np.linalg.solve(marginal, residual)
    evidence = stats.multivariate_t(design @ mean, scale / shape * marginal, 2 * shape).logpdf(y)
    spread = squares / df * (covariance - gain @ design @ covariance)
    return evidence, df, mean + gain @ residual, spread, stats.invgamma(df / 2, scale=squares / 2)


@pytest.mark.parametrize(
    ("model", "jacobian"),
    [
        ("v ~ InverseGamma(3, 2); a ~ Normal(1, var=4 * v); b ~ Normal(0, var=v / 2)^2; y ~ Normal(m, var=v)", 0),
        (
            "q ~ Gamma(3, 2); v = 1 / q; a ~ Normal(1, precision=q / 4); "
            "b ~ Normal(0, precision=2 * q)^2; y ~ Normal(m, precision=q)",
            0,
        ),
        (
            "v ~ InverseGamma(3, 2); s = sqrt(v); a ~ Normal(1, 2 * s); "
            "b ~ Normal(0, s / sqrt(2))^2; e ~ LogNormal(m, s)",
            Y.sum(),
        ),
        (
            "v ~ InverseGamma(3, 2); a ~ Normal(1, var=4 * v); "
            "b ~ MVN(0, cov=v * [[0.5, 0], [0, 0.5]]); y ~ Normal(m, var=v)",
            0,
        ),
    ],
)
def test_normal_inverse_gamma_regression(model, jacobian):
    fit = exact(f"{model}; m = a + dot(b, x1..x2)")
    prior = np.array([1.0, 0, 0]), np.diag([4, 0.5, 0.5]), 3, 2
    evidence, df, centre, spread, variance = conjugate_regression(DESIGN, Y, *prior)
    assert fit.log_evidence.value == pytest.approx(evidence - jacobian, abs=1e-9)
    assert_law(fit["v"], variance)
    for text, row in {"a": [1, 0, 0], "b[2]": [0, 0, 1], "a - 2 * b[1]": [1, -2, 0]}.items():
        assert_law(fit.ask(text).marginal, stats.t(df, centre @ row, np.sqrt(row @ spread @ row)))
    longer = conjugate_regression(np.vstack([DESIGN, [1, 3, -1]]), np.append(Y, 2), *prior)[0]
    new = "log(next(e, x1=3, x2=-1))" if jacobian else "next(y, x1=3, x2=-1)"
    assert fit.ask(f"pdf({new}, 2)").value == pytest.approx(np.exp(longer - evidence), rel=1e-8)


def test_a_function_of_a_new_observation_uses_the_right_group():
    fit = exact("m[g] ~ Flat(); y ~ Normal(m[g], 1)", {"g": ["a", "b"], "y": [0, 5]})
    assert fit.ask('P(next(y, g="b") > 4)').value == pytest.approx(stats.norm.sf(4, 5, 2**0.5), rel=1e-9)
    assert fit.ask('E(abs(next(y, g="b")))').value == pytest.approx(
        stats.foldnorm.mean(5 / 2**0.5, 0, 2**0.5), rel=1e-8
    )


def test_a_mean_and_a_variance_for_each_group():
    fit = exact(
        "v[rater] ~ InverseGamma(3, 2); m[rater] ~ Normal(1, var=4 * v[rater]); y ~ Normal(m[rater], var=v[rater])"
    )
    total = 0
    for group in range(3):
        y = Y[group == RATER]
        evidence, df, centre, spread, variance = conjugate_regression(
            np.ones((8, 1)), y, np.ones(1), np.eye(1) * 4, 3, 2
        )
        assert_law(fit["m"][group], stats.t(df, centre[0], np.sqrt(spread[0, 0])))
        assert_law(fit["v"][group], variance)
        total += evidence
    assert fit.log_evidence.value == pytest.approx(total, abs=1e-9)


def test_a_regression_for_each_group():
    fit = exact("s[rater] ~ LogFlat(); a[rater], b[rater] ~ Flat(); y ~ Normal(a[rater] + b[rater] * x1, s[rater])")
    for group in range(3):
        beta, inverse, squares = least_squares(DESIGN[group == RATER, :2], Y[group == RATER])
        assert_law(fit["b"][group], stats.t(6, beta[1], np.sqrt(squares / 6 * inverse[1, 1])))


@pytest.mark.parametrize(("x_offset", "y_offset"), [(1e9, 0), (0, 1e9), (1e9, 1e9)])
def test_an_offset_costs_no_digits(x_offset, y_offset):
    x, y = X1 + x_offset, Y + y_offset
    fit = exact("a, b ~ Flat(); v ~ LogFlat(); y ~ Normal(a + b * x, var=v)", {"x": x, "y": y})
    beta, inverse, squares = least_squares(np.column_stack([ONES, x]), y)
    assert_law(fit["b"], stats.t(N - 2, beta[1], np.sqrt(squares / (N - 2) * inverse[1, 1])))
    assert_law(fit["v"], stats.invgamma((N - 2) / 2, scale=squares / 2))


def test_nearly_collinear_predictors_keep_their_digits():
    x = X1 + 1e-5 * X2
    fit = exact("a, b, c ~ Flat(); s ~ LogFlat(); y ~ Normal(a + b * x1 + c * x, s)", {"x1": X1, "x": x, "y": Y})
    beta, inverse, squares = least_squares(np.column_stack([ONES, X1, x]), Y)
    assert_law(fit["c"], stats.t(N - 3, beta[2], np.sqrt(squares / (N - 3) * inverse[2, 2])))


@pytest.mark.parametrize(
    ("model", "culprit"),
    [
        ("a, b, c ~ Flat(); y ~ Normal(a + b * x1 + c * (0.1 - x1 / 3), 1)", "collinear"),
        ("a, b, c ~ Flat(); y ~ Normal(a + b * (x1 + 1e6) + c * x1, 1)", "collinear"),
        ("a, u[rater] ~ Flat(); y ~ Normal(a + u[rater], 1)", "collinear"),
        ("u[pupil], f[form] ~ Flat(); y ~ Normal(u[pupil] + f[form], 1)", "collinear"),
        ("u[pupil], r[rater] ~ Flat(); y ~ Normal(u[pupil] + r[rater], 1)", "collinear"),
        ("a, b ~ Flat(); s ~ LogFlat(); 0.1 + x1 / 3 ~ Normal(a + b * x1, s)", "s goes to 0"),
        ("a, b ~ Flat(); s ~ LogFlat(); 3 * pupil ~ Normal(a + b * (pupil + 1e6), s)", "s goes to 0"),
        ("u[pupil] ~ Flat(); s ~ LogFlat(); form / 3 ~ Normal(u[pupil], s)", "s goes to 0"),
    ],
)
def test_collinearity_and_perfect_fits_are_improper(model, culprit):
    with pytest.raises(ImproperError, match=culprit):
        exact(model)


def test_a_proper_prior_survives_a_perfect_fit():
    fit = exact("a, b ~ Flat(); v ~ InverseGamma(3, 2); 1 + 2 * x1 ~ Normal(a + b * x1, var=v)")
    assert_law(fit["v"], stats.invgamma(3 + (N - 2) / 2, scale=2))


def indicators(labels):
    return np.eye(labels.max() + 1)[labels]


def condition(design, covariance, noise):
    """The log evidence, and the mean and covariance of coefficients with a centred Normal prior."""
    marginal = design @ covariance @ design.T + np.diag(noise * ONES)
    gain = covariance @ design.T @ np.linalg.inv(marginal)
    return stats.multivariate_normal(cov=marginal).logpdf(Y), gain @ Y, covariance - gain @ design @ covariance


TERMS = {
    "a": ("a ~ Normal(0, 3)", "a", ONES[:, None], 9),
    "b": ("b ~ Normal(0, 2)", "b * x2", X2[:, None], 4),
    "u": ("u[pupil] ~ Normal(0, 0.5)", "u[pupil]", indicators(PUPIL), 0.25),
    "f": ("f[form] ~ Normal(0, 1.5)", "f[form]", indicators(PUPIL // 2), 2.25),
    "h": ("h[school] ~ Normal(0, 1)", "h[school]", indicators(PUPIL // 4), 1),
    "r": ("r[rater] ~ Normal(0, 2)", "r[rater]", indicators(RATER), 4),
    "k": ("k[pupil] ~ Normal(0, 0.3)", "k[pupil] * x1", indicators(PUPIL) * X1[:, None], 0.09),
    "j": ("j[form] ~ Normal(0, 0.3)", "j[form] * x2", indicators(PUPIL // 2) * X2[:, None], 0.09),
    "d": ("d[pupil] ~ Normal(0, 1)", "d[pupil] - d[other]", indicators(PUPIL) - indicators(OTHER), 1),
    "c": ("c[rater] ~ Normal(0, 1)", "c[rater] - c[0]", indicators(RATER) - [1, 0, 0], 1),
    "o": ("o[row] ~ Normal(0, 0.4)", "o[row]", np.eye(N), 0.16),
}


@pytest.mark.parametrize(
    "names", ["au", "abuf", "aufh", "aur", "abufhr", "auk", "aukfjh", "ad", "dr", "uc", "aouf", "kj"]
)
@pytest.mark.parametrize(("spread", "noise"), [("0.7", 0.49), ("var=w", W)], ids=["equal", "weighted"])
def test_nested_and_crossed_groups_with_known_scales(names, spread, noise):
    priors, terms, blocks, variances = zip(*(TERMS[name] for name in names), strict=True)
    fit = exact(f"{'; '.join(priors)}; y ~ Normal({' + '.join(terms)}, {spread})")
    sizes = [block.shape[1] for block in blocks]
    evidence, mean, covariance = condition(np.hstack(blocks), np.diag(np.repeat(variances, sizes)), noise)
    assert fit.log_evidence.value == pytest.approx(evidence, abs=1e-9)
    assert np.hstack([fit[name].mean for name in names]) == pytest.approx(mean, abs=1e-11)
    assert np.hstack([fit[name].sd for name in names]) == pytest.approx(np.sqrt(np.diag(covariance)), abs=1e-11)
    # The sum of the last of each: it needs the covariances between groupings.
    last = [name if size == 1 else f"{name}[{list(fit[name])[-1]}]" for name, size in zip(names, sizes, strict=True)]
    at = np.cumsum(sizes) - 1
    assert_law(
        fit.ask(" + ".join(last)).marginal, stats.norm(mean[at].sum(), np.sqrt(covariance[np.ix_(at, at)].sum()))
    )


def test_a_centred_hierarchy():
    fit = exact(
        "a ~ Normal(0, 3); f[form] ~ Normal(a, 1.5); u[pupil] ~ Normal(f[form], 0.5); y ~ Normal(u[pupil], 0.7)"
    )
    forms = indicators(np.arange(8) // 2)
    evidence, mean, covariance = condition(indicators(PUPIL), 9 + 2.25 * forms @ forms.T + 0.25 * np.eye(8), 0.49)
    assert fit.log_evidence.value == pytest.approx(evidence, abs=1e-9)
    assert fit["u"].mean == pytest.approx(mean, abs=1e-11)
    assert_law(fit.ask("next(y, pupil=3)").marginal, stats.norm(mean[3], np.sqrt(covariance[3, 3] + 0.49)))


def test_correlated_varying_slopes():
    fit = exact("u[form] ~ MVN([0, 0], cov=[[2, -0.5], [-0.5, 1]]); y ~ Normal(u[form, 1] + u[form, 2] * x1, 0.7)")
    design = np.vstack([np.kron(group, row) for group, row in zip(indicators(PUPIL // 2), DESIGN[:, :2], strict=True)])
    evidence, mean, covariance = condition(design, linalg.block_diag(*[[[2, -0.5], [-0.5, 1]]] * 4), 0.49)
    assert fit.log_evidence.value == pytest.approx(evidence, abs=1e-9)
    assert_law(fit["u[3,2]"], stats.norm(mean[7], np.sqrt(covariance[7, 7])))


@pytest.mark.parametrize(
    "slopes",
    ["b, c ~ 0.7 * Point(0) + 0.3 * Normal(0, 2)", "i, j ~ Bernoulli(0.3); p, q ~ Normal(0, 2); b = i * p; c = j * q"],
)
def test_spike_and_slab_coefficients(slopes):
    fit = exact(f"a ~ Normal(0, 3); {slopes}; y ~ Normal(a + b * x1 + c * x2, 1.5)")
    cases = np.array(list(itertools.product([0, 1], repeat=2)))
    evidences, means, _ = zip(*(condition(DESIGN, np.diag([9, 4 * i, 4 * j]), 2.25) for i, j in cases), strict=True)
    joint = evidences + stats.bernoulli.logpmf(cases, 0.3).sum(axis=1)
    weights = np.exp(joint - logsumexp(joint))
    assert fit.log_evidence.value == pytest.approx(logsumexp(joint), abs=1e-9)
    assert [fit[name].mean for name in "abc"] == pytest.approx(weights @ means, abs=1e-10)
    assert [fit.ask(f"P({name} != 0)").value for name in "bc"] == pytest.approx(weights @ cases, rel=1e-9)
