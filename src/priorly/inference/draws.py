"""The draws of a sampler, as the points of a posterior."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from priorly.distributions.base import Distribution
from priorly.inference.points import Points, Ray
from priorly.model.cells import Values
from priorly.model.graph import Parameter
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.transforms import Stretch, Transform

BATCHES = 40
"""The draws are this many runs of equal length, which are nearly independent. Their scatter gives every error."""


class Tail(NamedTuple):
    """Of one unknown, by group and side."""

    indices: Floats
    """Far out, the mass falls like distance^-index."""
    shapes: Floats
    """The Pareto k of the draws. Above 1/2 they settle no variance, whatever happens further out."""


class TailSample(NamedTuple):
    """Points beyond the reach of the draws, from several walks, which may have followed the same ridge."""

    values: Values
    weights: Floats
    """The posterior mass that a point stands for, by walk and point."""
    last: Booleans
    """Whether a point lies as far out as any walk goes."""


class Tails(Protocol):
    @property
    def tail_sample(self) -> TailSample | None: ...

    def of(self, name: str) -> Tail: ...

    def rays(self) -> list[Ray]:
        """Into those heavy tails on which a conditional depends."""


def resampled(weights: Floats, count: int, shift: float = 0.5) -> Integers:
    """The positions of equally weighted draws, in order, with as few repeats as can be."""
    return np.minimum(np.searchsorted(np.cumsum(weights), (np.arange(count) + shift) / count), len(weights) - 1)


def batch_error(gaps: Floats, axis: int = 0) -> Floats:
    """The standard error of a weighted mean, from what each batch adds to it beyond its share."""
    return np.asarray(np.sqrt(np.square(gaps).sum(axis=axis) * BATCHES / (BATCHES - 1)))


class Batched(Points):
    """Random points, whose checks are the batches."""

    def __init__(self, values: Values, weights: Floats) -> None:
        within = np.repeat(np.eye(BATCHES), len(weights) // BATCHES, axis=1) * weights
        super().__init__(values, weights, within - within.sum(axis=1, keepdims=True) * weights)

    def error_of(self, gaps: Floats) -> Floats:
        return batch_error(gaps)


class Draws(Batched):
    def __init__(
        self,
        values: Values,
        weights: Floats,
        parameters: Mapping[str, Parameter],
        tails: Tails,
        diagnostics: Mapping[str, float],
        statistics: Mapping[str, Floats] | None = None,
    ) -> None:
        """If the draws are Markov chains, one after another, they have `statistics` by chain and draw."""
        super().__init__(values, weights)
        self.continuous = [name for name in values if name in parameters and not parameters[name].discrete]
        self.parameters, self.tails, self.diagnostics, self.statistics = parameters, tails, diagnostics, statistics

    @cached_property
    def rays(self) -> Sequence[Ray]:  # type: ignore[override]
        return [ray._replace(values={**self.heaviest, **ray.values}) for ray in self.tails.rays()]

    def fewer(self, count: int) -> Draws:
        """About so many equally weighted draws, in their order, so that batches stay nearly independent."""
        if count >= len(self):
            return self
        count = count // BATCHES * BATCHES
        values, weights = self.take(resampled(self.weights, count)), np.full(count, 1 / count)
        return Draws(values, weights, self.parameters, self.tails, self.diagnostics)

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        return self.take(rng.permutation(resampled(self.weights, count, rng.random())))

    def in_order(self, count: int, rng: np.random.Generator) -> Values:
        return self.take(resampled(self.weights, count, rng.random())) if self.statistics else self.draw(count, rng)

    def beside(self, count: int, rng: np.random.Generator) -> Values:
        chosen = [
            at * len(own) + rng.permutation(resampled(own / own.sum(), count // BATCHES, rng.random()))
            for at, own in enumerate(self.weights.reshape(BATCHES, -1))
        ]
        return self.take(np.concatenate(chosen))

    def marginal(self, name: str) -> tuple[Distribution, float]:
        """Only a stand-in, with the right place, spread and tails, on which a function's growth can be probed."""
        from priorly.distributions.tabulated import Table, Tabulated

        transform, (lower, upper) = Transform(*self.parameters[name].range), self.tails.of(name).indices.min(axis=0)
        u = np.clip(transform.unconstrain(self.values[name][resampled(self.weights, 500)]), *transform.limits())
        stretch, t = Stretch(np.full((1, 1), u.mean()), np.full((1, 1), u.std())), np.arange(-7.0, 7.1, 0.5)
        logs = -np.square((stretch.forward(t, np.zeros(1, dtype=np.intp))[0] - u.mean()) / u.std()) / 2
        return Tabulated(Table(transform, stretch, t[0], 0.5, logs[None]), tails=lambda: (lower, upper)), math.nan
