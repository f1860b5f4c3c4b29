"""Pictures of two things against each other: an observation and a column, or two unknowns."""

from collections.abc import Sequence

import numpy as np

from priorly.analyses.curves.joint import joint
from priorly.analyses.curves.regression import regression
from priorly.analyses.curves.shapes import Window
from priorly.analyses.curves.source import Scalar, Source
from priorly.display.digits import percent
from priorly.display.plots.laws import figure, stretch
from priorly.display.plots.marks import DATA, POSTERIOR, Band, Contour, Curve, Dots, Mark
from priorly.display.plots.picture import Picture, Scale
from priorly.model.graph import Factor
from priorly.tables.symbols import Column


def regression_picture(source: Source, subject: tuple[Factor, Column], level: float) -> Picture:
    factor, column = subject
    found = regression(source, factor, column, level)
    x, (lower, centre, upper), count = found.x, found.centre, found.dots.shape[1]
    word, name = "median" if found.of_median else "mean", factor.name + " per trial" * found.per_trial
    marks: list[Mark] = [
        Dots("data", found.dots[0], found.dots[1], DATA, 4 if count < 150 else 2.5, 0.8 if count < 150 else 0.4),
        Curve(word, x, centre, POSTERIOR),
        Band(f"its {percent(level)} band", x, lower, upper, POSTERIOR, 0.35),
    ]
    if found.new is not None:
        marks.append(Band(f"{percent(level)} for a new row", x, found.new[0], found.new[1], POSTERIOR, 0.12))
    bands = found.centre if found.new is None else found.new
    every = np.concatenate([found.dots[1], centre])
    y = Window(np.nanmin(every), np.nanmax(every)).padded(0).towards(np.nanmin(bands), np.nanmax(bands), 1.0)
    alt = (
        f"As {column.name} goes from {stretch(x[0], x[-1])}, the {word} of {name} goes from {figure(centre[0])} to "
        f"{figure(centre[-1])}{', averaged over the other columns' * found.averaged}. "
        f"It is drawn with its {percent(level)} band, over {count:,} rows."
    )
    label = column.name + " (other columns averaged)" * found.averaged
    scales = Scale(label, Window(x[0], x[-1]).padded(0.02)), Scale(name, y.padded(0.04))
    return Picture("regression", f"{factor.name} against {column.name}", alt, *scales, marks)


def joint_picture(source: Source, pair: Sequence[Scalar], level: float) -> Picture:
    levels = sorted({0.5, level}, reverse=True)
    found, (first, second) = joint(source, pair, levels), (scalar.label for scalar in pair)
    pens, origin = (POSTERIOR._replace(dashes=(0, (4, 2)), width=1.5), POSTERIOR), "" if found.exact else " (draws)"
    marks = [
        Contour(f"{percent(share)} region{origin}", found.grid, found.density, threshold, pen)
        for share, threshold, pen in zip(levels, found.thresholds, pens, strict=False)
    ]
    alt = (
        f"The smallest regions that hold {' and '.join(map(percent, levels))} of the joint {source.word} of "
        f"{first} and {second}, from {'its density' if found.exact else 'draws'}. "
        f"Their correlation is about {round(found.correlation, 1) + 0:.1f}."
    )
    scales = Scale(first, found.windows[0]), Scale(second, found.windows[1])
    return Picture("joint", f"Joint {source.word} of {first} and {second}", alt, *scales, marks)
