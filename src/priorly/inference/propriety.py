"""The refusal of an improper posterior, which is made only where it is shown, and says by what.

Proper priors and a bounded likelihood prove a proper posterior, and a linear program settles a regression under flat
priors. Otherwise the tails are measured.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from priorly.distributions.location_scale import LocationScale
from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.errors import DataError, ImproperError
from priorly.inference.log_density import LogDensity
from priorly.inference.newton import Modes
from priorly.inference.separation import design_of
from priorly.inference.structure import Roots, has_bounded_likelihood, positive_names
from priorly.inference.tails import Tails, along_a_level_ridge
from priorly.model.cells import CellValues, Values
from priorly.model.graph import Factor, data_in, is_known, names_in
from priorly.model.laws import Named
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import quiet

_LEVEL, _LEVEL_ON_A_RIDGE = 5e-4, 0.03
"""An index this small cannot be told from 0: on one axis, and where Laplace's approximation or no maximum is used."""
_MOST_FOLLOWED = 5_000
"""Groups of one unknown."""
_ASKEW = 30.0
"""In widths: a density that has not fallen by 1 this far out along a direction of the mode has a ridge there."""
_SHRINKINGS = np.array([25.0, 30.0])
"""Logs of how far a scale is shrunk. The second is about as far as the digits of the data could resolve."""
_OTHER_SHIFTS = np.array([0.0, 1, 2, 3, 4, 6, 9])
"""By how much the log of another unknown, such as the degrees of freedom, may have to fall for a spike to show."""
_UNSEEN = 12.0
"""A spike whose log mass is still this far below the mode's changes none of the digits that are given."""
_LAST_DIGITS, _SPIKE = 1e-14, 0.01
"""Of the largest value; and the share of the posterior that may have a spread below that."""


def _improper_priors(collapsed: Collapsed) -> list[Factor]:
    return [factor for factor in collapsed.factors if not factor.law.proper and not factor.law.estimated]


def refuse_separation(collapsed: Collapsed) -> bool:
    """Whether it is a regression under flat priors, and is proved proper."""
    if not (improper := _improper_priors(collapsed)) or (design := design_of(collapsed)) is None:
        return False
    direction = design.direction(np.array([collapsed.known_prior(name) is None for name in design.names]))
    if direction is None:
        return True
    at = int(np.argmax(np.abs(direction)))
    cause = ", since the predictors separate the data or repeat each other"
    raise _refusal(design.names[at], np.inf * direction[at], improper, cause)


def refuse_improper(tails: Tails) -> None:
    """Under proper priors there is nothing to check, unless the search has run off to where a scale is 0."""
    density, collapsed, z = tails.density, tails.density.whole, tails.modes.u
    improper, tied = _improper_priors(collapsed), np.asarray((z <= density.lowest).any(axis=0))
    vague = np.array([any(name in factor.defines for factor in improper) for name in density.names])
    if not improper and (not tied.any() or has_bounded_likelihood(collapsed)):
        return
    tied &= not vague.any()
    if improper and tails.has_widths:
        _refuse_ridges(tails, vague | (not vague.any()), improper)
    if density.groups:
        refuse_improper(Tails.at(density, density.evaluate(z[:1], density.space.non_centred)[1]))
        return
    blocks = sorted(density.space.blocks, key=lambda block: not (vague | tied)[block.columns].any())
    for block in (b for b in blocks if (tied | vague | bool(improper and density.is_for_quadrature))[b.columns].any()):
        own, axes = [f for f in improper if block.name in f.defines], np.arange(len(tied))[block.columns]
        level = _LEVEL_ON_A_RIDGE if own and len(tied) > 1 else _LEVEL
        for side, end in enumerate(collapsed.parameters[block.name].range):
            if (improper or end == 0) and (tails.indices(axes[:_MOST_FOLLOWED], side) < level).any():
                rows = sum(f.rows.count for f in collapsed.factors if f.observed and block.name in f.unknowns)
                if not improper and rows <= (~density.logarithmic).sum():
                    # With a location for each row there are no ties, only a funnel that doubles cannot follow.
                    raise Declined(f"the posterior has a funnel in {block.name} that is too thin to follow")
                raise _refusal(block.name, end, [] if tied[axes].any() and end == 0 else own or improper)


