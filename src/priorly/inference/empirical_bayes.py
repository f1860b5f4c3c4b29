"""Unknowns that are `Estimated()`: set by maximum marginal likelihood, and then held fixed."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined, trial_point
from priorly.errors import MethodError
from priorly.inference.maximum import maximise
from priorly.inference.points import Part
from priorly.model.cells import Values
from priorly.model.graph import is_known
from priorly.numerics.arrays import Floats
from priorly.numerics.logarithms import log_sum
from priorly.wording import listing

MAX_FITTED = 30
_ROUNDS = 30


def solve(collapsed: Collapsed, names: list[str], engine: Callable[[Collapsed], Part]) -> Part:
    """`engine` integrates whatever else stays. Its points at one estimate serve to find the next, until they agree."""
    if len(names) > MAX_FITTED or any(collapsed.parameters[name].plate is not None for name in names):
        raise Declined(f"at most {MAX_FITTED} unknowns can be Estimated()")
    rest = [name for name in collapsed.staying if name not in names]
    values = trial_point(names, collapsed.parameters)
    for _ in range(_ROUNDS):
        objective = partial(_reweighted, collapsed, engine(collapsed.at(values))) if rest else collapsed.log_density
        best = maximise(collapsed, names, objective)
        with np.errstate(all="ignore"):
            moves = [
                abs(best.values[name] - values[name]) / error
                for name, error in zip(names, best.standard_errors, strict=True)
            ]
        values = best.values
        if not rest or np.max(moves) < 1e-5 or (best.runaway and np.max(moves) < 1):
            break
    if best.runaway:
        raise _on_boundary(collapsed, *best.runaway)
    if rest and not np.max(moves) < 1e-5:
        raise Declined(f"the estimates of {listing(names)} do not settle; give them priors")
    estimates = [
        (name, float(values[name][0, 0]), float(error)) for name, error in zip(names, best.standard_errors, strict=True)
    ]
    note = (
        f"The prior was fitted to these data (empirical Bayes). The intervals leave out the uncertainty in "
        f"{listing(names)}, so they are too narrow when groups are few."
    )
    part = engine(collapsed.at(values))
    return part._replace(estimates=estimates, notes=[note, *part.notes], error=max(part.error, 1e-6))


def _reweighted(collapsed: Collapsed, part: Part, values: Values) -> Floats:
    """The log marginal likelihood at other values of the fitted unknowns, from the points of a posterior at one."""
    points, count = part.points, len(next(iter(values.values())))
    both = {
        name: np.tile(np.broadcast_to(value, (len(points), 1)), (count, 1)) for name, value in points.values.items()
    }
    both |= {name: np.repeat(value, len(points), axis=0) for name, value in values.items()}
    change = collapsed.log_density(both).reshape(count, -1) - collapsed.log_density(points.values)
    return log_sum(change + np.log(points.weights), axis=1)


def _round(value: float) -> str:
    return f"{float(f'{value:.1g}'):g}"


def _on_boundary(collapsed: Collapsed, name: str, side: int) -> MethodError:
    lower, upper = collapsed.parameters[name].range
    observed = next(factor for factor in collapsed.factors if factor.observed and is_known(factor.targets[0]))
    values = observed.rows.landmarks(observed.targets[0])
    spread = 0.0 if observed.law.discrete else float(values.std())
    if math.isfinite(upper - lower):
        prior = f"Uniform({lower:g}, {upper:g})"
    elif lower == 0:
        prior = f"HalfCauchy({_round(spread or 1)})" if side == 0 or spread else "LogNormal(0, 3)"
    else:
        prior = f"Normal({_round(values.mean() if spread else 0)}, {_round(10 * spread or 10)})"
    return MethodError(
        f"The marginal likelihood does not fall as {name} goes to {(lower, upper)[side]:g}, so its estimate would "
        "lie on that boundary (as when groups show no spread, or all counts are zero), and the intervals would be far "
        f"too narrow. Give it, and any unknown tied to it, a prior in place of Estimated(): {name} ~ {prior}",
        next(factor.place for factor in collapsed.factors if name in factor.defines),
    )
