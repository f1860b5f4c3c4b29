"""The draws of a sampler, as the points of a posterior."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from priorly.distributions.base import Distribution
from priorly.inference.points import Points, Ray, Walk
from priorly.model.cells import Values
from priorly.model.graph import Parameter
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.numerics.transforms import Stretch, Transform

BATCHES = 40
"""The draws are this many runs of equal length, which are nearly independent. Their scatter gives every error."""
_MOST_CALIBRATED, _DRAWS_PER_FEATURE = 20, 3
_TILTS, _MOST_TILTED = 20, 8
"""Newton's steps; and how many times its share a draw may come to weigh."""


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

    def at_ends(self, name: str) -> Floats:
        """The least index of any group on each side, also where the range ends, as that of a scale does at 0."""

    def prior_order(self, name: str) -> float:
        """The p with which the upper tail of a positive unknown's prior falls like exp(-x^p); 0 if it is not known."""

    def walks(self, names: Collection[str]) -> list[Walk]: ...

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
    def _fewer(self) -> dict[int, Draws]:
        return {}

    @cached_property
    def rays(self) -> Sequence[Ray]:  # type: ignore[override]
        return [ray._replace(values={**self.heaviest, **ray.values}) for ray in self.tails.rays()]

    def walks(self, names: Collection[str]) -> list[Walk]:
        return self.tails.walks(names)

    def fewer(self, count: int) -> Draws:
        """At most so many, in their order, so that batches stay nearly independent."""
        if count >= len(self):
            return self
        count = BATCHES << max(count // BATCHES, 1).bit_length() - 1
        if count not in self._fewer:
            values, weights = self.take(chosen := resampled(self.weights, count)), np.full(count, 1 / count)
            self._fewer[count] = Draws(values, weights, self.parameters, self.tails, self.diagnostics)
            self._fewer[count]._calibrate(self, chosen)
        return self._fewer[count]

    @cached_property
    def _features(self) -> Floats:
        """By draw: polynomials, of mean 0, in the normal scores of the unknowns, if those are few."""
        columns = [self.values[name] for name in self.continuous]
        if not 0 < sum(own.shape[1] for own in columns) <= _MOST_CALIBRATED:
            return np.zeros((len(self), 0))
        order = np.argsort(np.hstack(columns), axis=0)
        scores, masses = np.empty(order.shape), self.weights[order]
        np.put_along_axis(scores, order, special.ndtri((masses.cumsum(axis=0) - masses / 2).clip(1e-4, 1 - 1e-4)), 0)
        features = np.hstack([scores, np.square(scores), scores**3])
        return np.asarray(features - self.weights @ features)

    @quiet
    def _calibrate(self, whole: Draws, chosen: Integers) -> None:
        """Tilt the weights to give the features the means that all the draws do (Deville and Särndal 1992).

        They then act as control variates: a smooth function has the error of its residuals, and that of all the draws.
        """
        used = min(whole._features.shape[1], len(self) // _DRAWS_PER_FEATURE)
        features, tilt = whole._features[chosen, :used], np.zeros(used)
        for _ in range(_TILTS if used else 0):
            weights = special.softmax(features @ tilt)
            gaps = weights @ features
            regression = np.linalg.pinv((features - gaps).T * weights @ (features - gaps)) @ (features.T * weights)
            if np.abs(gaps).max() < 1e-10 and weights.max() * len(self) < _MOST_TILTED:
                within = np.repeat(np.eye(BATCHES), len(self) // BATCHES, axis=1) * weights
                residuals = within - within.sum(axis=1, keepdims=True) * weights - within @ features @ regression
                inflation = len(self) / (len(self) - used - 1)
                self.weights, self.checks = (
                    weights,
                    residuals * inflation + whole.checks @ whole._features[:, :used] @ regression,
                )
                return
            step = regression.sum(axis=1)
            tilt -= step / max(np.abs(features @ step).max() / 2, 1)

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

    def marginal(self, name: str, has_pole: bool = False) -> tuple[Distribution, float]:
        """Only a stand-in, with the right place, spread and tails, on which a function's growth can be probed.

        The mass near a finite end is measured only for a function that may have a pole there.
        """
        from priorly.distributions.gamma import Gamma
        from priorly.distributions.mixture import Mixture
        from priorly.distributions.normal import Normal
        from priorly.distributions.tabulated import Table, Tabulated
        from priorly.distributions.truncated import Truncated

        transform = Transform(*self.parameters[name].range)
        lower, upper = self.tails.at_ends(name) if has_pole else self.tails.of(name).indices.min(axis=0)
        u = np.clip(transform.unconstrain(self.values[name][resampled(self.weights, 500)]), *transform.limits())
        stretch, t = Stretch(np.full((1, 1), u.mean()), np.full((1, 1), u.std())), np.arange(-7.0, 7.1, 0.5)
        logs = -np.square((stretch.forward(t, np.zeros(1, dtype=np.intp))[0] - u.mean()) / u.std()) / 2
        law = Tabulated(Table(transform, stretch, t[0], 0.5, logs[None]), tails=lambda: (lower, upper))
        if (order := round(self.tails.prior_order(name), 1)) < 1:
            return law, math.nan
        # A log-normal tail would be heavier than the prior's, and would make the mean of exp(s z) infinite.
        x = transform.constrain(u)
        mean, sd = (own[[x.std(axis=0).argmax()]] for own in (x.mean(axis=0), x.std(axis=0)))
        light = Normal(mean, sd) if order >= 2 else Gamma((mean / sd) ** 2, mean / sd**2)
        return Mixture([Truncated(law, upper=mean), Truncated(light, lower=mean)], [0.0, 0.0]), math.nan
