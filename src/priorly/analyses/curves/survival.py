"""The probability that a new observation exceeds each time, standardised over the rows of a stratum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import INFINITY, ZERO, Expr, Number, Symbol, evaluate, substitute
from priorly.analyses.curves.life_table import LifeTable, life_table
from priorly.analyses.curves.observations import Settings, conditionals, table_of, values_at
from priorly.analyses.curves.population import Population, Prior, has_few_values, strata
from priorly.analyses.curves.shapes import Window, equal_tails, whole_numbers
from priorly.analyses.curves.source import NoPicture, Source
from priorly.analyses.draws import count_of
from priorly.inference.draws import resampled
from priorly.model.built_laws import Censored
from priorly.model.cells import Values
from priorly.model.graph import Factor, Unknown, data_in, names_in
from priorly.model.laws import Law
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.posterior.predictor import uncensored
from priorly.tables.symbols import POSITION, ROW, Column, Datum, Filled, Missing

_POINTS, _DRAWS, _ROWS, _CANDIDATES = 60, 1_000, 100, 20_000
_TIME = Symbol("the time survived")


class Stratum(NamedTuple):
    label: str
    mean: Floats
    band: Floats
    """The equal-tailed interval at each time."""
    seen: LifeTable | None


class Survival(NamedTuple):
    times: Floats
    strata: list[Stratum]
    averaged: list[str]
    """The columns that vary within a stratum."""
    renewed: list[str]
    """The groupings whose effects are those of new groups."""


class _Ranks:
    """The variables that make up a new group's effects. Each is then taken as a quantile, at a uniform rank."""

    def __init__(self, name: str, level: Datum) -> None:
        self._name, self._level, self.laws = name, level, dict[Expr, Law]()

    def variable(self, law: Law) -> Symbol:
        self.laws[symbol := Symbol(self._name, self._level, len(self.laws))] = law
        return symbol

    def at_ranks(self, expr: Expr) -> Expr:
        return substitute(
            expr, lambda s: self.laws[s].map(self.at_ranks).method("quantile", s) if s in self.laws else None
        )


def is_followed_up(factor: Factor) -> bool:
    """Whether it is censored otherwise than by a lower limit of detection."""
    return isinstance(factor.law, Censored) and (factor.law.right != ZERO or factor.law.upper is not None)


def is_lifetime(factor: Factor) -> bool:
    lower, upper = factor.law.bounds()
    positive = upper == INFINITY and not (isinstance(lower, Number) and lower.value < 0)
    return isinstance(factor.law, Censored) or (
        positive and (not factor.law.discrete or factor.law.name == "Geometric")
    )


def stratifiers(source: Source, factor: Factor) -> list[str]:
    """The columns that divide the rows into a few strata, those of labels first."""
    try:
        data = Population(source.model, uncensored(factor.law).expressions, table_of(factor)[0]).data
    except NoPicture:
        return []
    few = [d for d in data_in(data) if np.ptp(data[d]) > 0 and has_few_values(d, data[d])]
    few = [datum for datum in few if not isinstance(datum, Filled | Missing) and datum.name not in (ROW, POSITION)]
    return list(dict.fromkeys(datum.name for datum in sorted(few, key=lambda datum: isinstance(datum, Column))))


