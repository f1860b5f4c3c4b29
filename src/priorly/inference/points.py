"""Weighted values of the unknowns that were not integrated out."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from priorly.distributions.base import Distribution
from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Conditional, Step
from priorly.model.cells import Values, take_points
from priorly.numerics.arrays import Floats, Integers

METHODS = ("exact", "quadrature", "importance", "hmc", "nuts", "metropolis")
"""The ladder, most exact first. The last is used only if it is asked for."""
SAMPLERS = METHODS[2:]
Scale = float | Mapping[str, float]
"""The sd of a random walk's steps: one for all unknowns, or by name."""
MAX_DIMENSIONS = 4
"""Of quadrature."""
RUNG = 0.1
"""In the logarithm of a distance."""
FAR_STOPS = np.array([1.0, 2, 3, 5, 10, 18])
"""Logarithms of distances. At the last, a conditional that cancels a scale this large still has half its digits."""
MOST_KEPT = 20_000_000
"""Numbers in the conditionals of a step that are kept for the next question."""


class Ray(NamedTuple):
    """Three points far out towards one end of a continuous unknown, along which a function's growth shows."""

    values: Values
    runs: Floats
    """How far apart they are, in the logarithm of the distance that the tail's index refers to."""
    tail_index: Callable[[], float]
    """The posterior mass beyond falls like distance^-index."""
    ladder: Callable[[], tuple[Values, Floats, int]] | None = None
    """Many points on the way, `RUNG` apart; about the log of the mass at each; and the first that no node reaches."""

    def growth(self, sizes: Floats) -> Floats:
        """The power of the distance with which sizes, along the first axis, keep rising; 0 if they level off."""
        with np.errstate(all="ignore"):
            early, late = (np.log(sizes[k + 1] / sizes[k]) / run for k, run in enumerate(self.runs))
        # Growth that starts only at the very end is rounding error, and one that overflows there is judged earlier.
        steady = np.where(np.isinf(late), early, np.where(early > late / 10, late, 0.0))
        return np.where(np.isinf(sizes[1]), np.inf, np.where(steady < np.inf, steady, 0.0))


class Walk(NamedTuple):
    """Points far out towards both ends of one unknown, with the others held."""

    values: Values
    log_masses: Floats
    """Roughly, against the bulk."""


