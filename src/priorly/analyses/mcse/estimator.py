"""The choice of an estimator, and those with a batch size (Flegal and Jones 2010; Vats, Flegal and Jones 2019).

Each of those gives two factors of its estimate of the long-run covariance, so that the diagonal costs no more than a
pass over the draws. The scores are centred on the mean of all chains, so chains that lie apart enlarge it (Gupta and
Vats 2020; Agarwal and Vats 2022).
"""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy.fft import next_fast_len

from priorly.analyses.mcse.draws import split
from priorly.errors import QuestionError
from priorly.numerics.arrays import Floats

Factors = tuple[Floats, Floats]
"""A and B, where the estimate is A B'."""
TITLES = {
    "bm": "batch means",
    "obm": "overlapping batch means",
    "bartlett": "Bartlett window",
    "tukey": "Tukey-Hanning window",
    "geyer": "Geyer's initial monotone sequence",
    "dai-jones": "multivariate initial sequence of Dai and Jones",
}


def _batch_means(scores: Floats, lengths: Sequence[int], size: int) -> Factors:
    """Where the size does not divide a chain, the draws left over are spread among its batches."""
    counts = np.asarray(lengths) // size
    sizes = np.concatenate(
        [np.diff(np.arange(count + 1) * n // count) for n, count in zip(lengths, counts, strict=True)]
    )
    factor = np.add.reduceat(scores, np.cumsum(sizes) - sizes, axis=1) / np.sqrt(sizes * (len(sizes) - 1))
    return factor, factor


def _overlapping(scores: Floats, lengths: Sequence[int], size: int) -> Factors:
    totals = [np.pad(chain.cumsum(axis=1), ((0, 0), (1, 0))) for chain in split(scores, lengths)]
    sums = np.hstack([total[:, size:] - total[:, :-size] for total in totals])
    factor = sums / np.sqrt(size * sums.shape[1] * (1 - size / scores.shape[1]))
    return factor, factor


def _spectral(window: Callable[[Floats], Floats], scores: Floats, lengths: Sequence[int], size: int) -> Factors:
    """The second factor is the first, smoothed by the window through the FFT."""
    weights, smoothed = window(np.abs(np.arange(1 - size, size)) / size), []
    for chain in split(scores, lengths):
        room = next_fast_len(chain.shape[1] + 2 * size, real=True)
        product = np.fft.rfft(chain, room) * np.fft.rfft(weights, room)
        smoothed.append(np.fft.irfft(product, room)[:, size - 1 : size - 1 + chain.shape[1]])
    return scores, np.hstack(smoothed) / scores.shape[1]


class Window(NamedTuple):
    factors: Callable[[Floats, Sequence[int], int], Factors]
    efficiency: float
    """Its degrees of freedom, over those of batch means of the same size."""

    def variances(self, scores: Floats, lengths: Sequence[int], size: int, lugsail: int) -> Floats:
        """With the lugsail of Vats and Flegal (2022) at c = 1/2, except where it would lower the estimate."""
        plain: Floats = np.vecdot(*self.factors(scores, lengths, size))
        if lugsail == 1 or size < lugsail:
            return plain
        return np.maximum(plain, 2 * plain - self.variances(scores, lengths, size // lugsail, 1))

    def matrix(self, scores: Floats, lengths: Sequence[int], size: int) -> Floats:
        left, right = self.factors(scores, lengths, size)
        product = left @ right.T
        return np.asarray((product + product.T) / 2)

    def freedom(self, lengths: Sequence[int], size: int) -> float:
        return self.efficiency * (sum(length // size for length in lengths) - 1)


_WINDOWS = {
    "bm": Window(_batch_means, 1),
    "obm": Window(_overlapping, 3 / 2),
    "bartlett": Window(partial(_spectral, lambda x: 1 - x), 3 / 2),
    "tukey": Window(partial(_spectral, lambda x: (1 + np.cos(np.pi * x)) / 2), 4 / 3),
}


class Estimator(NamedTuple):
    method: str
    batch_size: int | None
    lugsail: int

    @property
    def is_sequence(self) -> bool:
        return self.method not in _WINDOWS

    @property
    def window(self) -> Window:
        """An initial sequence has none of its own, and turns to batch means for a covariance matrix."""
        return _WINDOWS.get(self.method, _WINDOWS["bm"])


def positive_integer(value: object, subject: str) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) < 10**15:
        return int(value)
    raise QuestionError(f"{subject} must be a whole number from 1, not {value!r}.")


def choose_estimator(method: str, batch_size: int | None, lugsail: int | None, lengths: Sequence[int]) -> Estimator:
    if not isinstance(method, str) or method not in TITLES:
        raise QuestionError(f"There is no method {method!r}. Choose from {', '.join(TITLES)}.")
    if method not in _WINDOWS:
        if batch_size is not None or lugsail is not None:
            raise QuestionError(f"The method {method} chooses its own lags. Leave out the batch size and the lugsail.")
        return Estimator(method, None, 1)
    if batch_size is not None:
        batch_size, most = positive_integer(batch_size, "The batch size"), min(min(lengths), sum(lengths) // 2)
        if batch_size > most:
            raise QuestionError(
                f"A batch size of {batch_size:,} is too large: there must be two batches, and one in each chain. Give "
                f"at most {most:,}, or leave it out."
            )
    return Estimator(method, batch_size, 3 if lugsail is None else positive_integer(lugsail, "The lugsail ratio"))
