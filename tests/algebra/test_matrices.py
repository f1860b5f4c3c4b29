"""Covariance and precision matrices that hold unknowns, against dense linear algebra."""

from functools import cache

import numpy as np
import pytest
from scipy import linalg, special, stats

import priorly
from priorly.algebra import matrices
from priorly.algebra.expression import Number, Symbol, call, evaluate

A, B = Symbol("a"), Symbol("b")


@cache
def distances(order):
    """Between uneven times, so that few entries are alike."""
    times = np.cumsum(np.random.default_rng(order).integers(5, 15, order))
    return np.abs(np.subtract.outer(times, times)) / 10


@cache
def lags(order):
    return linalg.toeplitz(np.arange(order))


ENTRIES = {
    "compound symmetry": lambda lag: A + B if lag == 0 else B,
    "AR(1)": lambda lag: A**2 * B ** Number(lag),
    "kernel": lambda lag: call("exp", -lag / call("abs", A)) + B * (lag == 0),
    "banded": lambda lag: Number(0) if lag > 1 else -B if lag else 2 * B + A,
    "interleaved blocks": lambda lag: Number(0) if lag % 2 else A * B ** Number(lag),
    "a negative multiple": lambda lag: call("log", B) * -(0.5**lag),
}


@pytest.mark.parametrize("order", [2, 4, 9])
@pytest.mark.parametrize("name", ENTRIES)
def test_factors_agree_with_numpy(name, order):
    matrix = [[ENTRIES[name](float(lag)) for lag in row] for row in lags(order)]
    for b in (np.array([0.3, 0.8]), np.array([0.6, 0.1])):

        def dense(entries, b=b):
            return np.array([[evaluate(x, {A: np.float64(1.7), B: b}) + 0 * b for x in row] for row in entries]).T.mT

        numbers = dense(matrix)
        assert dense(matrices.cholesky(matrix)) == pytest.approx(np.linalg.cholesky(numbers), abs=1e-12)
        assert dense(matrices.inverse(matrix)) == pytest.approx(np.linalg.inv(numbers), abs=1e-12)
        assert dense([[matrices.log_determinant(matrix)]]).ravel() == pytest.approx(np.linalg.slogdet(numbers)[1])
        assert dense([[matrices.trace_of_quotient(matrix, matrix)]]).ravel() == pytest.approx([order, order])
        for is_precision in (False, True):
            rows, eye = dense(matrices.whitening(matrix, is_precision, jitter=False)), np.eye(order)
            rows = np.where(eye, rows, rows * np.diagonal(rows, axis1=1, axis2=2)[..., None])
            assert rows.mT @ rows == pytest.approx(numbers if is_precision else np.linalg.inv(numbers), abs=1e-12)


def test_only_the_points_without_a_factor_are_undefined():
    matrix = [[ENTRIES["compound symmetry"](lag) for lag in row] for row in lags(5)]
    values = {A: np.float64(1), B: np.array([0.5, -0.5])}
    log = matrices.log_determinant(matrix)
    assert evaluate(log, values) == pytest.approx([np.log(3.5), np.nan], nan_ok=True)
    values[B][1] = 1
    assert evaluate(log, values) == pytest.approx(np.log([3.5, 6]))


def typed(**arrays):
    return "".join(f"; {name} = {array.tolist()}" for name, array in arrays.items())


def structure(name, order):
    """The statements that define K from t, and the same as a function."""
    if name == "compound symmetry":
        return "K = (1 - t) * I + t" + typed(I=np.eye(order)), lambda t: (1 - t) * np.eye(order) + t
    if name == "AR(1)":
        return "K = t^D" + typed(D=lags(order)), lambda t: t ** lags(order)
    return "K = exp(-D / (5 * t))" + typed(D=distances(order)), lambda t: np.exp(-distances(order) / (5 * t))


def sample(covariance, rows):
    return np.random.default_rng(1).multivariate_normal(np.zeros(len(covariance)), covariance, rows).round(2)


