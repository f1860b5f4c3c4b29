"""Pictures along time: the data, the fit and the forecast; a latent series; the states of a hidden chain."""

from itertools import cycle

import numpy as np
from matplotlib import dates

from priorly.analyses.curves.series import Course, Courses, Track
from priorly.analyses.curves.shapes import Window
from priorly.analyses.curves.source import Source
from priorly.display.digits import percent
from priorly.display.plots.laws import figure, stretch
from priorly.display.plots.marks import DATA, POSTERIOR, PRIOR, SERIES, Band, Curve, Dots, Mark, Pen
from priorly.display.plots.picture import Picture, Scale
from priorly.numerics.arrays import Booleans, Floats, Integers

_FIT, _FORECAST = POSTERIOR._replace(width=1.5), PRIOR
_MANY_DOTS = 150


def series_picture(source: Source, subject: tuple[Courses, Track], level: float) -> Picture:
    courses, track = subject
    course = courses.of(track, level)
    title = f"{track.name} along {track.place.time}" + f", {course.whose}" * bool(course.whose)
    x = _places(course, course.steps)
    if track.states:
        return _states(source, track, course, x, title)
    ahead, is_observed = course.steps > course.last, track.value is None
    has_noise = is_observed and (np.isfinite(course.new[1]) == np.isfinite(course.centre[1]))[ahead].all()
    outer = course.new if has_noise else course.centre
    word, share = "mean" if is_observed else "median", percent(level)
    many = course.dots.shape[1] > _MANY_DOTS
    marks: list[Mark] = [Dots("data", _places(course, course.dots[0]), course.dots[1], DATA, 2 if many else 3.5, 0.8)]
    marks = [*marks[:is_observed], Curve(word, x[~ahead], course.centre[1, ~ahead], _FIT)]
    marks.append(_band(f"its {share} band", x, course.centre, ~ahead, _FIT, 0.35))
    if np.isfinite(course.new[1, ~ahead]).any():
        marks.append(_band(f"{share} of new rows", x, course.new, ~ahead, _FIT, 0.12))
    alt = f"The {source.word} {word} of {track.name} {_course_of(course, ~ahead)}, with its {share} band"
    alt += f", over {course.dots.shape[1]:,} rows." if is_observed else "."
    if (ahead := ahead & np.isfinite(outer[1])).any():
        whose = " of the mean" * (is_observed and outer is course.centre)
        joined = ahead | (course.steps == course.last)
        marks.append(Curve(f"forecast{whose}", x[joined], course.centre[1, joined], _FORECAST))
        marks.append(_band(f"its {share} band", x, outer, joined, _FORECAST, 0.22))
        end = np.flatnonzero(ahead)[-1]
        alt += (
            f" The forecast{whose} for {course.clock.label(course.steps[end])} is {figure(course.centre[1, end])} "
            f"({share} interval {stretch(*outer[::2, end])})."
        )
    panel = [courses.of(own, level) for own in courses.tracks if own.name == track.name]
    across = _time_axis(course, x[(course.steps <= course.last) | ahead])
    return Picture("series", title, alt, across, Scale(track.name, _window(panel)), marks)


def _band(label: str, x: Floats, ends: Floats, chosen: Booleans, pen: Pen, opacity: float) -> Band:
    return Band(label, x[chosen], ends[0, chosen], ends[2, chosen], pen, opacity)


def _course_of(course: Course, chosen: Booleans, row: int = 1) -> str:
    ends = np.flatnonzero(chosen & np.isfinite(course.centre[row]))[[0, -1]]
    told = (f"{figure(course.centre[row, at])} at {course.clock.label(course.steps[at])}" for at in ends)
    return f"goes from {' to '.join(told)}"


def _states(source: Source, track: Track, course: Course, x: Floats, title: str) -> Picture:
    """Of two states, the second says all."""
    states, fitted = list(enumerate(track.states))[len(track.states) == 2 :][: len(SERIES)], course.steps <= course.last
    marks: list[Mark] = [
        Curve(f"{track.name} = {label}", x, course.centre[at], pen) for (at, label), pen in zip(states, cycle(SERIES))
    ]
    if (ahead := ~fitted & np.isfinite(course.centre[0])).any():
        span = np.array([x[fitted][-1], x[ahead][-1]])
        marks.append(Band("forecast", span, np.zeros(2), np.ones(2), _FORECAST, 0.12))
    told = "; ".join(f"of {label} {_course_of(course, fitted, at)}" for at, label in states)
    alt = f"The {source.word} probability of each state of {track.name}, given all the rows: that {told}."
    y = Scale("probability", Window(0, 1).padded(0.03))
    return Picture("series", title, alt, _time_axis(course, x[fitted | ahead]), y, marks)


def _window(panel: list[Course]) -> Window:
    """One for all the series, so that they can be compared. A band that explodes is cut off."""
    inner = np.concatenate([own for c in panel for own in (c.dots[1], c.centre[1, c.steps <= c.last])])
    outer = np.concatenate([own.ravel() for course in panel for own in (course.centre, course.new)])
    inner = inner[np.isfinite(inner)]
    spread = np.concatenate([course.centre[:, course.steps <= course.last].ravel() for course in panel])
    window = Window(inner.min(), inner.max()).padded(0).towards(np.nanmin(spread), np.nanmax(spread), 10.0)
    return window.towards(np.nanmin(outer), np.nanmax(outer), 1.5).padded(0.04)


def _places(course: Course, steps: Floats | Integers) -> Floats:
    """Dates are as Matplotlib counts them."""
    times = course.clock.times(steps.astype(np.intp))
    return np.asarray(dates.date2num(times) if course.clock.unit else times, dtype=float)


def _time_axis(course: Course, x: Floats) -> Scale:
    window = Window(x[0], x[-1]).padded(0.02)
    if not course.clock.unit:
        return Scale(course.clock.column, window, whole=True)
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    at = np.asarray(locator.tick_values(*dates.num2date(window[:2])))
    at, formatter = at[window.holds(at)], dates.ConciseDateFormatter(locator)
    labels = formatter.format_ticks(at.tolist())
    label = course.clock.column + f" (to {formatter.get_offset()})" * bool(formatter.get_offset())
    return Scale(label, window, ticks=dict(zip(at.tolist(), labels, strict=True)))
