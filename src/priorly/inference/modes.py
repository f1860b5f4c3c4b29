"""The search for every peak that holds mass."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.model.graph import is_known
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.newton import Modes, newton
from priorly.numerics.transforms import Transform
from priorly.wording import listing

_ROUNDS = 80
_NEGLIGIBLE = 30.0
"""A peak whose log mass is this far below the largest is left out."""
_MOST_PEAKS = 24
_SCATTERED_CELLS, _CLIMBED_CELLS = 200_000, 12_000
"""The numbers that may be computed for scattered trial points, and in one round of climbing for each start."""


class Surface(Protocol):
    """A log density in open coordinates. What is not a single thing is by coordinate."""

    collapsed: Collapsed
    names: list[str]
    transforms: list[Transform]
    logarithmic: Booleans
    lowest: Floats
    highest: Floats
    guesses: Floats
    """Points that are worth trying."""
    cost: int

    def __call__(self, u: Floats, /) -> Floats: ...


def find_peaks(target: Surface, images: Callable[[Floats], Floats] | None = None) -> Modes:
    """Climb from scattered points, then from any bump along the axes or at a mirror image. The heaviest is first.

    `images` gives more points to climb from, given the best so far.
    """
    size, rng = len(target.names), np.random.default_rng(0)
    candidates = [_candidates(target, at) for at in range(size)]
    count = int(np.clip(_SCATTERED_CELLS / target.cost, 12 * min(size, 4), 100 * size**2))
    for _ in range(4):
        scattered = (
            candidates[0][:, None] if size == 1 else np.column_stack([rng.choice(own, count) for own in candidates])
        )
        scattered = np.vstack([scattered, target.guesses])
        scattered = np.sort(scattered, axis=0) if size == 1 else scattered
        heights = target(scattered)
        if np.isfinite(heights).any():
            break
        count *= 5
    target.collapsed.refuse_impossible(heights)
    if size == 1:
        chosen = _bumps(heights)
    else:
        most = int(np.clip(_CLIMBED_CELLS / target.cost / size, 1, 8 * size))
        order = np.argsort(-heights)[: np.isfinite(heights).sum()]
        chosen = np.unique([*order[: (most + 1) // 2], *order[:: max(len(order) // most, 1)][: most // 2]])
    modes = _climbed(target, scattered[chosen], None)
    for attempt in range(3):
        starts = _other_bumps(target, modes, candidates)
        starts = np.vstack([starts, images(modes.u[0])]) if images and not attempt else starts
        more = _climbed(target, starts, modes) if len(starts) else modes
        if len(more.u) == len(modes.u) and more.height[0] < modes.height[0] + 0.1:
            break
        modes = more
    return modes


def modes_note(names: Sequence[str], modes: Modes) -> list[str]:
    count, whose = len(modes.rivals(5.0)), listing(list(dict.fromkeys(names)))
    return [f"The posterior of {whose} has {count} peaks. Means and sds average over them."] * (count > 1)


def _climbed(target: Surface, starts: Floats, known: Modes | None) -> Modes:
    widths = np.where(target.logarithmic, 1.0, np.maximum(np.abs(starts) * 1e-4, 1e-2))
    basis = widths[:, :, None] * np.eye(starts.shape[1])
    if known is not None:
        starts, basis = (
            np.vstack([known.u, starts]),
            np.vstack([known.basis, np.broadcast_to(known.basis[0], basis.shape)]),
        )
    modes = newton(target, starts, basis, target.logarithmic, _ROUNDS, rivals=True)
    masses = np.fmax(modes.log_mass, -np.inf)
    order = np.argsort(-masses)[:_MOST_PEAKS]
    order = order[(masses[order] >= masses.max() - _NEGLIGIBLE) & (modes.settled[order] | (order == order[0]))]
    return Modes(*(array[order] for array in modes))


def _candidates(target: Surface, at: int) -> Floats:
    """Places on one axis where mass may lie: across many magnitudes, within the prior, and at the data."""
    collapsed, name, transform = target.collapsed, target.names[at], target.transforms[at]
    found = [np.zeros(0)]
    if (prior := collapsed.known_prior(name)) is not None:
        found.append(prior.quantile(np.array([1e-4, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1 - 1e-4])))
    for factor in collapsed.factors:
        if factor.observed and is_known(factor.targets[0]) and name in factor.unknowns:
            data = factor.rows.landmarks(factor.targets[0])
            most = int(np.clip(_SCATTERED_CELLS / 10 / target.cost, 5, 200))
            found += [data[np.unique(np.linspace(0, len(data) - 1, most).astype(int))], np.ptp(data, keepdims=True) / 4]
    if target.logarithmic[at]:
        ladder = np.array([0.0, 0.0, 1, 2, 3.5, 5, 8, 13, 20])
    else:
        ladder = np.array([0.0, 0.0, 0.01, 0.1, 0.5, 1, 3, 10, 100, 1e4])
    u = np.concatenate([ladder, -ladder, transform.unconstrain(np.concatenate(found))])
    u = u[(u > target.lowest[at]) & (u < target.highest[at])]
    return np.unique(u) if len(u) else np.array([target.lowest[at] + 10])


def _bumps(heights: Floats) -> Integers:
    """The positions of the highest local maxima of a sequence."""
    padded = np.concatenate([[-np.inf], heights, [-np.inf]])
    found = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
    return found[np.argsort(-heights[found])[:_MOST_PEAKS]]


def _other_bumps(target: Surface, modes: Modes, candidates: list[Floats]) -> Floats:
    best, size = modes.u[0], len(target.names)
    widths = np.linalg.norm(modes.basis, axis=2)
    thinning = 1 + (size * target.cost > _SCATTERED_CELLS / 4)
    half = int(min(max(_SCATTERED_CELLS / 20 / target.cost, 4), 100))
    offsets = np.sinh(7 * np.arange(-half, half + 1) / half)
    lines = []
    for at in range(size):
        along = np.unique(
            np.concatenate([candidates[at][::thinning], best[at] + widths[0, at] * offsets, modes.u[:, at]])
        )
        along = along[(along >= target.lowest[at]) & (along <= target.highest[at])]
        lines.append(np.where(np.arange(size) == at, along[:, None], best))
    if size > 1:
        # A ridge can run askew to every axis.
        longest = modes.basis[0][:, np.argmax(np.linalg.norm(modes.basis[0], axis=0))]
        reach = np.abs(longest[target.logarithmic]).max(initial=0)
        strides = np.arange(-24.0, 25.0, 1.5) / (reach if reach > 0.5 else 1)
        lines.append(np.clip(best + strides[:, None] * longest, target.lowest, target.highest))
    signs = 1 - 2 * (np.arange(1, 2 ** min(size, 4))[:, None] >> np.arange(min(size, 4)) & 1)
    if size > 4:
        first, second = np.triu_indices(min(size, 12))
        signs = np.vstack([1 - 2 * np.maximum(np.eye(size)[first], np.eye(size)[second]), -np.ones(size)])
    mirrors = [
        np.where(
            target.logarithmic & np.array([not (o.below and o.above) for o in target.transforms]), best, signs * best
        )
    ]
    alike = [(a, b) for a in range(size) for b in range(a) if target.logarithmic[a] == target.logarithmic[b]]
    for a, b in alike if size <= 4 else ():
        swapped = np.vstack([best, *mirrors[:1]])
        swapped[:, [a, b]] = swapped[:, [b, a]]
        mirrors += (
            [swapped, swapped[:, [3, 2, 1, 0]], swapped[:, [2, 3, 0, 1]], swapped[:, [1, 0, 3, 2]]]
            if size == 4
            else [swapped]
        )
    images = np.array(sorted(set(map(tuple, np.vstack(mirrors).tolist()))))
    *along_lines, at_images = np.split(target(np.vstack([*lines, images])), np.cumsum([len(line) for line in lines]))
    bumps = [line[_bumps(heights)] for line, heights in zip(lines, along_lines, strict=True)]
    starts = np.vstack([*bumps, images[at_images > modes.height[0] - _NEGLIGIBLE]])
    apart = np.linalg.norm(np.einsum("pij,spj->spi", np.linalg.pinv(modes.basis), starts[:, None] - modes.u), axis=2)
    starts = starts[(apart > 3).all(axis=1)]
    if size > 4 and len(starts):
        # In many coordinates a climb is dear, so it is made only from beyond a valley.
        heights = target(np.vstack([best + share * (starts - best) for share in (1, 0.75, 0.5)])).reshape(3, -1)
        starts = starts[heights[0] > heights[1:].min(axis=0)]
    return np.asarray(starts[: 2 * _MOST_PEAKS])
