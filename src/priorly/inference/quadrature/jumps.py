"""Where the log density jumps or bends as one unknown moves, whatever the others are."""

from collections.abc import Sequence

import numpy as np

from priorly.algebra.calculus import kinks, zeros
from priorly.algebra.expression import call
from priorly.inference.log_density import LogDensity
from priorly.model.graph import Unknown, is_known, ranges_in
from priorly.numerics.arrays import Floats

_MOST_JUMPS = 400


def jumps(target: LogDensity, axis: int, centre: float, given: Sequence[float]) -> Floats:
    """The coordinates of those nearest the centre. The rest, and those that move with others, need small steps."""
    t, found = Unknown(target.names[axis]), [np.array(given, dtype=float)]
    for factor in target.collapsed.factors if not target.coupled else ():
        tests = [call("<", restriction.margin, 0) for restriction in factor.restrictions]
        for switch in (switch for expr in [factor.log_density, *tests] for switch in kinks(expr, t)):
            for root in zeros(switch, t, ranges_in(target.collapsed.parameters, factor.rows)) or []:
                if is_known(root):
                    found.append(factor.rows.keys([root])[0])
    u = target.transforms[axis].unconstrain(np.concatenate(found))
    u = np.unique(u[(u > target.lowest[axis]) & (u < target.highest[axis])])
    return np.sort(u[np.argsort(np.abs(u - centre))[:_MOST_JUMPS]])
