"""Poisson, binomial, gamma and beta terms in forms that do not cancel at large counts.

After Loader (2000), "Fast and accurate computation of binomial probabilities": a log probability is its value at the
best-fitting mean, which is small, less a deviance, which is computed from the distance to that mean. Counts are real.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import TINY, floats, patch, quiet
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI, log1p_ratio

_SERIES_FROM = 15.0
_CANCELS_FROM = 1e3
"""Beyond this, a difference of two log-gammas loses digits, and two terms of their series suffice."""


class Split(NamedTuple):
    """Shares x and y = 1 - x of a whole, each to full relative precision, with logarithms that outlast underflow."""

    x: Floats
    y: Floats
    log_x: Floats
    log_y: Floats

    @staticmethod
    @quiet
    def at(x: Value) -> "Split":
        return Split(x, 1 - x, np.log(x), np.log1p(-x))

    @staticmethod
    @quiet
    def between(a: Value, b: Value) -> "Split":
        """Shares in the ratio a : b."""
        return Split(a / (a + b), b / (a + b), -log1p_ratio(b, a), -log1p_ratio(a, b))

    @staticmethod
    @quiet
    def from_odds(odds: Value, log_odds: Value) -> "Split":
        """Shares with x / y = odds. The logarithm is used where the odds have left the range of doubles."""
        inverse = 1 / odds
        log_x = np.where(odds < TINY, log_odds, -np.log1p(inverse))
        log_y = np.where(inverse < TINY, -log_odds, -np.log1p(odds))
        return Split(np.where(odds < TINY, odds, 1 / (1 + inverse)), 1 / (1 + odds), log_x, log_y)

    def swapped(self, where: Value = True) -> "Split":
        """The split with its two shares exchanged."""
        opposite = (self.y, self.x, self.log_y, self.log_x)
        return Split(*(np.where(where, new, old) for new, old in zip(opposite, self, strict=True)))


def _stirling_series(k: Value) -> Value:
    r = 1 / (k * k)
    return (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / k


@quiet
def log_peak(k: Value) -> Floats:
    """log(k^k exp(-k) / k!): the Poisson probability of k when the mean is k too."""
    series = -_stirling_series(k) - 0.5 * np.log(k) - LOG_ROOT_TWO_PI
    return patch(series, k < _SERIES_FROM, lambda k: special.xlogy(k, k) - k - special.gammaln(k + 1), k)


@quiet
def deviance(k: Value, excess: Value, log_mean: Value) -> Floats:
    """k log(k / mean) + mean - k, where mean = k + excess."""
    relative = excess / k
    distance = np.abs(relative)
    log_ratio = np.where(distance < 0.5, np.log1p(relative), log_mean - np.log(k))
    direct = np.where(k == 0, excess, excess - k * log_ratio)
    # The direct form is off by about EPSILON * excess.
    return patch(direct, (distance < 0.02) & (np.abs(excess) > 100), _small_deviance, excess, relative)


def _small_deviance(excess: Floats, relative: Floats) -> Value:
    """The series in v = (mean - k) / (mean + k)."""
    v = relative / (2 + relative)
    square = v * v
    return excess * v * (1 - (1 - v) * v * (1 / 3 + square * (1 / 5 + square * (1 / 7 + square / 9))))


@quiet
def log_poisson_term(k: Value, mean: Value, log_mean: Value) -> Floats:
    """log(mean^k exp(-mean) / k!)."""
    return np.where(mean == np.inf, -np.inf, log_peak(k) - deviance(k, mean - k, log_mean))


@quiet
def log_gamma_term(shape: Value, x: Value, log_x: Value) -> Floats:
    """log(x^shape exp(-x) / Γ(shape)): the density of log X for a standard gamma X."""
    return floats(log_poisson_term(shape, x, log_x) + np.log(shape))


@quiet
def binomial_excess(a: Value, b: Value, x: Value, y: Value) -> Floats:
    """(a + b) x - a. At large counts its two terms nearly cancel, so their roundings are accounted for."""
    return patch(b * x - a * y, (np.minimum(a, b) > 1e7) & (a + b < 1e290), _exact_excess, a, b, x, y)


def _exact_excess(a: Floats, b: Floats, x: Floats, y: Floats) -> Value:
    share, own, other = np.minimum(x, y), np.where(x < y, a, b), np.where(x < y, b, a)
    (first, first_error), (second, second_error) = _exact_product(own, share), _exact_product(other, share)
    rest = own - first
    excess = (second - rest) + (first_error + second_error - ((own - rest) - first))
    return np.where(x < y, excess, -excess)


def _exact_product(a: Floats, b: Floats) -> tuple[Value, Value]:
    """a b as a double and its rounding error (Dekker)."""
    a_high, b_high = (134217729 * v - (134217729 * v - v) for v in (a, b))
    a_low, b_low = a - a_high, b - b_high
    return a * b, (a_high * b_high - a * b) + a_high * b_low + a_low * b_high + a_low * b_low


@quiet
def binomial_deviance(a: Value, b: Value, split: Split) -> Floats:
    """The deviance of counts a and b from their means (a + b) x and (a + b) y."""
    excess, log_total = binomial_excess(a, b, split.x, split.y), np.log(a + b)
    return floats(deviance(a, excess, log_total + split.log_x) + deviance(b, -excess, log_total + split.log_y))


@quiet
def log_binomial_term(a: Value, b: Value, split: Split) -> Floats:
    """log(x^a y^b (a + b)! / (a! b!))."""
    return floats(log_peak(a) + log_peak(b) - log_peak(a + b) - binomial_deviance(a, b, split))


@quiet
def log_beta_peak(a: Value, b: Value) -> Floats:
    """The greatest value of `log_beta_term`, which it has at x = a / (a + b)."""
    smaller, larger = np.minimum(a, b), np.maximum(a, b)
    return floats(log_peak(a) + log_peak(b) - log_peak(a + b) + np.log(smaller) - np.log1p(smaller / larger))


@quiet
def log_beta_term(a: Value, b: Value, split: Split) -> Floats:
    """log(x^a y^b / B(a, b)): the density of logit X for a beta X."""
    return floats(log_beta_peak(a, b) - binomial_deviance(a, b, split))


@quiet
def log_beta_binomial_term(successes: Value, failures: Value, a: Value, b: Value) -> Floats:
    """log(C(successes + failures, successes) B(a + successes, b + failures) / B(a, b)).

    This is likelihood times prior over posterior, which holds at any chance; at the posterior mean nothing cancels.
    """
    split = Split.between(a + successes, b + failures)
    joint = log_binomial_term(successes, failures, split) + log_beta_term(a, b, split)
    return floats(joint - log_beta_peak(a + successes, b + failures))


@quiet
def log_beta(a: Value, b: Value) -> Floats:
    """log B(a, b), to full relative precision however unequal a and b are."""
    return floats(-a * log1p_ratio(b, a) - b * log1p_ratio(a, b) - log_beta_peak(a, b))


def log_rising(a: Floats, k: Floats) -> Floats:
    """log Γ(a + k) - log Γ(a), which keeps its digits however large a is."""
    result: Floats = special.gammaln(a + k) - special.gammaln(a)
    large = a > _CANCELS_FROM
    return patch(result, large & (a + k > _CANCELS_FROM), _by_stirling, a, k) if large.any() else result


def _by_stirling(a: Floats, k: Floats) -> Floats:
    total = a + k
    series = (1 / 12 - 1 / total / total / 360) / total - (1 / 12 - 1 / a / a / 360) / a
    return (a - 0.5) * np.log1p(k / a) - k + k * np.log(total) + series


@quiet
def log_scaled_rising(a: Value, step: Value) -> Floats:
    """log(Γ(a + step) / (Γ(a) a^step)), which tends to 0 as a grows."""
    end = a + step
    series = (end - 0.5) * np.log1p(step / a) - step + _stirling_series(end) - _stirling_series(a)
    direct = special.gammaln(end) - special.gammaln(a) - step * np.log(a)
    return floats(np.where(np.minimum(a, end) < _SERIES_FROM, direct, series))


@quiet
def log_gamma_curvature(a: Value, step: Value) -> Floats:
    """The second difference log Γ(a + 2 step) - 2 log Γ(a + step) + log Γ(a), to full relative precision."""
    centre = a + step
    direct = log_scaled_rising(centre, step) + log_scaled_rising(centre, -step)

    def taylor(centre: Floats, step: Floats) -> Value:
        return sum(special.zeta(2 * j, centre) * step ** (2 * j) / j for j in range(1, 6))

    return patch(direct, np.abs(step) < 0.03 * centre, taylor, centre, step)
