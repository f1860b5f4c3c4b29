"""Every combination of values of the discrete unknowns that stay."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from priorly.algebra.expression import evaluate
from priorly.algebra.ranges import Range
from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.model.cells import Values
from priorly.model.graph import Unknown
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats
from priorly.wording import listing

MAX_COMBINATIONS = 10_000_000
MAX_WORK = 4e9
"""Cells: under a minute."""
_QUANTILE = 1e5
"""The work of one, in cells."""
_NEGLIGIBLE = 1e-30
"""Of a prior's mass: even a likelihood ratio of 1e14 leaves it below the last digit."""


def enumerate_values(names: Sequence[str], collapsed: Collapsed, reach: float = _NEGLIGIBLE) -> Values:
    """An unknown with no bound is listed until its prior leaves only `reach`."""
    ends: dict[str, Range] = {}
    for name in names:
        ends[name] = _ends(name, collapsed, reach, ends)
    return {**collapsed.fixed, **_combinations(ends, collapsed.cells)}


def _combinations(ends: Mapping[str, Range], cells: float) -> dict[str, Floats]:
    count = math.prod(upper - lower + 1 for lower, upper in ends.values())
    if count > MAX_COMBINATIONS or count * cells > MAX_WORK:
        raise Declined(f"summing over {listing(list(ends), 6)} would take {count:.3g} terms; narrow their range")
    axes = (np.arange(lower, upper + 1) for lower, upper in ends.values())
    return {name: grid.reshape(-1, 1) for name, grid in zip(ends, np.meshgrid(*axes, indexing="ij"), strict=True)}


def _ends(name: str, collapsed: Collapsed, reach: float, earlier: Mapping[str, Range]) -> Range:
    """A prior that depends on earlier unknowns reaches as far as it does at any of their values."""
    parameter = collapsed.parameters[name]
    if parameter.size > 1:
        raise Declined(f"{name} has {parameter.size:,} groups, which cannot be summed over one by one")
    lower, upper = parameter.range
    if math.isinf(upper - lower):
        law = collapsed.prior(name).law
        given = {symbol for expr in law.expressions for symbol in expr.symbols}
        if not law.proper or isinstance(law, VectorLaw) or not given <= {*map(Unknown, earlier)}:
            raise Declined(f"{name} is a count with no upper bound; give it one with Truncated(..., upper=)")
        from priorly.distributions.truncated import Truncated

        values = _combinations({own: ends for own, ends in earlier.items() if Unknown(own) in given}, _QUANTILE)
        prior = law.realise(partial(evaluate, values={Unknown(own): x for own, x in values.items()}))
        upper = float(np.fmax.reduce(Truncated(prior, lower, upper).upper_quantile(reach), axis=None, initial=lower))
    return lower, upper
