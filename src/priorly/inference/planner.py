"""Give each independent part of a model to the most accurate method that is quick, or else to one that is trustworthy.

The order is a closed form; a grid, and importance sampling, within their budgets of work; chains about a Gaussian
working model; importance sampling at any cost; NUTS; and a grid of any size.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.errors import MethodError
from priorly.inference.keeping import dimensions, estimated, is_worth_interpolating
from priorly.inference.points import MAX_DIMENSIONS, METHODS, SAMPLERS, Part, Scale
from priorly.inference.work import MOST_SOLVED, Deferred
from priorly.model.graph import Factor
from priorly.model.laws import Named
from priorly.model.linked import Linked

_LADDER = [*((name, False) for name in METHODS[:-2]), ("importance", True), ("nuts", False), ("quadrature", True)]
"""Each method, and whether this is the turn that it gets again if it was deferred for its cost."""
_MODULES = {"hmc": "mcmc.latent", "nuts": "mcmc"}


def solve_part(collapsed: Collapsed, method: str | None, rng: np.random.Generator, scale: Scale | None) -> Part:
    fitted = estimated(collapsed.factors)
    if _steps_integrate_to_one(collapsed):
        collapsed = collapsed.given_likelihood(lambda _: np.zeros(1), sum(own.cells for own in collapsed.sums))
    try:
        if not (fitted or method or collapsed.likelihood) and is_worth_interpolating(collapsed):
            from priorly.inference import interpolation

            with suppress(Declined):
                return interpolation.solve(collapsed, partial(_first_to_accept, methods=METHODS[:3], rng=rng), rng)
        if not fitted and method == "metropolis" and dimensions(collapsed):
            from priorly.inference.mcmc import metropolis

            return _by(method, collapsed, partial(metropolis.solve, collapsed, rng, scale))
        if not fitted:
            return _first_to_accept(collapsed, [method] if method else METHODS[:-1], rng)
        from priorly.inference import empirical_bayes

        if method in SAMPLERS or dimensions(collapsed) - len(fitted) > MAX_DIMENSIONS:
            raise Declined(f"Estimated() needs a marginal likelihood that is not simulated; give {fitted[0]} a prior")
        methods = [method] if method else METHODS[: -len(SAMPLERS)]
        return empirical_bayes.solve(collapsed, fitted, partial(_first_to_accept, methods=methods, rng=rng))
    except Declined as reason:
        subject = "No method can" if method is None else f"The {method} method cannot"
        raise MethodError(f"{subject} solve this model: {reason}.") from None


def _steps_integrate_to_one(collapsed: Collapsed) -> bool:
    """Whether they hold only proper priors that nothing else depends on, as that of a GP does before any row."""
    free = set(collapsed.free)

    def is_plain(factor: Factor) -> bool:
        if free.intersection(factor.defines):
            return free.issuperset(factor.unknowns)
        is_normalised = isinstance(factor.law, Named | Linked) and factor.law.proper
        return is_normalised and not (factor.observed or factor.restrictions)

    return bool(free and collapsed.steps) and all(map(is_plain, collapsed.source[0]))


def _by(method: str, collapsed: Collapsed, solve: Callable[[], Part]) -> Part:
    if not collapsed.solving:
        return solve()
    from priorly.inference.solver_error import with_solver_error

    return with_solver_error(collapsed, solve, method in SAMPLERS)


def _first_to_accept(collapsed: Collapsed, methods: Sequence[str], rng: np.random.Generator) -> Part:
    """If nothing continuous is left, only the first method has anything to do."""
    continuous = any(not collapsed.parameters[name].discrete for name in collapsed.free)
    turns = [(name, again) for name, again in _LADDER if name in (methods if continuous else METHODS[:1])]
    refusal, reasons = None, dict[str, Declined]()
    for name, again in turns:
        if (again and not isinstance(reasons.get(name), Deferred)) or (refusal and name != "quadrature"):
            continue
        is_slow = name == "hmc" or (name == "importance" and dimensions(collapsed) > MOST_SOLVED)
        if collapsed.solving and is_slow and len(methods) > 1:
            reasons[name] = Declined("it would solve the differential equations more often than NUTS does")
            continue
        engine = import_module(f"priorly.inference.{_MODULES.get(name, name)}")
        budgeted = (name, True) in turns and not again and name != methods[-1]
        try:
            part = _by(name, collapsed, partial(engine.solve, collapsed, rng, **{"budgeted": True} if budgeted else {}))
            earlier = METHODS[: METHODS.index(name)]
            return part._replace(passed_over=[str(reasons[own]) for own in earlier if own in reasons])
        except Declined as reason:
            reasons[name] = reason
        except MethodError as error:
            if refusal or not isinstance(reasons.get("quadrature"), Deferred) or name == "quadrature":
                raise
            refusal = error
    raise refusal or Declined("; and ".join(dict.fromkeys(map(str, reasons.values()))))
