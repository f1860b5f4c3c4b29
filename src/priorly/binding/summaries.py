"""Data known only by their number, mean and spread, as one or two weighted rows that have those summaries."""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from priorly.algebra.expression import ZERO, Expr, Number, call, head, substitute
from priorly.algebra.separation import Monomial, Terms, assemble, separate
from priorly.binding.outline import SQUARES
from priorly.errors import DataError, ModelError, Place
from priorly.model.conditions import check
from priorly.model.graph import Parameter, data_in, is_known, ranges_in, unknowns_in
from priorly.model.laws import Law
from priorly.tables.rows import HeldRows, Rows
from priorly.tables.symbols import Column


def spelt(key: str, name: str) -> str:
    return f"sum({name}^2)" if key == SQUARES else f"{key}({name})"


def with_sd(given: Mapping[str, float], name: str) -> Mapping[str, float]:
    """The summaries, with the sd that a variance or a sum of squares implies."""
    for key in ("sd", "var", SQUARES):
        if given.get(key, 0) < 0:
            raise DataError(f"{spelt(key, name)} cannot be negative.")
    n, sds = given["n"], {key: given[key] ** power for key, power in (("sd", 1), ("var", 0.5)) if key in given}
    if SQUARES in given and n > 1 and given.keys() & {"sum", "mean"}:
        # As the decimals that were typed, since the difference may lose many digits.
        exact = {key: Fraction(repr(value)) for key, value in given.items()}
        least = exact["sum"] ** 2 / exact["n"] if "sum" in given else exact["n"] * exact["mean"] ** 2
        if exact[SQUARES] < least * (1 - 1e-14):
            raise DataError(
                f"With this n and mean, sum({name}^2) is at least {float(least):.12g}. Check the summaries."
            )
        sds[SQUARES] = math.sqrt(max(exact[SQUARES] - least, Fraction(0)) / (n - 1))
    if sds and not math.isclose(min(sds.values()), max(sds.values()), rel_tol=1e-9):
        raise DataError(f"{' and '.join(spelt(key, name) for key in sds)} disagree. Give only one of them.")
    return {**given, "sd": next(iter(sds.values()))} if sds else given


def summary_rows(
    x: Column, given: Mapping[str, float], law: Law, parameters: Mapping[str, Parameter], place: Place
) -> tuple[Rows, Expr]:
    """Rows that give the same posterior as the data would, and the terms that keep them from giving its evidence."""
    name, n = x.name, given.get("n", 0)
    if n < 1 or not float(n).is_integer():
        raise ModelError(f"Summaries need n({name}), the number of values: a whole number from 1.", place)
    if others := [datum.name for datum in data_in(law.expressions)]:
        raise ModelError(f"{name} is known by summaries, so it cannot meet the rows of {others[0]}.", place)
    mean = given["sum"] / n if "sum" in given else given.get("mean", math.nan)
    if "mean" in given and not math.isclose(mean, given["mean"], rel_tol=1e-9):
        raise DataError(f"sum({name}) / n({name}) is {mean:.12g}, not mean({name}). Give only one of them.", place)
    known = {Fraction(0)} | ({Fraction(1)} if not math.isnan(mean) else set())
    known |= {Fraction(2)} if not math.isnan(mean) and ("sd" in given or n == 1) else set()
    terms, powers = _powers(x, law, parameters)
    present = set(powers.values())
    needed = {powers[m] for m, coefficient in terms.items() if unknowns_in([coefficient, *dict(m)])}
    needed |= set() if all(map(is_known, law.bounds())) else {None}
    if math.isnan(mean) and SQUARES in given and n > 1 and needed <= {0, 2} and not law.discrete:
        mean, known, given = math.sqrt(given[SQUARES] / n), {Fraction(0), Fraction(2)}, {}
    if n > 1 and not needed <= {0, 1, 2}:
        raise ModelError(f"Under {law.name}, no summaries can stand in for the values of {name}. Give them all.", place)
    if not needed <= known or math.isnan(mean):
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
    left_open = ZERO if complete else assemble({m: terms[m] for m in terms if powers[m] not in known})
    if n == 1 or not given.get("sd") or not (complete or 2 in present):
        return centre, left_open
    # Any two values with this mean and spread will do, within the support unless the log density is a polynomial.
    spread, lower = given["sd"] * math.sqrt((n - 1) / n), law.bounds()[0]
    below = spread if complete or not isinstance(lower, Number) else min(spread, (mean - lower.value) / 2) or spread
    above = spread * (spread / below)
    weights = n * np.array([above, below]) / (above + below) if below < spread else np.full(2, n / 2)
    return HeldRows({x: mean + np.array([-below, above])}, 2, weights), left_open


def _powers(x: Column, law: Law, parameters: Mapping[str, Parameter]) -> tuple[Terms, dict[Monomial, Fraction | None]]:
    """The terms of the log density, and the power of x in each: None for another function of x."""

    def multiply_out(node: Expr) -> Expr | None:
        return call("*", node.args[0], node.args[0]) if head(node) == "square" else None

    nothing = HeldRows({}, 1)
    known = ranges_in(parameters, nothing)
    terms = separate(substitute(law.log_density(x), multiply_out), {x}, lambda e: None if is_known(e) else known(e))
    powers = {
        monomial: dict(monomial).get(x, Fraction(0)) if dict(monomial).keys() <= {x} else None for monomial in terms
    }
    return terms, powers
