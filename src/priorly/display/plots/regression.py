"""Pictures of a regression: its coefficients, and the expected response along a predictor."""

from collections.abc import Sequence

import numpy as np

from priorly.analyses.curves.coefficients import Coefficient, intervals
from priorly.analyses.curves.predictors import Predictor
from priorly.analyses.curves.regression import Regression, regression
from priorly.analyses.curves.shapes import Window
from priorly.analyses.curves.source import Source
from priorly.display.digits import percent
from priorly.display.plots.laws import figure, stretch
from priorly.display.plots.marks import DATA, POSTERIOR, SERIES, Band, Caption, Curve, Dots, Mark, Pen, Segments
from priorly.display.plots.picture import Picture, Scale
from priorly.model.graph import Factor
from priorly.numerics.arrays import Floats

_MOST_CAPTIONS, _MOST_TOLD = 8, 8
_AXIS_LENGTH = 44
"""In characters. Levels whose labels need more are listed downwards."""


def coefficients_picture(source: Source, every: Sequence[Coefficient], level: float) -> Picture:
    found = intervals(source, every, level)
    count, names = len(found.coefficients), [own.scalar.label for own in found.coefficients]
    at, (lower, median, upper) = np.arange(count, 0.0, -1), found.ends * 10**found.powers
    texts = [f"{figure(middle, high - low)} ({stretch(low, high)})" for low, middle, high in found.ends.T]
    rows = Window(0.4, count + 0.8)
    marks: list[Mark] = [
        Segments("", (np.zeros(1), np.zeros(1)), (np.zeros(1), at[:1] + 1), DATA._replace(dashes="--")),
        Segments(f"{percent(level)} interval", (lower, at), (upper, at), POSTERIOR),
        Dots("median", median, at, POSTERIOR),
    ]
    if count <= _MOST_CAPTIONS:
        marks += [Caption("", text, (x, y + 0.022 * rows.width)) for text, x, y in zip(texts, median, at, strict=True)]
    scaled = [f"{name} ×{10**power:g}" if power else name for name, power in zip(names, found.powers, strict=True)]
    told = "; ".join(f"{name} {text}" for name, text in zip(names, texts, strict=True))
    alt = f"The {source.word} medians and {percent(level)} intervals of the coefficients, beside a line at 0: {told}."
    window = Window(min(lower.min(), 0), max(upper.max(), 0)).padded(0.05)
    title = "Coefficients" + f" ({count} of {len(every):,}, farthest from 0)" * (count < len(every))
    x = Scale("coefficient" + ", scaled as marked" * bool(found.powers.any()), window)
    return Picture("coefficients", title, alt, x, Scale("", rows, ticks=dict(zip(at, scaled, strict=True))), marks)


def regression_picture(source: Source, subject: tuple[Factor, Predictor], level: float) -> Picture:
    factor, predictor = subject
    found = regression(source, factor, predictor, level)
    centres = np.concatenate([own.centre for own in found.series], axis=1)
    every = np.concatenate([centres[1], *(own.dots[1] for own in found.series)])
    every, bands = every[np.isfinite(every)], centres if found.new is None else found.new
    window = Window(every.min(), every.max()).padded(0).towards(np.nanmin(bands), np.nanmax(bands), 1.0)
    is_probability = found.word == "probability"
    if is_probability:
        window = Window(0, min(1.15 * window.upper, 1))
    y = Scale(f"P({found.name})" if is_probability else found.name, window.padded(0.04))
    label = predictor.name + " (other columns averaged)" * found.averaged
    if found.levels:
        across = len(found.levels) * (1 + max(map(len, found.levels))) <= _AXIS_LENGTH
        marks = _points(source, found, level, across)
        ends = (-0.5, len(found.x) - 0.5) if across else (0.5 - len(found.x), 0.5)
        ticks = dict(zip(found.x * (1 if across else -1), found.levels, strict=True))
        x = Scale(label, Window(*ends), ticks=ticks)
        if not across:
            x, y = y._replace(label=y.label + " (other columns averaged)" * found.averaged), x._replace(label="")
    else:
        marks, x = _curves(found, level), Scale(label, Window(found.x[0], found.x[-1]).padded(0.02))
    return Picture("regression", f"{factor.name} against {predictor.name}", _alt(found, predictor, level), x, y, marks)


