"""A joint prior that is given by its formula, normalised by the engines if they find its integral finite."""

from __future__ import annotations

import math
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from priorly.errors import ImproperError, MethodError
from priorly.inference.parts import collapse
from priorly.inference.planner import solve_part
from priorly.inference.points import Part
from priorly.model.graph import Factor, Model
from priorly.model.laws import Improper, Law
from priorly.numerics.arrays import EPSILON

_INTEGRALS: WeakKeyDictionary[Law, tuple[float, float] | None] = WeakKeyDictionary()


def normalised(model: Model) -> Model:
    for law in (factor.law for factor in model.factors):
        if isinstance(law, Improper) and law.joint:
            own = [factor for factor in model.factors if factor.name in law.joint]
            if law not in _INTEGRALS:
                _INTEGRALS[law] = _log_integral(model._replace(factors=tuple(_divided(own, 0.0, 0.0))))
            if (integral := _INTEGRALS[law]) is not None:
                new = {factor.name: factor for factor in _divided(own, *integral)}
                model = model._replace(factors=tuple(new.get(factor.name, factor) for factor in model.factors))
    return model


def _divided(factors: Sequence[Factor], log_integral: float, error: float) -> list[Factor]:
    divided = []
    for factor in factors:
        law, last = factor.law, factor is factors[-1]
        assert isinstance(law, Improper)
        law = law.map(lambda kernel: kernel - log_integral * last)  # noqa: B023
        law.drawn, law.joint, law.error = False, (), error * last
        divided.append(factor._replace(law=law))
    return divided


def _log_integral(prior: Model) -> tuple[float, float] | None:
    """And its error. No sampler is tried, since one may not notice that the integral is infinite."""
    try:
        parts = [
            solve_part(own, "quadrature", np.random.default_rng(0), None)
            for own in collapse(prior, True, "quadrature").parts
        ]
    except (ImproperError, MethodError):
        return None
    return log_evidence_of(parts)


def log_evidence_of(parts: Sequence[Part]) -> tuple[float, float]:
    """And its error, with rounding."""
    error = sum(part.error + 8 * EPSILON * abs(part.log_evidence) for part in parts)
    return math.fsum(part.log_evidence for part in parts), error
