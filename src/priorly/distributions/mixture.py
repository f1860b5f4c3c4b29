"""A weighted choice among laws."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Distribution, Rearrangement, written
from priorly.distributions.finite import merged_atoms
from priorly.distributions.moments import weighted_moments
from priorly.distributions.regions import packed
from priorly.distributions.turning_points import scan_turning_points
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import SMALLEST, floats, quiet, spread
from priorly.numerics.logarithms import LOG_TWO, log_complement, log_sum


class Mixture(Distribution):
    """Components and their log weights, which are normalised here. A component of weight 0 has no effect.

    The mixture is `discrete` if every component is. Otherwise the discrete ones give it atoms.
    """

    @quiet
    def __init__(self, components: Sequence[Distribution], log_weights: Sequence[ArrayLike]) -> None:
        weights = [floats(log_weight) for log_weight in log_weights]
        batch = np.broadcast_shapes(*(part.batch for part in components), *(weight.shape for weight in weights))
        self.batch = batch
        self.components = tuple(part.broadcast(batch) for part in components)
        stacked = np.stack([spread(weight, batch) for weight in weights])
        stacked -= stacked.max(axis=0)
        self._log_weights: Floats = stacked - log_sum(stacked)
        self.log_weights = tuple(floats(weight) for weight in self._log_weights)
        self.discrete = all(part.discrete for part in components)
        self.lower = floats(self._present((part.lower for part in self.components), np.inf).min(axis=0))
        self.upper = floats(self._present((part.upper for part in self.components), -np.inf).max(axis=0))

    def map(self, function: Rearrangement) -> "Mixture":
        return Mixture([part.map(function) for part in self.components], [function(w) for w in self.log_weights])

    def _present(self, values: Iterable[Value], otherwise: float) -> Floats:
        """One value for each component, stacked, with `otherwise` where the component has no weight."""
        pairs = zip(self.log_weights, values, strict=True)
        return np.stack([np.where(weight == -np.inf, otherwise, value) for weight, value in pairs])

    def _log_average(self, logs: Iterable[Value]) -> Floats:
        return log_sum(self._present((w + log for w, log in zip(self.log_weights, logs, strict=True)), -np.inf))

    # Probabilities

    @quiet
    def log_density(self, x: ArrayLike) -> Floats:
        nothing = np.full(np.broadcast_shapes(np.shape(x), self.batch), -np.inf)
        return self._log_average(p.log_density(x) if p.discrete == self.discrete else nothing for p in self.components)

    @quiet
    def log_tail(self, x: Floats, upper: bool) -> Floats:
        """A tail near 1 is found from its complement, so that its logarithm keeps its digits."""
        tails = [part.log_tail(x, upper) for part in self.components]
        direct = self._log_average(tails)
        return np.where(direct < -LOG_TWO, direct, log_complement(self._log_average(map(log_complement, tails))))

    def atoms(self) -> tuple[Floats, Floats]:
        return self._atoms

    @cached_property
    @quiet
    def _atoms(self) -> tuple[Floats, Floats]:
        listed = [part.atoms() if self.discrete else part.point_masses() for part in self.components]
        values = np.concatenate([values for values, _ in listed], axis=-1)
        masses = [np.exp(w)[..., None] * masses for w, (_, masses) in zip(self.log_weights, listed, strict=True)]
        probabilities = np.nan_to_num(np.concatenate(masses, axis=-1))
        several = sum(part.shape[-1] > 0 for part in masses) > 1
        return merged_atoms(values, probabilities) if several else (values, probabilities)

    def _quantile_bracket(self, tail: Floats, upper: Booleans) -> tuple[Floats, Floats]:
        """A quantile lies among those of the components."""
        quantiles = self._present((part._quantile(tail, upper) for part in self.components), np.nan)
        return np.fmin.reduce(quantiles), np.fmax.reduce(quantiles)

    # Summaries

    @cached_property
    @quiet
    def _mean_and_sd(self) -> tuple[Floats, Floats]:
        means = np.stack([part.mean for part in self.components], axis=-1)
        sds = np.stack([part.sd for part in self.components], axis=-1)
        log_weights = np.moveaxis(self._log_weights, 0, -1)
        # However small its weight, a component with an infinite moment passes it on.
        return weighted_moments(
            means, np.where(log_weights > -np.inf, np.maximum(np.exp(log_weights), SMALLEST), 0), sds
        )

    def landmarks(self) -> Floats:
        pairs = zip(self.components, self.log_weights, strict=True)
        return np.concatenate([np.where(log_weight > -np.inf, part.landmarks(), np.nan) for part, log_weight in pairs])

    @quiet
    def turning_points(self) -> Floats:
        """Scans where each component has its mass, and adds the places where the density jumps."""
        grid, jumps = [np.stack([self.lower, self.upper])], [np.empty((0, *self.batch))]
        for part, log_weight in zip(self.components, self.log_weights, strict=True):
            if part.discrete == self.discrete:
                turns = np.moveaxis(part.turning_points(), -1, 0)
                ends = np.stack([part.lower - self.discrete, part.upper])
                edges = np.concatenate([ends, turns]) if len(turns) > 1 else ends
                beside = [edges + 1] if self.discrete else [np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)]
                grid.append(
                    np.where(log_weight > -np.inf, np.concatenate([part.landmarks(), turns, ends, *beside]), np.nan)
                )
                jumps.append(np.where(log_weight > -np.inf, edges, np.nan))
        points = np.concatenate(grid)
        points = np.where(np.abs(points) > 1e308, np.sign(points) * np.inf, points)
        found = scan_turning_points(self, np.clip(points, self.lower, self.upper))
        inner = np.concatenate(jumps)
        inner = np.where((inner > self.lower - self.discrete) & (inner < self.upper), inner, np.nan)
        return packed(np.concatenate([found, np.moveaxis(inner, 0, -1)], axis=-1))

    @property
    def tail_indices(self) -> tuple[Floats, Floats]:
        """The heaviest among the components that reach each end."""
        lower = (np.where(part.lower == self.lower, part.tail_indices[0], np.inf) for part in self.components)
        upper = (np.where(part.upper == self.upper, part.tail_indices[1], np.inf) for part in self.components)
        return floats(self._present(lower, np.inf).min(axis=0)), floats(self._present(upper, np.inf).min(axis=0))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        size = shape[: len(shape) - len(self.batch)]
        scores = np.moveaxis(self._log_weights, 0, -1) + rng.gumbel(size=(*shape, len(self.components)))
        draws = np.stack([part.draw(rng, size) for part in self.components], axis=-1)
        return np.take_along_axis(draws, scores.argmax(axis=-1, keepdims=True), -1)[..., 0]

    # Related laws

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        named = [own for part in self.components if (own := part._affine(shift, scale)) is not None]
        return Mixture(named, self.log_weights) if len(named) == len(self.components) else None

    def power(self, k: float) -> Distribution | None:
        powers = [power for part in self.components if (power := part.power(k)) is not None]
        return Mixture(powers, self.log_weights) if len(powers) == len(self.components) else None

    @quiet
    def describe(self) -> str | None:
        terms = []
        for part, log_weight in zip(self.components, self.log_weights, strict=True):
            name = part.describe()
            if name is None:
                return None
            terms.append(f"{written(np.exp(log_weight))} * {name if name[0].isalpha() else f'({name})'}")
        return " + ".join(terms)
