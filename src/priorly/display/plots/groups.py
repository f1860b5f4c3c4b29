"""Pictures of the groups or parts of one name."""

from collections.abc import Sequence

import numpy as np

from priorly.analyses.curves.groups import Pooled, forest
from priorly.analyses.curves.shapes import Window, window_of
from priorly.analyses.curves.source import NoPicture, Scalar, Source
from priorly.display.digits import percent
from priorly.display.plots.laws import figure, overlaid, stretch
from priorly.display.plots.marks import DATA, POSTERIOR, PRIOR, SERIES, Caption, Diamond, Dots, Mark, Pen, Segments
from priorly.display.plots.picture import Picture, Scale
from priorly.model.graph import Quantity

_MOST_LABELLED = 20
_POOLED, _NEW = Pen("#000000"), Pen("#009E73", width=4.0)


def forest_picture(source: Source, quantities: Sequence[Quantity], level: float) -> Picture:
    found, name = forest(source, quantities, level), quantities[0].name.partition("[")[0]
    count, word, lead = len(found.labels), source.word, quantities[0]
    part = f",{lead.part}" if lead.part and len(quantities) == 1 else ""
    labels = [label.removeprefix(f"{name}[").removesuffix(f"{part}]") for label in found.labels]
    name += f"[{lead.level.name}][{lead.part}]" if part and lead.level else ""
    labelled = count <= _MOST_LABELLED
    ranks = np.argsort(np.argsort(found.median, kind="stable"))
    at = np.arange(count, 0.0, -1) if labelled else 1 + ranks * (found.size - 1) / (count - 1)
    pen, size = (POSTERIOR, 5.5) if labelled else (POSTERIOR._replace(width=0.7), 2.5)
    marks: list[Mark] = [
        Segments(f"{percent(level)} interval", (found.lower, at), (found.upper, at), pen),
        Dots("median", found.median, at, pen, size),
    ]
    low, high = int(found.median.argmin()), int(found.median.argmax())
    which = f"{count:,} of {found.size:,}" if count < found.size else f"all {count:,}"
    alt = (
        f"The {word} medians and {percent(level)} intervals of {name}, for {which}, run from "
        f"{found.labels[low]} at {figure(found.median[low])} to {found.labels[high]} at {figure(found.median[high])}."
    )
    if not np.isnan(found.alone).all():
        above = at + 0.3 * labelled
        shrinkage = Segments("", (found.alone, above), (found.median, at), DATA._replace(dashes=":", width=0.9))
        marks = [*[shrinkage] * labelled, *marks, Dots("own data alone", found.alone, above, PRIOR, size)]
        ends = figure(np.nanmin(found.alone)), figure(np.nanmax(found.alone))
        alt += f" From each group's own data alone, the estimates run from {ends[0]} to {ends[1]}."
    ticks = dict(zip(at.tolist(), labels, strict=True))
    # The population has rows of its own beneath the groups, as tall as those of twelve labelled groups.
    row, top = (1.0, count + 0.7) if labelled else (found.size / 12, 1.03 * found.size)
    bottom = 0.4 if labelled else -0.02 * found.size
    if not labelled:
        ticks = {rank: f"{rank:,.0f}" for rank in np.linspace(1, found.size, 5).round().tolist()}
    for own in found.pooled:
        first, second = bottom - 1.5 * row, bottom - 3.2 * row
        drawn, words = _population(own, (first, second), row, top if len(found.pooled) == 1 else first, level)
        marks += [mark._replace(label=mark.label * (own is found.pooled[0])) for mark in drawn]
        is_fixed = own.centre[0] == own.centre[2]
        ticks |= {first: own.label or ("centre" if is_fixed else "pooled"), second: "new group"}
        alt, bottom = alt + words, second - 0.4 * row
    y = Scale("rank of the median" * (not labelled), Window(bottom - 0.2 * row * bool(found.pooled), top), ticks=ticks)
    shown = f" ({count} of {found.size:,})" * (count < found.size)
    return Picture("forest", f"Each {name}{shown}", alt, Scale(name, found.window.padded(0.04)), y, marks)


def _population(own: Pooled, at: tuple[float, float], row: float, top: float, level: float) -> tuple[list[Mark], str]:
    """Its marks, with a line from the centre up to `top`, and its sentence."""
    (lower, centre, upper), (least, _, most) = own.centre, own.new
    is_fixed, x, y = lower == upper, own.centre[1:2], np.array(at)
    estimate = figure(centre) if is_fixed else f"{figure(centre, upper - lower)} ({stretch(lower, upper)})"
    marks: list[Mark] = [
        Segments("", (x, y[:1]), (x, np.array([top])), DATA._replace(dashes="--")),
        Diamond("pooled estimate" * bool(own.label and not is_fixed), own.centre, at[0], 0.8 * row, _POOLED),
        Caption("", estimate, (centre, at[0] + 0.45 * row)),
        Caption("", stretch(least, most), (centre, at[1] + 0.25 * row)),
        Segments(f"{percent(level)} prediction interval", (own.new[:1], y[1:]), (own.new[2:], y[1:]), _NEW),
    ]
    pooled = f"centre is taken as {estimate}" if is_fixed else f"pooled estimate is {estimate}"
    start = f"For {own.label}, the" if own.label else "The"
    return marks, f" {start} {pooled}, and the prediction interval for a new group is {stretch(least, most)}."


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