def _refuse_ridges(tails: Tails, vague: Booleans, improper: Sequence[Factor]) -> None:
    density, z, basis = tails.density, tails.modes.u[:1], tails.modes.basis[0]
    for axis in np.flatnonzero(along_a_level_ridge(basis) & vague).tolist():
        raise _refusal(density.names[axis], density.whole.parameters[density.names[axis]].range[1], improper)
    if not tails.follows:
        # Another ridge askew to the axes lies along the mode's own directions or, where data separate, away from zero.
        moves = _ASKEW * np.vstack([basis.T, -basis.T, z]) * (vague & ~density.logarithmic)
        widths = np.abs(moves) / np.linalg.norm(basis, axis=1)
        far = widths.max(axis=1) > (_ASKEW / 3 if tails.modes.settled[0] else 0)
        for at in np.flatnonzero(far & (density(z + moves) > tails.modes.log_density[0] - 1)):
            axis = int(np.argmax(widths[at]))
            raise _refusal(density.names[axis], np.inf * moves[at, axis], improper)


@quiet
def refuse_collapsing_scale(density: LogDensity, modes: Modes, roots: Sequence[Roots]) -> None:
    """With a location on k tied values, the mass at a scale s is about s^(2 - k) times its prior and the other rows.

    That may rise as s falls, and yet stay negligible for as far as the data have digits. It is then left to a note.
    """
    collapsed, names = density.whole, [n for n in positive_names(density.whole) if density.names.count(n) == 1]
    for own in (own for own in roots if own.factor.observed and all(map(is_known, own.places))):
        scales = [name for name in names if name in own.factor.unknowns and name != own.unknown.name]
        if density.groups or not scales or not (tie := own.commonest()):
            continue
        centre, (group, place, count) = density.evaluate(modes.u[:1], density.space.non_centred)[1], tie
        centre = {**collapsed.fixed, **centre}
        at_tie = {**centre, own.unknown.name: centre[own.unknown.name].copy()}
        at_tie[own.unknown.name][0, group] = place
        for scale, other in ((scale, other) for scale in scales for other in scales):
            shifts, shrinkings = (
                own.reshape(-1, 1) for own in np.meshgrid(_OTHER_SHIFTS * (other != scale), _SHRINKINGS)
            )
            values = {**at_tie, other: centre[other] * np.exp(-shifts)} | {scale: centre[scale] * np.exp(-shrinkings)}
            # The mass in a unit of log s, within the location's width of s.
            masses = (collapsed.log_density(values) - (2 * shrinkings + shifts)[:, 0]).reshape(2, -1)
            diverging = masses[1] > masses[0] - _LEVEL_ON_A_RIDGE
            if (diverging & (masses[1] > collapsed.log_density(centre)[0] - _UNSEEN)).any():
                raise _refusal(scale, 0, [], f", since {count:,} values of {own.factor.name} are tied")
            if diverging.any():
                density.notes[scale] = (
                    f"{count:,} values of {own.factor.name} are tied, which makes an endless spike where {scale} is 0. "
                    f"It has no weight down to 1e-13 of the {scale} found, and is left out."
                )


def refuse_exact_fit(collapsed: Collapsed, values: Values, weights: Floats) -> None:
    """Draws of a spread that are below the digits of the data show a spike which only rounding has bounded."""
    for factor in collapsed.factors:
        if not (factor.observed and isinstance(law := factor.law, Named) and issubclass(law.family, LocationScale)):
            continue
        names, spread = names_in(law.expressions[-1:]), law.expressions[-1]
        single = all(name in values and not collapsed.parameters[name].plate for name in names)
        if names and single and not data_in([spread]):
            try:
                least = _LAST_DIGITS * np.abs(factor.rows.range(factor.targets[0])).max()
            except DataError:  # A saved fit need not hold the extremes.
                continue
            if weights[np.ravel(CellValues({}).evaluate(spread, values)) < least].sum() > _SPIKE:
                raise _refusal(names[0], 0, [], f", since the model can fit {factor.name} exactly")


def _refusal(name: str, end: float, priors: Sequence[Factor], cause: str = "") -> ImproperError:
    advice = f"The likelihood has no bound there{', as when values are tied' * (not cause)}. "
    advice += f"Keep {name} away from it with Truncated."
    if priors:
        names = ", ".join(dict.fromkeys(prior.name for prior in priors))
        advice = f"Give {names} a proper prior, such as a Normal or a HalfNormal on a scale that suits it."
    return ImproperError(
        f"The posterior is improper: its mass does not fall off as {name} goes to {end:g}{cause}. {advice}",
        priors[0].place if priors else None,
    )
