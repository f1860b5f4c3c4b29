"""The modes of a density in many coordinates, and the refusal of those that differ only in the order of components."""

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.errors import MethodError
from priorly.inference.far_tails import refuse_improper
from priorly.inference.log_density import LogDensity
from priorly.inference.modes import find_peaks
from priorly.model.built_laws import Mixed
from priorly.model.graph import names_in, unknowns_in
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.newton import Modes
from priorly.wording import listing

RIVAL = 7.0
"""A peak whose log mass is within this of the largest holds mass that a sampler would show."""
_MOST_SWAPS = 60


def find_modes(density: LogDensity) -> Modes:
    """The heaviest is first. An improper posterior is refused, and so is one whose labels can switch."""
    mixed = _mixed_unknowns(density.whole)
    modes = find_peaks(density, lambda best: _swaps(density, mixed, best))
    refuse_improper(density, modes.u[:1], modes.basis[0])
    rivals = modes.rivals(RIVAL)
    apart = np.abs(rivals - rivals[0]).max(axis=0) > 3 * np.linalg.norm(modes.basis[0], axis=1)
    moved = [name for name, far in zip(density.names, apart, strict=True) if far and name in mixed]
    if len(moved) > 1:
        names = list(dict.fromkeys(moved))
        first, second = (*names, *names)[:2]
        advice = f"{second} ~ Truncated(its prior, lower={first})" if first != second else "m2 = m1 + gap"
        raise MethodError(
            f"The posterior has {len(rivals)} separate modes, in which the components of the mixture trade places "
            f"({listing(names)}). An average over them would mean nothing. Put the components in order, as with "
            f"{advice}, or give them priors that tell them apart.",
            density.whole.prior(second).place,
        )
    return modes


def lines(root: Floats) -> Floats:
    """By coordinate, the step of one sd along it, in which the others follow as under the covariance root rootᵀ."""
    return np.asarray(root @ root.T / np.linalg.norm(root, axis=1)[:, None])


@quiet
def falls(density: LogDensity, centre: Floats, root: Floats, distances: Floats) -> Floats:
    """How far the log density falls along the `lines`, over what a Normal's does. By distance, side and coordinate."""
    probes = centre + np.multiply.outer(np.outer(distances, [-1, 1]), lines(root))
    heights = density(np.vstack([centre, probes.reshape(-1, len(centre))]))
    return np.asarray((heights[0] - heights[1:]).reshape(len(distances), 2, -1) / (distances[:, None, None] ** 2 / 2))


def _mixed_unknowns(collapsed: Collapsed) -> list[str]:
    """Those of statements that choose among components, by weights or by a discrete unknown."""
    return [
        name
        for factor in collapsed.factors
        if isinstance(factor.law, Mixed)
        or any(collapsed.parameters[u.name].discrete and u.index for u in unknowns_in(factor.law.expressions))
        for name in names_in(e for part in getattr(factor.law, "components", [factor.law]) for e in part.expressions)
    ]


def _swaps(density: LogDensity, mixed: list[str], best: Floats) -> Floats:
    """The point with each two like unknowns of a mixture exchanged. The others follow when it is climbed from."""
    own = [at for at, name in enumerate(density.names) if name in mixed]
    laws = {at: density.whole.prior(density.names[at]).law.name for at in own}
    pairs = [(a, b) for a in own for b in own if a < b and laws[a] == laws[b]][:_MOST_SWAPS]
    swapped = np.tile(best, (len(pairs), 1))
    for row, (a, b) in zip(swapped, pairs, strict=True):
        row[[a, b]] = row[[b, a]]
    return swapped
