"""The Normal law with the mode and the curvature of a marginal posterior."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from priorly.analyses.curves.shapes import Shape, shape_of
from priorly.analyses.curves.source import NoPicture, Scalar, Source
from priorly.analyses.curves.window import Window, window_of
from priorly.distributions.normal import Normal
from priorly.numerics.elementwise import quiet
from priorly.questions.sampled import Sampled


class Laplace(NamedTuple):
    window: Window
    posterior: Shape
    normal: Shape
    mode: float
    sd: float
    gap: float
    """The largest difference between the two cdfs."""


@quiet
def laplace(source: Source, scalar: Scalar) -> Laplace:
    law = source.law(scalar)
    if isinstance(law, Sampled) or not source.is_continuous(scalar):
        raise NoPicture(f"{scalar.label} is sampled or has point masses, so it has no smooth density")
    around = window = window_of(law, may_be_log=False)
    for _ in range(5):
        x = around.grid(101)
        at = int(np.argmax(np.nan_to_num(law.log_density(x), nan=-np.inf)))
        around = Window(x[max(at - 1, 0)], x[min(at + 1, 100)])
    mode, step = float(x[at]), window.width / 2000
    heights = law.log_density(mode + step * np.array([-2, -1, 0, 1, 2]))
    narrow, wide = -np.diff(heights[1:4], 2)[0] / step**2, -np.diff(heights[::2], 2)[0] / (2 * step) ** 2
    if not abs(narrow - wide) < narrow / 10:
        raise NoPicture(f"the density of {scalar.label} has no rounded peak inside its range")
    sd = float((4 * narrow - wide) / 3) ** -0.5
    normal, window = Normal(mode, sd), window.towards(mode - 3.5 * sd, mode + 3.5 * sd, 0.5)
    gap = float(np.abs(law.cdf(window.grid(200)) - normal.cdf(window.grid(200))).max())
    return Laplace(window, shape_of(law, window), shape_of(normal, window), mode, sd, gap)
