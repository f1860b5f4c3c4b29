"""Families that keep their name when they are stretched, or shifted too."""

from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.domain import REAL
from priorly.distributions.family import Family, information_of_location, information_of_scale, only_stretches
from priorly.numerics.arrays import Floats, Value


class Scaled(Family):
    """A family of positive numbers whose last parameter is a scale."""

    scale: Floats

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        return type(self)(*self.arguments[:-1], self.scale * scale) if only_stretches(shift, scale) else None


class LocationScale(Family):
    """A family on the whole line whose last two parameters are its mode and a scale."""

    log_information: ClassVar[Mapping[str, Callable[..., Value]]] = {
        "location": information_of_location,
        "scale": information_of_scale(-1),
    }
    support = REAL
    symmetric: ClassVar[bool] = False

    location: Floats
    scale: Floats

    def _turning_point(self) -> Value:
        return self.location

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        if not (self.symmetric or np.all(scale > 0)):
            return None
        return type(self)(*self.arguments[:-2], shift + scale * self.location, np.abs(scale) * self.scale)
