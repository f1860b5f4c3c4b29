"""From the autocovariances g(k) of n draws: initial sequence estimators, and the optimal batch size.

The long-run variance S is the sum of g(k) over all lags; let G be that of |k| g(k). Batch means of size b have the bias
-G / b, and the b with the least mean squared error is (n G² / S²)^(1/3) (Flegal and Jones 2010).
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.fft import next_fast_len

from priorly.analyses.mcse.draws import split
from priorly.errors import MethodError
from priorly.numerics.arrays import Floats, Integers

_MOST_PRODUCTS = 1e11


def autocovariances(chains: Sequence[Floats]) -> Floats:
    """Of each row about zero, at every lag, pooled over the chains."""
    sums = np.zeros((len(chains[0]), max(chain.shape[1] for chain in chains)))
    for chain in chains:
        size = next_fast_len(2 * (length := chain.shape[1]), real=True)
        sums[:, :length] += np.fft.irfft(np.abs(np.fft.rfft(chain, size)) ** 2, size)[:, :length]
    return sums / sum(chain.shape[1] for chain in chains)


def geyer(covariances: Floats) -> tuple[Floats, Integers]:
    """The initial monotone sequence estimate of Geyer (1992, section 3.3), and the number of lags in it."""
    even = covariances.shape[1] // 2 * 2
    pairs = np.minimum.accumulate(covariances[:, :even:2] + covariances[:, 1:even:2], axis=1).clip(min=0)
    return 2 * pairs.sum(axis=1) - covariances[:, 0], 2 * np.maximum(np.count_nonzero(pairs, axis=1), 1)


def dai_jones(scores: Floats, lengths: Sequence[int]) -> tuple[Floats, int]:
    """The multivariate initial sequence estimate of Dai and Jones (2017), and the number of lags in it.

    Pairs of lags are added until the sum is positive definite, and then for as long as its determinant grows.
    """
    chains, (count, total) = split(scores, lengths), scores.shape
    estimate, best = -scores @ scores.T / total, -np.inf
    for lag in range(0, max(lengths) - 1, 2):
        if lag * count**2 * (total + 10 * count) > _MOST_PRODUCTS or count >= total:
            break
        pair = sum(c[:, : c.shape[1] - k] @ c[:, k:].T for c in chains for k in (lag, lag + 1) if k < c.shape[1])
        longer = estimate + (pair + np.transpose(pair)) / total
        spectrum = np.linalg.eigvalsh(longer)
        if not lag and np.linalg.eigvalsh(-estimate)[0] < 1e-12 * count:
            break
        volume = np.log(spectrum).sum() if spectrum[0] > 1e-12 else -np.inf
        if best > -np.inf and volume <= best:
            return estimate, lag
        estimate, best = longer, volume
    else:
        if best > -np.inf:
            return estimate, max(lengths)
    raise MethodError(
        "The method dai-jones finds no positive definite estimate: the parameters are too many, linearly dependent or "
        "negatively autocorrelated. Choose fewer with `--parameter`, or use the method geyer."
    )


def relative_bias(covariances: Floats, total: int) -> Floats:
    """|G| / S for each row.

    It comes from an autoregression, as in Liu, Vats and Flegal (2022). That can miss a faint, slow component, so the
    initial sequence gives a second value, and the larger is taken.
    """
    variance, lags = geyer(covariances)
    steps = np.arange(lags.max())
    moment = 2 * np.vecdot(covariances[:, : len(steps)], np.where(steps < lags[:, None], steps, 0))
    by_sequence = moment / np.maximum(variance, covariances[:, 0])
    return np.asarray(np.maximum(_autoregressive(covariances, total), by_sequence))


def _autoregressive(covariances: Floats, total: int) -> Floats:
    """By the Levinson-Durbin recursion, at the order with the least AIC."""
    most = min(int(10 * math.log10(total)), covariances.shape[1] // 4)
    weights, chosen = np.zeros((2, len(covariances), most + 1))
    weights[:, 0] = chosen[:, 0] = 1
    noise = covariances[:, 0]
    least = total * np.log(noise)
    for order in range(1, most + 1):
        partial = (np.vecdot(weights[:, :order], covariances[:, order:0:-1]) / noise).clip(-1 + 1e-9, 1 - 1e-9)
        weights[:, : order + 1] -= partial[:, None] * weights[:, order::-1]
        noise = noise * (1 - partial**2)
        better = (criterion := total * np.log(noise) + 2 * order) < least
        chosen[better], least[better] = weights[better], criterion[better]
    # The sum of g(k) z^k over k >= 0 is top(z) / chosen(z). G is twice its slope at 1.
    powers = np.arange(most + 1)
    top = np.stack([np.vecdot(chosen[:, : k + 1], covariances[:, k::-1]) for k in powers], axis=1)
    top[powers > np.count_nonzero(chosen, axis=1)[:, None] - 1] = 0
    bottom = np.maximum(chosen.sum(axis=1), 1e-12)
    value = top.sum(axis=1) / bottom
    slope = (top @ powers - value * (chosen @ powers)) / bottom
    return np.asarray(2 * np.abs(slope) / np.maximum(2 * value - covariances[:, 0], 1e-12))
