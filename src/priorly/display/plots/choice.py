"""Which pictures a model calls for, and what each kind can be a picture of."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from priorly.algebra.expression import Call, Expr, walk
from priorly.analyses.curves.coefficients import Coefficient, coefficients
from priorly.analyses.curves.predictors import Predictor, predictors
from priorly.analyses.curves.series import MOST_SERIES, Courses, Track
from priorly.analyses.curves.source import NoPicture, Scalar, Source
from priorly.analyses.curves.survival import is_followed_up, is_lifetime, stratifiers
from priorly.display.plots.chains import chains, rank_autocorrelation, rank_picture, trace_picture
from priorly.display.plots.groups import forest_picture, overlay_picture
from priorly.display.plots.joint import joint_picture
from priorly.display.plots.laws import accumulation_picture, laplace_picture, posterior_picture, predictive_picture
from priorly.display.plots.picture import Picture
from priorly.display.plots.regression import coefficients_picture, regression_picture
from priorly.display.plots.series import series_picture
from priorly.display.plots.survival import survival_picture
from priorly.errors import PriorlyError, QuestionError
from priorly.model.equations import Solved
from priorly.model.graph import Factor, Quantity, Unknown, data_in, unknowns_in
from priorly.model.process import knots_of
from priorly.tables.symbols import Column, Datum, Level
from priorly.wording import listing, nearest

_MOST_PICTURES = 12
_MOST_UNASKED, _MOST_PREDICTORS = 9, 6


class Subjects:
    """What may be pictured: everything, or what some names stand for."""

    def __init__(self, source: Source, names: Sequence[str]) -> None:
        self.source, self._names = source, names
        declared = source.model.unknown_names()
        self._families: dict[str, list[Quantity]] = {}
        for quantity in sorted(source.posterior.quantities, key=lambda quantity: quantity.name not in declared):
            self._families.setdefault(quantity.name.partition("[")[0], []).append(quantity)
        self._pairs = [(factor, column) for factor in source.observed for column in predictors(source.model, factor)]
        known = [*self._families, *(factor.name for factor in source.observed), *(c.name for _, c in self._pairs)]
        known += [by for _, by in self._lifetimes if by] if names else []
        for name in names:
            if name not in known and not self._scalars_in(name):
                hint = nearest(str(name), known)
                raise QuestionError(
                    f"There is no {name} to plot.{hint} The names are {listing([*dict.fromkeys(known)])}."
                )

    def _scalars_in(self, name: str) -> list[Scalar]:
        """The first few groups of a name, or the one that a label picks."""
        base, _, label = str(name).partition("[")
        quantities = self._families.get(base, [])
        if not label:
            return list(islice((Scalar(q, group) for q in quantities for group in range(q.size)), _MOST_PICTURES))
        wanted = name, f"{base}[{label[:-1].strip(chr(34))}]"
        return [Scalar(q, group) for q in quantities for group, own in enumerate(q.labels()) if own in wanted][:1]

    @cached_property
    def families(self) -> list[list[Quantity]]:
        """Those with several numbers. Of a definition and the unknown beneath it, the definition says more."""
        several = [own for own in self._families.values() if sum(quantity.size for quantity in own) > 1]
        chosen = [own for own in several if not self._names or own[0].name.partition("[")[0] in self._names]
        return sorted(chosen, key=lambda own: own[0].name in self.source.model.parameters)

    @property
    def forests(self) -> list[list[Quantity]]:
        """Intercepts and slopes have units of their own, so each part of a vector by group has its own axis."""
        shares = {part for own in self.source.model.factors if own.law.name == "Dirichlet" for part in own.targets}
        found: list[list[Quantity]] = []
        for own in self.families:
            apart = all(quantity.part and quantity.size > 1 and quantity.expr not in shares for quantity in own)
            found += [[part] for part in own] if apart else [own]
        return found

    @cached_property
    def courses(self) -> Courses:
        return Courses(self.source)

    @property
    def tracks(self) -> list[tuple[Courses, Track]]:
        """Without names: the observations, any hidden chains, and the latent series that say more."""
        courses = self.courses
        usual = (own for own in courses.tracks if own.value is None or own.states or courses.adds_to_data(own))
        chosen = (own for own in courses.tracks if own.name in self._names) if self._names else usual
        return [(courses, track) for track in chosen]

    def is_curve(self, quantity: Quantity) -> bool:
        """Whether it is a function of a predictor, with no unknown of its own at each value."""
        columns = [own.name for _, own in self.regressions if own.is_numeric and not self._names]
        is_apart = any(own.index == quantity.level for own in unknowns_in([quantity.expr]))
        return quantity.level is not None and quantity.level.name in columns and not is_apart

    def is_along_time(self, name: str) -> bool:
        return any(track.name == name and track.value is not None for track in self.courses.tracks)

    @cached_property
    def singles(self) -> list[Scalar]:
        """The numbers that belong to no family, or that were asked for by their label."""
        found = [self._scalars_in(name) for name in self._names or self._families]
        return [own[0] for own in found if len(own) == 1]

    @cached_property
    def scalars(self) -> list[Scalar]:
        every = [scalar for name in self._names or self._families for scalar in self._scalars_in(name)]
        return every if self._names else self.singles or every

    @property
    def observed(self) -> list[Factor]:
        return [factor for factor in self.source.observed if not self._names or factor.name in self._names]

    @property
    def regressions(self) -> list[tuple[Factor, Predictor]]:
        """The groups of a hierarchy have a forest, so they are a predictor only when named."""
        by_column = [pair for pair in self._pairs if pair[1].name in self._names]
        return by_column or [pair for pair in self._pairs if pair[0] in self.observed and not pair[1].is_pooled]

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        every, names = coefficients(self.source), set(self._names)
        return [own for own in every if not names or names & {own.scalar.label, own.scalar.quantity.name}]

    def adds_to_coefficients(self, quantity: Quantity) -> bool:
        """Whether it is neither one of them nor an unknown beneath a definition, which says more."""
        return quantity.expr not in self._covered

    @cached_property
    def _covered(self) -> set[Expr]:
        defined = [own.expr for own in self.source.posterior.quantities if not isinstance(own.expr, Unknown)]
        return {*unknowns_in(defined), *(own.scalar.quantity.expr for own in self.coefficients)}

    @cached_property
    def _lifetimes(self) -> list[tuple[Factor, str | None]]:
        """Each with a column that stratifies it, or with none if there is no such column. Censored ones come first."""
        factors = sorted(filter(is_lifetime, self.source.observed), key=lambda factor: not is_followed_up(factor))
        return [(factor, by) for factor in factors for by in stratifiers(self.source, factor) or (None,)]

    @property
    def lifetimes(self) -> list[tuple[Factor, str | None]]:
        """A name of a column picks the strata, and an observed name alone asks for all its rows together."""
        if not self._names:
            return self._lifetimes
        by_column = [pair for pair in self._lifetimes if pair[1] in self._names]
        return by_column or [(factor, None) for factor in self.observed if is_lifetime(factor)]

    @property
    def dependent(self) -> list[Scalar]:
        """Two unknowns that depend on each other, if there are such."""
        for part in self.source.posterior.parts:
            own = [scalar for scalar in self.singles if scalar.unknown in part.collapsed.parameters]
            if len(own) > 1:
                return sorted(own, key=lambda scalar: scalar.unknown not in part.collapsed.free)[:2]
        return []

    @property
    def pairs(self) -> list[list[Scalar]]:
        pair = self.scalars[:2] if self._names else self.dependent or self.scalars[:2]
        return [pair] if len(pair) == 2 else []

    @property
    def sampled(self) -> list[Scalar]:
        """Those of NUTS, the slowest to mix first."""
        if self._names:
            return self.scalars
        speeds = []
        for scalar in (scalar for name in self._families for scalar in self._scalars_in(name)):
            with suppress(NoPicture):
                speeds.append((-rank_autocorrelation(chains(self.source, scalar)), scalar))
        return [scalar for _, scalar in sorted(speeds, key=lambda pair: pair[0])]


class Kind(NamedTuple):
    make: Callable[[Source, Any, float], Picture]
    subjects: Callable[[Subjects], Sequence[Any]]
    needs: str
    how_many: Callable[[Subjects], int]
    """How many the model calls for, when no kind is asked for."""


def _is_small(subjects: Subjects, method: str) -> bool:
    """Whether it has one or two unknown numbers, and is solved by this method."""
    source = subjects.source
    return source.size <= 2 and source.posterior.method == method and not source.is_prior


def _few_groups(subjects: Subjects) -> bool:
    return any(sum(quantity.size for quantity in own) <= 3 for own in subjects.families[:1])


def _lines(subjects: Subjects) -> list[tuple[Factor, Predictor]]:
    """Along numbers, of which those with only two values come last."""
    numbers = [pair for pair in subjects.regressions if isinstance(pair[1].data[0], Column)]
    return sorted(numbers, key=lambda pair: not pair[1].is_numeric)


def _solutions(subjects: Subjects) -> list[tuple[Factor, Predictor]]:
    """Each observation of a differential equation, along its time."""

    def times(factor: Factor) -> list[Datum]:
        calls = (node for expr in factor.law.expressions for node in walk(expr) if isinstance(node, Call))
        return data_in(node.args[0] for node in calls if isinstance(node.operation.compute, Solved))

    return [pair for pair in subjects.regressions if pair[1].data[0] in times(pair[0])][:_MOST_PREDICTORS]


def _forests(subjects: Subjects) -> list[list[Quantity]]:
    """The steps of a series are better seen along time, and a smooth function as a curve."""
    return [own for own in subjects.forests if not (subjects.is_along_time(own[0].name) or subjects.is_curve(own[0]))]


def _shared_lines(subjects: Subjects) -> int:
    """A line through rows that each have their own unknown would say nothing."""
    for factor, _ in _lines(subjects)[:1]:
        levels = [datum for datum in factor.data if isinstance(datum, Level) and not knots_of(datum)]
        return all(len(datum.plate) < factor.rows.count for datum in levels)
    return 0


def _followed_up(subjects: Subjects) -> int:
    if not any(map(is_followed_up, subjects.source.observed)):
        return 0
    return sum(is_followed_up(factor) for factor, _ in subjects.lifetimes[:2])


def _accumulates(subjects: Subjects) -> bool:
    return _is_small(subjects, "exact") and any(4 < factor.rows.count <= 1e6 for factor in subjects.source.observed)


KINDS = {
    "series": Kind(series_picture, lambda s: s.tracks, "a lag or a latent series", lambda s: MOST_SERIES),
    "posterior": Kind(posterior_picture, lambda s: s.scalars, "an unknown", lambda s: min(len(s.singles), 4)),
    "interval": Kind(partial(posterior_picture, equal_tailed=True), lambda s: s.scalars, "an unknown", lambda s: 0),
    "survival": Kind(survival_picture, lambda s: s.lifetimes, "a censored or positive observation", _followed_up),
    "predictive": Kind(predictive_picture, lambda s: s.observed, "an observed name", lambda s: 2),
    "forest": Kind(forest_picture, lambda s: s.forests, "a name with groups or parts", lambda s: 2),
    "overlay": Kind(overlay_picture, lambda s: s.families, "a name with groups or parts", _few_groups),
    "coefficients": Kind(
        coefficients_picture,
        lambda s: [s.coefficients] if s.coefficients else [],
        "an unknown that multiplies data",
        lambda s: 0,
    ),
    "regression": Kind(regression_picture, lambda s: s.regressions, "rows with a predictor", _shared_lines),
    "trace": Kind(trace_picture, lambda s: s.sampled, "the method hmc, nuts or metropolis", lambda s: 1),
    "rank": Kind(rank_picture, lambda s: s.sampled, "the method hmc, nuts or metropolis", lambda s: 1),
    "joint": Kind(joint_picture, lambda s: s.pairs, "two names", lambda s: bool(s.dependent)),
    "laplace": Kind(laplace_picture, lambda s: s.scalars, "an unknown", lambda s: _is_small(s, "quadrature")),
    "accumulation": Kind(accumulation_picture, lambda s: s.scalars, "an unknown", _accumulates),
}


def pictures(source: Source, level: float, kinds: str | None = None, names: Sequence[str] = ()) -> list[Picture]:
    """Those that the model calls for, which may be none; or those of some kinds, with commas between, or names."""
    if kinds is None and not names:
        return list(called_for(source, level))
    subjects = Subjects(source, names)
    with np.errstate(all="ignore"):
        if kinds is None:
            return _named(subjects, names, level)
        asked = [picture for kind in str(kinds).split(",") for picture in _of_kind(subjects, kind.strip(), level)]
    return asked[:_MOST_PICTURES]


def called_for(source: Source, level: float, equal_tailed: bool = False) -> Iterator[Picture]:
    """Each is made only when it is reached. Beside a table of `equal_tailed` intervals, those are what is shaded."""
    subjects = Subjects(source, ())

    def each() -> Iterator[Picture]:
        yield from _attempt(subjects, KINDS["regression"], first := _solutions(subjects), level)[0]
        for name, chosen in (_for_regression if subjects.coefficients[1:] else _for_any)(subjects):
            kind = KINDS["interval" if equal_tailed and name == "posterior" else name]
            for subject in (own for own in chosen if name != "regression" or own not in first):
                yield from _attempt(subjects, kind, [subject], level)[0]

    return islice(each(), _MOST_UNASKED)


@np.errstate(all="ignore")
def _usual(subjects: Subjects, name: str) -> Sequence[Any]:
    find = _lines if name == "regression" else _forests if name == "forest" else KINDS[name].subjects
    return find(subjects)[:count] if (count := KINDS[name].how_many(subjects)) else ()


def _for_any(subjects: Subjects) -> Iterator[tuple[str, Sequence[Any]]]:
    return ((name, _usual(subjects, name)) for name in KINDS)


def _for_regression(subjects: Subjects) -> Iterator[tuple[str, Sequence[Any]]]:
    """The coefficients and the predictors, and then what those do not show."""
    yield "series", _usual(subjects, "series")
    yield "coefficients", [subjects.coefficients]
    yield "regression", subjects.regressions[:_MOST_PREDICTORS]
    yield from ((name, _usual(subjects, name)) for name in ("survival", "predictive"))
    yield "forest", [own for own in _forests(subjects) if subjects.adds_to_coefficients(own[0])][:2]
    yield "posterior", [own for own in subjects.singles if subjects.adds_to_coefficients(own.quantity)][:3]
    yield from ((name, _usual(subjects, name)) for name in ("trace", "rank"))
    if subjects.source.size <= 2:
        yield from ((name, _usual(subjects, name)) for name in ("joint", "laplace"))


def _named(subjects: Subjects, names: Sequence[str], level: float) -> list[Picture]:
    """The plainest picture of each name."""
    columns = [pair for pair in subjects.regressions if pair[1].name in names]
    wanted: dict[str, Sequence[Any]] = {
        "series": subjects.tracks,
        "posterior": subjects.singles,
        "forest": _forests(subjects),
        "predictive": subjects.observed,
        "regression": columns,
        "survival": [(f, by) for f, by in subjects.lifetimes if is_followed_up(f) or (by and not columns)],
    }
    found = [picture for kind, own in wanted.items() if own for picture in _of_kind(subjects, kind, level, own)]
    return found[:_MOST_PICTURES]


def _of_kind(subjects: Subjects, name: str, level: float, chosen: Sequence[Any] = ()) -> list[Picture]:
    if name not in KINDS:
        raise QuestionError(f"There is no picture {name}.{nearest(name, [*KINDS])} The kinds are {', '.join(KINDS)}.")
    kind = KINDS[name]
    found, reasons = _attempt(subjects, kind, (chosen or kind.subjects(subjects))[:_MOST_PICTURES], level)
    if not found:
        raise QuestionError(f"There is no {name} picture here: {reasons[0] if reasons else f'it needs {kind.needs}'}.")
    return found


@np.errstate(all="ignore")
def _attempt(subjects: Subjects, kind: Kind, chosen: Sequence[Any], level: float) -> tuple[list[Picture], list[str]]:
    """The pictures that can be made, and why the others cannot."""
    found, reasons = [], []
    for subject in chosen:
        try:
            found.append(kind.make(subjects.source, subject, level))
        except (NoPicture, PriorlyError) as reason:
            reasons.append(str(reason).rstrip("."))
    return found, reasons
