"""Pictures of two large-sample lessons: the posterior becomes Normal, and the rows overwhelm the prior."""

import numpy as np

from priorly.analyses.curves.accumulation import accumulation
from priorly.analyses.curves.laplace import laplace
from priorly.analyses.curves.source import Scalar, Source
from priorly.analyses.curves.window import window_of
from priorly.display.digits import counted, percent
from priorly.display.plots.laws import figure, marks_of, overlaid, scales, stretch
from priorly.display.plots.marks import POSTERIOR, PRIOR, SERIES, Pen
from priorly.display.plots.picture import Picture

_STAGES = (Pen("#999999", (0, (1, 1.2)), marker="x"), SERIES[2], Pen("#56B4E9", (0, (7, 1.5)), marker="v"))


def laplace_picture(source: Source, scalar: Scalar, level: float) -> Picture:
    found, name, word = laplace(source, scalar), scalar.label, "prior" if source.is_prior else "posterior"
    marks = marks_of(word, found.posterior, POSTERIOR) + marks_of("Normal at the mode", found.normal, SERIES[1])
    alt = (
        f"The {word} of {name} beside a Normal with its mode, {figure(found.mode, found.sd)}, and its curvature, which "
        f"gives an sd of {figure(found.sd)}. Their tail probabilities differ by up to {found.gap:.2g}."
    )
    axes = scales(name, found.window, found.posterior, [found.normal.peak], False)
    return Picture("laplace", f"Laplace approximation of {name}", alt, *axes, marks)


def accumulation_picture(source: Source, scalar: Scalar, level: float) -> Picture:
    stages, name = accumulation(source, scalar), scalar.label
    laws = {counted(count, "row") if count else "prior": law for count, law in stages.items()}
    (first, earliest), *_, (last, final) = [*laws.items()] * (1 + (len(laws) == 1))
    bulks = np.array([law.quantile([0.05, 0.95]) for law in laws.values()])
    window = window_of(final).towards(bulks.min(), bulks.max(), 1.25)
    between = len(stages) - 1 - (0 in stages)
    pens = [*[PRIOR] * (0 in stages), *_STAGES[len(_STAGES) - between :], POSTERIOR]
    before, after = (stretch(*map(float, law.interval(level))) for law in (earliest, final))
    start = "in the prior" if 0 in stages else f"after {first}"
    alt = f"The {percent(level)} interval of {name} is {before} {start}, and {after} after {last}."
    return Picture("accumulation", f"{name} as rows accumulate", alt, *overlaid(name, laws, pens, window, final))
