"""Which unknowns are kept for an engine, although they could be integrated out."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from priorly.algebra.expression import Number
from priorly.elimination.collapse import Collapsed
from priorly.errors import ImproperError
from priorly.inference.points import MAX_DIMENSIONS, SAMPLERS
from priorly.inference.work import SECOND, work_per_point
from priorly.model.graph import Factor, Parameter, names_in

_MOST_LISTED = 20
"""Groups of a discrete unknown whose combinations are worth listing."""
_NODES_PER_AXIS, _MOST_TRUNCATED_MOMENTS = 15, 400
"""A summary takes at least so many nodes, and at each a group that is cut off needs a numerical integral of its own."""
_EVALUATIONS, _FEW_AXES, _MOST_AXES, _PER_TERM = 8_000, 5, 12, 1e6
"""About the fewest that a method makes; and the unknowns of a polynomial that saves most of those. More are tried only
where a point takes so many cells, since that many groups make the posterior narrow and the degree low."""


def collapsed_for(factors: Sequence[Factor], parameters: Mapping[str, Parameter], method: str | None) -> Collapsed:
    """Keeping one unknown can change what else collapses, so the rules are applied until none asks for more."""
    fitted = estimated(factors)
    kept = fitted + _forced(factors, parameters, fitted) * (method == "quadrature")
    if method == "metropolis":  # It is asked for to see the model itself sampled.
        kept = [name for factor in factors for name in factor.defines if not parameters[name].discrete]
    while True:
        collapsed = _collapsed(factors, parameters, kept)
        if method in SAMPLERS and not dimensions(collapsed):
            wanted = _forced(factors, parameters, fitted)
        else:
            wanted = _needing_classes(collapsed) or _spoiling(collapsed, method)
        if set(wanted) <= {*collapsed.staying, *kept}:
            return collapsed
        kept = kept + wanted


def _collapsed(factors: Sequence[Factor], parameters: Mapping[str, Parameter], kept: Sequence[str]) -> Collapsed:
    """A step is tried where groups that stay are equal. That their scale has no integral there proves nothing."""
    try:
        return Collapsed(factors, parameters, kept)
    except ImproperError:
        priors = [factor for factor in factors if any(parameters[name].size > 1 for name in factor.defines)]
        collapsed = Collapsed(factors, parameters, [*kept, *names_in(e for f in priors for e in f.law.expressions)])
        if _parents(collapsed, _continuous_groups(collapsed, collapsed.staying)):
            return collapsed
        raise


def estimated(factors: Sequence[Factor]) -> list[str]:
    return [name for factor in factors if factor.law.estimated for name in factor.defines]


def dimensions(collapsed: Collapsed) -> int:
    return sum(p.size for p in map(collapsed.parameters.__getitem__, collapsed.staying) if not p.discrete)


def is_for_sampler(collapsed: Collapsed, method: str | None) -> bool:
    """Whether no grid is to be tried. Groups under an unknown scale make a funnel, which a grid follows too slowly."""
    parents = _parents(collapsed, _continuous_groups(collapsed, collapsed.staying))
    scales = [p for p in parents if p in collapsed.staying and collapsed.parameters[p].range[0] >= 0]
    funnel = method is None and dimensions(collapsed) > 2 and bool(scales) and not estimated(collapsed.factors)
    return method in SAMPLERS or dimensions(collapsed) > MAX_DIMENSIONS or funnel


def is_worth_interpolating(collapsed: Collapsed) -> bool:
    """Whether a few bounded numbers stay, and nearly all the work is that of Gaussian steps."""
    parameters = [collapsed.parameters[name] for name in collapsed.free]
    plain = all(own.size == 1 and not own.discrete and np.isfinite(own.range).any() for own in parameters)
    smooth = (
        not collapsed.violations and 2 * sum(step.cells for step in collapsed.steps if step.is_smooth) > collapsed.cells
    )
    return (
        plain
        and smooth
        and 1 < len(parameters) <= (_MOST_AXES if collapsed.cells > _PER_TERM else _FEW_AXES)
        and _EVALUATIONS * work_per_point(collapsed) > SECOND
    )


def comes_apart(collapsed: Collapsed) -> bool:
    """Whether its groups share no unknown."""
    picked = any(isinstance(u.index, Number) for factor in collapsed.factors for u in factor.symbols)
    return len({parameter.plate for parameter in collapsed.parameters.values()}) == 1 and not picked


def _forced(factors: Sequence[Factor], parameters: Mapping[str, Parameter], fitted: Sequence[str]) -> list[str]:
    """The unknowns that a forced method is to take, even if they could be integrated out by hand."""
    names = [name for factor in factors for name in factor.defines if name not in fitted]
    few = sum(parameters[name].size for name in names) <= MAX_DIMENSIONS
    scalars = [name for name in names if parameters[name].size == 1]
    return names if few else [name for name in scalars if parameters[name].range[0] >= 0][:2] or scalars[:1] or names


def _needing_classes(collapsed: Collapsed) -> list[str]:
    """Classes that are too many to list are summed out row by row, so no step may need their values."""
    staying = {name: collapsed.parameters[name] for name in collapsed.staying}
    classes = {name for name, own in staying.items() if own.discrete and own.size > _MOST_LISTED}
    needy = _needing(collapsed, classes)
    return needy if needy and not comes_apart(collapsed) else []


def _spoiling(collapsed: Collapsed, method: str | None) -> list[str]:
    """Those whose integral leaves a density that is harder than the one with them."""
    if method == "quadrature":
        return []
    cut = [name for step in collapsed.steps if step.given for name in step.truncated]
    groups = sum(collapsed.parameters[name].size for name in cut if collapsed.parameters[name].size > 1)
    slow = groups * _NODES_PER_AXIS ** min(dimensions(collapsed), MAX_DIMENSIONS) > _MOST_TRUNCATED_MOMENTS
    if is_for_sampler(collapsed, method) or (slow and method is None and not estimated(collapsed.factors)):
        # The normaliser of a kernel that is cut off has no quick gradient. And integrating out the mean or scale of
        # groups that stay would tie them together, and hide their funnel.
        groups_left = _continuous_groups(collapsed, [*collapsed.staying, *cut])
        return cut + _parents(collapsed, groups_left) + _tying(collapsed, groups_left)
    # Without a parent whose kernel is cut off, the density can have a spike or a pole where its children are equal.
    return [name for name in cut if name in _parents(collapsed, collapsed.staying)]


def _tying(collapsed: Collapsed, groups: Sequence[str]) -> list[str]:
    """The continuous scalars whose integrals are all that ties together the groups of one unknown."""
    names = _needing(collapsed, groups)
    scalars = all(own.size == 1 and not own.discrete for own in map(collapsed.parameters.__getitem__, names))
    return names if len(groups) == 1 and scalars else []


def _needing(collapsed: Collapsed, names: Collection[str]) -> list[str]:
    """Those whose steps need the value of one of these."""
    return [name for step in collapsed.steps if not set(names).isdisjoint(step.given) for name in step.names]


def _continuous_groups(collapsed: Collapsed, names: Sequence[str]) -> list[str]:
    return [name for name in names if collapsed.parameters[name].size > 1 and not collapsed.parameters[name].discrete]


def _parents(collapsed: Collapsed, names: Sequence[str]) -> list[str]:
    return names_in(expr for name in names for expr in collapsed.prior(name).law.expressions)
