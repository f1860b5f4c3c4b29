"""The most probable value of a quantity: its heaviest point mass, or else the top of its density."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from priorly.algebra.ranges import Range
from priorly.distributions.base import Distribution
from priorly.distributions.turning_points import scan_turning_points
from priorly.errors import QuestionError
from priorly.inference.draws import BATCHES
from priorly.numerics.arrays import EPSILON, Floats
from priorly.numerics.elementwise import quiet
from priorly.questions.sampled import Sampled
from priorly.questions.solution import Spread
from priorly.wording import listing

_ROUNDING = 1e-11
"""Log densities this close are equal."""
_SAME_PLACE = 1e-3
"""In widths of the bulk."""
_AT_AN_END = 1e-8
"""The mass beyond the point at which the density stands for its limit."""
_REPEATS = 30
"""A value that holds this many effective draws is a point mass, and no repeat by a sampler."""
_BINS_PER_BANDWIDTH, _MOST_BINS, _RESAMPLES = 16, 2_000, 200
_EDGE = "The mode is at the end of the range{}."


class Mode(NamedTuple):
    value: float
    """The least, if there are several; NaN if the top is flat."""
    error: float
    remark: str | None = None
    mass: float = 0.0
    """The probability of that very value."""


@quiet
def mode_of(spread: Spread, ends: Range) -> Mode:
    """`ends` are those of the quantity's range, which draws do not show."""
    law = spread.law
    values, masses = (own[0] for own in law.atoms())
    if isinstance(law, Sampled) and not law.discrete:
        if masses.max() * law.count < _REPEATS:
            return _of_draws(law, ends)
    elif law.discrete and not values.size:
        turns = np.concatenate([law.turning_points()[0], law.lower, law.upper])
        values = np.unique(np.floor(turns[np.isfinite(turns)])[:, None] + np.arange(-1, 2))
        masses = np.exp(law.log_density(values[:, None]))[:, 0]
        if np.isnan(masses).any() or not masses.any():
            raise QuestionError("These counts are too large for their probabilities to be computed. Rescale them.")
    return _heaviest(spread, values, masses) if masses.any() else _highest(spread)


def _heaviest(spread: Spread, values: Floats, masses: Floats) -> Mode:
    law, best = spread.law, int(np.argmax(masses))
    noise = float(spread.cdf_error(values[best : best + 1])[0])
    if isinstance(law, Sampled):
        noise = math.sqrt(2 * masses[best] / law.count)
    tied = np.sort(values[masses >= masses[best] - max(2 * noise, _ROUNDING * masses[best])])
    if len(tied) == 1:
        lumpy = not law.discrete and masses.sum() < 1 - 1e-9
        remark = f"It is a point mass, of probability {masses[best]:.3g}." if lumpy else None
        return Mode(float(tied[0]), 0.0, remark, float(masses[best]))
    value = float(tied[0] if noise < _ROUNDING else values[best])
    # Between two turning points a law is monotone, so it is level if it is as high at both and beside them.
    level = law.discrete and len(tied) > 2 and law.log_density(np.floor(tied[[0, -1]].mean()))[0] > -np.inf
    level = level and np.isclose(np.diff(law.cdf(tied[[0, -1]] - [1, 0]))[0], masses[best] * (np.ptp(tied) + 1))
    which = f"all values from {tied[0]:g} to {tied[-1]:g}" if level else _listed(tied)
    return Mode(
        value, float(np.abs(tied - value).max()) * (noise >= _ROUNDING), _tie(which, noise), float(masses[best])
    )


def _listed(values: Floats) -> str:
    return listing([f"{x:.6g}" for x in values.tolist()], 6)


def _tie(which: str, noise: float) -> str:
    how = "are equally probable" if noise < _ROUNDING else "are too nearly equal in probability to tell apart"
    return f"There is no single mode: {which} {how}."


