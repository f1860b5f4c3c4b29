"""Where Newton's method starts, if a density may have several modes.

First at the best of some scattered points. Then, for each mode that it finds, at the local maxima along lines through
it, at its mirror images, and at each root of a row's residual.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.inference.log_density import LogDensity
from priorly.inference.newton import Modes
from priorly.inference.structure import Roots, positive_names, ungrouped_names
from priorly.model.built_laws import Mixed
from priorly.model.graph import is_known, names_in, unknowns_in
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet

MAX_MODES = 200
NEGLIGIBLE = 30.0
"""A mode whose log mass is this far below the largest is left out."""
USUAL_ROUNDS = 30
"""Of Newton's method."""
NEW = 3.0
"""In widths: a start nearer than this to a known mode would only find it again."""
_SCATTER_WORK, _NEWTON_WORK, _ROOT_WORK = 200_000, 12_000, 3e7
"""Numbers to compute: for the scattered points, for one slope from all first starts, and at the residual roots."""
MOST_MAXIMA = 24
"""Of one line."""
_PRIOR_QUANTILES = np.array([1e-4, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1 - 1e-4])
_MAGNITUDES = {
    False: np.array([0.0, 0.01, 0.1, 0.5, 1, 3, 10, 100, 1e4]),
    True: np.array([0.0, 1, 2, 3.5, 5, 8, 13, 20]),
}
"""Of either sign, in a plain coordinate and in a logarithmic one."""
_NARROWINGS = (0.0, 1.5, 3.0, 4.5)
"""By how much the logs of a factor's scales are lowered, since a mode at a root may be far narrower than the best."""
_MOST_EXHAUSTIVE, _MOST_PAIRED = 4, 12
"""Coordinates, up to which all changes of sign and all orders are tried, and those of every two."""


def landmarks_on(density: LogDensity, axis: int) -> Floats:
    """Places on one axis where mass may lie: across many magnitudes, within the prior, and at the data."""
    collapsed, name, found = density.collapsed, density.names[axis], [np.zeros(0)]
    if (prior := collapsed.known_prior(name)) is not None:
        found.append(prior.quantile(_PRIOR_QUANTILES))
    for factor in collapsed.factors:
        if factor.observed and is_known(factor.targets[0]) and name in factor.unknowns:
            data = factor.rows.landmarks(factor.targets[0])
            most = int(np.clip(_SCATTER_WORK / 10 / density.cost, 5, 200))
            found += [thinned(data, most), np.ptp(data, keepdims=True) / 4]
    magnitudes = _MAGNITUDES[bool(density.logarithmic[axis])]
    u = np.concatenate([magnitudes, -magnitudes, density.transforms[axis].unconstrain(np.concatenate(found))])
    u = u[(u > density.lowest[axis]) & (u < density.highest[axis])]
    return np.unique(u) if len(u) else density.lowest[[axis]] + 10


def thinned(values: Floats, most: int) -> Floats:
    return values if len(values) <= most else values[np.linspace(0, len(values) - 1, most).astype(int)]


