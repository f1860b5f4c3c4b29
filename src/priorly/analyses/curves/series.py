"""The course of an observation or a latent series through time, and its forecast."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, ZERO, Expr, Symbol, evaluate
from priorly.analyses.curves.observations import conditionals
from priorly.analyses.curves.predictors import moving
from priorly.analyses.curves.shapes import equal_tails
from priorly.analyses.curves.source import NoPicture, Source
from priorly.analyses.rows import held
from priorly.errors import PriorlyError
from priorly.model.built_laws import Censored
from priorly.model.graph import Factor, data_in, names_in
from priorly.model.laws import Categorical, Law
from priorly.model.linked import Series
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.posterior.forecaster import Forecaster, behind, index_of, indices_of
from priorly.posterior.history import Index
from priorly.posterior.joint_draws import JointDraws
from priorly.posterior.predictor import Setting, spelling, uncensored
from priorly.posterior.row_forecasts import Together
from priorly.tables.clock import Clock
from priorly.tables.neighbours import Timeline

MOST_SERIES = 6
_MOST_FITTED, _MOST_AHEAD, _MOST_DOTS = 400, 100, 2_000
_SHARE_AHEAD, _USUAL_AHEAD = 8, (3, 50)
"""Unless a question goes further, a forecast adds an eighth to the series, within these numbers of steps."""
_NUMBERS, _DRAWS = 20_000_000, (200, 2_000)


class Track(NamedTuple):
    """What is followed, in which series of a panel."""

    name: str
    factor: Factor
    value: Expr | None
    """That of a latent name. Without one, it is the factor's observation."""
    place: Index
    series: tuple[str, ...]

    @property
    def states(self) -> dict[str, Expr]:
        """The value of each, for a hidden chain."""
        law = self.factor.law.usual if isinstance(self.factor.law, Series) and self.factor.name == self.name else None
        if isinstance(law, Categorical):
            return dict(zip(law.labels or [str(k + 1) for k in range(len(law.values))], law.values, strict=True))
        return {"0": ZERO, "1": ONE} if law and law.name == "Bernoulli" else {}


class Course(NamedTuple):
    whose: str
    """The labels of the series, in a panel."""
    clock: Clock
    steps: Integers
    last: int
    """The last step that was fitted."""
    centre: Floats
    """The lower end, the median and the upper end of the mean, by step; or the probability of each state."""
    new: Floats
    """The same for a new observation. Both are NaN where a predictor is not known."""
    dots: Floats
    """The steps and the values of some rows."""


