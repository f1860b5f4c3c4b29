"""Whether a likelihood that is log-concave in a linear predictor falls in every direction of its coefficients.

Each row's term falls on one side of its predictor or on both. The likelihood fails to fall only along a direction d
with x·d >= 0 in every row that falls to the left, and x·d <= 0 in every row that falls to the right, which a linear
program finds (Albert and Anderson 1984; Konis 2007). If there is none, a concave log falls at least linearly, so the
posterior is proper under flat priors, and has all its moments under heavy-tailed ones.
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import add, substitute
from priorly.algebra.forms import extract_forms
from priorly.elimination.collapse import Collapsed
from priorly.errors import DataError
from priorly.inference.structure import is_concave, ranges_of
from priorly.model.cells import CellValues, keys_of
from priorly.model.graph import Factor, Unknown, is_known
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import quiet

_FAR = 1e50
"""A predictor at which a concave term that falls at all is below minus its square root."""
_RANK = 1e-12
"""A singular value below this share of the largest is rounding. Squares of raw years come to about 1e-7."""
_MOST_ENTRIES = 20_000_000
_FIRST_ROWS = 30
"""For each coefficient. If so few rows allow no direction, neither do all."""


class Design(NamedTuple):
    """`rows` has those that fall on one side, with the sign that makes it the left; `level` those that fall on both."""

    names: list[str]
    """By coefficient."""
    rows: Floats
    level: Floats

    def direction(self, free: Booleans) -> Floats | None:
        """One along which the likelihood does not fall, in the `free` coefficients, each in units of its column."""
        if not free.any():
            return None
        rows, level = self.rows[:, free], self.level[:, free]
        units = np.abs(np.vstack([rows, level])).max(axis=0, initial=0)
        units[units == 0] = 1.0
        if not (basis := _null_space(level / units)).size:
            return None
        rows = rows / units @ basis
        if (
            _one_sided(rows[:: len(rows) // (_FIRST_ROWS * len(units)) + 1]) is None
            or (found := _one_sided(rows)) is None
        ):
            return None
        direction = np.zeros(len(free))
        direction[free] = basis @ found
        return direction


def _null_space(matrix: Floats) -> Floats:
    padded = np.vstack([matrix, np.zeros((matrix.shape[1],) * 2)])
    _, sizes, directions = np.linalg.svd(padded, full_matrices=False)
    return np.asarray(directions[sizes <= _RANK * max(sizes.max(), 1.0)].T)


def _one_sided(rows: Floats) -> Floats | None:
    """A direction d with rows @ d >= 0."""
    if (unseen := _null_space(rows)).size:
        return unseen[:, 0]
    from scipy.optimize import linprog

    q, r = np.linalg.qr(rows)
    q = q[np.abs(q).max(axis=1) > 0]
    q /= np.linalg.norm(q, axis=1, keepdims=True)
    best = np.asarray(linprog(-q.sum(axis=0), A_ub=-q, b_ub=np.zeros(len(q)), bounds=(-1, 1)).x)
    # The optimum is 0, or else lies on the surface of the box.
    return np.asarray(np.linalg.solve(r, best)) if np.abs(best).max() > 0.5 else None


@quiet
def design_of(collapsed: Collapsed) -> Design | None:
    """If all the unknowns are coefficients, each with a prior that is flat or depends on nothing."""
    parameters, free = collapsed.parameters, collapsed.free
    names = [name for name in free for _ in range(parameters[name].size)]
    plain = all(parameters[name].range == (-np.inf, np.inf) and not parameters[name].discrete for name in free)
    priors = all(collapsed.prior(name).law.name == "Flat" or collapsed.known_prior(name) for name in free)
    if not (plain and priors) or any(step.given for step in collapsed.steps) or collapsed.violations:
        return None
    edges = np.cumsum([parameters[name].size for name in free])[:-1]
    units = dict(zip(free, np.split(np.eye(len(names)), edges, axis=1), strict=True))
    parts = []
    for factor in (factor for factor in collapsed.factors if factor.observed):
        with suppress(DataError):  # A saved fit may lack the rows.
            parts.append(_sides(collapsed, factor, units))
            continue
        return None
    if not (found := [part for part in parts if part is not None]) or len(found) < len(parts):
        return None
    x, left, right = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
    return Design(names, (x * np.where(left, 1, -1)[:, None])[left != right], x[left & right])


def _sides(collapsed: Collapsed, factor: Factor, units: dict[str, Floats]) -> tuple[Floats, Booleans, Booleans] | None:
    """By distinct row: its predictors, and whether its term falls to the left and to the right."""
    own, law = set(factor.symbols), factor.law
    arguments, forms = extract_forms(law.expressions, own, is_known)
    if len(forms) != 1 or not {u.name for u in own} <= set(units):
        return None
    if not is_concave(factor.log_density, units, ranges_of(collapsed, factor)):
        return None
    ((placeholder, form),) = forms.items()
    predictor = add(*(slope * symbol for symbol, slope in form.slopes))
    arguments = [substitute(argument, {placeholder: Unknown("predictor")}) for argument in arguments]
    term = law.map(dict(zip(law.expressions, arguments, strict=True)).__getitem__).traced(factor.targets)
    keys = keys_of([term, predictor])
    columns = factor.rows.keys(keys)
    size, count = len(next(iter(units.values()))), len(columns[0]) if keys else 1
    if size * count > _MOST_ENTRIES:
        return None
    cells = CellValues(dict(zip(keys, columns, strict=True)))
    far = np.broadcast_to(cells.evaluate(term, {"predictor": np.array([[-_FAR], [_FAR]])}), (2, count))
    left, right = far < -(_FAR**0.5)
    x = np.broadcast_to(cells.evaluate(predictor, units), (size, count)).T
    return None if np.isnan(far).any() or (far > _FAR**0.5).any() else (x, left, right)
