"""The search for every mode that holds mass.

A log-concave density has one, and one start finds it. Otherwise Newton's method starts from scattered points, and then
from the local maxima along lines through each mode that it finds, and from their mirror images. Where a row can make a
mode of its own, it also starts at each row's residual root, and from the particles of a tempering.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, compress, permutations

import numpy as np

from priorly.elimination.collapse import Collapsed, remembered
from priorly.errors import MethodError
from priorly.inference.log_density import LogDensity, sampled_density
from priorly.inference.newton import Modes, newton
from priorly.inference.propriety import refuse_collapsing_scale, refuse_improper, refuse_separation
from priorly.inference.structure import (
    FEW_EFFECTS,
    Roots,
    are_bare_arguments,
    has_light_prior,
    has_linked_funnel,
    is_log_concave,
    linked_steps,
    may_have_rival_modes,
    positive_names,
    rival_roots,
)
from priorly.inference.tails import Tails
from priorly.inference.tempering import temper
from priorly.inference.work import MOST_SOLVED
from priorly.model.built_laws import Mixed
from priorly.model.graph import is_known, names_in, unknowns_in
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.wording import listing

MAX_MODES = 200
RIVAL = 7.0
"""A mode whose log mass is within this of the largest holds mass that a sampler would show."""
_NEGLIGIBLE = 30.0
"""One that is this far below is left out."""
_ROUNDS, _USUAL_ROUNDS = 80, 30
_NEW = 3.0
"""In widths: a start nearer than this to a known mode would only find it again."""
_SCATTER_WORK, _NEWTON_WORK, _ROOT_WORK = 200_000, 12_000, 3e7
"""Numbers to compute: for the scattered points, for one slope from all first starts, and at the residual roots."""
_MOST_MAXIMA = 24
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
_MOST_NEWTON_WORK, _STARTS = 1e8, 50
"""Numbers for one round of Newton's method, from so many starts if there may be rival modes. A search takes some tens
of rounds, and should cost less than a warm-up."""
_CUBE = 4
"""The numbers that a round computes for each cube of the number of coordinates, in decomposing its Hessians."""


def can_search(density: LogDensity) -> bool:
    """Whether that is affordable before Markov chains."""
    if density.whole.solving and density.space.size > MOST_SOLVED:
        return False
    spare = 0 if has_linked_funnel(density.whole) else _MOST_NEWTON_WORK - _CUBE * density.space.size**3
    if spare <= 0 or not may_have_rival_modes(density.whole):
        return density.hessian_cost < spare
    return density.hessian_cost * _STARTS < spare and linked_steps(density.whole) <= FEW_EFFECTS


@remembered
def sampled_modes(collapsed: Collapsed, integrated: str | None) -> Modes:
    """Those of the `sampled_density`, which are sought once, however many samplers try it."""
    return find_modes(sampled_density(collapsed, integrated))


def find_modes(density: LogDensity) -> Modes:
    """The heaviest is first. An improper posterior is refused, and under a sampler one whose labels can switch."""
    proved_proper = refuse_separation(density.whole)
    modes = search(density)
    if not proved_proper:
        refuse_improper(Tails(density, modes))
    if not density.is_for_quadrature:
        _refuse_label_switching(density, modes)
    return modes


def search(density: LogDensity) -> Modes:
    """The modes, whether or not the density has a finite integral."""
    if density.whole.solving:
        from priorly.inference.solver_error import sparingly

        return sparingly(density, _search)
    return _search(density)


def _search(density: LogDensity) -> Modes:
    modelled = not (density.has_objective or density.is_given)
    if modelled and is_log_concave(density.whole) and (modes := _ascend(density, density.guesses, None)).settled.any():
        return modes
    # Where it is log-concave given its scales, other modes can only lie at other scales.
    scales = positive_names(density.whole)
    by_scale = modelled and 0 < len(scales) < len(density.whole.free) and is_log_concave(density.whole, scales)
    by_scale = by_scale and np.isfinite(density(density.guesses))[0]
    searched = [not by_scale or name in scales for name in density.names]
    landmarks = [_landmarks(density, k) if own else density.guesses[:, k] for k, own in enumerate(searched)]
    roots = [own for own in rival_roots(density.collapsed) if own.unknown.name in density.names] if modelled else []
    # A spread that is itself a law's argument changes the density slowly, and the lines below cross its other modes.
    only_spreads = modelled and not roots and are_bare_arguments(density.whole, list(compress(density.names, searched)))
    modes = _ascend(density, _scattered(density, landmarks, only_spreads), None)
    refuse_collapsing_scale(density, modes, roots)
    if (roots or density.is_given) and (tempered := temper(density, modes.u[0])):
        log_evidence, particles = tempered
        outside = _are_new(modes, particles, density(particles), _NEW + np.sqrt(density.space.size))
        # It bounds nothing if the integrals over groups are approximate, or its mass lies at the modes after all.
        density.least_log_evidence = -np.inf if density.groups or outside.mean() < 0.5 else log_evidence
        density.strays = np.unique(particles[outside], axis=0)
        modes = _with_more(density, modes, _thinned(density.strays, _MOST_MAXIMA // 2))
    if modelled and (heavy := _with_heavy_priors(density)):
        # A heavy tail lets the likelihood have a mode of its own, however far from the prior's.
        unheld = newton(density.without_priors(heavy), modes.u[:1], modes.basis[:1], _USUAL_ROUNDS)
        modes = _with_more(density, modes, np.vstack([unheld.u, density.guesses]))
    explored = np.zeros((0, density.space.size))
    while True:
        weighty = modes.take((modes.log_mass >= modes.log_mass[0] - 2 * RIVAL) | (np.arange(len(modes.u)) == 0))
        if not (unexplored := np.flatnonzero(~(weighty.distances(explored) < _NEW).any(axis=1))).size:
            return modes
        if len(explored) > 2 * MAX_MODES or (len(explored) > _MOST_MAXIMA and not modes.settled.any()):
            return modes
        starts = [_through(density, weighty, at, landmarks, roots) for at in unexplored.tolist()]
        explored, before = np.vstack([explored, weighty.u[unexplored]]), modes
        modes = _with_more(density, modes, np.unique(np.vstack(starts), axis=0))
        if len(modes.u) == len(before.u) and modes.log_density[0] < before.log_density[0] + 0.1:
            return modes


def _with_heavy_priors(density: LogDensity) -> list[str]:
    unbounded = (block.name for block in density.space.blocks if not block.transform.logarithmic)
    return [name for name in unbounded if density.whole.known_prior(name) and not has_light_prior(density.whole, name)]


def modes_note(density: LogDensity, modes: Modes) -> list[str]:
    count, whose = len(modes.rivals(5.0)), listing(list(dict.fromkeys(density.names)))
    several = f"The posterior of {whose} has {count} modes. Means and sds average over them."
    return [*[several] * (count > 1), *density.notes.values()]


def _ascend(density: LogDensity, starts: Floats, known: Modes | None) -> Modes:
    widths = np.where(density.logarithmic, 1.0, np.maximum(np.abs(starts) * 1e-4, 1e-2))
    basis = widths[:, :, None] * np.eye(starts.shape[1])
    if known is not None:
        starts = np.vstack([known.u, starts])
        basis = np.vstack([known.basis, np.broadcast_to(known.basis[0], basis.shape)])
    modes = newton(density, starts, basis, _ROUNDS, rivals=True)
    masses = np.fmax(modes.log_mass, -np.inf)
    order = np.argsort(-masses)
    # A light mode may yet hold much of a variance, if it lies far away.
    leverage = np.log1p(modes.take(order[:1]).distances(modes.u[order]) ** 2).sum(axis=0)
    weighty = masses[order] + leverage >= masses.max(initial=-np.inf) - _NEGLIGIBLE
    order = order[(weighty & modes.settled[order]) | (order == order[:1])]
    if len(order) > MAX_MODES and masses[order[MAX_MODES]] > masses[order[0]] - 2 * RIVAL:
        raise MethodError(
            f"The posterior of {listing(list(dict.fromkeys(density.names)))} has over {MAX_MODES} separate modes. "
            "Rule out those that mean the same, as with a prior that fixes a sign or an order."
        )
    return modes.take(order[:MAX_MODES])


def _with_more(density: LogDensity, modes: Modes, starts: Floats) -> Modes:
    for first in range(0, len(starts), MAX_MODES):
        some = starts[first : first + MAX_MODES]
        if len(some := some[_are_new(modes, some, density(some))]):
            modes = _ascend(density, some, modes)
    return modes


def _are_new(modes: Modes, points: Floats, logs: Floats, far: float = _NEW) -> Booleans:
    """Far from each known mode or, as a narrow mode on the flank of a wide one is, well above its Normal fit."""
    distances = modes.distances(points)
    return np.asarray(((distances > far) | (logs > modes.log_density[:, None] - distances**2 / 2 + 1)).all(axis=0))


def _landmarks(density: LogDensity, axis: int) -> Floats:
    """Places on one axis where mass may lie: across many magnitudes, within the prior, and at the data."""
    collapsed, name, found = density.collapsed, density.names[axis], [np.zeros(0)]
    if (prior := collapsed.known_prior(name)) is not None:
        found.append(prior.quantile(_PRIOR_QUANTILES))
    for factor in collapsed.factors:
        if factor.observed and is_known(factor.targets[0]) and name in factor.unknowns:
            data = factor.rows.landmarks(factor.targets[0])
            most = int(np.clip(_SCATTER_WORK / 10 / density.cost, 5, 200))
            found += [_thinned(data, most), np.ptp(data, keepdims=True) / 4]
    magnitudes = _MAGNITUDES[bool(density.logarithmic[axis])]
    u = np.concatenate([magnitudes, -magnitudes, density.transforms[axis].unconstrain(np.concatenate(found))])
    u = u[(u > density.lowest[axis]) & (u < density.highest[axis])]
    return np.unique(u) if len(u) else density.lowest[[axis]] + 10


def _thinned(values: Floats, most: int) -> Floats:
    return values if len(values) <= most else values[np.linspace(0, len(values) - 1, most).astype(int)]


def _scattered(density: LogDensity, landmarks: Sequence[Floats], only_best: bool) -> Floats:
    """The first starts. On one axis they are all local maxima; else the best points, and some from all the rest."""
    size, free, rng = len(landmarks), max(sum(len(own) > 1 for own in landmarks), 1), np.random.default_rng(0)
    count = int(np.clip(_SCATTER_WORK / density.cost, 12 * min(free, _MOST_EXHAUSTIVE), 100 * free**2))
    for more in 5 ** np.arange(4):
        chosen = landmarks if size == 1 else [rng.choice(own, count * more) for own in landmarks]
        points = np.unique(np.vstack([np.column_stack(chosen), density.guesses]), axis=0)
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
    return found[np.argsort(-logs[found])[:_MOST_MAXIMA]]


@quiet
def _through(density: LogDensity, modes: Modes, at: int, landmarks: Sequence[Floats], roots: Sequence[Roots]) -> Floats:
    """New starts, from lines through one mode and from its images. Those through the heaviest are the finest."""
    mode, size = modes.u[at], density.space.size
    lines = [] if at else [*_axes(density, modes, landmarks), *_longest_direction(density, modes)]
    at_roots = list(_root_lines(density, mode, roots, 1 if at else len(_NARROWINGS), len(modes.u) ** bool(at)))
    # Modes often come as all combinations of a few values of each coordinate.
    crossed = np.where(np.eye(size, dtype=bool)[:, None], modes.u[:_MOST_MAXIMA], mode).reshape(-1, size)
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
    affordable = int(_ROOT_WORK / _USUAL_ROUNDS / density.hessian_cost)
    most = int(np.clip(affordable, 2, 2 * len(at_roots) if at else MAX_MODES))
    narrow = np.reshape([point for *_, point in ranked[:most]], (-1, size))
    starts = np.vstack(
        [
            *(line[found] for line, _, found in maxima[: len(lines)]),
            images[at_images > modes.log_density[0] - _NEGLIGIBLE],
        ]
    )
    if size > _MOST_EXHAUSTIVE and len(starts := starts[(modes.distances(starts) > _NEW).all(axis=0)]):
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
    most = max(int(_ROOT_WORK / 2 / density.cost / narrowings / sharers / max(len(roots), 1)), _MOST_MAXIMA)
    for own in roots:
        groups, places = own.at({**density.whole.fixed, **values})
        first = density.names.index(own.unknown.name)
        scales = np.isin(density.names, own.factor.unknowns) & np.isin(density.names, positive_names(density.whole))
        for group in np.unique(groups)[:_MOST_MAXIMA].tolist():
            x = _thinned(np.unique(places[groups == group]), most // min(len(np.unique(groups)), _MOST_MAXIMA) + 1)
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
    mixed = _mixed_unknowns(density.whole)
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
    mixed = observed.intersection(_mixed_unknowns(whole))
    for at, name in enumerate(density.names if any(whole.parameters[own].discrete for own in observed) else ()):
        if name in mixed:
            own = whole.parameters[name]
            like.setdefault(name if own.size > 1 else (whole.prior(name).law.name, own.range), []).append(at)
    sets = [axes for axes in like.values() if 1 < len(axes) <= _MOST_PAIRED]
    for chosen in [sets, *([axes] for axes in sets if len(sets) > 1)]:
        for a, b in combinations(range(min(map(len, chosen), default=0)), 2):
            moves = {axes[i]: axes[j] for axes in chosen for i, j in ((a, b), (b, a))}
            yield mode[None, [moves.get(axis, axis) for axis in range(len(mode))]]


def _mixed_unknowns(collapsed: Collapsed) -> list[str]:
    """Those of statements that choose among components, by weights or by a discrete unknown."""
    return [
        name
        for factor in collapsed.factors
        if isinstance(factor.law, Mixed)
        or any(collapsed.parameters[u.name].discrete and u.index for u in unknowns_in(factor.law.expressions))
        for name in names_in(e for part in getattr(factor.law, "components", [factor.law]) for e in part.expressions)
    ]


def _refuse_label_switching(density: LogDensity, modes: Modes) -> None:
    rivals, mixed = modes.rivals(RIVAL), _mixed_unknowns(density.whole)
    apart = np.abs(rivals - rivals[0]).max(axis=0) > _NEW * np.linalg.norm(modes.basis[0], axis=1)
    moved = [name for name, far in zip(density.names, apart, strict=True) if far and name in mixed]
    if len(moved) > 1:
        names = list(dict.fromkeys(moved))
        observed = {name for factor in density.whole.factors if factor.observed for name in factor.unknowns}
        first, second = ([name for name in moved if name in observed] * 2 or moved)[:2]
        advice = f"{second} ~ Truncated(its prior, lower={first})" if first != second else f"{first} ~ Ordered(...)"
        raise MethodError(
            f"The posterior has {len(rivals)} separate modes, in which the components of the mixture trade places "
            f"({listing(names)}). An average over them would mean nothing. Put the components in order, as with "
            f"{advice}, or give them priors that tell them apart.",
            density.whole.prior(second).place,
        )