class Courses:
    def __init__(self, source: Source) -> None:
        self._source, self._found = source, dict[tuple[object, ...], Course]()

    @cached_property
    def _forecaster(self) -> Forecaster:
        assert self._source.scope
        forecaster = Forecaster(self._source.model, self._source.scope.data)
        forecaster.history.give(self._source.asked)
        return forecaster

    @cached_property
    def _joint(self) -> JointDraws:
        source = self._source
        return JointDraws(source.posterior, int(np.clip(_NUMBERS // max(source.size, 1), *_DRAWS)), source.rng())

    @cached_property
    def tracks(self) -> list[Track]:
        """The observations first. Of a panel, the series that the questions name come before the others."""
        model, scope = self._source.model, self._source.scope
        if scope is None or not indices_of(model):
            return []
        found: list[Track] = []
        for factor in (own for own in self._source.observed if held(own)):
            indices = [index for datum in behind(factor.data) if (index := index_of(datum))]
            if indices and not isinstance(uncensored(factor.law), Categorical | VectorLaw):
                found.append(Track(factor.name, factor, None, max(indices, key=lambda own: len(own.columns)), ()))
        for name in dict.fromkeys(quantity.name for quantity in model.quantities):
            bound = scope.bindings.get(name)
            if bound and bound.level and isinstance(bound.value, Expr) and (index := index_of(bound.level)):
                factor = next((own for own in model.factors if own.name == name), model.factors[-1])
                found.append(Track(name, factor, bound.value, index, ()))
        return [track._replace(series=series) for track in found for series in self._series(track.place)]

    def _series(self, index: Index) -> list[tuple[str, ...]]:
        history = self._forecaster.history
        asked = [history.key(index, row)[0] for row in self._source.asked if set(index.columns) <= row.keys()]
        known = history.table(index)
        return [own for own in dict.fromkeys([*asked, *sorted(known)]) if own in known][:MOST_SERIES]

    def adds_to_data(self, track: Track) -> bool:
        """Whether a latent series shows what the pictures of the observations do not."""
        laws = [own.factor.law for own in self.tracks if own.value is None]
        moved = names_in(expr for law in laws for expr in moving(law))
        latent = {own.name for own in self.tracks if own.value is not None and own.factor.name == own.name}
        return track.name in latent and not (laws and track.series) and (len(latent) > 1 or track.name not in moved)

    def of(self, track: Track, level: float) -> Course:
        if (key := (track.name, track.series, level)) not in self._found:
            self._found[key] = self._course(track, equal_tails(level))
        return self._found[key]

    @quiet
    def _course(self, track: Track, tails: Floats) -> Course:
        history, index = self._forecaster.history, track.place
        rows = history.table(index)[track.series]
        steps, last = self._steps(track)
        columns = {name: history.data.labels((name,)) for name in index.others}
        labels = {name: levels[codes[next(iter(rows.values()))]] for name, (codes, levels) in columns.items()}
        places = [{**labels, index.time: history.time(index.time, step)} for step in steps.tolist()]
        settings = [self._forecaster.row(index, place) for place in places]
        new, dots = np.full((3, len(steps)), np.nan), np.empty((2, 0))
        if track.value is None:
            law = uncensored(track.factor.law)
            arguments = [own for own in dict.fromkeys(law.expressions) if own.symbols]
            means, news = self._observed(law, arguments, self._draws(arguments, track, settings, steps > last))
            centre, new, dots = np.quantile(means, tails, axis=1), np.quantile(news, tails, axis=1), self._dots(track)
        else:
            (draws,) = self._draws([track.value], track, settings, steps > last)
            shares = [np.mean((draws == evaluate(own, {})) + 0 * draws, axis=1) for own in track.states.values()]
            centre = np.array(shares) if shares else np.quantile(draws, tails, axis=1)
        if not np.isfinite(centre).any():
            raise NoPicture(f"{track.name} has no finite mean along {index.time}")
        whose = ", ".join(f"{name} {spelling(label)}" for name, label in labels.items())
        if (count := len(history.table(index))) > MOST_SERIES:
            whose += f" (1 of {count:,})"
        return Course(whose, history.clock(index.time), steps, last, centre, new, dots)

    def _steps(self, track: Track) -> tuple[Integers, int]:
        """Some that were fitted and some ahead; and the last of the first."""
        history, index = self._forecaster.history, track.place
        fitted = sorted(history.table(index)[track.series])
        plates = [getattr(datum, "plate", None) for datum in behind(track.factor.data)]
        spans = [own.steps for own in plates if isinstance(own, Timeline) and own.clock.column == index.time]
        is_counted = bool(index.others) and history.data.is_row_number(index.time)
        first, last = spans[0][0] if spans else fitted[0], history.size if is_counted else fitted[-1]
        if track.value is None and not is_counted:
            last = int(self._dots(track)[0].max(initial=first))
        asked = [history.step(index.time, row[index.time]) for row in self._source.asked if index.time in row]
        end = max([fitted[-1], last, *asked])
        if end == last:
            end = last + int(np.clip(len(fitted) // _SHARE_AHEAD, *_USUAL_AHEAD))
        before = _some(np.array(fitted) if is_counted else np.arange(first, last + 1), _MOST_FITTED)
        return np.concatenate([before, _some(np.arange(last + 1, end + 1), _MOST_AHEAD)]), last

    def _draws(self, expressions: Sequence[Expr], track: Track, rows: Sequence[Setting], ahead: Booleans) -> Floats:
        """By expression, row and draw. A forecast ends where it lacks a predictor."""
        values: dict[tuple[int, int], Expr] = {}
        for part, expr in enumerate(expressions):
            for at, row in enumerate(rows):
                with suppress(PriorlyError):
                    values[part, at] = self._forecaster.value(expr, track.factor, row)
                if ahead[at] and (part, at) not in values:
                    break
        source, found = self._source, np.full((len(expressions), len(rows), self._joint.count), np.nan)
        if values:
            together = Together(source.posterior, list(values.values()))
            found[tuple(np.transpose(list(values)))] = together.draws(self._joint.apart([source.posterior.seed, 1]))
        return found

    def _observed(self, law: Law, arguments: Sequence[Expr], draws: Floats) -> tuple[Floats, Floats]:
        """The mean and a new value, by row and draw. The same random numbers in every row keep the edges smooth."""
        holders: dict[Expr, Expr] = {own: Symbol("argument", at) for at, own in enumerate(arguments)}
        law, news = law.map(lambda own: holders.get(own, own)), np.full(draws.shape[1:], np.nan)
        means = evaluate(law.expectation(), dict(zip(holders.values(), draws, strict=True))) + np.zeros(news.shape)
        for at in np.flatnonzero(np.isfinite(draws).all(axis=(0, 2))).tolist():
            own = conditionals(law, dict(zip(holders.values(), draws[:, at], strict=True)), news.shape[1:])
            news[at] = own.draw(self._source.rng().spawn(1)[0])
        return means, news

    def _dots(self, track: Track) -> Floats:
        """Rows that are only conditioned on are among them, and censored ones are not."""
        history, (y,), law = self._forecaster.history, track.factor.targets, track.factor.law
        exact = law.exact(y) if isinstance(law, Censored) else ONE
        values: dict[Expr, Floats] = {datum: history.data.values(datum, history.size) for datum in data_in([y, exact])}
        own = np.where(evaluate(exact, values), evaluate(y, values), np.nan)
        rows = history.rows_of(track.place, track.series)
        rows = _some(rows[np.isfinite(own[rows])], _MOST_DOTS)
        return np.array([history.times(track.place.time)[rows], own[rows]])


def _some(values: Integers, most: int) -> Integers:
    """Evenly spaced, with the first and the last."""
    return values[np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(np.intp)]
