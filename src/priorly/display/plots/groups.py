"""Pictures of the groups or parts of one name."""

from collections.abc import Sequence

import numpy as np

from priorly.analyses.curves.groups import forest
from priorly.analyses.curves.shapes import Window, window_of
from priorly.analyses.curves.source import NoPicture, Scalar, Source
from priorly.display.digits import percent
from priorly.display.plots.laws import figure, overlaid
from priorly.display.plots.marks import DATA, POSTERIOR, PRIOR, SERIES, Dots, Mark, Segments
from priorly.display.plots.picture import Picture, Scale
from priorly.model.graph import Quantity

_MOST_LABELLED = 20


def forest_picture(source: Source, quantities: Sequence[Quantity], level: float) -> Picture:
    found, name = forest(source, quantities, level), quantities[0].name.partition("[")[0]
    count, word = len(found.labels), source.word
    labelled = count <= _MOST_LABELLED
    ranks = np.argsort(np.argsort(found.median, kind="stable"))
    at = np.arange(count, 0.0, -1) if labelled else 1 + ranks * (found.size - 1) / (count - 1)
    pen, size = (POSTERIOR, 5.5) if labelled else (POSTERIOR._replace(width=0.7), 2.5)
    marks: list[Mark] = [
        Segments(f"{percent(level)} interval", (found.lower, at), (found.upper, at), pen),
        Dots("median", found.median, at, pen, size),
    ]
    low, high = int(found.median.argmin()), int(found.median.argmax())
    alt = (
        f"The {word} medians and {percent(level)} intervals of {name}, for {count:,} of {found.size:,}, run from "
        f"{found.labels[low]} at {figure(found.median[low])} to {found.labels[high]} at {figure(found.median[high])}."
    ).replace(f"for {count:,} of {count:,},", f"for all {count:,},", 1)
    if not np.isnan(found.alone).all():
        above = at + 0.3 * labelled
        shrinkage = Segments("", (found.alone, above), (found.median, at), DATA._replace(dashes=":", width=0.9))
        marks = [*[shrinkage] * labelled, *marks, Dots("own data alone", found.alone, above, PRIOR, size)]
        ends = figure(np.nanmin(found.alone)), figure(np.nanmax(found.alone))
        alt += f" From each group's own data alone, the estimates run from {ends[0]} to {ends[1]}."
    ticks = {
        place: label.removeprefix(f"{name}[").removesuffix("]")
        for place, label in zip(at.tolist(), found.labels, strict=True)
    }
    y = Scale("", Window(0.4, count + 0.7), ticks=ticks)
    if not labelled:
        y = Scale("rank of the median", Window(-0.02 * found.size, 1.03 * found.size), True)
    shown = f" ({count} of {found.size:,})" * (count < found.size)
    return Picture("forest", f"Each {name}{shown}", alt, Scale(name, found.window.padded(0.04)), y, marks)


def overlay_picture(source: Source, quantities: Sequence[Quantity], level: float) -> Picture:
    name = quantities[0].name.partition("[")[0]
    if sum(quantity.size for quantity in quantities) > len(SERIES):
        raise NoPicture(f"{name} has more than {len(SERIES)} groups")
    scalars = [Scalar(quantity, group) for quantity in quantities for group in range(quantity.size)]
    laws = {scalar.label: source.law(scalar) for scalar in scalars}
    windows = [window_of(law, may_be_log=False) for law in laws.values()]
    centres = [law.median for law in laws.values()]
    reach = 4 * np.median([own.width for own in windows])
    window = Window(
        max(min(own.lower for own in windows), float(np.min(centres) - reach)),
        min(max(own.upper for own in windows), float(np.max(centres) + reach)),
    )
    word = source.word.capitalize()
    medians = ", ".join(f"{figure(float(law.median))} for {label}" for label, law in laws.items())
    alt = f"{word} densities on one axis. Their medians are {medians}."
    return Picture("overlay", f"{word} of each {name}", alt, *overlaid(name, laws, SERIES, window.padded(0.02)))
