"""Pictures of the law of one number: from prior to posterior, the predictives, and two large-sample lessons."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorly.analyses.curves.predictive import predictive
from priorly.analyses.curves.shapes import Shape, Window, shape_of, window_of
from priorly.analyses.curves.source import Scalar, Source
from priorly.analyses.curves.updating import Updating, accumulation, laplace, updating
from priorly.display.digits import counted, number, percent
from priorly.display.plots.marks import (
    DATA,
    LIKELIHOOD,
    POSTERIOR,
    PRIOR,
    SERIES,
    Band,
    Bars,
    Curve,
    Dots,
    Mark,
    Pen,
    Spikes,
)
from priorly.display.plots.picture import Picture, Scale
from priorly.distributions.base import Distribution
from priorly.model.graph import Factor, data_in
from priorly.model.laws import Categorical
from priorly.tables.symbols import Level

_MOST_TICKS = 8
"""Labels along an axis."""
_STAGES = (Pen("#999999", (0, (1, 1.2)), marker="x"), SERIES[2], Pen("#56B4E9", (0, (7, 1.5)), marker="v"))


def posterior_picture(source: Source, scalar: Scalar, level: float, equal_tailed: bool = False) -> Picture:
    found, name, law = updating(source, scalar, level, equal_tailed), scalar.label, source.law(scalar)
    word, shaded = source.word, f"{percent(level)} {'interval' if equal_tailed else 'HPD region'}"
    marks = _shaded(found, word + " (draws)" * found.posterior.binned, shaded, law.discrete)
    if found.prior:
        marks += _marks_of("prior (improper)" if found.improper else "prior", found.prior, PRIOR)
    if found.likelihood:
        marks += _marks_of("likelihood (scaled)", found.likelihood, LIKELIHOOD)
    region = " and ".join(stretch(*ends) for ends in found.region[:4].tolist()) + " and more" * (len(found.region) > 4)
    median = figure(float(law.median), found.window.upper - found.window.lower)
    alt = f"The {word} of {name} has median {median}, and its {shaded} is {region}."
    if found.prior:
        prior = "the improper prior, at an arbitrary height" if found.improper else "the prior"
        alt += f" Beside it {'are the scaled likelihood and' if found.likelihood else 'is'} {prior}."
    elif not source.is_prior:
        alt += " There is no proper prior to draw."
    peaks = [shape.peak for shape in (None if found.improper else found.prior, found.likelihood) if shape]
    title = f"{'Prior and posterior' if found.prior else word.capitalize()} of {name}"
    x, y = _scales(name, found.window, found.posterior, peaks, law.discrete)
    own = next((factor.law for factor in source.model.factors if factor.defines == [scalar.unknown]), None)
    if isinstance(own, Categorical) and own.labels and len(own.labels) <= _MOST_TICKS:
        x = Scale(name, Window(0.4, len(own.labels) + 0.6), ticks=dict(enumerate(own.labels, 1)))
    return Picture("posterior", title, alt, x, y, marks)


def _shaded(found: Updating, label: str, region_label: str, discrete: bool) -> list[Mark]:
    shape = found.posterior
    at = shape.x if shape.x.size else shape.values
    if shape.binned:
        at = np.union1d(at, found.region.ravel()).repeat(2)
    inside = ((found.region[:, :1] <= at) & (at <= found.region[:, 1:])).any(axis=0)
    if shape.x.size:
        heights = np.minimum(shape.density, 1e3 * shape.peak)
        if shape.binned:
            steps = np.interp((at[1:-1:2] + at[2::2]) / 2, shape.x, heights)
            heights = np.pad(steps.repeat(2), 1)
        band = Band(region_label, at, 0 * at, np.where(inside, heights, np.nan), POSTERIOR)
        return [*_marks_of(label, shape, POSTERIOR), band]
    half = 0.42 * float(np.diff(at).min(initial=1.0 if discrete else found.window.width / 10))
    return [
        Bars(text, at[which] - half, at[which] + half, shape.masses[which], POSTERIOR, opacity)
        for text, which, opacity in ((label, at == at, 0.25), (region_label, inside, 0.5))
    ]


def predictive_picture(source: Source, factor: Factor, level: float) -> Picture:
    found, name = predictive(source, factor, level), factor.name
    word = f"{source.word} predictive"
    marks: list[Mark] = []
    peaks = [found.before.peak] if found.before else []
    alt = f"The {word} of one {name} puts {percent(level)} on {stretch(*found.interval)}"
    alt += "." if found.before or source.is_prior else "; there is no proper prior predictive to draw."
    if found.histogram and (seen := found.seen):
        edges, heights = found.histogram
        beyond = seen.rows * float(seen.shares[~found.window.holds(seen.values)].sum())
        label = "data (Kaplan–Meier)" if seen.censored else f"data ({counted(seen.rows, 'row')})"
        marks.append(Bars(label, edges[:-1], edges[1:], heights, DATA))
        peaks.append(float(heights.max()))
        alt += f" The histogram shows {seen.rows:,} observed, from {stretch(seen.values.min(), seen.values.max())}"
        alt += f", with the share of {seen.censored:,} censored handed on to those beyond them" * (seen.censored > 0)
        if factor.law.atomic:
            on_point = seen.shares[np.isin(seen.values, found.after.values)].sum()
            alt += f", less the {on_point:.0%} on a point mass"
        alt += f"; {beyond:,.0f} lie outside the axis." if beyond >= 0.5 else "."
    else:
        alt += " There is no histogram, since the single values are not at hand."
    if found.before:
        marks += _marks_of("prior predictive", found.before, PRIOR)
    marks += _marks_of(word, found.after, PRIOR if source.is_prior else POSTERIOR)
    x, y = _scales(name, found.window, found.after, peaks, factor.law.discrete)
    if levels := [datum.plate.levels for datum in data_in(factor.targets) if isinstance(datum, Level)]:
        x = x._replace(ticks=dict(enumerate(levels[0], 1))) if len(levels[0]) <= _MOST_TICKS else x
    return Picture("predictive", f"One observation of {name}", alt, x, y, marks)


def laplace_picture(source: Source, scalar: Scalar, level: float) -> Picture:
    found, name, word = laplace(source, scalar), scalar.label, source.word
    marks = _marks_of(word, found.posterior, POSTERIOR) + _marks_of("Normal at the mode", found.normal, SERIES[1])
    alt = (
        f"The {word} of {name} beside a Normal with its mode, {figure(found.mode, found.sd)}, and its curvature, which "
        f"gives an sd of {figure(found.sd)}. Their tail probabilities differ by up to {found.gap:.2g}."
    )
    axes = _scales(name, found.window, found.posterior, [found.normal.peak], False)
    return Picture("laplace", f"Laplace approximation of {name}", alt, *axes, marks)


def accumulation_picture(source: Source, scalar: Scalar, level: float) -> Picture:
    stages, name = accumulation(source, scalar), scalar.label
    laws = {counted(count, "row") if count else "prior": law for count, law in stages.items()}
    (first, earliest), (last, final) = next(iter(laws.items())), next(reversed(laws.items()))
    bulks = np.array([law.quantile([0.05, 0.95]) for law in laws.values()])
    window = window_of(final).towards(bulks.min(), bulks.max(), 1.25)
    between = len(stages) - 1 - (0 in stages)
    pens = [*[PRIOR] * (0 in stages), *_STAGES[len(_STAGES) - between :], POSTERIOR]
    before, after = (stretch(*map(float, law.interval(level))) for law in (earliest, final))
    start = "in the prior" if 0 in stages else f"after {first}"
    alt = f"The {percent(level)} interval of {name} is {before} {start}, and {after} after {last}."
    return Picture("accumulation", f"{name} as rows accumulate", alt, *overlaid(name, laws, pens, window, final))


def _marks_of(label: str, shape: Shape, pen: Pen) -> list[Mark]:
    if not shape.x.size:
        count = len(shape.values)
        return [Dots(label, shape.values, shape.masses, pen, 6 if count < 25 else 4, joined=count > 8)]
    # A pole is drawn as a line that leaves the picture.
    curve = Curve(label, shape.x, np.minimum(shape.density, 1e3 * shape.peak), pen)
    spikes = Spikes("", shape.values, shape.masses, pen, -1 if pen is PRIOR else 1)
    return [curve, spikes] if shape.values.size else [curve]


def _scales(name: str, window: Window, main: Shape, others: Sequence[float], discrete: bool) -> tuple[Scale, Scale]:
    """The heights in `others` get room only while the main shape keeps a third of the axis."""
    top = 1.08 * max([main.peak, *(min(peak, 3 * main.peak) for peak in others)]) or 1.0
    margin = (0.6 if discrete else window.width / 20) if not main.x.size else window.width / 50 * bool(main.values.size)
    window = window._replace(lower=window.lower - margin, upper=window.upper + margin)
    height = "probability" if discrete or not main.x.size else "density per decade" if window.log else "density"
    return Scale(name, window, discrete), Scale(height, Window(0, top))


def overlaid(
    name: str, laws: Mapping[str, Distribution], pens: Sequence[Pen], window: Window, main: Distribution | None = None
) -> tuple[Scale, Scale, list[Mark]]:
    """Several laws on one axis, whose height suits the main one, or else the tallest."""
    shapes = {label: shape_of(law, window) for label, law in laws.items()}
    marks = [
        mark for (label, shape), pen in zip(shapes.items(), pens, strict=False) for mark in _marks_of(label, shape, pen)
    ]
    tallest = max((shapes[label] for label, law in laws.items() if main in (None, law)), key=lambda shape: shape.peak)
    discrete = all(law.discrete for law in laws.values())
    return *_scales(name, window, tallest, [shape.peak for shape in shapes.values()], discrete), marks


def figure(value: float, scale: float = np.nan) -> str:
    return number(float(value), 0.0, scale, 3)


def stretch(lower: float, upper: float) -> str:
    both = figure(lower, upper - lower), figure(upper, upper - lower)
    return " to ".join(dict.fromkeys(both))
