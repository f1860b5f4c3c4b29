"""Seeded random models, with unknowns drawn from their priors and data from those, by SciPy alone."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

# Each prior as text for a unit u, and as a distribution for the unit 1.
REAL = [
    (lambda u: f"Normal(0, {3 * u!r})", stats.norm(0, 3)),
    (lambda u: f"Normal({5 * u!r}, {u!r})", stats.norm(5, 1)),
    (lambda u: f"StudentT(4, 0, {2 * u!r})", stats.t(4, 0, 2)),
    (lambda u: f"Laplace(0, {u!r})", stats.laplace()),
    (lambda u: f"Logistic(0, {u!r})", stats.logistic()),
    (lambda u: f"Uniform({-5 * u!r}, {5 * u!r})", stats.uniform(-5, 10)),
]
POSITIVE = [
    (lambda u: f"Gamma(3, {3 / u!r})", stats.gamma(3, scale=1 / 3)),
    (lambda u: f"Gamma(0.7, {1 / u!r})", stats.gamma(0.7)),
    (lambda u: f"Exponential({1 / u!r})", stats.expon()),
    (lambda u: f"InverseGamma(4, {3 * u!r})", stats.invgamma(4, scale=3)),
    (lambda u: f"HalfNormal({u!r})", stats.halfnorm()),
    (lambda u: f"HalfCauchy({u!r})", stats.halfcauchy()),
    (lambda u: f"LogNormal(log({u!r}), 0.7)", stats.lognorm(0.7)),
    (lambda u: f"Weibull(2, {u!r})", stats.weibull_min(2)),
    (lambda u: f"Uniform(0, {3 * u!r})", stats.uniform(0, 3)),
]
SHARE = [(lambda _, a=a, b=b: f"Beta({a}, {b})", stats.beta(a, b)) for a, b in [(1, 1), (2, 5), (3, 0.8), (20, 20)]]
SLOPE = [
    (lambda u: f"Normal(0, {u / 2!r})", stats.norm(0, 0.5)),
    (lambda u: f"Laplace(0, {u / 3!r})", stats.laplace(0, 1 / 3)),
]
NOISE = [
    *[("Normal({}, sd={})", stats.norm())] * 3,
    ("StudentT(4, {}, scale={})", stats.t(4)),
    ("Logistic({}, {})", stats.logistic()),
]


class Case(NamedTuple):
    model: str
    data: dict
    name: str
    """One of the unknowns."""
    truth: float
    unit: float = 1.0
    """What the unknown is measured in."""
    tables: dict | None = None
    discrete: bool = False


class _Builder:
    def __init__(self, seed, unit):
        self.rng, self.lines, self.truths = np.random.default_rng(seed), [], {}
        drawn = float(10 ** self.rng.uniform(-8, 8))
        self.unit, self.rows = unit or drawn, int(self.pick([1, 4, 12, 40, 150]))
        self.groups = min(self.rows, self.pick([2, 5, 12]))
        self.group = np.arange(self.rows) % self.groups
        self.data = {"g": [f"g{k}" for k in self.group], "x": self.rng.normal(size=self.rows)}
        self.shape = self.pick(["one", "one", "groups", "hierarchy", "regression"])

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def unknown(self, name, prior, unit=1.0, grouped=False):
        """Declare it, and return its value in each row, for the unit 1."""
        values = prior[1].rvs(self.groups, random_state=self.rng)
        self.lines.append(f"{name}{'[g]' * grouped} ~ {prior[0](unit)}")
        self.truths[name + "[g0]" * grouped] = (float(values[0]) * unit, unit)
        return values[self.group] if grouped else values[0]

    def main(self, priors, unit, child, slope_unit):
        """`a` as the likelihood sees it: its text, its value in each row, and a regression's further term."""
        value = self.unknown("a", self.pick(priors), unit, self.shape == "groups")
        if self.shape == "hierarchy":
            return "c[g]", self.unknown("c", child(value), unit, True), None
        term = self.unknown("b", self.pick(SLOPE), slope_unit) * self.data["x"] if self.shape == "regression" else None
        return "a" + "[g]" * (self.shape == "groups"), value, term

    def measurements(self):
        def child(centre):
            tau = self.unknown("tau", self.pick(POSITIVE), self.unit)
            return lambda _: "Normal(a, sd=tau)", stats.norm(centre, tau)

        text, mean, term = self.main(REAL, self.unit, child, self.unit)
        text, mean = (text, mean) if term is None else (f"{text} + b * x", mean + term)
        known, (law, noise) = self.rng.random() < 0.4, self.pick(NOISE)
        sd = 1.0 if known else self.unknown("s", self.pick(POSITIVE), self.unit)
        self.data["y"] = self.unit * (mean + sd * noise.rvs(self.rows, random_state=self.rng))
        return law.format(text, repr(self.unit) if known else "s")

    def rates(self):
        def child(mean):
            return lambda _: "Gamma(3, 3 / a)", stats.gamma(3, scale=mean / 3)

        text, rate, term = self.main(POSITIVE, 1 / self.unit, child, 1.0)
        text, rate = (text, rate) if term is None else (f"{text} * exp(b * x)", rate * np.exp(term))
        times, kind = self.rng.exponential(size=self.rows) / rate, self.rng.integers(4)
        self.data |= {"t": np.full(self.rows, 5 * self.unit), "cut": times > 1.5}
        counts = self.rng.poisson(5 * rate, self.rows)
        spans = [times, np.minimum(times, 1.5), np.sqrt(times * rate) / rate]
        self.data["y"] = counts if kind == 3 else self.unit * spans[kind]
        laws = ["Exponential({})", "Censored(Exponential({}), right=cut)", "Weibull(2, 1 / ({}))", "Poisson({} * t)"]
        return laws[kind].format(text)

    def shares(self):
        def child(mean):
            return lambda _: "Beta(1 + 20 * a, 21 - 20 * a)", stats.beta(1 + 20 * mean, 21 - 20 * mean)

        text, p, term = self.main(SHARE, 1.0, child, 1.0)
        text, p = (
            (text, p) if term is None else (f"logistic(logit({text}) + b * x)", special.expit(special.logit(p) + term))
        )
        trials = self.pick([1, 10, 1000])
        self.data["y"] = self.rng.binomial(trials, p, self.rows)
        return f"Binomial({trials}, {text})"


def random_case(seed, unit=None):
    """The same seed with another `unit` gives the same problem, measured otherwise."""
    own = _Builder(seed, unit)
    law = own.pick([own.measurements, own.measurements, own.rates, own.shares])()
    name = own.pick(list(own.truths))
    return Case("; ".join([*own.lines, f"y ~ {law}"]), own.data, name, *own.truths[name])


def place_of_truth(fit, case, seed):
    """The posterior probability below the truth. A count's own probability is split at random, to keep that uniform."""
    law = fit[case.name]
    share = np.random.default_rng(seed).random() * law.pdf(case.truth) if case.discrete else 0
    return float(law.cdf(case.truth) - share)
