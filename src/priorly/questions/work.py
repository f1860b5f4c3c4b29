"""The budget of a summary or a question, and what its steps cost.

Work is estimated from counts, never from the clock, so the same input gives the same digits. Its unit is one Normal
density within a large array. One cell of a step, at one point, costs about the same.
"""

from priorly.algebra.calculus import kinks, zeros
from priorly.algebra.expression import Expr, Symbol
from priorly.algebra.ranges import Ranges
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
SCAN, SCANNED_TERM = 1_000, 150
"""Searching for the zeros of a function that no formula solves; and more for each of its terms."""
NODES = 130
"""Of an integral over one variable. Each takes a quantile, which costs as much as a root."""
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


def integral(expr: Expr, variable: Symbol, ranges: Ranges, of_tail: bool, has_formula: bool) -> float:
    """Of a moment, or a tail probability, over one variable.

    The range is cut at the kinks, and for a tail where the function crosses a level. Each piece has a formula or nodes.
    """
    switches = [*kinks(expr, variable), *[expr - Symbol("at")] * of_tail]
    scanned = [own for own in switches if variable in own.symbols and zeros(own, variable, ranges) is None]
    return ROOT * (1 if has_formula else NODES) + sum(SCAN + SCANNED_TERM * own.size for own in scanned)


def error_of_draws(count: int, of_cdf: bool) -> float:
    """Two standard errors of a mean, in sds; or one of a probability near 0.07, about where an interval ends."""
    return float((0.25 if of_cdf else 2) / count**0.5)


class NoIntegral(Exception):
    """A quantity has too many variables, or costs too much to integrate, so it is simulated."""
