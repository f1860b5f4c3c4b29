"""Marks, scales and words for the laws of one number."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorly.analyses.curves.shapes import Shape, shape_of
from priorly.analyses.curves.window import Window
from priorly.display.digits import number
from priorly.display.plots.marks import PRIOR, Curve, Dots, Mark, Pen, Spikes
from priorly.display.plots.picture import Scale
from priorly.distributions.base import Distribution


def marks_of(label: str, shape: Shape, pen: Pen) -> list[Mark]:
    if not shape.x.size:
        count = len(shape.values)
        return [Dots(label, shape.values, shape.masses, pen, 6 if count < 25 else 4, joined=count > 8)]
    # A pole is drawn as a line that leaves the picture.
    curve = Curve(label, shape.x, np.minimum(shape.density, 1e3 * shape.peak), pen)
    spikes = Spikes("", shape.values, shape.masses, pen, -1 if pen is PRIOR else 1)
    return [curve, spikes] if shape.values.size else [curve]


def scales(name: str, window: Window, main: Shape, others: Sequence[float], discrete: bool) -> tuple[Scale, Scale]:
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
        mark for (label, shape), pen in zip(shapes.items(), pens, strict=False) for mark in marks_of(label, shape, pen)
    ]
    tallest = max((shapes[label] for label, law in laws.items() if main in (None, law)), key=lambda shape: shape.peak)
    discrete = all(law.discrete for law in laws.values())
    return *scales(name, window, tallest, [shape.peak for shape in shapes.values()], discrete), marks


def figure(value: float, scale: float = np.nan) -> str:
    return number(float(value), 0.0, scale, 3)


def stretch(lower: float, upper: float) -> str:
    both = figure(lower, upper - lower), figure(upper, upper - lower)
    return " to ".join(dict.fromkeys(both))
