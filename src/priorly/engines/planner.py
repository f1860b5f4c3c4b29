"""Split a model into independent parts, and give each to the first engine that accepts it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Number
from priorly.conjugacy.collapse import Collapsed
from priorly.conjugacy.recognition import GammaPower
from priorly.conjugacy.step import Declined
from priorly.conjugacy.update import Update
from priorly.errors import ImproperError, MethodError
from priorly.model.built_laws import Mixed
from priorly.model.graph import Factor, Model, Parameter, names_in
from priorly.model.rewrites import Aliases, Rewriter
from priorly.posterior.points import MAX_DIMENSIONS, METHODS, SAMPLERS, Part
from priorly.posterior.posterior import Posterior
from priorly.progress import stage

_MOST_LISTED = 20
"""Groups of a discrete unknown whose combinations are worth listing."""


def solve(model: Model, *, prior: bool = False, method: str | None = None, seed: int = 0) -> Posterior:
    """The posterior or, with `prior`, what the model says before any observation."""
    if method not in (None, *METHODS):
        raise MethodError(f"There is no method {method}. Choose one of {', '.join(METHODS)}.")
    with stage("solving the model"):
        plan = collapse(model, prior, method)
        parts = [_solve_part(own, method, np.random.default_rng([seed, at])) for at, own in enumerate(plan.parts)]
    return Posterior(model, parts, plan.unseen, plan.aliases, seed, prior)


class Plan(NamedTuple):
    parts: list[Collapsed]
    unseen: list[Factor]
    """The priors of unknowns that no observation depends on."""
    aliases: Aliases


def collapse(model: Model, prior: bool = False, method: str | None = None) -> Plan:
    """All that is done before an engine starts, which is all that needs the rows."""
    seen: set[str] = set()
    informed: list[Factor] = []
    for factor in reversed(model.factors):
        if (factor.observed and not prior) or seen.intersection(factor.defines):
            seen.update(factor.unknowns)
            informed.insert(0, factor)
    unseen = [factor for factor in model.factors if not factor.observed and seen.isdisjoint(factor.defines)]
    for factor in unseen:
        if factor.law.name == "Estimated":
            raise MethodError(f"{factor.name} is to be estimated, which needs observations.", factor.place)
        if informed and not factor.law.proper:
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
        collapsed = _collapsed(group, parameters, method)
        rewriter = Rewriter(group, parameters)
        if _respell(rewriter, collapsed, method):
            aliases.update(rewriter.aliases)
            parts += _parts(rewriter.factors, rewriter.parameters, method, aliases)
        else:
            parts.append(collapsed)
    return parts


def _collapsed(factors: Sequence[Factor], parameters: Mapping[str, Parameter], method: str | None) -> Collapsed:
    kept = [name for factor in factors if factor.law.name == "Estimated" for name in factor.defines]
    collapsed = Collapsed(factors, parameters, kept + _forced(factors, parameters, kept) * (method == "quadrature"))
    if method in SAMPLERS and not _dimensions(collapsed):
        collapsed = Collapsed(factors, parameters, kept := kept + _forced(factors, parameters, kept))
    # Classes that are too many to list are summed out row by row, so no step may need their values.
    classes = [name for name in collapsed.staying if parameters[name].discrete and parameters[name].size > _MOST_LISTED]
    needy = [name for step in collapsed.steps if set(step.given) & set(classes) for name in step.names]
    if needy and not _comes_apart(collapsed):
        collapsed = Collapsed(factors, parameters, kept := kept + needy)
    while method != "quadrature":
        sampled = method in SAMPLERS or _dimensions(collapsed) > MAX_DIMENSIONS
        # Integrating out the mean or scale of groups that stay would tie them together, and hide their funnel.
        groups = [name for name in collapsed.staying if parameters[name].size > 1 and not parameters[name].discrete]
        parents = [parent for name in groups for parent in names_in(collapsed.prior(name).law.expressions)]
        # A kernel that is cut off, as under a Uniform prior on an sd, has a normaliser with no quick gradient. If it
        # is the sd of other unknowns, that is also infinite where they are equal.
        updates = [getattr(step, "scale", step) for step in collapsed.steps if step.given]
        cut = [own for own in updates if isinstance(own, Update) and len(own.components) == 1 and not own.is_plain]
        wanted = parents * sampled + [own.name for own in cut if sampled or _is_sd_of_unknowns(own, collapsed)]
        if set(wanted) <= set(collapsed.staying):
            break
        collapsed = Collapsed(factors, parameters, kept := kept + wanted)
    return collapsed


def _is_sd_of_unknowns(update: Update, collapsed: Collapsed) -> bool:
    of_unknowns = any(not child.factor.observed for child in update.children)
    return of_unknowns and update in collapsed.steps and isinstance(update.components[0].shape, GammaPower)


def _dimensions(collapsed: Collapsed) -> int:
    return sum(p.size for p in map(collapsed.parameters.__getitem__, collapsed.staying) if not p.discrete)


def _comes_apart(collapsed: Collapsed) -> bool:
    """Whether its groups share no unknown."""
    picked = any(isinstance(u.index, Number) for factor in collapsed.factors for u in factor.symbols)
    return len({parameter.plate for parameter in collapsed.parameters.values()}) == 1 and not picked


def _forced(factors: Sequence[Factor], parameters: Mapping[str, Parameter], fitted: Sequence[str]) -> list[str]:
    """The unknowns that a forced method is to take, even if they could be integrated out by hand."""
    names = [name for factor in factors for name in factor.defines if name not in fitted]
    few = sum(parameters[name].size for name in names) <= MAX_DIMENSIONS
    scalars = [name for name in names if parameters[name].size == 1]
    return names if few else [name for name in scalars if parameters[name].range[0] >= 0][:2] or scalars[:1] or names


def _respell(rewriter: Rewriter, collapsed: Collapsed, method: str | None) -> bool:
    """Rewrite what stays into unknowns without atoms or constraints, and for quadrature into scalars."""
    parameters, staying = collapsed.parameters, collapsed.staying
    for name in staying:
        law = collapsed.prior(name).law
        normal = isinstance(law, Mixed) and all(component.name == "Normal" for component in law.components)
        spread = any(parameters[other].range[0] < 0 for other in staying if other != name)
        opens = law.atomic or (normal and spread and parameters[name].size == 1)
        if (opens and rewriter.open_mixture(name)) or rewriter.open_vector(name):
            return True
    few = (
        len(staying) if _comes_apart(collapsed) else _dimensions(collapsed)
    ) <= MAX_DIMENSIONS and method not in SAMPLERS
    return any(rewriter.unroll(name) for name in staying if few or parameters[name].discrete)


def _solve_part(collapsed: Collapsed, method: str | None, rng: np.random.Generator) -> Part:
    fitted = [name for factor in collapsed.factors if factor.law.name == "Estimated" for name in factor.defines]
    try:
        if not fitted:
            return _climb(collapsed, [method] if method else METHODS, rng)
        from priorly.engines import empirical_bayes

        if method in SAMPLERS or _dimensions(collapsed) - len(fitted) > MAX_DIMENSIONS:
            raise Declined(f"Estimated() needs a marginal likelihood that is not simulated; give {fitted[0]} a prior")
        ladder = [method] if method else METHODS[: -len(SAMPLERS)]
        return empirical_bayes.solve(collapsed, fitted, partial(_climb, ladder=ladder, rng=rng))
    except Declined as reason:
        subject = "No method can" if method is None else f"The {method} method cannot"
        raise MethodError(f"{subject} solve this model: {reason}.") from None


def _climb(collapsed: Collapsed, ladder: Sequence[str], rng: np.random.Generator) -> Part:
    """Try the engines in turn. If nothing continuous is left, only the first has anything to do."""
    reasons: list[str] = []
    continuous = any(not collapsed.parameters[name].discrete for name in collapsed.free)
    for name in ladder if continuous else METHODS[:1]:
        try:
            part: Part = import_module(f"priorly.engines.{name}").solve(collapsed, rng)
            return part._replace(passed_over=reasons)
        except Declined as reason:
            reasons.append(str(reason))
    raise Declined("; and ".join(dict.fromkeys(reasons)))
