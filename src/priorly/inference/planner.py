"""Give each independent part of a model to the first engine that accepts it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from importlib import import_module

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.errors import MethodError
from priorly.inference.keeping import dimensions, estimated
from priorly.inference.points import MAX_DIMENSIONS, METHODS, SAMPLERS, Part


def solve_part(collapsed: Collapsed, method: str | None, rng: np.random.Generator) -> Part:
    fitted = estimated(collapsed.factors)
    try:
        if not fitted:
            return _climb(collapsed, [method] if method else METHODS, rng)
        from priorly.inference import empirical_bayes

        if method in SAMPLERS or dimensions(collapsed) - len(fitted) > MAX_DIMENSIONS:
            raise Declined(f"Estimated() needs a marginal likelihood that is not simulated; give {fitted[0]} a prior")
        ladder = [method] if method else METHODS[: -len(SAMPLERS)]
        return empirical_bayes.solve(collapsed, fitted, partial(_climb, ladder=ladder, rng=rng))
    except Declined as reason:
        subject = "No method can" if method is None else f"The {method} method cannot"
        raise MethodError(f"{subject} solve this model: {reason}.") from None


def _climb(collapsed: Collapsed, ladder: Sequence[str], rng: np.random.Generator) -> Part:
    """Try the engines in turn. If nothing continuous is left, only the first has anything to do."""
    reasons: list[str] = []
    continuous = any(not collapsed.parameters[name].discrete for name in collapsed.free)
    for name in ladder if continuous else METHODS[:1]:
        try:
            part: Part = import_module(f"priorly.inference.{'mcmc' if name == 'nuts' else name}").solve(collapsed, rng)
            return part._replace(passed_over=reasons)
        except Declined as reason:
            reasons.append(str(reason))
    raise Declined("; and ".join(dict.fromkeys(reasons)))