@quiet
def survival(source: Source, factor: Factor, by: str | None, level: float) -> Survival:
    """Frailties are integrated out, as for new groups, unless the strata are those groups."""
    law, (table, weights) = uncensored(factor.law), table_of(factor)
    population, ranks = Population(source.model, law.expressions, table), dict[Expr, str]()
    data = population.data

    def frailty(unknown: Unknown, prior: Prior) -> Expr:
        assert isinstance(unknown.index, Datum)
        if unknown.index.name == by:
            return unknown
        chain = _Ranks(prior.name, unknown.index)
        parts = prior.law.represent(range(prior.law.size if isinstance(prior.law, VectorLaw) else 1), chain)
        ranks.update(dict.fromkeys(chain.laws, unknown.index.name))
        return chain.at_ranks(parts[prior.part])

    law = law.map(lambda expr: population.replaced(expr, frailty, {}))
    parts = strata([datum for datum in data_in(data) if datum.name == by], data, len(weights))
    draws, rng = source.at_least(_DRAWS, names_in(law.expressions)), source.rng().spawn(1)[0]
    seen = [life_table(factor, chosen) for _, chosen in parts]
    candidates: list[Settings] = []
    for _, chosen in parts:
        rows = np.flatnonzero(chosen)[resampled(weights[chosen] / weights[chosen].sum(), _CANDIDATES)]
        own: dict[Expr, Floats] = {datum: data[datum][rows] for datum in data_in(law.expressions)}
        candidates.append(own | {rank: (rng.permutation(_CANDIDATES) + 0.5) / _CANDIDATES for rank in ranks})
    times, found = _times(law, seen, candidates, draws), []
    for (label, _), some, observed in zip(parts, candidates, seen, strict=True):
        curves = _curves(law, some, draws, times)
        found.append(Stratum(label, curves.mean(1), np.quantile(curves, equal_tails(level)[::2], 1), observed))
    averaged = [d.name for d in data_in(law.expressions) if any(np.ptp(some[d]) for some in candidates)]
    return Survival(
        times,
        found,
        [name for name in dict.fromkeys(averaged) if name not in (ROW, POSITION)],
        list(dict.fromkeys(ranks.values())),
    )


def _times(law: Law, seen: Sequence[LifeTable | None], candidates: Sequence[Settings], draws: Values) -> Floats:
    """To the end of follow-up or, without rows, until few survive. They are closer early on, where curves bend most."""
    ends = np.concatenate([own.times[[0, -1]] for own in seen if own] or [np.zeros(1)])
    if not np.ptp(ends):
        which = np.arange(_DRAWS) % count_of(draws)
        some = [{datum: column[:: _CANDIDATES // _DRAWS] for datum, column in own.items()} for own in candidates]
        laws = [conditionals(law, values_at(law.expressions, own, draws, which), which.shape) for own in some]
        ends = np.array([np.nanmedian(own.interval(0.96), axis=1) for own in laws])
    if not np.isfinite(ends).all():
        raise NoPicture("its law has no finite times to show")
    window = Window(0.0 if law.bounds()[0] != -INFINITY and ends.min() >= 0 else ends.min(), ends.max())
    if law.discrete:
        return whole_numbers(window, 2 * _POINTS)
    return window.lower + window.width * np.linspace(0, 1, _POINTS) ** 1.5


def _curves(law: Law, rows: Settings, draws: Values, times: Floats) -> Floats:
    """By time and draw, the mean over the rows. Those at evenly spaced ranks of risk stand for them all."""
    log_survival, count = law.log_survival(_TIME), count_of(draws)

    def at(some: Settings, which: int, when: Floats) -> Floats:
        values = values_at(law.expressions, some, draws, np.arange(which)[:, None])
        return np.asarray(np.exp(evaluate(log_survival, {**values, _TIME: when[:, None, None]})))

    if any(np.ptp(column) for column in rows.values()):
        order = np.argsort(at(rows, 1, times[:: len(times) // 6 + 1]).sum(axis=(0, 1)), kind="stable")
        chosen, count = order[_CANDIDATES // _ROWS // 2 :: _CANDIDATES // _ROWS], min(count, _DRAWS)
    else:
        chosen = np.zeros(1, dtype=np.intp)
    curves = at({datum: column[chosen] for datum, column in rows.items()}, count, times).mean(axis=2)
    if not (valid := (curves <= 1 + 1e-9).all(axis=0)).any():  # A prior may allow arguments that the law does not.
        raise NoPicture("its law is undefined at the draws")
    return np.asarray(curves[:, valid])
