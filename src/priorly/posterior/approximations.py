"""What the jitter and the grid of a Gaussian process cost, beside the posterior sd of the process itself.

The grid leaves out a part of the process, and a posterior mean moves by no more than about the sd of that. The jitter
is independent from knot to knot, so it only adds to variances.
"""

from collections.abc import Callable, Sequence

import numpy as np

from priorly.errors import MethodError
from priorly.inference.points import Part
from priorly.model.cells import CellValues, Values
from priorly.model.covariances import JITTER
from priorly.model.graph import Factor, Model
from priorly.model.process import Knots, Process, grid_error

_DRAWS = 100
_WORST_ERROR = 0.03
"""In sds. It is about that of a sampler."""


def with_errors_of_processes(
    parts: Sequence[Part], model: Model, draw: Callable[[int, np.random.Generator], Values], seed: int
) -> list[Part]:
    draws, found = draw(_DRAWS, np.random.default_rng(seed)), list(parts)
    for factor in model.factors:
        if isinstance(factor.law, Process):
            knots = factor.law.knots
            at = next(at for at, part in enumerate(found) if knots.name in part.collapsed.parameters)
            part, (of_jitter, of_grid) = found[at], _errors(factor, knots, draws)
            part.points.error += (error := of_jitter + of_grid)
            notes = [*part.notes, *[_note(factor.name, knots, error)] * knots.is_grid]
            found[at] = part._replace(error=part.error + len(knots.points) * of_jitter + of_grid, notes=notes)
    return found


def _errors(factor: Factor, knots: Knots, draws: Values) -> tuple[float, float]:
    arguments = np.hstack(np.broadcast_arrays(*CellValues({}).evaluate_all(knots.arguments, draws)))
    ratio = float(np.median(knots.covariance.sd(arguments)) / draws[knots.name].std(axis=0).min())
    if not (of_jitter := JITTER * ratio**2) < _WORST_ERROR:
        raise MethodError(
            f"The data fix {factor.name} to within {1 / ratio:.0e} of its prior sd, which is beyond the digits of its "
            "covariance. Keep the noise from vanishing, or take a large level out into the mean.",
            factor.place,
        )
    missed = grid_error(knots.covariance, arguments, _spacing(knots)) if knots.is_grid else np.zeros(1)
    if not (error := ratio * float(np.square(missed).mean()) ** 0.5) < _WORST_ERROR:
        raise MethodError(
            f"{factor.name} has too many distinct inputs for a knot at each, and is too rough for a grid of "
            f"{len(knots.points)}: that would cost {error:.1g} sd. Round the input to fewer values, take a smoother "
            "covariance, or use a latent series or a Spline.",
            factor.place,
        )
    return of_jitter, error


def _spacing(knots: Knots) -> float:
    return float(knots.points[1, 0] - knots.points[0, 0])


def _note(name: str, knots: Knots, error: float) -> str:
    return (
        f"{name} is interpolated between {len(knots.points)} knots, {_spacing(knots):.3g} apart, and shows nothing "
        f"finer. That adds {error:.1g} sd to the errors."
    )
