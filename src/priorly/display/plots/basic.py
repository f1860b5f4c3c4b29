"""The two basic pictures: from prior to posterior, and the predictives over the data."""

import numpy as np

from priorly.analyses.curves.predictive import predictive
from priorly.analyses.curves.source import Scalar, Source
from priorly.analyses.curves.updating import Updating, updating
from priorly.display.digits import counted, percent
from priorly.display.plots.laws import figure, marks_of, scales, stretch
from priorly.display.plots.marks import DATA, LIKELIHOOD, POSTERIOR, PRIOR, Band, Bars, Mark
from priorly.display.plots.picture import Picture
from priorly.model.graph import Factor, data_in
from priorly.tables.symbols import Level


def posterior_picture(source: Source, scalar: Scalar, level: float) -> Picture:
    found, name, law = updating(source, scalar, level), scalar.label, source.law(scalar)
    word = "prior" if source.is_prior else "posterior"
    marks = _shaded(
        found, f"{word} (draws)" if found.posterior.binned else word, f"{percent(level)} HPD region", law.discrete
    )
    if found.prior:
        marks += marks_of("prior (improper)" if found.improper else "prior", found.prior, PRIOR)
    if found.likelihood:
        marks += marks_of("likelihood (scaled)", found.likelihood, LIKELIHOOD)
    region = " and ".join(stretch(*ends) for ends in found.region[:4].tolist()) + " and more" * (len(found.region) > 4)
    median = figure(float(law.median), found.window.upper - found.window.lower)
    alt = f"The {word} of {name} has median {median}, and its {percent(level)} HPD region is {region}."
    if found.prior:
        prior = "the improper prior, at an arbitrary height" if found.improper else "the prior"
        alt += f" Beside it {'are the scaled likelihood and' if found.likelihood else 'is'} {prior}."
    elif not source.is_prior:
        alt += " There is no proper prior to draw."
    peaks = [shape.peak for shape in (None if found.improper else found.prior, found.likelihood) if shape]
    title = f"{'Prior and posterior' if found.prior else word.capitalize()} of {name}"
    return Picture("posterior", title, alt, *scales(name, found.window, found.posterior, peaks, law.discrete), marks)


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
        return [*marks_of(label, shape, POSTERIOR), band]
    half = 0.42 * float(np.diff(at).min(initial=1.0 if discrete else found.window.width / 10))
    return [
        Bars(text, at[which] - half, at[which] + half, shape.masses[which], POSTERIOR, opacity)
        for text, which, opacity in ((label, at == at, 0.25), (region_label, inside, 0.5))
    ]


def predictive_picture(source: Source, factor: Factor, level: float) -> Picture:
    found, name = predictive(source, factor, level), factor.name
    word = "prior predictive" if source.is_prior else "posterior predictive"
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
        marks += marks_of("prior predictive", found.before, PRIOR)
    marks += marks_of(word, found.after, PRIOR if source.is_prior else POSTERIOR)
    x, y = scales(name, found.window, found.after, peaks, factor.law.discrete)
    if levels := [datum.plate.levels for datum in data_in(factor.targets) if isinstance(datum, Level)]:
        x = x._replace(ticks=dict(enumerate(levels[0], 1))) if len(levels[0]) <= 8 else x
    return Picture("predictive", f"One observation of {name}", alt, x, y, marks)
