"""Each parameter on its own: its long-run variance, the signs that it cannot be trusted, and its quantiles' errors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from priorly.analyses.mcse.autocovariances import autocovariances, geyer, relative_bias
from priorly.analyses.mcse.draws import blocks, split, standardised
from priorly.analyses.mcse.estimator import Estimator
from priorly.numerics.arrays import Floats

_FEWEST_BATCHES = 6
_APART = 0.01
"""The p-value below which the spread of the chains' means is a lower bound on the error."""


class Variances(NamedTuple):
    """A value for each parameter. All but the mean and the sd are NaN for a constant one."""

    mean: Floats
    sd: Floats
    time: Floats
    """The integrated autocorrelation time: the long-run variance over the variance."""
    freedom: Floats
    """The degrees of freedom of `time`."""
    size: Floats
    """The batch size, or the number of lags in an initial sequence."""
    best_size: Floats
    pilot: Floats
    """The time by Geyer's sequence, whatever the method."""
    between: Floats
    """The time by the spread of the chains' means, where they lie apart; otherwise 0."""
    agreement: Floats
    """The p-value of that spread."""

    def error(self, total: int) -> Floats:
        """Of the mean of so many draws."""
        return self.sd * np.sqrt(self.time / total)


def long_run_variances(values: Floats, lengths: Sequence[int], estimator: Estimator) -> Variances:
    parts = []
    for block in blocks(values):
        scores, mean, sd = standardised(block)
        parts.append(part := np.full((len(Variances._fields), len(block)), np.nan))
        part[:2] = mean, sd
        if (moving := sd > 0).any():
            part[2:, moving] = _estimate(scores[moving], lengths, estimator)
    return Variances(*np.hstack(parts))


def least_time(method: str, total: int) -> float:
    """A mean is never known better than one draw can move it.

    An estimator that can be negative is unreliable near zero too, so its ESS is at most n log10(n), as in Vehtari et
    al. (2021).
    """
    return 1 / total if method in ("bm", "obm", "bartlett") else 1 / math.log10(total)


def _estimate(scores: Floats, lengths: Sequence[int], estimator: Estimator) -> list[Floats]:
    total, window = scores.shape[1], estimator.window
    covariances = autocovariances(split(scores, lengths))
    pilot, lags = geyer(covariances)
    best = np.cbrt(window.efficiency * total * relative_bias(covariances, total) ** 2)
    best = best.round().clip(1, min(min(lengths), max(total // _FEWEST_BATCHES, 1)))
    if estimator.is_sequence:
        time, size, freedom = pilot, lags.astype(float), np.maximum(total / (2 * lags - 1), 1)
    else:
        size = best if estimator.batch_size is None else np.full(len(scores), float(estimator.batch_size))
        time, freedom = np.empty((2, len(scores)))
        for each in map(int, np.unique(size)):
            time[size == each] = window.variances(scores[size == each], lengths, each, estimator.lugsail)
            freedom[size == each] = window.freedom(lengths, each)
    between, agreement = _between_chains(scores, lengths)
    time = np.maximum(time, least_time(estimator.method, total))
    freedom = np.where(between > time, len(lengths) - 1, freedom)
    return [np.maximum(time, between), freedom, size, best, pilot, between, agreement]


def _between_chains(scores: Floats, lengths: Sequence[int]) -> tuple[Floats, Floats]:
    """An analysis of variance: whole chains as batches, against the long-run variance within them."""
    if len(lengths) == 1:
        return np.zeros(len(scores)), np.ones(len(scores))
    chains, total = split(scores, lengths), scores.shape[1]
    means = np.array([chain.mean(axis=1) for chain in chains])
    between = np.asarray(lengths) @ means**2 / (len(lengths) - 1)
    covariances = autocovariances([chain - mean[:, None] for chain, mean in zip(chains, means, strict=True)])
    within, lags = geyer(covariances)
    within = np.maximum(within, covariances[:, 0] * least_time("geyer", total)).clip(min=1e-100)
    agreement = fdtrc(len(lengths) - 1, np.maximum(total / (2 * lags - 1), len(lengths)), between / within)
    return np.where(agreement < _APART, between, 0), agreement


class Quantile(NamedTuple):
    """For each parameter."""

    value: Floats
    error: Floats


def quantile(values: Floats, lengths: Sequence[int], estimator: Estimator, probability: float) -> Quantile:
    """The error is that of the share of draws below the quantile, over the density there (Doss et al. 2014).

    The density comes from the order statistics two errors to either side, as in Vehtari et al. (2021), and not from
    a kernel, which a heavy tail or a boundary would spoil. With no draw beyond the quantile, the error is undefined.
    """
    total, parts = values.shape[1], []
    for block in blocks(values):
        ordered = np.sort(block, axis=1)
        value = _at(ordered, np.full(len(block), probability))
        below = np.where((value < ordered[:, -1])[:, None], block <= value[:, None], block < value[:, None])
        error = long_run_variances(below.astype(float), lengths, estimator).error(total)
        step = np.fmax(2 * error, 1 / total)
        lower, upper = np.maximum(probability - step, 0), np.minimum(probability + step, 1)
        parts.append([value, (_at(ordered, upper) / 2 - _at(ordered, lower) / 2) * (2 * error / (upper - lower))])
    value, error = np.hstack(parts)
    return Quantile(value, error if min(probability, 1 - probability) * total >= 1 else error * np.nan)


def _at(ordered: Floats, probabilities: Floats) -> Floats:
    """A quantile of each row, between its order statistics."""
    rows, place = np.arange(len(ordered)), probabilities * (ordered.shape[1] - 1)
    lower, upper = ordered[rows, np.floor(place).astype(int)], ordered[rows, np.ceil(place).astype(int)]
    return np.asarray(lower + (place % 1 * upper - place % 1 * lower))


def shortest_interval(values: Floats, level: float) -> Floats:
    """For each row, the ends of the shortest interval that holds this share of it (Chen and Shao 1999)."""
    span, ends = math.ceil(level * values.shape[1]) - 1, []
    for row in values:
        ordered = np.sort(row)
        start = np.argmin(ordered[span:] / 2 - ordered[: len(row) - span] / 2)
        ends.append(ordered[[start, start + span]])
    return np.array(ends)
