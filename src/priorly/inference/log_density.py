"""The one log density that every method explores: that of the unknowns that stay, in unconstrained coordinates."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from priorly.algebra.calculus import NoDerivative
from priorly.elimination.collapse import Collapsed, remembered
from priorly.errors import MethodError
from priorly.inference.arithmetic import QUICK
from priorly.inference.coordinates import Centring, Coordinates
from priorly.inference.derivatives import JETS, STEP, WIDE_STEP, Jet, differences
from priorly.inference.enumeration import enumerate_values
from priorly.inference.groups import USUAL_RULE, GroupIntegral, GroupRule
from priorly.model.cells import NUMPY, Values, in_blocks, take_points
from priorly.model.sums import total_of
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import clip, floats, quiet, spread
from priorly.numerics.logarithms import log_sum
from priorly.numerics.threads import in_threads
from priorly.numerics.transforms import Transform
from priorly.wording import listing

_CELLS_AT_ONCE = 400_000
_PRIOR_LEFT_OUT = 1e-16
_NO_DENSITY = -1e250
"""Differences of log densities below this would overflow."""
_WORTH_THE_CHAIN_RULE = 200_000
"""Numbers that differences would compute in one call. Below this, Python's calls cost more than the arithmetic."""
_FEW_AXES = 10
"""Up to so many, differences take no more arithmetic than the chain rule, and more points do not change the choice."""
_PRODUCTS_PER_NUMBER = 50
"""A matrix product does this many multiplications in the time of one number of a density."""
_PYTHON_CALL = 500
"""As many numbers as NumPy computes in the time of one call of a small function."""
_CALLS_OF_A_HESSIAN = 400 * _PYTHON_CALL
_MISSED_MASS = 4.0
"""An unbiased estimate exceeds the evidence by this much, in the log, with a chance below 2% (Markov's inequality)."""


