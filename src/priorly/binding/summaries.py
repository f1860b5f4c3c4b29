"""Data known only by n, sum, mean and sd, as one or two weighted rows that have those summaries."""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from priorly.algebra.expression import Expr, Number, call, head, substitute
from priorly.algebra.separation import separate
from priorly.errors import DataError, ModelError, Place
from priorly.model.conditions import check
from priorly.model.graph import Parameter, data_in, is_known, ranges_in, unknowns_in
from priorly.model.laws import Law
from priorly.tables.rows import HeldRows, Rows
from priorly.tables.symbols import Column


def summary_rows(
    x: Column, given: Mapping[str, float], law: Law, parameters: Mapping[str, Parameter], place: Place
) -> tuple[Rows, bool]:
    """Rows that give the same posterior as the data would, and whether they give the same evidence too."""
    name, n = x.name, given.get("n", 0)
    if n < 1 or not float(n).is_integer():
        raise ModelError(f"Summaries need n({name}), the number of values: a whole number from 1.", place)
    if others := [datum.name for datum in data_in(law.expressions)]:
        raise ModelError(f"{name} is known by summaries, so it cannot meet the rows of {others[0]}.", place)
    mean = given["sum"] / n if "sum" in given else given.get("mean", math.nan)
    if "mean" in given and not math.isclose(mean, given["mean"], rel_tol=1e-9):
        raise DataError(f"sum({name}) / n({name}) is {mean:.12g}, not mean({name}). Give only one of them.", place)
    if given.get("sd", 0) < 0:
        raise DataError(f"sd({name}) cannot be negative.", place)
    known = {Fraction(0)} | ({Fraction(1)} if not math.isnan(mean) else set())
    known |= {Fraction(2)} if not math.isnan(mean) and ("sd" in given or n == 1) else set()
    needed, present = _powers(x, law, parameters)
    if n > 1 and not needed <= {0, 1, 2}:
        raise ModelError(f"Under {law.name}, no summaries can stand in for the values of {name}. Give them all.", place)
    if not (needed <= known and 1 in known):
        wanted = f"n({name}) and mean({name})" if 2 not in needed else f"n({name}), mean({name}) and sd({name})"
        if n > 1 or 1 not in known:
            raise ModelError(f"These summaries do not determine the posterior. Give {wanted}.", place)
    centre = HeldRows({x: np.array([mean])}, 1, np.array([float(n)]))
    for condition in law.support(x):
        if not condition.domain.integer:
            check(condition, centre, parameters, place, f"The mean of {name}")
        elif ("sum" in given or n == 1) and not float(total := given.get("sum", mean)).is_integer():
            raise DataError(f"{name} holds counts, so its sum cannot be {total:.15g}.", place)
    complete = n == 1 or present <= known
    if n == 1 or not given.get("sd") or not (complete or 2 in present):
        return centre, complete
    # Any two values with this mean and spread will do, within the support unless the log density is a polynomial.
    spread, lower = given["sd"] * math.sqrt((n - 1) / n), law.bounds()[0]
    below = spread if complete or not isinstance(lower, Number) else min(spread, (mean - lower.value) / 2) or spread
    above = spread * (spread / below)
    weights = n * np.array([above, below]) / (above + below) if below < spread else np.full(2, n / 2)
    return HeldRows({x: mean + np.array([-below, above])}, 2, weights), complete


def _powers(x: Column, law: Law, parameters: Mapping[str, Parameter]) -> tuple[set[object], set[object]]:
    """The powers of x in the log density that meet an unknown, and all of them. Another function of x is None."""

    def multiply_out(node: Expr) -> Expr | None:
        return call("*", node.args[0], node.args[0]) if head(node) == "square" else None

    nothing = HeldRows({}, 1)
    known = ranges_in(parameters, nothing)
    terms = separate(substitute(law.log_density(x), multiply_out), {x}, lambda e: None if is_known(e) else known(e))
    powers = {
        monomial: dict(monomial).get(x, Fraction(0)) if dict(monomial).keys() <= {x} else None for monomial in terms
    }
    needed: set[object] = {powers[m] for m, coefficient in terms.items() if unknowns_in([coefficient, *dict(m)])}
    if not all(map(is_known, law.bounds())):
        needed.add(None)
    return needed, set(powers.values())