def log_normal(y, covariance):
    """Of all the rows together, by LU factors."""
    rows = np.atleast_2d(y)
    squares = np.sum(rows.T * np.linalg.solve(covariance, rows.T))
    return -(squares + len(rows) * np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2


class Dense:
    """The posterior of t ~ Beta(3, 3) on a fine grid."""

    def __init__(self, log_likelihood):
        t, weights = special.roots_legendre(300)
        self.t = (t + 1) / 2
        logs = np.array([log_likelihood(t) for t in self.t]) + stats.beta(3, 3).logpdf(self.t) + np.log(weights / 2)
        self.evidence = np.logaddexp.reduce(logs)
        self.weights = np.exp(logs - self.evidence)

    def mean(self, function=lambda t: t):
        return self.weights @ [function(t) for t in self.t]


STRUCTURES = ["compound symmetry", "AR(1)", "kernel"]


@pytest.mark.parametrize(("name", "order"), [*((name, 7) for name in STRUCTURES), ("AR(1)", 20), ("kernel", 50)])
@pytest.mark.parametrize("role", ["cov", "precision"])
def test_a_likelihood(name, order, role):
    text, K = structure(name, order)
    covariance = K if role == "cov" else lambda t: np.linalg.inv(K(t))
    y = sample(covariance(0.5), 3)
    fit = priorly.fit(f"t ~ Beta(3, 3); y ~ MVN(0, {role}=K); {text}{typed(y=y)}")
    dense = Dense(lambda t: log_normal(y, covariance(t)))
    assert fit.method == "quadrature"
    assert (fit["t"].mean, fit.log_evidence.value) == pytest.approx((dense.mean(), dense.evidence), abs=1e-7)
    assert fit.ask("SD(next(y)[2])").value == pytest.approx(dense.mean(lambda t: covariance(t)[1, 1]) ** 0.5, rel=1e-6)


def test_many_rows_and_a_scale_and_mean_that_stay_conjugate():
    text, K = structure("AR(1)", 5)
    y = 3 + sample(K(0.5), 300)
    model = "t ~ Beta(3, 3); v ~ InverseGamma(2, 3); m ~ Normal(0, var=4 * v); [y1, y2, y3, y4, y5] ~ MVN(m, cov=v * K)"
    table = {f"y{at + 1}": column for at, column in enumerate(y.T)}

    def log_likelihood(t):
        """A multivariate t, with m taken out by the Sherman-Morrison formula."""
        precision = np.linalg.inv(K(t))
        ones = 1 + 4 * len(y) * precision.sum()
        squares = np.einsum("ri,ij,rj", y, precision, y) - 4 * (y @ precision).sum() ** 2 / ones
        return -(len(y) * np.linalg.slogdet(K(t))[1] + np.log(ones)) / 2 - (2 + y.size / 2) * np.log(3 + squares / 2)

    fit = priorly.fit(f"{model}; {text}", table)
    assert fit["t"].mean == pytest.approx(Dense(log_likelihood).mean(), abs=1e-7)
    assert priorly.fit(f"{model.removeprefix('t ~ Beta(3, 3); ')}; t = 0.5; {text}", table).method == "exact"
    known = priorly.fit(f"t ~ Beta(3, 3); [y1, y2, y3, y4, y5] ~ MVN(3, cov=K); {text}", table)
    dense = Dense(lambda t: log_normal(y - 3, K(t)))
    assert known.log_evidence.value == pytest.approx(dense.evidence, abs=1e-7)


@pytest.mark.parametrize(("name", "order"), [("compound symmetry", 7), ("kernel", 20), ("singular", 20)])
def test_the_prior_of_a_vector(name, order):
    text, K = structure(name, order)
    if name == "singular":
        text, K = "K = exp(-(D / (20 * t))^2)" + typed(D=lags(order)), lambda t: np.exp(-((lags(order) / 20 / t) ** 2))
    noise = np.eye(order) / 4
    (y,) = sample(K(0.5) + noise, 1)
    model = f"t ~ Beta(3, 3); f ~ MVN(0, cov=K); y ~ Normal(f[k], 0.5); {text}"
    fit = priorly.fit(model, {"y": y, "k": np.arange(1, order + 1)})
    dense = Dense(lambda t: log_normal(y, K(t) + noise))
    assert (fit["t"].mean, fit.log_evidence.value) == pytest.approx((dense.mean(), dense.evidence), abs=1e-7)
    means = dense.mean(lambda t: K(t) @ np.linalg.solve(K(t) + noise, y))
    assert (np.abs(fit["f"].mean - means) < np.clip(fit["f"].error, 1e-7, 1e-4)).all()


@pytest.mark.parametrize("method", ["importance", "nuts"])
def test_samplers_follow_a_numeric_factor(method):
    text, K = structure("kernel", 7)
    y = sample(K(0.5), 3)
    fit = priorly.fit(f"t ~ Beta(3, 3); y ~ MVN(0, cov=K); {text}{typed(y=y)}", method=method)
    dense = Dense(lambda t: log_normal(y, K(t)))
    assert fit["t"].mean == pytest.approx(dense.mean(), abs=4 * fit["t"].error)


@pytest.mark.parametrize("role", ["cov", "precision"])
def test_a_vector_that_is_sampled(role):
    text, K = structure("AR(1)", 6)
    y, rng = np.array([3, 5, 0, 1, 2, 8]), np.random.default_rng(0)
    model = f"t ~ Beta(8, 8); f ~ MVN(1, {role}=K); y ~ Poisson(exp(f[k])); {text}"
    fit = priorly.fit(model, {"y": y, "k": np.arange(1, 7)})
    t = stats.beta(8, 8).ppf((np.arange(3_000) + rng.random(3_000)) / 3_000)  # Stratified, with 100 vectors at each.
    covariance = K(t[:, None, None]) if role == "cov" else np.linalg.inv(K(t[:, None, None]))
    f = 1 + (np.linalg.cholesky(covariance) @ rng.normal(size=(len(t), 6, 100))).mT.reshape(-1, 6)
    weights = special.softmax((y * f - np.exp(f)).sum(axis=1))
    errors = np.sqrt(weights**2 @ (f - weights @ f) ** 2)
    assert (np.abs(fit["f"].mean - weights @ f) < 4 * np.hypot(errors, fit["f"].error)).all()


@pytest.mark.parametrize("order", [7, 32])
def test_a_conjugate_covariance_of_any_order(order):
    scale = 0.5 ** lags(order)
    y = sample(scale, 12)
    fit = priorly.fit(f"S ~ InverseWishart({order + 6}, V); y ~ MVN(0, cov=S){typed(y=y, V=scale)}")
    assert fit.method == "exact"
    assert fit["S[2,5]"].mean == pytest.approx(stats.invwishart(order + 18, scale + y.T @ y).mean()[1, 4], rel=1e-7)


@pytest.mark.parametrize("law", ["Wishart", "InverseWishart"])
def test_draws_of_a_large_wishart(law):
    scale = 0.5 ** lags(6)
    draws = priorly.fit(f"S ~ {law}(20, V){typed(V=scale)}").draws(4000)
    reference = (stats.wishart if law == "Wishart" else stats.invwishart)(20, scale).rvs(4000, random_state=1)
    ours, (i, j) = np.empty((4000, 6, 6)), np.triu_indices(6)
    ours[:, i, j] = ours[:, j, i] = draws["S"]
    for statistic in (np.linalg.det, lambda s: s[:, 0, 0], lambda s: s[:, 5, 5], lambda s: s[:, 1, 4]):
        assert stats.ks_2samp(statistic(ours), statistic(reference)).pvalue > 1e-4


def test_independent_blocks_keep_their_scales_conjugate():
    first, second = (linalg.block_diag(*(on * 0.5 ** lags(4) for on in pair)) for pair in ((1, 0), (0, 1)))
    y = sample(first + second, 3)
    model = f"u, v ~ InverseGamma(2, 1); y ~ MVN(0, cov=u * A + v * B){typed(y=y, A=first, B=second)}"
    squares = np.einsum("ri,ij,rj", y[:, 4:], np.linalg.inv(second[4:, 4:]), y[:, 4:])
    assert priorly.fit(model, method="exact")["v"].mean == pytest.approx((1 + squares / 2) / 7)


def test_a_covariance_that_varies_by_row():
    rng = np.random.default_rng(0)
    y, gaps = rng.normal(size=(6, 7)), rng.uniform(0.5, 2, 6)
    table = {"gap": gaps, **{f"y{at + 1}": column for at, column in enumerate(y.T)}}
    fit = priorly.fit(
        f"t ~ Beta(3, 3); [{', '.join(list(table)[1:])}] ~ MVN(0, cov=t^(gap * D)){typed(D=lags(7))}", table
    )
    rows = list(zip(y, gaps, strict=True))
    dense = Dense(lambda t: sum(log_normal(x, t ** (gap * lags(7))) for x, gap in rows))
    assert (fit["t"].mean, fit.log_evidence.value) == pytest.approx((dense.mean(), dense.evidence), abs=1e-7)