class LogDensity:
    """Discrete unknowns are summed over, and the groups of one unknown may be `integrated` over.

    Past the reach of doubles it goes on in a straight line, as that of a power law does.
    """

    def __init__(
        self,
        collapsed: Collapsed,
        integrated: str | None = None,
        *,
        order: Sequence[str] | None = None,
        others: Values | None = None,
        objective: Callable[[Values], Floats] | None = None,
    ) -> None:
        """With the `order` of its axes it is for quadrature, and is centred and computed to all digits.

        `others` lists the combinations of the discrete unknowns. An `objective` takes the place of the model's log
        density, and gets no Jacobian.
        """
        self.whole, parameters, self._objective = collapsed, collapsed.parameters, objective
        self.is_for_quadrature, self.has_objective = order is not None, objective is not None
        self.groups = GroupIntegral(collapsed, integrated) if integrated else None
        self.collapsed = collapsed.without(integrated) if integrated else collapsed
        self.counts = [name for name in collapsed.free if parameters[name].discrete]
        self.others = enumerate_values(self.counts, collapsed, _PRIOR_LEFT_OUT) if others is None else others
        self.combinations = max(map(len, self.others.values()), default=1)
        names = order or [name for name in self.collapsed.free if name not in self.counts]
        self.space = space = Coordinates(self.collapsed, names, centred=order is not None)
        self._on, self._cells = QUICK if order is None else NUMPY, collapsed.cells * self.combinations
        self.is_given = any(len(parameters[name].start) for name in names)
        """Whether it is a function of the user's, of which nothing can be proved."""
        self.cost = self._cells * (self.groups.evaluations if self.groups else 1) + _PYTHON_CALL * self.is_given
        """The numbers that are computed for one point."""
        self.names, self.logarithmic, self.coupled = space.names, space.logarithmic, space.coupled
        self.lowest, self.highest = space.reach()
        self.has_walls = bool(collapsed.violations) or self.is_given
        """Whether the density may drop to zero within the space, as a restriction or a user's function can make it."""
        self.least_log_evidence, self.strays = -np.inf, np.zeros((0, space.size))
        """What a route that does not rest on the modes has found, if one was taken; and its draws far from them."""
        self.notes: dict[str, str] = {}
        """What the search for modes has to say, by unknown."""
        self._best = -np.inf

    @cached_property
    def guesses(self) -> Floats:
        return self.space.guess()

    @cached_property
    def transforms(self) -> list[Transform]:
        """By coordinate, between the bounds that it has whatever the others are."""
        return [Transform(*self.collapsed.parameters[name].range) for name in self.names]

    def given(self, combination: int) -> LogDensity:
        """At one combination of the discrete unknowns, with the same axes."""
        order, others = [block.name for block in self.space.blocks], take_points(self.others, np.array([combination]))
        return LogDensity(self.collapsed, order=order, others=others)

    def without_priors(self, names: Sequence[str]) -> LogDensity:
        """In the same coordinates."""
        rest = copy.copy(self)
        rest.collapsed = self.collapsed.keeping(lambda piece: set(names).isdisjoint(piece.factor.defines))
        return rest

    def values(self, z: Floats) -> dict[str, Floats]:
        return self.space.values(clip(z, self.lowest, self.highest), self.space.non_centred)[0]

    def __call__(self, z: Floats) -> Floats:
        """In non-centred coordinates, and smooth enough for Newton's method."""
        if self.is_for_quadrature:
            logs = self.joint(z)
            return logs[:, 0] if self.combinations == 1 else log_sum(logs, axis=1)
        logs = self.evaluate(z, self.space.non_centred)[0]
        if self.groups and logs.max() > self._best + 1:
            self._best = logs.max()
            self.groups.start_from(self.values(z[np.argmax(logs, keepdims=True)]))
        return logs

    def joint(self, z: Floats) -> Floats:
        """By point and combination of the discrete unknowns."""
        return self._joint(z, self.space.non_centred)[0]

    @quiet
    def _joint(self, z: Floats, centring: Centring) -> tuple[Floats, dict[str, Floats]]:
        inside = clip(z, self.lowest, self.highest)
        logs, values = self._within_reach(inside, centring)
        rows, axes = (inside != z).nonzero()
        if rows.size:
            nearer, beyond = inside[rows], (z - inside)[rows, axes]
            nearer[np.arange(len(rows)), axes] -= np.sign(beyond)
            slopes = logs[rows] - self._within_reach(nearer, centring)[0]
            # A ridge may leave by the end of an interval, as it does where sd / sqrt(1 - phi^2) stays put.
            slopes = np.where(self._in_interval[axes, None], np.minimum(slopes, 0), slopes)
            np.add.at(logs, rows, np.where(self.logarithmic[axes, None], slopes, -np.inf) * np.abs(beyond)[:, None])
        return np.where(logs > _NO_DENSITY, logs, -np.inf), values

    @cached_property
    def _in_interval(self) -> Booleans:
        ends = {block.name: block.transform.below and block.transform.above for block in self.space.blocks}
        return np.array([ends[name] for name in self.space.names], dtype=bool)

    def _within_reach(self, z: Floats, centring: Centring) -> tuple[Floats, dict[str, Floats]]:
        values, log_jacobian = self.space.values(z, centring)
        if self._objective:
            return np.zeros((len(z), 1)) + np.reshape(self._objective(values), (-1, 1)), values
        every = {**self.others, **values}
        if self.combinations > 1:
            every |= {block.name: np.repeat(values[block.name], self.combinations, 0) for block in self.space.blocks}
            every |= {name: np.tile(value, (len(z), 1)) for name, value in self.others.items() if len(value) > 1}
        logs = spread(self.collapsed.log_density(every, self._on), (len(z) * self.combinations,))
        return floats(logs.reshape(len(z), -1) + log_jacobian[:, None]), values

    def evaluate(
        self, z: Floats, centring: Centring, rng: np.random.Generator | None = None, rule: GroupRule = USUAL_RULE
    ) -> tuple[Floats, dict[str, Floats]]:
        """The log density, and all the unknowns that stay: drawn given z or, without `rng`, at their likeliest."""
        size = max(_CELLS_AT_ONCE // self._cells, 1)
        blocks = [z[start : start + size] for start in range(0, len(z), size)]
        jobs = list(zip(blocks, rng.spawn(len(blocks)) if rng else [None] * len(blocks), strict=True))
        logs, values = zip(*in_threads(lambda job: self._evaluate(job[0], centring, job[1], rule), jobs), strict=True)
        return np.concatenate(logs), {name: np.concatenate([own[name] for own in values]) for name in self.whole.free}

    @quiet
    def _evaluate(
        self, z: Floats, centring: Centring, rng: np.random.Generator | None, rule: GroupRule
    ) -> tuple[Floats, Values]:
        joint, values = self._joint(z, centring)
        logs = joint[:, 0]
        if self.counts:
            which = np.argmax(joint + (rng.gumbel(size=joint.shape) if rng else 0), axis=1)
            values |= {name: self.others[name][which] for name in self.counts}
            logs = log_sum(joint, axis=1)
        if self.groups:
            possible, values[self.groups.name] = np.flatnonzero(logs > -np.inf), np.zeros((len(z), self.groups.size))
            if possible.size:
                inner, drawn = self.groups(take_points(values, possible), len(possible), rule, rng)
                logs[possible] += inner
                values[self.groups.name][possible] = drawn
        return np.where(logs > _NO_DENSITY, logs, -np.inf), values

    @cached_property
    def _is_smooth(self) -> bool:
        if not (self.groups or self._objective or self.coupled or self.combinations > 1):
            with suppress(NoDerivative):
                return bool(self._by_chain_rule(self.guesses, np.eye(self.space.size, 1)[None]))
        return False

    def _takes_chain_rule(self, points: int = 1) -> bool:
        """Whether it applies, and differences would be slower."""
        size = self.space.size
        in_sums = self.cost - sum(step.cells for step in self.collapsed.steps if step.given)  # Steps take differences.
        numbers = size * (size + 1) * (max(in_sums, 0) + size) * (points if size > _FEW_AXES else 1)
        return numbers > _WORTH_THE_CHAIN_RULE and self._is_smooth

    @property
    def hessian_cost(self) -> int:
        """The numbers that `derivatives` computes for one point."""
        size, in_steps = self.space.size, sum(step.cells for step in self.collapsed.steps if step.given)
        if not self._takes_chain_rule():
            return size * (size + 1) * (self.cost + size)
        by_rule = size * (self.cost + size) * (1 + size // _PRODUCTS_PER_NUMBER) + size**3 // 2 + _CALLS_OF_A_HESSIAN
        return by_rule + size * (size + 1) * (in_steps + size * bool(in_steps))

    @quiet
    def derivatives(self, z: Floats, at_z: Floats, basis: Floats) -> tuple[Floats, Floats]:
        """The gradient and the Hessian at each point, along the columns of its basis. `at_z` is the log density."""
        if self.groups:
            # Their rule may have changed since `at_z` was found, and by more than a second difference.
            def by_one_rule(points: Floats) -> Floats:
                return self.evaluate(points, self.space.non_centred)[0]

            return differences(by_one_rule, z, by_one_rule(z), basis, STEP if self.groups.concave else WIDE_STEP)
        if not self._takes_chain_rule(len(z)):
            return differences(self, z, at_z, basis)
        count = max(_CELLS_AT_ONCE // (basis.shape[2] * (self.cost + self.space.size)), 1)
        blocks = (self._by_chain_rule(z[at : at + count], basis[at : at + count]) for at in range(0, len(z), count))
        gradient, hessian = map(np.concatenate, zip(*blocks, strict=True))
        if steps := [step for step in self.collapsed.steps if step.given]:

            def of_steps(points: Floats) -> Floats:
                values = {**self.others, **self.values(points)}
                return in_blocks(lambda some: sum(step.log_marginal(some) for step in steps), values, self.cost)  # type: ignore[arg-type, return-value]

            slopes, bends = differences(of_steps, z, of_steps(z), basis)
            gradient, hessian = gradient + slopes, hessian + bends
        if (beyond := (clip(z, self.lowest, self.highest) != z).any(axis=1)).any():
            gradient[beyond], hessian[beyond] = differences(self, z[beyond], at_z[beyond], basis[beyond])
        return gradient, hessian

    @quiet
    def _by_chain_rule(self, z: Floats, basis: Floats) -> tuple[Floats, Floats]:
        """Of the sums over rows and the Jacobian."""
        point: Any = Jet(z, basis.mT)
        values, log_jacobian = self.space.values_on(point, self.space.non_centred, JETS)
        total = total_of(self.collapsed.sums, {**self.others, **values}, JETS) + log_jacobian + 0.0 * point.sum()
        return Jet.derivatives(total)

    def refuse_missed_mass(self, log_evidence: float) -> None:
        if self.least_log_evidence > log_evidence + _MISSED_MASS:
            raise MethodError(
                f"The posterior of {listing(list(dict.fromkeys(self.names)))} has modes that no search could find: "
                f"tempering gives a log evidence of {self.least_log_evidence:.1f}, and those that were found hold "
                f"{log_evidence:.1f}. Narrow the priors to the region that is meant."
            )


@remembered
def sampled_density(collapsed: Collapsed, integrated: str | None) -> LogDensity:
    """The samplers share it, and with it what a search has learnt."""
    return LogDensity(collapsed, integrated)