def _highest(spread: Spread) -> Mode:
    law, named = spread.law, spread.law[0].describe() is not None
    low, median, high = law.bulk()[:, 0]
    ends, width = np.concatenate([law.lower, law.upper]), high - low
    turns = law.turning_points()[0]
    turns = np.unique(turns[(turns > ends[0]) & (turns < ends[1])])
    if not named:  # A table knows its turning points only roughly.
        around = np.clip(turns[:, None] + width * np.array([-0.1, -0.01, 0, 0.01, 0.1]), *ends).reshape(-1, 1)
        found = scan_turning_points(law, around)[0] if turns.size else turns
        turns = np.unique(np.concatenate([turns, found[np.isfinite(found)]]))
    x = np.concatenate([ends[:1], turns, ends[1:]])
    inner = law.either_quantile(np.full((2, 1), _AT_AN_END), np.array([[False], [True]]))[:, 0]
    logs = law.log_density(np.concatenate([inner[:1], turns, inner[1:]])[:, None])[:, 0]
    # At a jump, the density is that of the higher side.
    beside = law.log_density(np.nextafter(turns[:, None], [-np.inf, np.inf])[..., None])[..., 0]
    logs[1:-1] = np.fmax(logs[1:-1], beside.max(axis=1))
    logs[[0, -1]] = np.where(np.concatenate(law.tail_indices) < 0.99, np.inf, logs[[0, -1]])
    if named:
        logs[[0, -1]] = np.fmax(logs[[0, -1]], law.log_density(ends[:, None])[:, 0])
    logs = np.where(np.isfinite(x) & ~np.isnan(logs), logs, -np.inf)
    noise = float(spread.cdf_error(np.array([median]))[0]) + law.cdf_tolerance
    lowest = logs.max() - max(_ROUNDING, 30 * noise)
    places = np.flatnonzero(logs >= lowest)
    runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
    for first, last in (x[run[[0, -1]]] for run in runs):
        if (
            last - first > width * max(_SAME_PLACE, 10 * math.sqrt(noise))
            and law.log_density((first + last) / 2) >= lowest
        ):
            return Mode(math.nan, 0.0, f"There is no single mode: the density is level from {first:g} to {last:g}.")
    if np.isinf(lowest):
        runs = list(places[:, None])
    peaks = [next((at for at in run if x[at] in ends), run[np.argmax(logs[run])]) for run in runs]
    if len(runs) == 1 and len(x) == len(places) and np.isfinite(lowest) and np.isfinite(ends).all():
        peaks = [0, len(x) - 1]
    value = float(x[best := peaks[0] if noise < _ROUNDING else max(peaks, key=logs.__getitem__)])
    if value in ends:
        error = 0.0 if named else float(np.ptp(x[next(run for run in runs if best in run)]))
    else:
        error = 4 * EPSILON * abs(value) if named and len(turns) == 1 else _error(law, value, width, noise)
    if len(peaks) > 1:
        error = max(error, float(np.abs(x[peaks] - value).max()) * (noise >= _ROUNDING))
        return Mode(value, error, _tie(_listed(x[peaks]), noise))
    padded = np.concatenate([[-np.inf], logs, [-np.inf]])
    lesser = (logs > np.maximum(padded[:-2], padded[2:])) & (logs > logs.max() - 5) & (np.abs(x - value) > width / 20)
    remarks = [_EDGE.format(", where the density is unbounded" * bool(np.isinf(lowest)))] * (value in ends)
    remarks += [f"The density has a lower peak at {_listed(x[lesser])}."] * bool(lesser.any())
    return Mode(value, error, " ".join(remarks) or None)


def _error(law: Distribution, x: float, width: float, cdf_error: float) -> float:
    """Newton's step to the true top, if only the cdf is vouched for: by difference quotients, at their best step."""
    steps = width * 0.5 ** np.arange(1.0, 40)
    points = x + steps * np.array([-1, 0, 1])[:, None]
    second = np.array([1, -2, 1]) / steps[:, None] ** 2
    slopes, bends = ((second * own.T).sum(axis=1) for own in (law.cdf(points), np.exp(law.log_density(points))))
    slopes = (4 * slopes[1:] - slopes[:-1]) / 3
    errors = (np.abs(slopes[1:]) + np.abs(np.diff(slopes)) + 5 * (cdf_error + EPSILON) / steps[2:] ** 2) / -bends[2:]
    return float(np.min(errors[errors > 0], initial=width))


def _of_draws(law: Sampled, ends: Range) -> Mode:
    """The top of a kernel estimate, reflected at the ends. Resampling gives its noise, a wider kernel its bias."""
    from scipy.ndimage import gaussian_filter1d

    ((start, stop),) = law.hpd(0.3)[0, :1]
    bandwidth = (stop - start) / 0.77 * law.count ** (-1 / 7)
    step = bandwidth / _BINS_PER_BANDWIDTH
    first = max(ends[0], float(law.lower[0]) - 3 * bandwidth, start - _MOST_BINS * step)
    last = min(ends[1], float(law.upper[0]) + 3 * bandwidth, stop + _MOST_BINS * step)
    edges = np.linspace(first, last, math.ceil((last - first) / step) + 1)
    masses, x = law.histograms(edges), (edges[1:] + edges[:-1]) / 2
    x[[0, -1]] = first, last
    narrow, wide = (gaussian_filter1d(masses, _BINS_PER_BANDWIDTH * own, axis=1) for own in (1, math.sqrt(2)))
    resampled = np.random.default_rng(0).multinomial(BATCHES, np.full(BATCHES, 1 / BATCHES), _RESAMPLES) @ narrow
    heights, tops = narrow.sum(axis=0), x[np.argmax(resampled, axis=1)]
    value = float(x[best := int(np.argmax(heights))])
    bias = value - x[np.argmax(wide.sum(axis=0))]
    error = math.sqrt(np.square(tops - value).mean() + bias**2 + (bandwidth if value in ends else step) ** 2)
    rival = np.abs(x - value) > 4 * bandwidth
    rival &= heights[best] - heights < 2 * (resampled[:, [best]] - resampled).std(axis=0)
    if rival.any():
        other = x[rival][np.argmax(heights[rival])]
        return Mode(value, max(error, abs(other - value)), _tie(_listed(np.sort([value, other])), 1.0))
    return Mode(value, error, _EDGE.format(", or too near it to tell") if value in ends else None)