def _pens(found: Regression) -> Sequence[Pen]:
    return SERIES[: len(found.series)] if found.series[1:] else [POSTERIOR]


def _data(found: Regression, pen: Pen, x: Floats, y: Floats) -> Dots:
    count, is_first = sum(own.dots.shape[1] for own in found.series), pen == _pens(found)[0]
    pen = pen if found.series[1:] else DATA
    if found.word == "probability":
        return Dots("share in the data" * is_first, x, y, pen._replace(hollow=True), 4.5)
    opacity = (0.8 if count < 150 else 0.4) * (0.6 if found.levels or found.series[1:] else 1)
    return Dots("data" * is_first, x, y, pen, 4 if count < 150 else 2.5, opacity)


def _curves(found: Regression, level: float) -> list[Mark]:
    pairs, is_alone = list(zip(found.series, _pens(found), strict=True)), not found.series[1:]
    marks: list[Mark] = [_data(found, pen, *own.dots) for own, pen in pairs]
    marks += [Curve(own.label or found.word, found.x, own.centre[1], pen._replace(width=2.2)) for own, pen in pairs]
    for own, pen in pairs:
        label = f"{'its ' * is_alone}{percent(level)} band" * (own is found.series[0])
        marks.append(Band(label, found.x, own.centre[0], own.centre[2], pen, 0.35 if is_alone else 0.2))
    if found.new is not None:
        marks.append(Band(f"{percent(level)} for a new row", found.x, found.new[0], found.new[1], POSTERIOR, 0.12))
    return marks


def _points(source: Source, found: Regression, level: float, across: bool) -> list[Mark]:
    """Within a level the series stand side by side, each with its interval just after its data."""

    def placed(at: Floats, value: Floats) -> tuple[Floats, Floats]:
        return (at, value) if across else (value, -at)

    width, rng = min(0.8 / len(found.series), 0.5), source.rng()
    data: list[Mark] = []
    estimates: list[Mark] = []
    spans: list[Mark] = []
    for at, (own, pen) in enumerate(zip(found.series, _pens(found), strict=True)):
        shift, (lower, centre, upper) = width * (at - (len(found.series) - 1) / 2), own.centre
        jitter = rng.uniform(-0.2, 0.2, own.dots.shape[1]) * (found.word != "probability")
        data.append(_data(found, pen, *placed(own.dots[0] + shift + width * (jitter - 0.2), own.dots[1])))
        x, solid = found.x + shift + 0.2 * width, pen._replace(dashes="-", width=2.2)
        estimates.append(Dots(own.label or found.word, *placed(x, centre), pen, 5))
        spans.append(Segments(f"{percent(level)} interval" * (not at), placed(x, lower), placed(x, upper), solid))
    return data + estimates + spans


def _alt(found: Regression, predictor: Predictor, level: float) -> str:
    told = []
    for own in found.series:
        values = list(map(figure, own.centre[1]))
        each = ", ".join(f"{value} at {label}" for value, label in zip(values, found.levels[:_MOST_TOLD], strict=False))
        course = f"is {each}" if found.levels else f"goes from {values[0]} to {values[-1]}"
        told.append(course + f" for {own.label}" * bool(own.label))
    start = f"By {predictor.name}" if found.levels else f"As {predictor.name} goes from {stretch(*found.x[[0, -1]])}"
    count = sum(own.dots.shape[1] for own in found.series)
    return (
        f"{start}, the {found.word} of {found.name} {', and '.join(told)}"
        f"{', averaged over the other columns' * found.averaged}. "
        f"It is drawn with its {percent(level)} {'interval' if found.levels else 'band'}, "
        f"over {'the shares in the data' if found.word == 'probability' else f'{count:,} rows'}."
    )
