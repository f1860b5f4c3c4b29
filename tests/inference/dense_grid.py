"""A slow, plain reference for posteriors: composite Gauss-Legendre on a box that the test chooses by hand."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp


def gauss_panels(edges, order=12):
    nodes, weights = np.polynomial.legendre.leggauss(order)
    edges = np.asarray(edges, dtype=float)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()


def even(lower, upper, panels=30, cuts=()):
    return np.unique([*np.linspace(lower, upper, panels + 1), *cuts])


def geometric(lower, upper, panels=40):
    return np.array([0, *np.geomspace(lower, upper, panels)])


class DenseGrid:
    """`log_joint` takes one array for each axis; `edges` holds the panel edges of each."""

    def __init__(self, log_joint, *edges):
        self.log_joint, self.edges = log_joint, edges
        self.values, logs = self._evaluate(edges)
        self.log_evidence = logsumexp(logs)
        self.weights = np.exp(logs - self.log_evidence)

    def _evaluate(self, edges):
        rules = [gauss_panels(own) for own in edges]
        values = np.meshgrid(*(nodes for nodes, _ in rules), indexing="ij")
        with np.errstate(all="ignore"):
            logs = self.log_joint(*values) + sum(np.ix_(*(np.log(weights) for _, weights in rules)))
        return values, logs

    def mean(self, values):
        return float((self.weights * values).sum())

    def moments(self, values, variances=0.0):
        mean = self.mean(values)
        return mean, np.sqrt(self.mean((values - mean) ** 2 + variances))

    def cdf(self, axis, x):
        edges = [[*own[own < x], x] if at == axis else own for at, own in enumerate(self.edges)]
        return float(np.exp(logsumexp(self._evaluate(edges)[1]) - self.log_evidence))

    def mixture_quantile(self, cdf, p, lower, upper):
        """`cdf(x)` gives the conditional cdf at every node."""
        return brentq(lambda x: self.mean(cdf(x)) - p, lower, upper, xtol=1e-12)


def assert_matches(fit, grid, names, accuracy=1e-6):
    """Moments and evidence to `accuracy`, within the stated error; and the 95% interval by the reference's cdf."""
    assert fit.method == "quadrature"
    for axis, name in enumerate(names):
        mean, sd = grid.moments(grid.values[axis])
        marginal = fit[name]
        assert abs(marginal.mean - mean) <= marginal.error + 1e-9 * sd <= 2 * accuracy * sd, name
        assert abs(marginal.sd - sd) <= accuracy * sd, name
        lower, upper = marginal.interval(0.95)
        assert abs(grid.cdf(axis, lower) - 0.025) < accuracy, name
        assert abs(grid.cdf(axis, upper) - 0.975) < accuracy, name
    if fit.log_evidence:
        assert abs(fit.log_evidence.value - grid.log_evidence) <= fit.log_evidence.error + 1e-9 <= 2 * accuracy
