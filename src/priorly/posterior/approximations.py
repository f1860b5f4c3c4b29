"""What the jitter and the grid of a Gaussian process cost, beside the posterior sd of the process itself.

The grid leaves out a part of the process, and a posterior mean moves by no more than about the size of that: its sd
under the prior, times how much rougher the data make the process than its prior would. The jitter is independent from
knot to knot, so it only adds to variances.
"""

from collections.abc import Callable, Sequence

import numpy as np

from priorly.algebra.expression import Call
from priorly.errors import MethodError
from priorly.inference.points import Part
from priorly.model.cells import CellValues, Values, in_blocks
from priorly.model.covariances import JITTER
from priorly.model.graph import Factor, Model
from priorly.model.process import Process, grid_error
from priorly.numerics.arrays import EPSILON
from priorly.numerics.threads import sharing_the_cores

_DRAWS = 60
_WORST_ERROR = 0.03
"""In sds. It is about that of a sampler."""


@sharing_the_cores()
def with_errors_of_processes(
    parts: Sequence[Part], model: Model, draw: Callable[[int, np.random.Generator], Values], seed: int
) -> list[Part]:
    draws, found = draw(_DRAWS, np.random.default_rng(seed)), list(parts)
    for factor in model.factors:
        if isinstance(law := factor.law, Process):
            at = next(at for at, part in enumerate(found) if law.knots.name in part.collapsed.parameters)
            found[at] = _counted(found[at], factor, law, draws)
    return found


def _counted(part: Part, factor: Factor, law: Process, draws: Values) -> Part:
    knots, cells, size = law.knots, CellValues({}), len(law.knots.points)
    arguments = np.hstack(np.broadcast_arrays(*cells.evaluate_all(law.arguments, draws)))
    prior_sd = float(np.median(knots.covariance.sd(arguments)))
    ratio = prior_sd / max(float(draws[knots.name].std(axis=0).min()), EPSILON * prior_sd)
    if not (of_jitter := JITTER * ratio**2) < _WORST_ERROR:
        raise MethodError(
            f"The data fix {factor.name} to within {1 / ratio:.0e} of its prior sd, which is beyond the digits of its "
            "covariance. Keep the noise from vanishing, or take a large level out into the mean.",
            factor.place,
        )
    of_grid, roughness, notes = 0.0, 1.0, list(part.notes)
    if knots.is_grid:
        norms = in_blocks(lambda some: cells.evaluate(Call(knots.norm, law.expressions), some)[:, 0], draws, size**2)
        roughness = (1 + max(float(np.square(norms).mean()) - size, 0)) ** 0.5
        spacing = float(knots.points[1, 0] - knots.points[0, 0])
        of_grid = ratio * roughness * float(np.square(grid_error(knots.covariance, arguments, spacing)).mean()) ** 0.5
        if not of_grid < _WORST_ERROR:
            raise MethodError(
                f"{factor.name} has too many distinct inputs for a knot at each, and is too rough for a grid of "
                f"{size}: that would cost {of_grid:.1g} sd. Round the input to fewer values, take a smoother "
                "covariance, or use a latent series or a Spline.",
                factor.place,
            )
        notes.append(
            f"{factor.name} is interpolated between {size} knots, {spacing:.3g} apart, and shows nothing finer. "
            f"That adds {of_grid:.1g} sd to the errors."
        )
    part.points.error += of_jitter + of_grid
    return part._replace(error=part.error + size * of_jitter + roughness * of_grid, notes=notes)
