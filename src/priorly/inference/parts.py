"""A model as independent parts, each collapsed, and respelt where that lets an engine take it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.errors import ImproperError, MethodError
from priorly.inference.keeping import collapsed_for, comes_apart, is_for_sampler
from priorly.inference.points import MAX_DIMENSIONS, SAMPLERS
from priorly.model.built_laws import Mixed
from priorly.model.graph import Factor, Model, Parameter
from priorly.model.linked import Series
from priorly.model.rewrites import Aliases, Rewriter
from priorly.wording import listing

_DIGITS_OF_PATHS = 12


class Plan(NamedTuple):
    parts: list[Collapsed]
    unseen: list[Factor]
    """The priors of unknowns that no observation depends on."""
    aliases: Aliases


def collapse(model: Model, prior: bool = False, method: str | None = None) -> Plan:
    """All that is done before an engine starts, which is all that needs the rows."""
    seen = {name for factor in model.factors if not factor.law.drawn for name in factor.defines}
    informed: list[Factor] = []
    # A course's first random walk is often on a plain distribution.
    walked = method == "metropolis" and not any(factor.observed for factor in model.factors)
    for factor in reversed(model.factors):
        wanted = (factor.observed and not prior) or (walked and factor.law.proper and not factor.law.estimated)
        if wanted or seen.intersection(factor.defines) or not factor.law.drawn:
            seen.update(factor.unknowns)
            informed.insert(0, factor)
    unseen = [factor for factor in model.factors if not factor.observed and seen.isdisjoint(factor.defines)]
    for factor in unseen:
        if factor.law.estimated:
            raise MethodError(f"{factor.name} is to be estimated, which needs observations.", factor.place)
        if not factor.law.proper and any(own.observed for own in informed):
            raise ImproperError(
                f"The posterior is improper: no observation depends on {factor.name}. Give it a proper prior.",
                factor.place,
            )
    aliases = Aliases()
    return Plan(_parts(informed, model.parameters, method, aliases), unseen, aliases)


def independent(factors: Sequence[Factor]) -> list[list[Factor]]:
    """The factors in groups that share no unknown, each in its original order."""
    leader: dict[str, str] = {}

    def find(name: str) -> str:
        while leader.setdefault(name, name) != name:
            leader[name] = leader[leader[name]]
            name = leader[name]
        return name

    unknowns = [factor.unknowns or [""] for factor in factors]
    for first, *others in unknowns:
        for name in others:
            leader[find(name)] = find(first)
    groups: dict[str, list[Factor]] = {}
    for factor, names in zip(factors, unknowns, strict=True):
        groups.setdefault(find(names[0]), []).append(factor)
    return list(groups.values())


def _parts(
    factors: Sequence[Factor], parameters: Mapping[str, Parameter], method: str | None, aliases: Aliases
) -> list[Collapsed]:
    parts = []
    for group in independent(factors):
        collapsed = collapsed_for(group, parameters, method)
        _refuse_chains(collapsed)
        rewriter = Rewriter(group, parameters)
        if _respell(rewriter, collapsed, method):
            aliases.update(rewriter.aliases)
            parts += _parts(rewriter.factors, rewriter.parameters, method, aliases)
        else:
            parts.append(collapsed)
    return parts


def _refuse_chains(collapsed: Collapsed) -> None:
    """Those that were not summed out, and have too many paths to list."""
    every = [
        name for own in collapsed.factors if isinstance(own.law, Series) and own.law.discrete for name in own.defines
    ]
    chains = [name for name in every if name in collapsed.staying]
    widths = (np.minimum(upper - lower + 1, 100) for lower, upper in map(collapsed.bounds.__getitem__, chains))
    if sum(np.log10(own).sum() for own in widths) > _DIGITS_OF_PATHS:
        reason = collapsed.obstacles.get(chains[0], "another step needs its values")
        raise MethodError(
            f"The hidden chains {listing(every)} bear on the same values. Write one chain of their combinations."
            if len(every) > 1
            else f"The hidden chain {chains[0]} cannot be summed out: {reason}. Give it a few states, each of which "
            "suits every law, or make it continuous.",
            collapsed.prior(chains[0]).place,
        )


def _respell(rewriter: Rewriter, collapsed: Collapsed, method: str | None) -> bool:
    """Rewrite what stays into unknowns without atoms or constraints, and for quadrature into scalars."""
    parameters, staying = collapsed.parameters, collapsed.staying
    for name in staying:
        law = collapsed.prior(name).law
        normal = isinstance(law, Mixed) and all(component.name == "Normal" for component in law.components)
        spread = any(parameters[other].range[0] < 0 for other in staying if other != name)
        opens = law.atomic or (normal and spread and parameters[name].size == 1)
        if (opens and rewriter.expand_mixture(name)) or rewriter.expand_vector(name):
            return True
    apart = comes_apart(collapsed) and len(staying) <= MAX_DIMENSIONS and method not in SAMPLERS
    few = apart or not is_for_sampler(collapsed, method)
    return any(rewriter.unroll(name) for name in staying if few or parameters[name].discrete)
