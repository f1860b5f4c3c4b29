"""The picture of two unknowns against each other."""

from collections.abc import Sequence

from priorly.analyses.curves.joint import joint
from priorly.analyses.curves.source import Scalar, Source
from priorly.display.digits import percent
from priorly.display.plots.marks import POSTERIOR, Contour
from priorly.display.plots.picture import Picture, Scale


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
