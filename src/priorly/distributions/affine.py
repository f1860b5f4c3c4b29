"""The law of shift + scale * X, where it has no name of its own."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Distribution, Rearrangement, written
from priorly.distributions.finite import Finite, Point
from priorly.distributions.mixture import Mixture
from priorly.distributions.regions import union
from priorly.numerics.arrays import EPSILON, Booleans, Floats, Value
from priorly.numerics.elementwise import floats, quiet, spread


@quiet
def affine(base: Distribution, shift: ArrayLike, scale: ArrayLike) -> Distribution:
    """The law of shift + scale * X: a named one if there is one, and `Affine` as the last resort."""
    shift, scale = floats(shift), floats(scale)
    batch, vanishes = np.broadcast_shapes(base.batch, shift.shape, scale.shape), scale == 0
    if vanishes.all():
        return Point(spread(shift, batch))
    if vanishes.any():
        parts = [affine(base, shift, np.where(vanishes, 1.0, scale)), Point(shift)]
        return Mixture(parts, [np.log(1.0 - vanishes), np.log(1.0 * vanishes)])
    if (named := base._affine(shift, scale)) is not None:
        return named
    if isinstance(base, Mixture) and all(isinstance(part, Finite) or not part.discrete for part in base.components):
        return Mixture([affine(part, shift, scale) for part in base.components], base.log_weights)
    if np.all(shift == 0) and np.all(scale == 1):
        return base.broadcast(batch)
    return Affine(base, shift, scale)


class Affine(Distribution):
    """shift + scale * X, for a scale that is nowhere 0. If that takes a discrete X off the integers, it has atoms."""

    @quiet
    def __init__(self, base: Distribution, shift: ArrayLike, scale: ArrayLike) -> None:
        shift, scale = floats(shift), floats(scale)
        self.batch = np.broadcast_shapes(base.batch, shift.shape, scale.shape)
        self.base = base.broadcast(self.batch)
        self.shift: Floats = spread(shift, self.batch)
        self.scale: Floats = spread(scale, self.batch)
        self.discrete = base.discrete and bool(np.all((np.abs(scale) == 1) & (shift == np.floor(shift))))
        self.lower, self.upper = self._in_order(self._forward(base.lower), self._forward(base.upper))

    def map(self, function: Rearrangement) -> "Affine":
        law = Affine(self.base.map(function), function(self.shift), function(self.scale))
        law.discrete = self.discrete
        return law

    @quiet
    def _forward(self, z: Floats) -> Floats:
        return floats(self.shift + self.scale * z)

    @quiet
    def _forward_rows(self, z: Floats) -> Floats:
        return self.shift[..., None] + self.scale[..., None] * z

    def _backward(self, x: ArrayLike) -> Floats:
        """The point of the base that maps to x. Rounding never moves it off an end, an atom or an integer."""
        x = floats(x)
        z = (x - self.shift) / self.scale
        if self.discrete:
            return floats(z)
        if self.base.discrete:
            whole = np.round(z)
            rounding = 2 * EPSILON * (np.abs(x) + np.abs(self.shift))
            return np.where(np.abs(self._forward(whole) - x) <= rounding, whole, z)
        for special in (self.base.lower, self.base.upper, *np.moveaxis(self.base.atoms()[0], -1, 0)):
            z = np.where(self._forward(special) == x, special, z)
        return floats(z)

    def _in_order(self, first: Value, second: Value) -> tuple[Floats, Floats]:
        """Two things that belong to the lower and upper end of the base, as they belong to the ends of this law."""
        return floats(np.where(self.scale > 0, first, second)), floats(np.where(self.scale > 0, second, first))

    # Probabilities

    @quiet
    def log_density(self, x: ArrayLike) -> Floats:
        z = self._backward(x)
        if self.base.discrete and not self.discrete:
            return np.where(np.isnan(z), np.nan, -np.inf)
        return floats(self.base.log_density(z) - np.log(np.abs(self.scale)))

    @quiet
    def log_tail(self, x: Floats, upper: bool) -> Floats:
        z = self._backward(x)
        z = np.where(self.scale > 0, z, self.base.just_below(z))
        above = (self.scale > 0) == upper
        if not above.any():
            return self.base.log_cdf(z)
        return self.base.log_sf(z) if above.all() else np.where(above, self.base.log_sf(z), self.base.log_cdf(z))

    def atoms(self) -> tuple[Floats, Floats]:
        values, probabilities = self.base.atoms() if self.discrete else self.base.point_masses()
        return self._forward_rows(values), probabilities

    @quiet
    def just_below(self, x: ArrayLike) -> Floats:
        if self.discrete or not self.base.discrete:
            return super().just_below(x)
        z = self._backward(x)
        return np.where(z == np.floor(z), floats(x) - np.abs(self.scale) / 2, floats(x))

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        mirrored = self.scale < 0
        if self.base.discrete or self.base.atoms()[0].size:
            # Where a step of the cdf meets the tail exactly, the least x comes from the greatest point of the base.
            tail = np.where(mirrored, tail * np.where(upper, 1 + 1e-12, 1 - 1e-12), tail)
        return self._forward(self.base.either_quantile(tail, upper != mirrored))

    # Summaries

    @property
    def mean(self) -> Floats:
        return self._forward(self.base.mean)

    @property
    @quiet
    def sd(self) -> Floats:
        return floats(np.abs(self.scale) * self.base.sd)

    @property
    def error(self) -> Floats:
        return floats(np.abs(self.scale) * self.base.error)

    def hpd(self, level: float, interval: Floats | None = None) -> Floats:
        """The image of the base's region. For a rescaled count, an interval stands for the values within it."""
        first, last = (self._forward_rows(end) for end in np.moveaxis(self.base.hpd(level), -1, 0))
        rows = (-1, first.shape[-1])
        region = union(np.minimum(first, last).reshape(rows), np.maximum(first, last).reshape(rows))
        return region.reshape(self.batch + region.shape[1:])

    def turning_points(self) -> Floats:
        if self.base.discrete and not self.discrete:
            return np.empty((*self.batch, 0))
        # A discrete stretch ends at its turning point, so a mirror moves that point by one.
        return self._forward_rows(self.base.turning_points() + (self.discrete & (self.scale < 0))[..., None])

    @property
    def tail_indices(self) -> tuple[Floats, Floats]:
        return self._in_order(*self.base.tail_indices)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return self._forward(self.base.draw(rng, shape[: len(shape) - len(self.batch)]))

    # Related laws

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        return affine(self.base, shift + scale * self.shift, scale * self.scale)

    def describe(self) -> str | None:
        name = self.base.describe()
        if name is None:
            return None
        name = f"({name})" if isinstance(self.base, Mixture | Affine) else name
        term = name if abs(self.scale) == 1 else f"{written(abs(self.scale))} * {name}"
        # A bare multiple would read as the weight of a mixture, so the shift is written even when it is 0.
        return f"{written(self.shift)} {'+' if self.scale > 0 else '-'} {term}"

    def to_scipy(self) -> Any:
        if np.any(self.scale < 0) or self.base.discrete != self.discrete:
            return super().to_scipy()
        frozen = self.base.to_scipy()
        count = frozen.dist.numargs
        placement = dict(zip(("loc", "scale"), frozen.args[count:], strict=False)) | frozen.kwds
        stretch = {} if self.discrete else {"scale": self.scale * placement.get("scale", 1.0)}
        return frozen.dist(*frozen.args[:count], loc=self._forward(placement.get("loc", 0.0)), **stretch)
