"""Every combination of values of the discrete unknowns that stay."""

import math
from collections.abc import Sequence

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.model.cells import Values
from priorly.numerics.arrays import Floats
from priorly.wording import listing

MAX_COMBINATIONS = 10_000_000
MAX_WORK = 4e9
"""Cells: under a minute."""
_NEGLIGIBLE = 1e-30
"""Of a prior's mass: even a likelihood ratio of 1e14 leaves it below the last digit."""


def enumerate_values(names: Sequence[str], collapsed: Collapsed, reach: float = _NEGLIGIBLE) -> Values:
    """An unknown with no bound is listed until its prior leaves only `reach`."""
    ends = [_ends(name, collapsed, reach) for name in names]
    count = math.prod(upper - lower + 1 for lower, upper in ends)
    if count > MAX_COMBINATIONS or count * collapsed.cells > MAX_WORK:
        raise Declined(f"summing over {listing(names, 6)} would take {count:.3g} terms; narrow their range")
    grids: Sequence[Floats] = np.meshgrid(*(np.arange(lower, upper + 1) for lower, upper in ends), indexing="ij")
    return {**collapsed.fixed, **{name: grid.reshape(-1, 1) for name, grid in zip(names, grids, strict=True)}}


def _ends(name: str, collapsed: Collapsed, reach: float) -> tuple[float, float]:
    parameter = collapsed.parameters[name]
    if parameter.size > 1:
        raise Declined(f"{name} has {parameter.size:,} groups, which cannot be summed over one by one")
    lower, upper = parameter.range
    if math.isinf(upper - lower):
        prior = collapsed.known_prior(name)
        if prior is None:
            raise Declined(f"{name} is a count with no upper bound; give it one with Truncated(..., upper=)")
        from priorly.distributions.truncated import Truncated

        upper = float(Truncated(prior, lower, upper).upper_quantile(reach))
    return lower, upper
