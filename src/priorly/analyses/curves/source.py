"""A posterior, with what several pictures share: its prior, its draws, and its numbers by name."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from priorly.analyses.curves.shapes import point_masses
from priorly.analyses.draws import count_of, draws_of, work_of_conditionals
from priorly.binding.scope import Scope
from priorly.distributions.base import Distribution
from priorly.errors import ImproperError
from priorly.inference.work import SECOND
from priorly.model.cells import Values
from priorly.model.graph import Factor, Quantity, Unknown
from priorly.numerics.arrays import Floats
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictor import Setting

_DRAWS, _FEWEST_DRAWS, _MOST_NUMBERS = 4_000, 40, 400_000
_MOST_WORK, _COSTLY_DRAWS = SECOND / 4, 1_000
"""Draws that would take more work are fewer, down to this number."""


class NoPicture(Exception):
    """This picture cannot be made of this model. The message says why."""


class Scalar(NamedTuple):
    """One number: a quantity, in one of its groups."""

    quantity: Quantity
    group: int = 0

    @property
    def label(self) -> str:
        return self.quantity.labels(self.group + 1)[-1]

    @property
    def unknown(self) -> str | None:
        """Its name among the unknowns, unless it is a definition or one of many groups."""
        expr = self.quantity.expr
        return expr.name if isinstance(expr, Unknown) and expr.index is None else None

    def among(self, draws: Values) -> Floats:
        return draws_of(self.quantity, draws)[:, self.group]


class Source:
    def __init__(self, posterior: Posterior, scope: Scope | None = None, asked: Sequence[Setting] = ()) -> None:
        """A picture along time needs the `scope`, and reaches as far as the rows that were `asked` about."""
        self.scope, self.asked = scope, asked
        self.posterior, self.model = posterior, posterior.model
        self.observed: list[Factor] = [factor for factor in self.model.factors if factor.observed and factor.data]
        self.is_prior = posterior.is_prior or not posterior.parts
        self.word = "prior" if self.is_prior else "posterior"
        self.size = sum(parameter.size for parameter in self.model.parameters.values())
        self._laws: dict[str, Distribution] = {}

    def law(self, scalar: Scalar) -> Distribution:
        if scalar.label not in self._laws:
            try:
                law = self.posterior.solve(scalar.quantity, np.array([scalar.group])).spread.law
            except ImproperError:
                raise NoPicture(f"{scalar.label} has an improper prior and no data") from None
            self._laws[scalar.label] = law[0]
        return self._laws[scalar.label]

    def is_continuous(self, scalar: Scalar) -> bool:
        law = self.law(scalar)
        return not law.discrete and not point_masses(law)[0].size

    @cached_property
    def prior(self) -> Source:
        return Source(self.posterior.prior)

    def rng(self) -> np.random.Generator:
        """Always at the same start, so that no picture depends on which were made before it."""
        return np.random.default_rng(self.posterior.seed)

    @cached_property
    def draws(self) -> Values:
        """Of every unknown, by draw and group. With many groups they are few."""
        parts = [part for part in self.posterior.parts if len(part.points) > 1]
        work = sum(work_of_conditionals(part) + part.points.work_of_a_draw for part in parts) or 1
        most = min(_MOST_NUMBERS // max(self.size, 1), max(_MOST_WORK / work, _COSTLY_DRAWS))
        count = int(np.clip(most, _FEWEST_DRAWS, _DRAWS))
        try:
            return self.posterior.draw(count, self.rng())
        except ImproperError:
            raise NoPicture("the prior is improper") from None

    def at_least(self, count: int, names: Sequence[str]) -> Values:
        """Draws of some unknowns. Where `draws` are few, up to ten times as many."""
        have, rng = count_of(self.draws), self.rng().spawn(2)[1]
        more = (self.posterior.draw(have, rng) for _ in range(min((count - 1) // have, 9)))
        batches = [{name: batch[name] for name in names} for batch in chain([self.draws], more)]
        return {name: np.concatenate([batch[name] for batch in batches]) for name in names}
