"""Starting values, for models in which a target's own choice may have no density."""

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
from priorly.numerics.elementwise import quiet
from priorly.tables.rows import HeldRows

_ROUNDS, _MOST_MOVES = 40, 40
"""The moves of a round are tried as one array, since a quantile costs far more by the call than by the value."""
_CELLS, _FEWEST_MOVES = 1_000_000, 400
"""Moves × rows in a round; and the moves in all, however many the rows."""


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
    names = [name for factor, _ in cells for name in factor.defines]
    rows = sum(len(factor.rows.times()) for factor, _ in cells if isinstance(factor.rows, HeldRows))
    moves = int(np.clip(_CELLS / max(rows, 1), 2, _MOST_MOVES))
    rng, best = np.random.default_rng(0), np.zeros(len(names))
    rounds = max(_ROUNDS, _FEWEST_MOVES // moves)
    for turn in range(rounds + 4 * len(names)):
        # Each move is of about half the unknowns, by a length of its own. The first is none, so no round loses ground.
        lengths = 10 ** rng.uniform(-2.5, 0.7, (moves, 1)) * (np.arange(moves) > 0)[:, None]
        steps = lengths * rng.normal(size=(moves, len(names))) * rng.integers(2, size=(moves, len(names)))
        # If that has left rows without density, one unknown moves at a time, which cannot spoil what the others found.
        scores = best + steps * (turn < rounds or np.eye(len(names))[rng.integers(len(names), size=moves)])
        failures, logs, values = _try(cells, dict(zip(names, scores.T, strict=True)), moves)
        at = np.lexsort((-logs + np.square(scores).sum(axis=1) / 2, failures))[0]
        best = scores[at]
        if turn + 1 >= rounds and not failures[at]:
            return {name: own[at] for name, own in values.items()}
    return {}


@quiet
def _try(
    cells: Sequence[tuple[Factor, CellValues]], scores: Mapping[str, Floats], moves: int
) -> tuple[Floats, Floats, dict[str, Floats]]:
    """At each of some normal scores: the count of rows without density, the others' log likelihood, and the values."""
    values: dict[str, Floats] = {}
    failures, logs = np.zeros((2, moves))
    for factor, own in cells:
        assert isinstance(factor.rows, HeldRows)
        value, times = partial(own.evaluate, values=values), factor.rows.times()
        for name in factor.defines:
            levels = special.ndtr(scores[name])[:, None]
            if factor.law.proper:
                drawn = factor.law.realise(value).quantile(levels)
            else:
                drawn = _spread(levels, *map(value, factor.law.bounds()))
            values[name] = np.broadcast_to(drawn, (moves, len(times))).copy()
        density = np.broadcast_to(value(factor.log_density), (moves, len(times)))
        valid = np.isfinite(density)
        for margin, strict in factor.restrictions:
            valid &= value(margin) > 0 if strict else value(margin) >= 0
        failures += (~valid).sum(axis=1)
        logs += np.where(valid, density, 0) @ times if factor.observed else 0
    return failures, logs, values


def _spread(levels: Floats, lower: Floats, upper: Floats) -> Floats:
    """Points of a range, however wide, for levels between 0 and 1."""
    far = np.exp(40 * (levels - 0.5))
    ends = [np.isfinite(upper - lower), np.isfinite(lower), np.isfinite(upper)]
    return np.select(ends, [lower + levels * (upper - lower), lower + far, upper - far], far - 1 / far)
