"""How far the answer moves when every prior counts half as much, and twice as much.

A prior is raised to that power on the scale where its unknown is unbounded. So Beta(a, b) and Gamma(a, b) have both
parameters halved or doubled. A Normal has its precision halved or doubled, and any other family with a centre and a
scale is widened or narrowed as much. The priors of groups that share unknown parameters are part of the model's
structure, and stay, in a non-centred spelling too.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from priorly.algebra.expression import INFINITY, Expr, Number, add, call, head, walk
from priorly.binding.scope import Scope
from priorly.elimination.collapse import Collapsed
from priorly.errors import PriorlyError
from priorly.inference.draws import Draws
from priorly.inference.parts import collapse
from priorly.inference.points import SAMPLERS
from priorly.model.cells import Values
from priorly.model.correlations import LKJ
from priorly.model.formula import Formula
from priorly.model.graph import Factor, Model, Quantity, names_in, unknowns_in
from priorly.model.laws import Improper, Law, Named, X
from priorly.model.linked import Series
from priorly.model.ordered import Ordered
from priorly.model.sums import RowSum
from priorly.model.vector_laws import Dirichlet, MultivariateNormal
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.pareto import MAX_K, smoothed_weights
from priorly.posterior.answer import Answer
from priorly.posterior.asking import ask
from priorly.posterior.posterior import Posterior, solve

_MOST_DEFINED = 50
"""What is defined for more rows than this, as fitted values are, moves only with the unknowns, and is not watched."""
POWERS = (0.5, 2.0)
TELLING = 0.25
"""A move of this many sds matters. For a probability, the sd is that of its event."""
MOST_GROUPS = 1_000
"""Of one name that are looked at, since each needs its own summary."""


class Move(NamedTuple):
    name: str
    """A parameter, the group of one that moves most, or a question."""
    value: float
    weaker: float
    stronger: float
    shift: float
    """The larger move, in posterior sds; NaN if there is no sd."""
    error: float

    @property
    def matters(self) -> bool:
        return bool(self.shift > TELLING)


class Sensitivity(NamedTuple):
    moves: Sequence[Move]
    varied: Sequence[str]
    """The unknowns whose priors were changed."""
    remarks: Sequence[str]


def sensitivity(posterior: Posterior, scope: Scope, answers: Sequence[Answer]) -> Sensitivity:
    model = posterior.model
    priors = [factor for factor in model.factors if not factor.observed and factor not in posterior.unseen]
    priors = [prior for prior in priors if not is_standardised(prior, model)]
    varied = [factor.name for factor in priors if _powered(factor, 2)]
    if not varied:
        return Sensitivity([], [], [])
    others, remarks = [], []
    for power, word in zip(POWERS, ("weaker", "stronger"), strict=True):
        laws = [_powered(factor, power) if factor in priors else None for factor in model.factors]
        factors = tuple(factor._replace(law=law or factor.law) for factor, law in zip(model.factors, laws, strict=True))
        changed = model._replace(factors=factors)
        try:
            others.append(_reweighted(changed, posterior) or solve(changed, seed=posterior.seed))
        except PriorlyError as refusal:
            remarks.append(f"Under {word} priors there is no answer. {refusal.message}")
    if remarks:
        return Sensitivity([], varied, remarks)
    unknowns = set(model.unknown_names())
    watched = [own for own in posterior.quantities if own.size <= _MOST_DEFINED or own.name in unknowns]
    moves = [_move(quantity, [posterior, *others]) for quantity in watched or posterior.quantities]
    return Sensitivity([*moves, *_questions(answers, others, scope)], varied, [])


def _by_group(prior: Factor) -> bool:
    return any(not isinstance(unknown.index, Number | None) for unknown in unknowns_in(prior.targets))


def is_standardised(prior: Factor, model: Model) -> bool:
    """Whether its groups are used times an unknown scale, as in `s * z[g]`. It is then structure, like Normal(0, s)."""

    def is_scaled(effect: Expr, scale: Expr) -> bool:
        names = names_in([scale])
        positive = all(model.parameters[name].range[0] >= 0 and name not in prior.defines for name in names)
        return bool(names) and positive and names_in([effect]) == prior.defines

    if not (_by_group(prior) and prior.law.bounds()[0] == -INFINITY):
        return False
    nodes = (node for factor in model.factors for expr in factor.law.expressions for node in walk(expr))
    return any(is_scaled(*node.args) or is_scaled(*node.args[::-1]) for node in nodes if head(node) in ("*", "/"))


def _powered(prior: Factor, power: float) -> Law | None:
    """The prior with so many times its weight; None if it is improper, discrete or part of the structure."""
    law, (lower, upper) = prior.law, prior.law.bounds()
    if isinstance(law, Series):  # Its steps are structure, and its starts are priors.
        starts = [(test, own, _powered(prior._replace(law=own), power)) for test, own in law.starts]
        varied = [(test, new if new and new.proper else own) for test, own, new in starts]
        return Series(law.usual, varied) if tuple(varied) != law.starts else None
    if not law.proper or (names_in(law.expressions) and _by_group(prior)):
        return None
    if isinstance(law, Ordered):
        part = _powered(prior._replace(law=law.parts[0]), power) if law.alike else None
        return Ordered([part] * law.size, True, law.log_chance) if part else None
    if isinstance(law, Named):
        given = dict(zip(law.family.attributes or law.family.parameters, law.expressions, strict=True))
        if "location" in given or law.name.startswith("Half"):
            return Named(law.family, *{**given, "scale": given["scale"] / power**0.5}.values())
    if names_in(law.expressions):
        return None
    if isinstance(law, Dirichlet):
        return Dirichlet([power * weight for weight in law.expressions])
    if isinstance(law, LKJ):
        return LKJ(law.order, power * law.eta)
    if isinstance(law, MultivariateNormal):
        factor = power if law.is_precision else 1 / power
        return MultivariateNormal(law.mean, [[factor * entry for entry in row] for row in law.matrix], law.is_precision)
    plain = isinstance(getattr(law, "base", law), Named | Formula) and not law.discrete
    if not (plain and isinstance(lower, Number) and isinstance(upper, Number)):
        return None
    gaps = [call("log", gap) for gap, end in ((X - lower, lower), (upper - X, upper)) if math.isfinite(end.value)]
    return Improper(law.name, power * law.log_density(X) + (power - 1) * add(*gaps), lower.value, upper.value)


@quiet
def _reweighted(model: Model, old: Posterior) -> Posterior | None:
    """A sampler's draws under other priors, if they serve. That is quick, and keeps their noise out of the move."""
    if not all(isinstance(part.points, Draws) for part in old.parts) or old.method not in SAMPLERS:
        return None
    plan, parts = collapse(model, method=old.method), []
    if [collapsed.staying for collapsed in plan.parts] != [part.collapsed.staying for part in old.parts]:
        return None
    for collapsed, part in zip(plan.parts, old.parts, strict=True):
        draws = cast(Draws, part.points)
        if (logs := _log_ratio(collapsed, part.collapsed, draws.values)) is None:
            return None
        weights, k = smoothed_weights(np.log(draws.weights) + logs)
        if not k < MAX_K:
            return None
        points = Draws(draws.values, weights, draws.parameters, draws.tails, draws.diagnostics)
        parts.append(part._replace(collapsed=collapsed, points=points))
    return Posterior(model, parts, plan.unseen, plan.aliases, old.seed, False)


