"""Highest-density regions of any law, for a whole batch at once.

Turning points cut the support into pieces on which the density is monotone. A threshold on the density cuts each
piece in one place, and the threshold is searched for until the parts above it hold the level. A law with at most one
mode and no atoms usually takes a short cut instead.
"""

import numpy as np
from scipy import special

from priorly.distributions.probabilities import Probabilities
from priorly.distributions.regions import likeliest, packed, runs, union
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import floats, quiet, spread
from priorly.numerics.roots import find_root, first_integer

_NOISE = 1e-13
"""Log densities this close are equal."""
_NO_DENSITY = -750.0
"""A log density this low holds no mass, even over the whole range of doubles."""
_NEWTON_STEPS = 12
_OUTWARDS = np.array([[-1.0], [1.0]])


@quiet
def highest_density_region(law: Probabilities, level: float, interval: Floats | None) -> Floats:
    """Ascending disjoint intervals, of shape batch + (k, 2) and padded with NaN. Atoms are taken before any density."""
    flat = law if len(law.batch) == 1 else law.flattened()
    if not flat.lower.size:
        return np.empty((*law.batch, 1, 2))
    region = _region(flat, level, None if interval is None else interval.reshape(2, -1))
    return region.reshape(law.batch + region.shape[1:])


def _region(law: Probabilities, level: float, interval: Floats | None) -> Floats:
    size = law.batch[0]
    values, probabilities = (np.empty((size, 0)),) * 2 if law.discrete else law.atoms()
    chosen, held = likeliest(values, probabilities, level) if values.size else (values, np.zeros(size))
    pending = held < level * (1 - 1e-12)
    if not pending.any():
        return runs(chosen)
    turns = packed(law.turning_points())
    ends = _short_cuts(law, level, turns, pending & (held == 0), interval)
    rest = np.flatnonzero(pending & np.isnan(ends[0]))
    if not rest.size and not values.size:
        return ends.T[:, None, :]
    parts = np.full((2, size, turns.shape[1] + 1), np.nan)
    if rest.size:
        parts[:, rest] = _ThresholdSearch(law[rest], turns[rest], level).solve()
    first, last = (np.column_stack([chosen, ends[side], parts[side]]) for side in (0, 1))
    return union(first, last, 1.0 if law.discrete else 0.0)


def _short_cuts(law: Probabilities, level: float, turns: Floats, eligible: Booleans, interval: Floats | None) -> Floats:
    """The ends, (2, rows), for flat, monotone and unimodal densities; NaN for any other."""
    ends = np.full((2, eligible.size), np.nan)
    count = np.sum(~np.isnan(turns), axis=-1)
    mode = turns[:, 0] if turns.size else np.full(eligible.size, np.nan)
    first, top, last = law.log_density(np.stack([law.lower, mode, law.upper]))
    simple = eligible & (count == 0)
    flat = simple & (np.abs(first - last) <= _NOISE)
    if flat.any():
        ends[:, flat] = law[flat].interval(level)
    if (falling := simple & ~flat & (first > last)).any():
        ends[:, falling] = law.lower[falling], law[falling].quantile(level)
    if (rising := simple & ~flat & (first < last)).any():
        ends[:, rising] = law[rising].upper_quantile(level), law.upper[rising]
    if not law.discrete and (unimodal := eligible & (count == 1) & (top > first) & (top > last)).any():
        law = law if unimodal.all() else law[unimodal]
        start = np.array(law.interval(level)) if interval is None else interval[:, unimodal]
        ends[:, unimodal] = _around_mode(law, mode[unimodal], level, start)
    return ends


