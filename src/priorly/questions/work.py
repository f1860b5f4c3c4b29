"""The budget of a summary or a question, and what its steps cost.

Work is estimated from counts, never from the clock, so the same input gives the same digits. Its unit is one Normal
density within a large array. One cell of a step, at one point, costs about the same.
"""

from priorly.distributions.base import Distribution
from priorly.distributions.family import Family
from priorly.distributions.normal import Normal
from priorly.distributions.truncated import Truncated
from priorly.inference.work import SECOND
from priorly.questions.moments import Numerical

UNIT = 5
"""In the planner's operations."""
BUDGET = 0.3 * SECOND / UNIT
"""For one question or quantity."""
FIRST_ATTEMPT = 4
"""Budgets that the crudest integral may take, since it has several digits more than draws have."""

DRAW = 15
"""Drawing one variable, with its share of sorting the result."""
ELEMENT = 0.2
"""One operation on one number of an array."""
ALGEBRA = 10
"""Putting one variable into a sum of several."""
FORMULA = 10
"""The moments of a law, in closed form."""
ROOT = 300
"""A probability of a function of one variable, which solves for that variable."""
SHORT, SCAN = 20, 20
"""Where no formula gives that solution, a scan for it costs so many roots for each so many terms of the function."""
LONG = 200
"""Terms, as of a sum of squares over the rows, which is scanned whatever its form."""
QUADRATURE = 40_000
"""An integral over one variable."""
JUMPS = 1_000
"""The factor by which an integrand with a jump at each value of a count multiplies the panels."""

QUERY, SYMBOL = 1_000_000, 100_000
"""Writing a quantity in variables and reducing it; and more for each of its symbols."""

TABLE = 50
"""Densities in the coarsest table of a law."""
SEARCH = 400
"""Probabilities and densities in a search for a law's quantiles and its HPD region."""
LEAST_SEARCH = BUDGET / 12
"""What so many calls cost, however few the groups."""

FEWEST_DRAWS, MOST_DRAWS = 1_000, 400_000
_MOST_JOINT_DRAWS = 20_000
FEWEST_POINTS = 320
"""Of draws at which a quantity has its exact law. They are then as good as many times more that are drawn from it."""


def cost_of(law: Distribution) -> float:
    """Of one density. A formula with a logarithm or two costs a few units, and log-gammas or a table many more."""
    if isinstance(law, Numerical):
        return law.cost
    return 1 if isinstance(law, Normal) else 3 if isinstance(law, Family) and not law.discrete else 10


def moment_cost_of(law: Distribution) -> float:
    if isinstance(law, Truncated) and not isinstance(law.base, Normal):
        return ROOT
    return law.moment_cost if isinstance(law, Numerical) else FORMULA


def joint_draws(each: float) -> int:
    """How many draws of all the unknowns are afforded, at this work for each. They serve many quantities."""
    return int(min(max(FIRST_ATTEMPT * BUDGET / each, FEWEST_DRAWS), _MOST_JOINT_DRAWS))


def error_of_draws(count: int, of_cdf: bool) -> float:
    """Two standard errors of a mean, in sds; or one of a probability near 0.07, about where an interval ends."""
    return float((0.25 if of_cdf else 2) / count**0.5)


class NoIntegral(Exception):
    """A quantity has too many variables, or costs too much to integrate, so it is simulated."""