def _log_ratio(new: Collapsed, old: Collapsed, values: Values) -> Floats | None:
    """Of two densities that differ in their priors. None if the old one is interpolated, and the new one too costly."""
    pairs = [pair for pair in zip(new.factors, old.factors, strict=True) if pair[0].log_density != pair[1].log_density]
    if all(set(after.unknowns) <= set(new.staying) for after, _ in pairs):  # What was integrated out then cancels.
        sums = (RowSum(after.log_density - before.log_density, after.rows, new.parameters) for after, before in pairs)
        return sum((own(values)[:, 0] for own in sums), np.zeros(1))
    if old.likelihood:
        return None
    first, second = (own.keeping(lambda piece: not piece.factor.observed).log_density(values) for own in (new, old))
    return first - second


def _centres(posterior: Posterior, quantity: Quantity, by_mean: bool) -> tuple[Floats, Floats, Floats]:
    """The means, sds and errors; or the medians, and what stands for the others."""
    blocks = posterior.blocks(quantity, MOST_GROUPS)
    found = [
        (block.moments.mean, block.moments.sd, block.error)
        if by_mean
        else (block.quantile(0.5), (block.quantile(0.84) - block.quantile(0.16)) / 2, block.quantile_error(0.5))
        for block in blocks
    ]
    centre, spread, error = map(np.concatenate, zip(*found, strict=True))
    return centre, spread, error


@quiet
def _move(quantity: Quantity, posteriors: Sequence[Posterior]) -> Move:
    for by_mean in (True, False):
        centres, spreads, errors = np.stack([_centres(own, quantity, by_mean) for own in posteriors], axis=1)
        if np.isfinite(spreads).all():
            break
    shifts = np.nan_to_num(np.abs(centres[1:] - centres[0]).max(axis=0) / spreads[0])
    at = int(np.argmax(shifts))
    label = quantity.labels(at + 1)[at]
    value, weaker, stronger = centres[:, at].tolist()
    return Move(label if by_mean else f"median of {label}", value, weaker, stronger, shifts[at], errors[:, at].max())


def _questions(answers: Sequence[Answer], others: Sequence[Posterior], scope: Scope) -> Iterator[Move]:
    for answer in answers:
        weaker, stronger = (ask(answer.question, other, scope) for other in others)
        spread = answer.marginal.sd if answer.marginal else answer.scale
        if answer.asked.kind == "P":
            spread = math.sqrt(max(answer.value * (1 - answer.value), 0.01))
        move = max(abs(other.value - answer.value) for other in (weaker, stronger))
        error = max(own.error for own in (answer, weaker, stronger))
        yield Move(answer.question, answer.value, weaker.value, stronger.value, move / spread if spread else 0, error)
