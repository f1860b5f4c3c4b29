"""Pictures of a comparison of models."""

import math
from collections.abc import Sequence

import numpy as np

from priorly.analyses.compare.lindley import Lindley
from priorly.analyses.compare.ranking import Contender
from priorly.analyses.curves.shapes import Window
from priorly.display.digits import from_log
from priorly.display.plots.laws import figure
from priorly.display.plots.marks import DATA, POSTERIOR, PRIOR, Bars, Curve, Dots, Mark
from priorly.display.plots.picture import Picture, Scale


def comparison_pictures(contenders: Sequence[Contender], lindley: Lindley | None) -> list[Picture]:
    """The Lindley curve comes first, so that one axes gets it."""
    return [*([_lindley_picture(lindley)] if lindley and lindley.widths else []), _models_picture(contenders)]


def _models_picture(contenders: Sequence[Contender]) -> Picture:
    at = np.arange(1.0, len(contenders) + 1)
    after, before = np.array([(model.probability, model.prior_probability) for model in contenders]).T
    marks: list[Mark] = [
        Bars("posterior", at - 0.35, at + 0.35, after, POSTERIOR, 0.7),
        Dots("prior", at, before, PRIOR, 7),
    ]
    best = int(after.argmax())
    alt = f"Of {len(at)} models, number {best + 1} is the most probable, at {figure(after[best])}."
    x = Scale("model, in the order given", Window(0.4, len(at) + 0.6), True)
    return Picture("models", "Probability of each model", alt, x, Scale("probability", Window(0, 1.03)), marks)


def _lindley_picture(lindley: Lindley) -> Picture:
    widths, logs, given = np.array([(row.width, row.log_bayes_factor, row.given) for row in lindley.widths]).T
    decades, own, null = logs / math.log(10), given > 0, f"{lindley.name} = {lindley.value:g}"
    x = Window(widths[0] / 2, widths[-1] * 2, True)
    lower, upper = min(decades.min(), 0), max(decades.max(), 0)
    y = Window(lower - (margin := (upper - lower) / 12 or 1), upper + margin)
    marks: list[Mark] = [
        Curve("even odds", x.grid(2), np.zeros(2), DATA._replace(dashes=":", width=1.2)),
        Curve("Bayes factor", widths, decades, POSTERIOR),
        Dots("", widths, decades, POSTERIOR, 4),
        Dots("the prior given", widths[own], decades[own], PRIOR, 8),
    ]
    p_value = "" if math.isnan(lindley.p_value) else f" (p-value {lindley.p_value:.2g})"
    alt = (
        f"As the width of the other model's prior goes from {figure(widths[0])} to {figure(widths[-1])}, the Bayes "
        f"factor for {null}{p_value} goes from {from_log(logs[0], 1e-3)} to {from_log(logs[-1], 1e-3)}."
    )
    scales = Scale(f"width of the prior of {lindley.name}", x), Scale("log₁₀ Bayes factor", y)
    return Picture("lindley", f"Evidence for {null}{p_value}", alt, *scales, marks)