class Points:
    """A finite sum, which is exact. A rule of quadrature adds checks, and the methods that need a continuum."""

    continuous: Sequence[str] = ()
    lumped = ""
    """A count of whose values some points stand for many. It has a `marginal`, as a continuous unknown does."""
    rays: Sequence[Ray] = ()
    diagnostics: Mapping[str, float] = MappingProxyType({})
    step = 0.0
    """The gap between neighbours on a lattice, in widths of the posterior; 0 for points that form none."""
    error = 0.0
    """What the checks do not show, in sds or in a probability."""
    is_rotated = False
    """Whether they are the lines of a grid with other axes, which finer points would only build again."""
    work_to_refine = 0.0
    is_thinned = False
    """Whether they stand in for more points, which are at hand."""
    is_sparse = False
    """Whether the points are so few that their checks may pass by chance."""
    work_of_a_draw = 0.0
    """In the planner's operations."""

    def __init__(self, values: Values, weights: Floats, checks: Floats | None = None) -> None:
        self.values, self.weights = values, weights
        self._conditionals: dict[tuple[Step, int, int], Conditional] = {}
        self._resampled: tuple[object, Values, Mapping[str, Any]] | None = None
        self.checks = np.zeros((0, len(weights))) if checks is None else checks
        """Each row is the difference between the weights of a cruder rule and these."""
        self.is_exact = not len(self.checks)
        """Whether it is a finite sum that leaves out no mass worth the name."""

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, chosen: Integers | slice) -> Values:
        return take_points(self.values, chosen)

    @cached_property
    def heaviest(self) -> Values:
        return self.take(np.argmax(self.weights, keepdims=True))

    @cached_property
    def mode(self) -> Points:
        """The heaviest point alone."""
        return Points(self.heaviest, np.ones(1))

    @cached_property
    def far(self) -> Points:
        """The points of all the rays, in order."""
        values = {
            name: np.vstack([np.broadcast_to(ray.values[name], (3, value.shape[1])) for ray in self.rays])
            for name, value in self.values.items()
        }
        return Points(values, np.zeros(3 * len(self.rays)))

    def walks(self, names: Collection[str]) -> list[Walk]:
        """Along those of these unknowns that are continuous."""
        return []

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        return self.take(rng.choice(len(self), count, p=self.weights)) if len(self) > 1 else self.values

    def resample(self, count: int, rng: np.random.Generator) -> Values:
        """Draws that may repeat their neighbours, if those are quicker to get."""
        return self.draw(count, rng)

    def shared_resample(self, count: int, rng: np.random.Generator) -> Values:
        """The same, kept for the next quantity of a summary, which starts from the same seed."""
        key = count, rng.bit_generator.state
        if not self._resampled or self._resampled[0] != key:
            self._resampled = key, self.resample(count, rng), rng.bit_generator.state
        _, values, rng.bit_generator.state = self._resampled
        return values

    def in_order(self, count: int, rng: np.random.Generator) -> Values:
        """Draws that keep the order of Markov chains, if the points are such."""
        return self.draw(count, rng)

    def beside(self, count: int, rng: np.random.Generator) -> Values:
        """Draws to go beside a sampler's. If these points have batches too, each stays with its like."""
        return self.draw(count, rng)

    def error_of(self, gaps: Floats) -> Floats:
        """The error of a result, from its change under each of the checks."""
        return np.asarray(np.abs(gaps).max(axis=0, initial=0))

    def is_short(self, gaps: Floats) -> bool:
        """Whether those changes say that the points end too soon, and not that they lie too far apart."""
        return False

    def thinned(self, strictly: bool) -> Points:
        """Far fewer points, which may serve a smooth question; `refined` leads back from them.

        They are checked `strictly` for a result that is a single number.
        """
        return self

    def pruned(self, mass: float) -> tuple[Points, Integers]:
        """Without the lightest points, up to this mass in all; and the positions of the others."""
        sizes = np.maximum(self.weights, np.abs(self.checks).max(axis=0, initial=0) / 2)
        order = np.argsort(sizes)
        kept = np.sort(order[np.cumsum(sizes[order]) >= mass])
        some = Points(self.take(kept), self.weights[kept] / self.weights[kept].sum(), self.checks[:, kept])
        some.is_exact, some.step, some.error = self.is_exact, self.step, mass * (len(kept) < len(self))
        return some, kept

    def condition(self, step: Step, block: slice) -> Conditional:
        """A step's conditional at some of the points. A small one is kept for the next question."""
        key = step, block.start, block.stop
        found = self._conditionals.get(key) or step.condition(self.take(block))
        if len(self) * step.conditional_size <= MOST_KEPT:
            self._conditionals[key] = found
        return found

    def refined(self, growth: float, wider: bool) -> Points | None:
        """A finer rule, or else only a wider one, if it needs at most `growth` times as many points."""
        return None

    def cut(self, cuts: Mapping[str, Sequence[float]]) -> Points | None:
        """A rule that is accurate for functions which jump at these values of continuous unknowns, if there is one."""
        return None

    def marginal(self, name: str) -> tuple[Distribution, float]:
        """The law of a continuous unknown, with batch (1,), and the error of its cdf."""
        raise KeyError(name)

    def sliced(self, name: str, given: Sequence[str]) -> tuple[Points, Distribution]:
        """Points for the given unknowns, and the law of this continuous one at each."""
        raise KeyError(name)


def product(a: Points, b: Points) -> Points:
    """The points of two independent parts together."""
    first, second = np.divmod(np.arange(len(a) * len(b)), len(b))
    checks = np.vstack([a.checks[:, first] * b.weights[second], a.weights[first] * b.checks[:, second]])
    joint = Points({**a.take(first), **b.take(second)}, a.weights[first] * b.weights[second], checks)
    joint.is_exact = a.is_exact and b.is_exact
    joint.rays = [
        ray._replace(values={**other.heaviest, **ray.values}) for own, other in ((a, b), (b, a)) for ray in own.rays
    ]
    return joint


class Part(NamedTuple):
    """The posterior of some unknowns that are independent of all others: points, and exact steps given each."""

    collapsed: Collapsed
    points: Points
    method: str
    log_evidence: float
    error: float
    """Of the log evidence. Unless the points are draws, it also bounds the error of a mean, in posterior sds."""
    notes: Sequence[str] = ()
    estimates: Sequence[tuple[str, float, float]] = ()
    """The name, value and standard error of each unknown that was fitted."""
    passed_over: Sequence[str] = ()
    """Why each more exact method declined."""
    constant_error: float = 0.0
    """The part of `error` that is in the evidence alone."""

    @property
    def noise(self) -> float:
        """The error of a mean, in sds."""
        return self.error - self.constant_error
