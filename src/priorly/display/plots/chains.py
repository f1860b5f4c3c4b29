"""Pictures of Markov chains: their traces, and how evenly they share the ranks."""

import numpy as np

from priorly.analyses.curves.shapes import Window
from priorly.analyses.curves.source import NoPicture, Scalar, Source
from priorly.analyses.draws import CHAINS
from priorly.display.plots.laws import stretch
from priorly.display.plots.marks import DATA, SERIES, Bars, Curve, Mark
from priorly.display.plots.picture import Picture, Scale
from priorly.inference.draws import Draws
from priorly.model.graph import names_in
from priorly.numerics.arrays import Floats

_MOST_DRAWN = 1_000
_RANK_BINS = 20


def trace_picture(source: Source, scalar: Scalar, level: float) -> Picture:
    draws, name = chains(source, scalar), scalar.label
    at = np.arange(0, draws.shape[1], -(-draws.shape[1] // _MOST_DRAWN))
    marks = [
        Curve(f"chain {number}", at + 1.0, own[at], pen._replace(width=0.5))
        for number, (own, pen) in enumerate(zip(draws, SERIES, strict=False), 1)
    ]
    medians = np.median(draws, axis=1)
    alt = (
        f"{len(draws)} chains of {draws.shape[1]:,} draws of {name}, which should overlap and show no drift. "
        f"Their medians are {stretch(medians.min(), medians.max())}."
    )
    y = Window(*np.quantile(draws, [0.01, 0.99])).towards(draws.min(), draws.max(), 1.0).padded(0.03)
    return Picture("trace", f"Trace of {name}", alt, Scale("draw", Window(0, draws.shape[1])), Scale(name, y), marks)


def rank_picture(source: Source, scalar: Scalar, level: float) -> Picture:
    counts, edges = _rank_counts(chains(source, scalar)), np.linspace(0, 1, _RANK_BINS + 1)
    unit, floors = 0.9 / counts.max(), np.arange(len(counts))[::-1]
    marks: list[Mark] = []
    for floor, own, pen in zip(floors.tolist(), counts, SERIES, strict=False):
        marks.append(Bars("", edges[:-1], edges[1:], own * unit, pen, 0.6, floor))
        marks.append(
            Curve("" if floor else "if well mixed", edges, 0 * edges + floor + unit, DATA._replace(dashes="--"))
        )
    alt = (
        f"For each chain, a histogram of the ranks of {scalar.label} among all draws, which should be flat. "
        f"The bars are from {counts.min():.2f} to {counts.max():.2f} times the even height."
    )
    ticks = {floor + 0.4: f"chain {number}" for number, floor in enumerate(floors.tolist(), 1)}
    scales = Scale("rank among all draws", Window(0, 1)), Scale("", Window(0, len(counts)), ticks=ticks)
    return Picture("rank", f"Ranks of {scalar.label}", alt, *scales, marks)


def chains(source: Source, scalar: Scalar) -> Floats:
    """By chain and draw, in the order in which they were made."""
    for part in source.posterior.parts:
        points = part.points
        if (
            isinstance(points, Draws)
            and points.statistics
            and set(names_in([scalar.quantity.expr])) <= {*points.values}
        ):
            return scalar.among(points.values).reshape(CHAINS, -1)
    raise NoPicture(f"{scalar.label} was not sampled by Markov chains")


def rank_autocorrelation(draws: Floats) -> float:
    """The correlation between the ranks of one draw and the next."""
    centred = _ranks(draws) - 0.5
    return float(12 * (centred[:, 1:] * centred[:, :-1]).mean())


def _rank_counts(draws: Floats) -> Floats:
    """By chain and bin, how many draws have such a rank among all, over the number that is expected."""
    return np.array([np.histogram(own, _RANK_BINS, (0, 1), density=True)[0] for own in _ranks(draws)])


def _ranks(draws: Floats) -> Floats:
    """Between 0 and 1. Equal draws share their mean rank."""
    _, places, counts = np.unique(draws, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places].reshape(draws.shape) / draws.size)
