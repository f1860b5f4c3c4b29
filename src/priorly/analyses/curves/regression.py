"""How an observation follows one column, averaged over the values that the other columns have in the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import INFINITY, ONE, ZERO, Expr, Number, call, substitute, walk
from priorly.analyses.curves.averages import Averager
from priorly.analyses.curves.observations import Settings, conditionals, settings, values_at
from priorly.analyses.curves.population import MOST_STRATA
from priorly.analyses.curves.predictors import Predictor, interacting, moving, strata
from priorly.analyses.curves.processes import along
from priorly.analyses.curves.shapes import equal_tails
from priorly.analyses.curves.source import NoPicture, Source
from priorly.analyses.draws import count_of
from priorly.analyses.rows import held, some_of, trials
from priorly.distributions.base import Distribution
from priorly.model.built_laws import Bounded, Censored, Mixed
from priorly.model.graph import Factor, data_in, names_in
from priorly.model.laws import Categorical, Law, Named
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import quiet
from priorly.posterior.conditional_means import conditional_mean
from priorly.posterior.predictor import outcomes, uncensored
from priorly.questions.new_draws import Draw
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Filled, Match, Missing

_POINTS, _MOST_DOTS, _BINS = 60, 1_000, 10
_PAIRS, _AVERAGED_DRAWS, _WORK = 10_000, 1_000, 1e7


class Series(NamedTuple):
    label: str
    """Of its outcome or its level of a second column, if there are several."""
    centre: Floats
    """The lower end, the median and the upper end of the posterior of the expected value, each by x."""
    dots: Floats
    """The x and y of some rows that are not censored; for a probability, of the shares in bins of rows."""


class Regression(NamedTuple):
    x: Floats
    levels: Sequence[str]
    """The label of each x, unless it is a number."""
    series: list[Series]
    new: Floats | None
    """The ends for one new observation, around a single curve, unless it is a bounded count."""
    name: str
    word: str
    """What the centre is: a probability, a mean, or the median of a law whose mean is lacking or takes an integral."""
    averaged: bool


@quiet
def regression(source: Source, factor: Factor, predictor: Predictor, level: float) -> Regression:
    source, factor = along(source, factor, predictor.name)
    if (rows := held(factor)) is None:
        raise NoPicture(f"the rows of {factor.name} are not in memory")
    law, column = uncensored(factor.law), predictor.data[0]
    if isinstance(column, Filled):
        law = law.map(lambda expr: substitute(expr, {Missing(column.name): ZERO}))
        rows = rows.where(1 - Missing(column.name))
    other = None if isinstance(law, Categorical) else interacting(source.model, factor, predictor)
    fixed = [*predictor.data, *(other.data if other else ())]
    averaged = any(datum not in fixed for datum in data_in(moving(law)))
    points: dict[Expr, Floats]
    levels: list[str]
    if predictor.is_numeric:
        levels, places = [], rows.evaluate(column)
        x = _grid(places, _POINTS // (1 + averaged))
        points = dict.fromkeys(predictor.data, x)
    else:
        levels, points, codes = strata(source.model, rows, predictor)
        x, places = np.arange(len(levels), dtype=np.float64), codes.astype(np.float64)
    labels, curves = [""], np.zeros(len(places), dtype=np.intp)
    if other:
        labels, values, curves = strata(source.model, rows, other)
        labels = [f"{other.name} = {label}" for label in labels]
        points = {datum: np.tile(own, len(labels)) for datum, own in points.items()}
        points |= {datum: np.repeat(own, len(x)) for datum, own in values.items()}

    name, word, responses = _responses(source, factor, law, rows)
    step = max(averaged * count_of(source.draws) // _AVERAGED_DRAWS, 1)
    draws = {unknown: source.draws[unknown][::step] for unknown in names_in(law.expressions)}
    has_formula = isinstance(law, Named | Categorical | Mixed) and word != "median"
    averager = Averager(rows, points, draws, _WORK / len(responses) / (1 if has_formula else 20))
    tails = equal_tails(level)
    shown = rows.evaluate(factor.law.exact(*factor.targets) if isinstance(factor.law, Censored) else ONE) != 0
    series = []
    for outcome, expected, seen in responses:
        centres = np.nanquantile(averager.mean(expected), tails, axis=1).reshape(3, len(labels), len(x))
        for at, label in enumerate(labels):
            data, chosen = np.array([places, rows.evaluate(seen)]), shown & (curves == at)
            dots = (
                _shares(data, rows, chosen, len(levels) or _BINS)
                if word == "probability"
                else _dots(data, rows, chosen)
            )
            series.append(Series(outcome or label, centres[:, at], dots))
    if not any(np.isfinite(own.centre).any() for own in series):
        raise NoPicture(f"the {word} of {factor.name} is not finite")
    new = None
    if not (levels or other or (law.discrete and law.bounds()[1] != INFINITY)):
        # The same random numbers at every x keep the edges smooth.
        laws = _laws(source, factor, law, points)
        new = np.nanquantile([laws[at].draw(source.rng().spawn(1)[0]) for at in range(len(x))], tails[::2], axis=1)
    return Regression(x, levels, series, new, name, word, averaged)


def _responses(
    source: Source, factor: Factor, law: Law, rows: HeldRows
) -> tuple[str, str, list[tuple[str, Expr, Expr]]]:
    """The name and the word for what is drawn; and for each outcome its label, expected value and value in a row."""
    y = factor.targets[0]
    if isinstance(law, Categorical):
        labels = outcomes(factor) or law.labels or [str(k + 1) for k in range(len(law.values))]
        seen = [call("==", y, k + 1) for k in range(len(law.values))]
        commonest = np.argsort([-rows.totals([], own)[0] for own in seen], kind="stable")[:MOST_STRATA]
        return factor.name, "probability", [(labels[k], law.probabilities[k], seen[k]) for k in sorted(commonest)]
    draw = Draw(factor.name, "", law, 0)
    mean, count = conditional_mean(draw, [draw]), trials(law)
    if law.name == "Bernoulli":
        name = f"{y.name} = {y.label}" if isinstance(y, Match) else f"{factor.name} = 1"
        return name, "probability", [("", mean, y)]
    if isinstance(law, Bounded) or _lacks_mean(_laws(source, factor, law, {})):
        return factor.name, "median", [("", law.method("quantile", Number(0.5)), y)]
    # A row of no trials has a probability too.
    is_apart = count.symbols and not any(count in walk(expr) for expr in moving(law))
    each = substitute(mean, {count: ONE}) if is_apart else mean / count
    return factor.name + " per trial" * (count != ONE), "mean", [("", each, y / count)]


def _lacks_mean(law: Distribution) -> bool:
    return not np.isfinite(law.mean).all() and bool((np.isfinite(law.median) & ~np.isfinite(law.mean)).any())


def _laws(source: Source, factor: Factor, law: Law, points: Settings) -> Distribution:
    """By point, of which there is one if none are given, and by pair of a draw and a row."""
    which = source.rng().permutation(_PAIRS) % count_of(source.draws)
    values = values_at(law.expressions, settings(factor, _PAIRS), source.draws, which)
    return conditionals(
        law, values | {datum: own[:, None] for datum, own in points.items()}, (count_of(points), _PAIRS)
    )


def _grid(column: Floats, count: int) -> Floats:
    """A step between whole numbers, as at a change point, needs each of them."""
    lower, upper = column.min(), column.max()
    steps = count / 2 < upper - lower < 3 * count and (column == np.round(column)).all()
    return np.arange(lower, upper + 1) if steps else np.linspace(lower, upper, count)


def _dots(data: Floats, rows: HeldRows, chosen: Booleans) -> Floats:
    some = np.unique(some_of(rows, _MOST_DOTS)) if len(chosen) > _MOST_DOTS else np.arange(len(chosen))
    return data[:, some[chosen[some]]]


def _shares(data: Floats, rows: HeldRows, chosen: Booleans, most: int) -> Floats:
    """The mean x and y at each value of x or, if it has many, in bins with about equally many rows."""
    data, times = data[:, chosen], rows.times()[chosen]
    values, bins = np.unique(data[0], return_inverse=True)
    if len(values) > most:
        counts = np.bincount(bins, times)
        ranks = (np.cumsum(counts) - counts / 2) / times.sum()
        bins = np.unique(np.floor(most * ranks), return_inverse=True)[1][bins]
    return np.array([np.bincount(bins, own * times) / np.bincount(bins, times) for own in data])
