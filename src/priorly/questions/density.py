"""The density of a quantity at one value."""

import math

import numpy as np

from priorly.distributions.base import Distribution
from priorly.errors import QuestionError
from priorly.inference.points import METHODS
from priorly.numerics.elementwise import quiet
from priorly.questions.sampled import Sampled
from priorly.questions.solution import UNDEFINED, Solution


def density_of(solution: Solution, at: float) -> tuple[float, float]:
    """And its error. For a count, or a law of point masses alone, it is a probability."""
    law, cdf_error, method = solution.spread
    if isinstance(law, Sampled):
        density, noise = law.density(at)
        return float(density[0]), float(noise[0])
    values, probabilities = law.atoms()
    if not law.discrete and (mass := float(probabilities[values == at].sum())):
        if probabilities.sum() < 1 - 1e-9:
            raise QuestionError(f"There is a point mass at {at:g}, which has no density. Ask P(... == {at:g}).")
        return mass, 1e-14 * mass
    value, median = float(np.exp(law.log_density(at))[0]), law.median
    if np.isnan(median).any():
        raise QuestionError(UNDEFINED)
    if not math.isfinite(value):
        return value, 0.0
    gap, typical = float(cdf_error(median)[0]), max(value, float(np.exp(law.log_density(median))[0]))
    error = max(10 * gap, 1e-13, 10 * law.cdf_tolerance) * (value if method == METHODS[0] else typical)
    if method != METHODS[0] and not law.discrete:
        error = max(error, _slope_error(law, at, value, gap))
    if method != METHODS[0] and (summed := solution.density(at)) and summed[1] < error:
        value, error = summed
    return value, error


@quiet
def _slope_error(law: Distribution, x: float, density: float, cdf_error: float) -> float:
    """How far a density may be off if only the cdf is vouched for: by difference quotients, at their best step."""
    low, _, high = law.bulk()[:, 0]
    steps = (high - low) * 0.5 ** np.arange(30)
    slopes = (law.cdf(x + steps) - law.cdf(x - steps)) / (2 * steps)
    # Richardson's extrapolation, whose change from the step before bounds its bias.
    slopes = (4 * slopes[1:] - slopes[:-1]) / 3
    errors = np.abs(slopes[1:] - density) + np.abs(np.diff(slopes)) + cdf_error / steps[2:]
    return float(np.nanmin(errors, initial=np.inf)) if high > low else 0.0
