"""The search for every mode that holds mass.

A log-concave density has one, and one start finds it. Otherwise Newton's method runs from many `starts`, until they
lead to no new mode. Where a row can make a mode of its own, it also runs from the particles of a tempering.
"""

from __future__ import annotations

from itertools import compress

import numpy as np

from priorly.elimination.collapse import Collapsed, remembered
from priorly.errors import MethodError
from priorly.inference.log_density import LogDensity, sampled_density
from priorly.inference.newton import Modes, newton
from priorly.inference.propriety import refuse_collapsing_scale, refuse_improper, refuse_separation
from priorly.inference.starts import (
    MAX_MODES,
    MOST_MAXIMA,
    NEGLIGIBLE,
    NEW,
    USUAL_ROUNDS,
    landmarks_on,
    mixed_unknowns,
    scattered,
    thinned,
    through,
)
from priorly.inference.structure import (
    FEW_EFFECTS,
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
from priorly.model.ordered import OrderedStep
from priorly.numerics.arrays import Booleans, Floats
from priorly.wording import listing

RIVAL = 7.0
"""A mode whose log mass is within this of the largest holds mass that a sampler would show."""
_ROUNDS = 80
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
    landmarks = [landmarks_on(density, k) if own else density.guesses[:, k] for k, own in enumerate(searched)]
    roots = [own for own in rival_roots(density.collapsed) if own.unknown.name in density.names] if modelled else []
    # A spread that is itself a law's argument changes the density slowly, and the lines below cross its other modes.
    only_spreads = modelled and not roots and are_bare_arguments(density.whole, list(compress(density.names, searched)))
    modes = _ascend(density, scattered(density, landmarks, only_spreads), None)
    refuse_collapsing_scale(density, modes, roots)
    if (roots or density.is_given) and (tempered := temper(density, modes.u[0])):
        log_evidence, particles = tempered
        outside = _are_new(modes, particles, density(particles), NEW + np.sqrt(density.space.size))
        # It bounds nothing if the integrals over groups are approximate, or its mass lies at the modes after all.
        density.least_log_evidence = -np.inf if density.groups or outside.mean() < 0.5 else log_evidence
        density.strays = np.unique(particles[outside], axis=0)
        modes = _with_more(density, modes, thinned(density.strays, MOST_MAXIMA // 2))
    if modelled and (heavy := _with_heavy_priors(density)):
        # A heavy tail lets the likelihood have a mode of its own, however far from the prior's.
        unheld = newton(density.without_priors(heavy), modes.u[:1], modes.basis[:1], USUAL_ROUNDS)
        modes = _with_more(density, modes, np.vstack([unheld.u, density.guesses]))
    explored = np.zeros((0, density.space.size))
    while True:
        if ((modes.u[0] <= density.lowest) | (modes.u[0] >= density.highest)).any():
            return modes  # It has run off beyond the reach of doubles, and further starts would only run on.
        weighty = modes.take((modes.log_mass >= modes.log_mass[0] - 2 * RIVAL) | (np.arange(len(modes.u)) == 0))
        if not (unexplored := np.flatnonzero(~(weighty.distances(explored) < NEW).any(axis=1))).size:
            return modes
        if len(explored) > 2 * MAX_MODES or (len(explored) > MOST_MAXIMA and not modes.settled.any()):
            return modes
        starts = [through(density, weighty, at, landmarks, roots) for at in unexplored.tolist()]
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
    weighty = masses[order] + leverage >= masses.max(initial=-np.inf) - NEGLIGIBLE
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


def _are_new(modes: Modes, points: Floats, logs: Floats, far: float = NEW) -> Booleans:
    """Far from each known mode or, as a narrow mode on the flank of a wide one is, well above its Normal fit."""
    distances = modes.distances(points)
    return np.asarray(((distances > far) | (logs > modes.log_density[:, None] - distances**2 / 2 + 1)).all(axis=0))


def _refuse_label_switching(density: LogDensity, modes: Modes) -> None:
    rivals, mixed = modes.rivals(RIVAL), mixed_unknowns(density.whole)
    apart = np.abs(rivals - rivals[0]).max(axis=0) > NEW * np.linalg.norm(modes.basis[0], axis=1)
    moved = [name for name, far in zip(density.names, apart, strict=True) if far and name in mixed]
    # Components that are in order cannot trade places. Their modes differ in earnest, as in which of them is empty.
    blocks = [block for block in density.space.blocks if block.name in moved]
    is_ordered = any(own.moving or isinstance(density.whole.prior(own.name).law, OrderedStep) for own in blocks)
    if len(moved) > 1 and not is_ordered:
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
