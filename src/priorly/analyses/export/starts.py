"""Starting values, for models in which a target's own choice may have no density."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from scipy import special

from priorly.analyses.rows import cells_at
from priorly.model.built_laws import Bounded, Censored
from priorly.model.cells import CellValues
from priorly.model.graph import Factor, Model
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats
from priorly.tables.rows import HeldRows

_TRIES = 400


def starting_values(model: Model) -> dict[str, Floats]:
    """By unknown and group. A seeded random search over the quantiles of the priors; parts of vectors are left out."""
    if not any(f.restrictions or isinstance(f.law, Censored | Bounded) for f in model.factors):
        return {}
    left_out: set[str] = set()
    cells = []
    for factor in model.factors:
        if left_out.intersection(factor.unknowns) or (isinstance(factor.law, VectorLaw) and not factor.observed):
            left_out.update(factor.defines)
        else:
            cells.append((factor, cells_at(factor)))
    rng = np.random.default_rng(0)
    scores = {name: 0.0 for factor, _ in cells for name in factor.defines}
    with np.errstate(all="ignore"):
        best, values = _try(cells, scores)
        for _ in range(_TRIES):
            step: float = 10 ** rng.uniform(-2.5, 0.7)
            moved = {name: z + step * rng.normal() * int(rng.integers(2)) for name, z in scores.items()}
            if (tried := _try(cells, moved))[0] >= best:
                (best, values), scores = tried, moved
    return {name: own[0] for name, own in values.items()} if best[0] == 0 else {}


def _try(
    cells: Sequence[tuple[Factor, CellValues]], scores: Mapping[str, float]
) -> tuple[tuple[float, float], dict[str, Floats]]:
    """Minus the count of rows without density, and the log posterior of the normal scores; and the values."""
    values: dict[str, Floats] = {}
    failures, total = 0, -sum(z * z for z in scores.values()) / 2
    for factor, own in cells:
        assert isinstance(factor.rows, HeldRows)
        value, times = partial(own.evaluate, values=values), factor.rows.times()
        for name in factor.defines:
            level = float(special.ndtr(scores[name]))
            if factor.law.proper:
                drawn: Floats | float = factor.law.realise(value).quantile(level)
            else:
                drawn = _spread(level, *(float(value(end)[0, 0]) for end in factor.law.bounds()))
            values[name] = np.full((1, len(times)), drawn)
        density = np.broadcast_to(value(factor.log_density)[0], times.shape)
        valid = np.isfinite(density)
        for margin, strict in factor.restrictions:
            valid &= value(margin)[0] > 0 if strict else value(margin)[0] >= 0
        failures += int((~valid).sum())
        total += float((density * times)[valid].sum()) if factor.observed else 0
    return (-failures, total), values


def _spread(level: float, lower: float, upper: float) -> float:
    """A point of a range, however wide, for a level between 0 and 1."""
    if math.isfinite(upper - lower):
        return lower + level * (upper - lower)
    far = math.exp(40 * (level - 0.5))
    return lower + far if math.isfinite(lower) else upper - far if math.isfinite(upper) else far - 1 / far
