"""The prior, the likelihood and the posterior of one number."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import evaluate
from priorly.analyses.curves.shapes import MOST_BARS, NOTHING, Shape, has_bars, shape_of
from priorly.analyses.curves.source import NoPicture, Scalar, Source
from priorly.analyses.curves.window import Window, window_of
from priorly.distributions.base import Distribution
from priorly.model.graph import Unknown
from priorly.model.laws import Improper, X
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.questions.sampled import Sampled


class Updating(NamedTuple):
    window: Window
    posterior: Shape
    region: Floats
    """Of highest density, by interval and end."""
    prior: Shape | None = None
    improper: bool = False
    """If so, the prior is a kernel with an arbitrary height."""
    likelihood: Shape | None = None
    """The posterior over the prior, so with the other unknowns integrated out. Its area in the window is 1."""


@quiet
def updating(source: Source, scalar: Scalar, level: float) -> Updating:
    law = source.law(scalar)
    region = law.hpd(level)
    window, region = window_of(law), region[~np.isnan(region[:, 0])]
    window = window.towards(region.min(initial=np.inf), region.max(initial=-np.inf), 0.0 if window.log else 1.0)
    prior = None if source.is_prior else prior_law(source, scalar)
    if prior is not None:
        window = _with_likelihood(_with_prior(window, prior), law, prior)
    posterior = shape_of(law, window, region.ravel())
    if prior is not None:
        shape, improper = shape_of(prior, window), False
        heights = None if isinstance(prior, Sampled) else prior.log_density(_middles(posterior))
        if not posterior.x.size:
            heights = np.log(prior.cdf(posterior.values) - prior.cdf(prior.just_below(posterior.values)))
    elif not source.is_prior and (heights := _log_kernel(source, scalar, _middles(posterior))) is not None:
        kernel = np.exp(heights - heights[np.isfinite(heights)].max()) * (posterior.x if window.log else 1)
        shape, improper = Shape(posterior.x, kernel, binned=posterior.binned), True
        shape = shape._replace(density=kernel * posterior.peak / 4 / np.median(kernel))
    else:
        return Updating(window, posterior, region)
    likelihood = None if heights is None else _likelihood(law, posterior, heights, window)
    return Updating(window, posterior, region, shape, improper, likelihood)


def prior_law(source: Source, scalar: Scalar) -> Distribution | None:
    """None if it is improper."""
    try:
        return source.prior.law(scalar)
    except NoPicture:
        return None


def _with_prior(window: Window, prior: Distribution) -> Window:
    """Room for the bulk of the prior, unless that would leave the posterior a sliver."""
    lower, first, last, upper = prior.quantile([0.005, 0.25, 0.75, 0.995]).tolist()
    near = window.towards(first, last, 100).width < 4 * window.width
    reach = 1.25 if near else 0.15
    if prior.discrete and has_bars(window):
        reach = min(reach, (MOST_BARS / window.width - 1) / 2.5)
    window = window.towards(lower, upper, reach)
    return window if isinstance(prior, Sampled) else window.snapped(prior, window.width / 10)


def _with_likelihood(window: Window, law: Distribution, prior: Distribution) -> Window:
    """Room for a likelihood that the prior has pulled the posterior away from. Only a named law is known that far."""
    if law.discrete or law.describe() is None or isinstance(prior, Sampled):
        return window
    x = window.towards(float(law.lower), float(law.upper), 1.5).grid(200)[1:-1]
    logs = np.nan_to_num(law.log_density(x) - prior.log_density(x), nan=-np.inf, posinf=-np.inf)
    high = x[logs > logs.max() - 3]
    return window.towards(high[0], high[-1], 1.5) if high.size and x[0] < high[0] and high[-1] < x[-1] else window


def _middles(shape: Shape) -> Floats:
    return np.repeat(shape.x.reshape(-1, 2).mean(axis=1), 2) if shape.binned else shape.x


def _log_kernel(source: Source, scalar: Scalar, x: Floats) -> Floats | None:
    expr = scalar.quantity.expr
    laws = [f.law for f in source.model.factors if isinstance(expr, Unknown) and f.defines == [expr.name]]
    if not (x.size and laws and isinstance(law := laws[0], Improper)) or law.expressions or law.has_evidence:
        return None
    return np.broadcast_to(evaluate(law.kernel, {X: x}), x.shape)


def _likelihood(law: Distribution, posterior: Shape, log_prior: Floats, window: Window) -> Shape | None:
    x = _middles(posterior)
    heights = posterior.density / (x if window.log else 1) if x.size else posterior.masses
    logs = np.log(heights) - log_prior if posterior.binned or not x.size else law.log_density(x) - log_prior
    # Far out, a table or a histogram is too rough to be divided by a prior that is small there too.
    rough = law.describe() is None and x.size > 0
    known = (heights >= heights[np.isfinite(heights)].max(initial=0) * (0.02 if posterior.binned else 1e-7)) | (
        not rough
    )
    logs = np.where(known & (logs < np.inf), logs, np.nan)
    if not np.isfinite(logs).any():
        return None
    ratio = np.exp(logs - np.nanmax(logs))
    if not x.size:
        return Shape(NOTHING, NOTHING, posterior.values, ratio / np.nansum(ratio))
    area = np.trapezoid(np.nan_to_num(ratio), window.place(posterior.x))
    return Shape(posterior.x, ratio / area, binned=posterior.binned)
