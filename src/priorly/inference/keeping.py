"""Which unknowns are kept for an engine, although they could be integrated out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from priorly.algebra.expression import Number
from priorly.elimination.collapse import Collapsed
from priorly.inference.points import MAX_DIMENSIONS, SAMPLERS
from priorly.model.graph import Factor, Parameter, names_in

_MOST_LISTED = 20
"""Groups of a discrete unknown whose combinations are worth listing."""


def collapsed_for(factors: Sequence[Factor], parameters: Mapping[str, Parameter], method: str | None) -> Collapsed:
    """Keeping one unknown can change what else collapses, so the rules are applied until none asks for more."""
    fitted = estimated(factors)
    kept = fitted + _forced(factors, parameters, fitted) * (method == "quadrature")
    while True:
        collapsed = Collapsed(factors, parameters, kept)
        if method in SAMPLERS and not dimensions(collapsed):
            wanted = _forced(factors, parameters, fitted)
        else:
            wanted = _needing_classes(collapsed) or _spoiling(collapsed, method)
        if set(wanted) <= {*collapsed.staying, *kept}:
            return collapsed
        kept = kept + wanted


def estimated(factors: Sequence[Factor]) -> list[str]:
    return [name for factor in factors if factor.law.estimated for name in factor.defines]


def dimensions(collapsed: Collapsed) -> int:
    return sum(p.size for p in map(collapsed.parameters.__getitem__, collapsed.staying) if not p.discrete)


def is_for_sampler(collapsed: Collapsed, method: str | None) -> bool:
    """Whether no grid is to be tried. Groups under an unknown scale make a funnel, which a grid follows too slowly."""
    groups = [name for name in collapsed.staying if collapsed.parameters[name].size > 1]
    parents = names_in(e for name in groups for e in collapsed.prior(name).law.expressions)
    scales = [p for p in parents if p in collapsed.staying and collapsed.parameters[p].range[0] >= 0]
    funnel = method is None and dimensions(collapsed) > 2 and bool(scales) and not estimated(collapsed.factors)
    return method in SAMPLERS or dimensions(collapsed) > MAX_DIMENSIONS or funnel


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
    needy = [name for step in collapsed.steps if classes.intersection(step.given) for name in step.names]
    return needy if needy and not comes_apart(collapsed) else []


def _spoiling(collapsed: Collapsed, method: str | None) -> list[str]:
    """Those whose integral leaves a density that is harder than the one with them."""
    if method == "quadrature":
        return []
    staying = {name: collapsed.parameters[name] for name in collapsed.staying}
    parents = {name: names_in(collapsed.prior(name).law.expressions) for name in staying}
    cut = [name for step in collapsed.steps if step.given for name in step.truncated]
    if is_for_sampler(collapsed, method):
        # The normaliser of a kernel that is cut off has no quick gradient. And integrating out the mean or scale of
        # groups that stay would tie them together, and hide their funnel.
        return cut + [p for name, own in staying.items() if own.size > 1 and not own.discrete for p in parents[name]]
    # Without a parent whose kernel is cut off, the density can have a spike or a pole where its children are equal.
    return [name for name in cut if any(name in own for own in parents.values())]