def _around_mode(law: Probabilities, mode: Floats, level: float, interval: Floats) -> Floats:
    """Newton's method for two ends of equal density that leave out 1 - level; NaN where it does not settle.

    Each end moves in the logarithm of its distance from a finite limit of the support, so it never crosses one.
    To first order in the skewness γ (Cornish and Fisher), the middle of the equal-tailed `interval` lies
    γ (z² + 2) / 6 sds beyond the mode, and the ends sought lie γ / 3 sds back from its own. That is the start.
    """
    limits = np.array([law.lower, law.upper])
    shift = (2 * mode - interval[0] - interval[1]) / (special.ndtri((1 - level) / 2) ** 2 + 2)
    x = _moved(interval, _OUTWARDS * shift, limits, np.abs(interval - mode))
    x = np.where((x - mode) * _OUTWARDS > 0, x, (mode + limits) / 2)
    ends = np.full(x.shape, np.nan)
    which = np.arange(mode.size)
    for _ in range(_NEWTON_STEPS):
        reach = np.abs(x - mode)
        scale = np.minimum(np.abs(limits - x), reach)
        probe = x - _OUTWARDS * 1e-5 * scale
        log_density, nearby = law.log_density(np.array([x, probe]))
        fall, density = (nearby - log_density) / np.abs(probe - x), np.exp(log_density)
        surplus = law.mass_outside(x) - (1 - level)
        # Outward steps that, to first order, level the two densities and take in the surplus.
        step = (surplus * fall[::-1] + (log_density - log_density[::-1]) * density[::-1]) / np.sum(
            density * fall[::-1], axis=0
        )
        settled = np.all((np.abs(step) < 1e-6 * scale) & (fall > 0), axis=0)
        x = _moved(x, step, limits, reach)
        ends[:, which[settled]] = x[:, settled]
        going = ~settled & np.all(np.isfinite(x), axis=0)
        if not going.any():
            break
        if not going.all():
            law, which, mode, x, limits = law[going], which[going], mode[going], x[:, going], limits[:, going]
    return ends


def _moved(x: Floats, step: Floats, limits: Floats, reach: Floats) -> Floats:
    """Both ends after an outward step, short of the limits, and at most halfway in to a mode `reach` away."""
    room = np.abs(limits - x)
    advance = np.where(np.isfinite(room), -room * np.expm1(-step / room), step)
    from_limit = limits - _OUTWARDS * room * np.exp(-step / room)
    return floats(np.where(step > room, from_limit, x + _OUTWARDS * np.maximum(advance, -reach / 2)))