def scattered(density: LogDensity, landmarks: Sequence[Floats], only_best: bool) -> Floats:
    """The first starts. On one axis they are all local maxima; else the best points, and some from all the rest."""
    size, free, rng = len(landmarks), max(sum(len(own) > 1 for own in landmarks), 1), np.random.default_rng(0)
    count = int(np.clip(_SCATTER_WORK / density.cost, 12 * min(free, _MOST_EXHAUSTIVE), 100 * free**2))
    in_groups = ~np.isin(density.names, ungrouped_names(density.whole))
    in_groups &= in_groups.sum() > _MOST_EXHAUSTIVE and not in_groups.all()
    for more in 5 ** np.arange(4):
        chosen = landmarks if size == 1 else [rng.choice(own, count * more) for own in landmarks]
        points = np.column_stack(chosen)
        # Among many groups, one would always lie far out, and hide how good the other values are.
        points[::2, in_groups] = density.guesses[:, in_groups]
        points = np.unique(np.vstack([points, density.guesses]), axis=0)
        if np.isfinite(logs := density(points)).any():
            break
    density.whole.refuse_impossible(logs)
    if size == 1:
        return points[_local_maxima(logs)]
    most = 1 if only_best else int(np.clip(_NEWTON_WORK / density.cost / size, 1, 8 * free))
    order = np.argsort(-logs)[: np.isfinite(logs).sum()]
    return points[np.union1d(order[: (most + 1) // 2], order[:: max(len(order) // most, 1)][: most // 2])]


def _local_maxima(logs: Floats) -> Integers:
    """The highest first."""
    padded = np.concatenate([[-np.inf], logs, [-np.inf]])
    found = np.flatnonzero((logs > padded[:-2]) & (logs >= padded[2:]))
    return found[np.argsort(-logs[found])[:MOST_MAXIMA]]


@quiet
def through(density: LogDensity, modes: Modes, at: int, landmarks: Sequence[Floats], roots: Sequence[Roots]) -> Floats:
    """New starts, from lines through one mode and from its images. Those through the heaviest are the finest."""
    mode, size = modes.u[at], density.space.size
    lines = [] if at else [*_axes(density, modes, landmarks), *_longest_direction(density, modes)]
    at_roots = list(_root_lines(density, mode, roots, 1 if at else len(_NARROWINGS), len(modes.u) ** bool(at)))
    # Modes often come as all combinations of a few values of each coordinate.
    crossed = np.where(np.eye(size, dtype=bool)[:, None], modes.u[:MOST_MAXIMA], mode).reshape(-1, size)
    mirrored = _images(density, mode) if all(len(own) > 1 for own in landmarks) else [mode[None]]
    images = np.unique(np.vstack([*mirrored, *[crossed] * (len(modes.u) > 1)]), axis=0)
    every = [*lines, *at_roots, images]
    *along, at_images = np.split(density(np.vstack(every)), np.cumsum([len(own) for own in every[:-1]]))
    maxima = [(line, logs, _local_maxima(logs)) for line, logs in zip(every, along, strict=False)]
    # The highest maximum of each line of roots comes before the second of any, for as many as can be afforded.
    ranked = sorted(
        ((rank, -logs[k], line[k]) for line, logs, found in maxima[len(lines) :] for rank, k in enumerate(found)),
        key=lambda start: start[:2],
    )
    affordable = int(_ROOT_WORK / USUAL_ROUNDS / density.hessian_cost)
    most = int(np.clip(affordable, 2, 2 * len(at_roots) if at else MAX_MODES))
    narrow = np.reshape([point for *_, point in ranked[:most]], (-1, size))
    starts = np.vstack(
        [
            *(line[found] for line, _, found in maxima[: len(lines)]),
            images[at_images > modes.log_density[0] - NEGLIGIBLE],
        ]
    )
    if size > _MOST_EXHAUSTIVE and len(starts := starts[(modes.distances(starts) > NEW).all(axis=0)]):
        # In many coordinates a start is costly, so it has to lie beyond a valley.
        logs = density(np.vstack([mode + share * (starts - mode) for share in (1, 0.75, 0.5)])).reshape(3, -1)
        starts = starts[logs[0] > logs[1:].min(axis=0)]
    relabelled = [] if at else list(_relabelled(density, mode))[: max(affordable, 2)]
    return np.vstack([starts[: max(min(affordable, MAX_MODES // 2), 4)], narrow, *relabelled])


def _axes(density: LogDensity, modes: Modes, landmarks: Sequence[Floats]) -> Iterator[Floats]:
    """Along each axis: at its landmarks, at the other modes, and ever more coarsely out to 500 widths."""
    best, size, widths = modes.u[0], density.space.size, np.linalg.norm(modes.basis[0], axis=1)
    half = int(np.clip(_SCATTER_WORK / 20 / density.cost, 4, 100))
    offsets, thinning = np.sinh(7 * np.arange(-half, half + 1) / half), 1 + (4 * size * density.cost > _SCATTER_WORK)
    for axis in (axis for axis in range(size) if len(landmarks[axis]) > 1):
        along = np.concatenate([landmarks[axis][::thinning], best[axis] + widths[axis] * offsets, modes.u[:, axis]])
        along = np.unique(np.clip(along, density.lowest[axis], density.highest[axis]))
        yield np.where(np.arange(size) == axis, along[:, None], best)


def _longest_direction(density: LogDensity, modes: Modes) -> Iterator[Floats]:
    """A ridge can run askew to every axis."""
    if density.space.size > 1:
        longest = modes.basis[0][:, np.argmax(np.linalg.norm(modes.basis[0], axis=0))]
        in_logs = np.abs(longest[density.logarithmic]).max(initial=0)
        strides = np.arange(-24.0, 25.0, 1.5) / (in_logs if in_logs > 0.5 else 1)
        yield np.clip(modes.u[0] + strides[:, None] * longest, density.lowest, density.highest)


def _root_lines(
    density: LogDensity, mode: Floats, roots: Sequence[Roots], narrowings: int, sharers: int
) -> Iterator[Floats]:
    """With one unknown at each place to which a row pulls it, at the mode's scales and at narrower ones."""
    space, values = density.space, density.evaluate(mode[None], density.space.non_centred)[1] if roots else {}
    most = max(int(_ROOT_WORK / 2 / density.cost / narrowings / sharers / max(len(roots), 1)), MOST_MAXIMA)
    for own in roots:
        groups, places = own.at({**density.whole.fixed, **values})
        first = density.names.index(own.unknown.name)
        scales = np.isin(density.names, own.factor.unknowns) & np.isin(density.names, positive_names(density.whole))
        for group in np.unique(groups)[:MOST_MAXIMA].tolist():
            x = thinned(np.unique(places[groups == group]), most // min(len(np.unique(groups)), MOST_MAXIMA) + 1)
            x = np.union1d(x, (x[1:] + x[:-1]) / 2)  # A narrow mode at a root stands out from the places between.
            moved = np.repeat(values[own.unknown.name], len(x), axis=0)
            moved[:, group], on_axis = x, np.arange(space.size) == first + group
            line = np.where(on_axis, space.coordinates({**values, own.unknown.name: moved}, space.non_centred), mode)
            if len(line := line[np.isfinite(line).all(axis=1)]):
                shifts = _NARROWINGS[: narrowings if (scales & ~on_axis).any() else 1]
                yield from (line - shift * (scales & ~on_axis) for shift in shifts)


def _images(density: LogDensity, mode: Floats) -> Iterator[Floats]:
    """The mode with signs changed, and with like unknowns exchanged."""
    size, bounded = len(mode), np.array([own.below != own.above for own in density.transforms])
    if size <= _MOST_EXHAUSTIVE:
        flips = np.arange(2**size)[:, None] >> np.arange(size) & 1
    else:
        singles = np.eye(size, dtype=int)
        first, second = np.triu_indices(min(size, _MOST_PAIRED))
        flips = np.vstack([singles, singles[first] | singles[second], np.ones(size, dtype=int)])
    yield (mirrored := np.where(flips & ~bounded, -mode, mode))
    if size <= _MOST_EXHAUSTIVE:
        orders = map(list, permutations(range(size)))
        yield from (mirrored[:, order] for order in orders if (density.logarithmic[order] == density.logarithmic).all())
        return
    mixed = mixed_unknowns(density.whole)
    laws = {at: density.whole.prior(name).law.name for at, name in enumerate(density.names) if name in mixed}
    for a, b in combinations(list(laws)[:_MOST_PAIRED], 2):
        if laws[a] == laws[b]:
            yield mode[None, [{a: b, b: a}.get(axis, axis) for axis in range(size)]]


def _relabelled(density: LogDensity, mode: Floats) -> Iterator[Floats]:
    """The mode with the observations' laws in two classes exchanged, wholly and then one unknown at a time.

    These starts may lie far below the mode that they lead to, since the chances of the classes have yet to follow.
    """
    whole, like = density.whole, dict[object, list[int]]()
    observed = {name for factor in whole.factors if factor.observed for name in factor.unknowns}
    mixed = observed.intersection(mixed_unknowns(whole))
    for at, name in enumerate(density.names if any(whole.parameters[own].discrete for own in observed) else ()):
        if name in mixed:
            own = whole.parameters[name]
            like.setdefault(name if own.size > 1 else (whole.prior(name).law.name, own.range), []).append(at)
    sets = [axes for axes in like.values() if 1 < len(axes) <= _MOST_PAIRED]
    for chosen in [sets, *([axes] for axes in sets if len(sets) > 1)]:
        for a, b in combinations(range(min(map(len, chosen), default=0)), 2):
            moves = {axes[i]: axes[j] for axes in chosen for i, j in ((a, b), (b, a))}
            yield mode[None, [moves.get(axis, axis) for axis in range(len(mode))]]


def mixed_unknowns(collapsed: Collapsed) -> list[str]:
    """Those of statements that choose among components, by weights or by a discrete unknown."""
    return [
        name
        for factor in collapsed.factors
        if isinstance(factor.law, Mixed)
        or any(collapsed.parameters[u.name].discrete and u.index for u in unknowns_in(factor.law.expressions))
        for name in names_in(e for part in getattr(factor.law, "components", [factor.law]) for e in part.expressions)
    ]
