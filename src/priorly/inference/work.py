"""What a method would cost, from counts alone, so that the same input always gets the same method.

Work is counted in operations, of which a core does about a billion a second.
"""

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined

SECOND = 1e9
MOST_SOLVED = 16
"""Unknowns beside differential equations, up to which a search can afford its Hessians by differences."""
_PER_POINT = 500
"""To place a node or a draw, weigh it and keep it."""
_PER_TERM = 20
"""For one term of a sum over rows, which usually takes a logarithm or an exponential."""
_PER_ENTRY = 7
"""For one cell of an exact step, which takes only arithmetic."""


class Deferred(Declined):
    """A method may apply, but would take too long to come before the others."""


def work_per_point(collapsed: Collapsed, evaluations: float = 1) -> float:
    """Of a point at which the density is evaluated so many times, as it is for each value of a discrete unknown."""
    entries = min(sum(step.cells for step in collapsed.steps), collapsed.cells)
    return _PER_POINT + evaluations * (
        collapsed.solving + _PER_ENTRY * entries + _PER_TERM * (collapsed.cells - entries)
    )
