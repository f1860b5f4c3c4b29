"""The picture of a lifetime: survival curves with their bands, over the estimate from the data alone."""

import numpy as np

from priorly.analyses.curves.shapes import NOTHING, Window
from priorly.analyses.curves.source import NoPicture, Source
from priorly.analyses.curves.survival import Stratum, survival
from priorly.display.digits import counted, percent
from priorly.display.plots.laws import figure
from priorly.display.plots.marks import DATA, SERIES, Band, Curve, Dots, Mark, Pen
from priorly.display.plots.picture import Picture, Scale
from priorly.model.graph import Factor
from priorly.numerics.arrays import Floats
from priorly.wording import listing

_MOST_CORNERS, _MOST_MARKS = 2_000, 60


def survival_picture(source: Source, subject: tuple[Factor, str | None], level: float) -> Picture:
    factor, by = subject
    found, name, word = survival(source, factor, by, level), factor.name, f"{source.word} predictive"
    if len(found.strata) > len(SERIES):
        raise NoPicture(f"{by} has more than {len(SERIES)} levels")
    alt = f"The {word} probability that {name} exceeds each value, with its {percent(level)} band"
    alt += f", averaged over the rows' {listing(found.averaged)}" * bool(found.averaged)
    alt += f", for a new {listing(found.renewed)}" * bool(found.renewed) + "."
    # A count survives in steps.
    steps = 1 + factor.law.discrete
    times = found.times.repeat(steps)[steps - 1 :]
    marks: list[Mark] = []
    for stratum, pen in zip(found.strata, SERIES, strict=False):
        mean, lower, upper = (own.repeat(steps)[: len(times)] for own in (stratum.mean, *stratum.band))
        marks += [Band("", times, lower, upper, pen, 0.16), Curve(stratum.label or word, times, mean, pen)]
        if seen := stratum.seen:
            x, y = _thinned(np.array([seen.times, seen.surviving]), _MOST_CORNERS)
            thin = Pen(pen.colour if by else DATA.colour, width=0.9, marker="|")
            marks.append(Curve("", np.append(min(times[0], x[0]), x), np.append(1, y), thin))
            marks.append(Dots("", *_thinned(seen.censored, _MOST_MARKS), thin, 7))
        alt += _in_words(stratum, found.times, factor.law.discrete)
    marks.append(Band(f"{percent(level)} band", NOTHING, NOTHING, NOTHING, DATA if by else SERIES[0], 0.16))
    tables = [stratum.seen for stratum in found.strata if stratum.seen]
    if methods := " or ".join(dict.fromkeys(seen.method for seen in tables)):
        marks.append(Curve(methods, NOTHING, NOTHING, DATA))
    if any(seen.censored.size for seen in tables):
        marks.append(Dots("censored", NOTHING, NOTHING, DATA._replace(marker="|"), 7))
    alt += f" Beneath is the {methods} estimate." if methods else " The single values are not at hand."
    label = name + " (other columns averaged)" * bool(found.averaged or found.renewed)
    x_scale = Scale(label, Window(times[0], times[-1] + np.ptp(times) / 50 or 1.0), factor.law.discrete)
    title = f"Survival of {name}{f' by {by}' * bool(by)}"
    return Picture("survival", title, alt, x_scale, Scale("share surviving", Window(-0.02, 1.03)), marks)


def _thinned(points: Floats, most: int) -> tuple[Floats, Floats]:
    """If they are too many, those at even distances along their path."""
    x, y = points
    if len(x) > most:
        path = (x - x[0]) / (np.ptp(x) or 1) + y[0] - y
        x, y = points[:, np.unique(np.round(most * path / 2), return_index=True)[1]]
    return x, y


def _in_words(stratum: Stratum, times: Floats, discrete: bool) -> str:
    """A band passes one half at the ends of the interval of the median."""

    def halved(curve: Floats) -> str:
        if curve[-1] > 0.5 or curve[0] < 0.5:
            return f"over {figure(times[-1])}" if curve[-1] > 0.5 else f"at most {figure(times[0])}"
        return figure(times[np.argmax(curve <= 0.5)] if discrete else np.interp(-0.5, -curve, times))

    median, lower, upper = map(halved, (stratum.mean, *stratum.band))
    rows = f", from {counted(seen.events, 'event')} in {counted(seen.rows, 'row')}" if (seen := stratum.seen) else ""
    start = f"For {stratum.label}, the" if stratum.label else "The"
    return f" {start} median is {median}{f' ({lower} to {upper})' * (lower != upper)}{rows}."