class _ThresholdSearch:
    """The general method. Arrays are (pieces, rows).

    Each piece keeps the stretch from its `densest` end to a cut. Two sets of cuts enclose the answer at all times: the
    `wide` ones hold at least the level and the `narrow` ones less. For a discrete law, ends and cuts lie halfway
    between integers.
    """

    def __init__(self, law: Probabilities, turns: Floats, level: float) -> None:
        self.law, self.allowance = law, (1 - level) * (1 + 1e-12 * law.discrete)
        self.noise = max(_NOISE, 100 * law.cdf_tolerance)
        self.half = 0.5 if law.discrete else 0.0
        turns = np.clip(np.where(np.isnan(turns.T), law.upper, turns.T), law.lower - 2 * self.half, law.upper)
        edges = np.vstack([law.lower - 2 * self.half, turns, law.upper]) + self.half
        left, right = edges[:-1], edges[1:]
        # The density may jump at a turning point, so a piece is probed just inside its own ends.
        if law.discrete:
            probes = np.stack([left + 0.5, right - 0.5])
        else:
            inner_left = np.where(left > law.lower, np.nextafter(left, right), left)
            probes = np.stack([inner_left, np.where(right < law.upper, np.nextafter(right, left), right)])
        logs = np.where(left < right, law.log_density(probes), -np.inf)
        self.rising = logs[1] > logs[0]
        self.floor, self.top = logs.min(axis=0), logs.max(axis=0)
        self.span = probes
        self.densest, self.sparsest = np.where(self.rising, right, left), np.where(self.rising, left, right)
        self.wide, self.narrow = np.where(self.top > -np.inf, self.sparsest, self.densest), self.densest.copy()
        everything = np.arange(law.batch[0])
        self.beyond_sparsest = self._mass_beyond(self.sparsest, everything)
        self.wide_loss, self.narrow_loss = np.zeros(everything.size), self._loss(self.densest, everything)

    def solve(self) -> tuple[Floats, Floats]:
        """The first and last point, (rows, pieces), of what each piece keeps."""
        highest = np.nextafter(self.top.max(axis=0) + 2 * self.noise, np.inf)
        find_root(self._try_threshold, self._low_threshold(), highest, tolerance=self.noise / 10)
        if self.law.discrete:
            cut, kept = self.wide, self.wide != self.densest
        else:
            # Interpolating between the two sets of cuts is exact where the threshold meets a flat stretch.
            share = np.nan_to_num((self.allowance - self.wide_loss) / (self.narrow_loss - self.wide_loss))
            share = np.where(self.allowance - self.wide_loss < self.noise * self.allowance, 0.0, share)
            between = self.wide + np.clip(share, 0, 1) * (self.narrow - self.wide)
            cut = np.where(np.isfinite(between), between, self.wide)
            kept = (self.top > -np.inf) & ((cut != self.densest) | (self.top == np.inf))
        first, last = np.minimum(cut, self.densest) + self.half, np.maximum(cut, self.densest) - self.half
        return np.where(kept, first, np.nan).T, np.where(kept, last, np.nan).T

    def _low_threshold(self) -> Floats:
        """A threshold that keeps at least the level: the least density on an interval that holds it."""
        first, last = self.law.interval(1 - self.allowance)
        inside = (self.sparsest >= first) & (self.sparsest <= last)
        lowest = np.min(np.where(inside & (self.sparsest != self.densest), self.floor, np.inf), axis=0)
        lowest = np.minimum(lowest, self.law.log_density(np.stack([first, last])).min(axis=0))
        return floats(np.maximum(lowest - 1e-6, _NO_DENSITY))

    def _try_threshold(self, threshold: Floats, rows: Integers) -> Floats:
        """Tightens the enclosing cuts, and returns the log of the mass left out over the mass that may be."""
        cuts = self._cuts(threshold, rows)
        loss = self._loss(cuts, rows)
        enough = loss <= self.allowance
        self.wide[:, rows[enough]], self.wide_loss[rows[enough]] = cuts[:, enough], loss[enough]
        self.narrow[:, rows[~enough]], self.narrow_loss[rows[~enough]] = cuts[:, ~enough], loss[~enough]
        excess = np.log(loss / self.allowance)
        if not self.law.discrete:
            return np.where(np.abs(excess) < self.noise / 10, 0.0, excess)
        return np.where(self._only_ties_remain(rows), 0.0, excess)

    def _only_ties_remain(self, rows: Integers) -> Booleans:
        """Whether the integers between the narrow and wide cuts are equally probable, so no threshold parts them."""
        low, high = np.sort([self.wide[:, rows], self.narrow[:, rows]], axis=0)
        logs = np.where(low < high, self.law.subset(rows).log_density(np.stack([low + 0.5, high - 0.5])), np.nan)
        gap = floats(np.fmax.reduce(logs, axis=(0, 1)) - np.fmin.reduce(logs, axis=(0, 1)))
        return ~(gap > self.noise)

    def _cuts(self, threshold: Floats, rows: Integers) -> Floats:
        """Where the density of each piece falls below the threshold."""
        whole = (self.floor[:, rows] >= threshold - self.noise) & (self.top[:, rows] > -np.inf)
        cuts = np.where(whole, self.sparsest[:, rows], self.densest[:, rows])
        piece, column = np.nonzero(
            ~whole & (self.top[:, rows] >= threshold - self.noise) & (self.top[:, rows] > -np.inf)
        )
        at = piece, rows[column]
        law, rising, target = self.law.subset(at[1]), self.rising[at], threshold[column] - self.noise
        low, high = np.minimum(self.wide[at], self.narrow[at]), np.maximum(self.wide[at], self.narrow[at])

        def excess(x: Floats, which: Integers) -> Floats:
            log_density = law.subset(which).log_density(x)
            gap = np.where(log_density == target[which], 0.0, log_density - target[which])
            return gap if self.law.discrete else np.where(np.abs(gap) < self.noise / 50, 0.0, gap)

        if self.law.discrete:
            cuts[piece, column] = (
                first_integer(lambda k, i: (excess(k, i) >= 0) == rising[i], low - 0.5, high + 0.5) - 0.5
            )
        else:
            first, last = self.span[0][at], self.span[1][at]
            cuts[piece, column] = find_root(excess, np.clip(low, first, last), np.clip(high, first, last))
        return floats(cuts)

    def _loss(self, cuts: Floats, rows: Integers) -> Floats:
        """The mass between the cuts and the sparsest ends."""
        return np.asarray(
            np.sum(np.maximum(self._mass_beyond(cuts, rows) - self.beyond_sparsest[:, rows], 0.0), axis=0)
        )

    def _mass_beyond(self, points: Floats, rows: Integers) -> Floats:
        """The mass, atoms aside, on the sparser side of a point in each piece."""
        rising, mass = self.rising[:, rows], np.empty(points.shape)
        owner = spread(rows, points.shape)
        for side, below in ((rising, True), (~rising, False)):
            law, x = self.law.subset(owner[side]), points[side]
            if x.size:
                mass[side] = law.cdf(x) if below else law.sf(x)
                if not law.discrete:
                    values, probabilities = law.atoms()
                    mass[side] -= np.sum(probabilities * ((values <= x[:, None]) == below), axis=-1)
        return mass
