"""Models compare only if they give densities to the same values."""

from collections.abc import Sequence

from priorly.algebra.expression import ZERO, Expr, add, call
from priorly.errors import ModelError
from priorly.model.built_laws import Censored, Mixed
from priorly.model.graph import Factor
from priorly.posterior.posterior import Posterior
from priorly.tables.neighbours import Lag
from priorly.tables.rows import Rows
from priorly.tables.symbols import Level
from priorly.wording import listing


def refuse_unlike(posteriors: Sequence[Posterior]) -> None:
    if len(posteriors) < 2:
        raise ModelError("Give two or more models to compare.")
    for number, posterior in enumerate(posteriors, 1):
        if not any(factor.observed for factor in posterior.model.factors):
            raise ModelError(f"Model {number} observes nothing. Type its values in, or give a table with --data.")
    for number, posterior in enumerate(posteriors[1:], 2):
        _refuse_other_data(posteriors[0], posterior, number)


def _measure(factor: Factor) -> tuple[object, ...]:
    """What the density is a density of: counts or lengths, and in which rows it is a probability instead."""
    law, rows = factor.law, factor.rows
    base, right, left = (law.base, law.right, law.left) if isinstance(law, Censored) else (law, ZERO, ZERO)
    on_points = base.on_point(factor.targets[0]) if isinstance(base, Mixed) and base.atomic else ZERO
    counted = law.discrete or rows.totals([], on_points)[0] == rows.count
    tests = [call("!=", test, 0) for test in (right, left, ZERO if counted else on_points)]
    if isinstance(law, Censored) and law.upper and rows.totals([], between := law.between(*factor.targets))[0]:
        return counted, *map(rows.digest, [*tests, call("where", between, law.upper, factor.targets[0])])
    return counted, *(rows.digest(test) if rows.totals([], test)[0] else None for test in tests)


def _digest(target: Expr, rows: Rows) -> tuple[object, ...]:
    """Of the observed values; labels count by their text, and not by their place in a model's list."""
    level = target.args[0] if target.args else None
    if not isinstance(level, Level):
        return (rows.digest(target),)
    present = sorted((level.plate.levels[int(at)], at) for at in rows.keys([level])[0])
    rank = add(*(k * call("==", level, at) for k, (_, at) in enumerate(present, 1)))
    return rows.digest(rank), *(label for label, _ in present)


def _observations(posterior: Posterior) -> dict[str, tuple[Factor, object]]:
    """Each observed quantity by name, with a digest of its values."""
    found: dict[str, tuple[Factor, object]] = {}
    for factor in (factor for factor in posterior.model.factors if factor.observed):
        for target in factor.targets:
            name = getattr(target, "name", "") if not target.args and not hasattr(target, "label") else ""
            found[(name or factor.name.replace(" ", "")).casefold()] = factor, _digest(target, factor.rows)
    return found


def _remedy(first: Factor, other: Factor, number: int) -> str:
    for whose, ours, theirs in ((1, first, other), (number, other, first)):
        lags = [own for own in theirs.data if isinstance(own, Lag) and own not in ours.data]
        if lags and theirs.rows.count < ours.rows.count:
            terms = " + ".join(f"zero * {lag.name}" for lag in lags)
            return f"a lag skips the rows that lack it, so give model {whose} the term {terms}, with zero ~ Point(0)"
    return "remove rows with an empty cell that only one needs"


def _refuse_other_data(first: Posterior, other: Posterior, number: int) -> None:
    ours, theirs = _observations(first), _observations(other)
    if ours.keys() != theirs.keys():
        raise ModelError(
            f"Model 1 observes {listing(list(ours))}, but model {number} observes {listing(list(theirs))}. Evidences "
            "compare only on the same quantities: in place of log(y) ~ Normal, write y ~ LogNormal."
        )
    for name, (factor, digest) in ours.items():
        rival, rival_digest = theirs[name]
        if factor.rows.count != rival.rows.count or digest != rival_digest:
            raise ModelError(
                f"Models 1 and {number} observe different rows or values of {name} ({factor.rows.count:.0f} and "
                f"{rival.rows.count:.0f} rows). Give both the same; {_remedy(factor, rival, number)}."
            )
        if _measure(factor) != _measure(rival):
            raise ModelError(
                f"Of models 1 and {number}, one gives some values of {name} a probability and the other a density "
                "(as for counts, censored values or point masses). Those cannot be compared: treat them alike in both."
            )
