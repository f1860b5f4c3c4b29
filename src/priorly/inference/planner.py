"""Give each independent part of a model to the most accurate method that is quick, or else to one that is trustworthy.

The order is a closed form, a grid within its budget of work, importance sampling, NUTS, and a grid of any size.
"""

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
from priorly.inference.work import Deferred


def solve_part(collapsed: Collapsed, method: str | None, rng: np.random.Generator) -> Part:
    fitted = estimated(collapsed.factors)
    try:
        if not fitted:
            return _first_to_accept(collapsed, [method] if method else METHODS, rng)
        from priorly.inference import empirical_bayes

        if method in SAMPLERS or dimensions(collapsed) - len(fitted) > MAX_DIMENSIONS:
            raise Declined(f"Estimated() needs a marginal likelihood that is not simulated; give {fitted[0]} a prior")
        methods = [method] if method else METHODS[: -len(SAMPLERS)]
        return empirical_bayes.solve(collapsed, fitted, partial(_first_to_accept, methods=methods, rng=rng))
    except Declined as reason:
        subject = "No method can" if method is None else f"The {method} method cannot"
        raise MethodError(f"{subject} solve this model: {reason}.") from None


def _first_to_accept(collapsed: Collapsed, methods: Sequence[str], rng: np.random.Generator) -> Part:
    """If nothing continuous is left, only the first method has anything to do."""
    continuous = any(not collapsed.parameters[name].discrete for name in collapsed.free)
    waiting, refusal = list(methods if continuous else METHODS[:1]), None
    reasons: dict[str, str] = {}
    while waiting:
        name = waiting.pop(0)
        engine = import_module(f"priorly.inference.{'mcmc' if name == 'nuts' else name}")
        solve = partial(engine.solve, budgeted=bool(waiting)) if name == "quadrature" else engine.solve
        try:
            part: Part = solve(collapsed, rng)
            return part._replace(passed_over=[reasons[own] for own in METHODS[: METHODS.index(name)] if own in reasons])
        except Declined as reason:
            reasons[name] = str(reason)
            waiting += [name] * isinstance(reason, Deferred)
        except MethodError as error:
            if "quadrature" not in waiting:
                raise
            waiting, refusal = ["quadrature"], error
    raise refusal or Declined("; and ".join(dict.fromkeys(reasons.values())))
