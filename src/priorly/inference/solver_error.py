"""The error that solving differential equations adds to a fit, measured at its own points and kept far below its own.

The density at some points of the posterior is found again with a hundredth of the tolerance. If the logs move by d, no
mean moves by more than the sd of d times its own sd, to first order (Timonen, Siccha, Bales, Lähdesmäki and Vehtari
2023, section 3).
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.errors import ImpossibleError, MethodError
from priorly.inference.log_density import LogDensity
from priorly.inference.newton import Modes
from priorly.inference.points import Part
from priorly.model.equations import systems_in
from priorly.numerics.arrays import Floats
from priorly.numerics.ode import MAX_STEPS
from priorly.wording import listing

_FINEST, _TIGHTER = 1e-13, 100
_POINTS = 100
_FEWEST, _PER_TIME, _SHARE, _RIVAL = 80, 5, 0.7, 20.0
"""Steps in a search, at least and for each time; the share of them that a mode may take, and within what log mass."""
_SAMPLED, _INTEGRATED = (1e-5, 3e-3), (1e-8, 1e-5)
"""The first tolerance, and the error in sds that is allowed."""


def sparingly(density: LogDensity, search: Callable[[LogDensity], Modes]) -> Modes:
    """The modes. A search visits absurd rates, of which each could take all the steps that there are.

    So it first has enough to follow the guess, and any wave that the times of the data can show. It has more if the
    modes that it finds come near that.
    """
    systems = systems_in(factor.log_density for factor in density.whole.factors)

    def steps_at(points: Floats, limit: int) -> int:
        for system in systems:
            system.reset(system.tolerance, limit)
        density(points)
        return max(system.most_steps for system in systems)

    limit = max(_FEWEST, 2 * steps_at(density.guesses, MAX_STEPS), *(_PER_TIME * own.most_times for own in systems))
    try:
        while limit < MAX_STEPS:
            for system in systems:
                system.reset(system.tolerance, limit)
            with suppress(ImpossibleError):
                modes = search(density)
                if steps_at(modes.rivals(_RIVAL), MAX_STEPS) < limit * _SHARE:
                    return modes
            limit *= 4
    finally:
        for system in systems:
            system.reset(system.tolerance)
    return search(density)


def with_solver_error(collapsed: Collapsed, solve: Callable[[], Part], is_sampled: bool) -> Part:
    systems = systems_in(factor.log_density for factor in collapsed.factors)

    def use(tolerance: float) -> None:
        for system in systems:
            system.reset(tolerance)

    names = listing([state.name for system in systems for state in system.states])
    tolerance, allowed = _SAMPLED if is_sampled else _INTEGRATED
    while tolerance >= _FINEST:
        use(tolerance)
        try:
            part = solve()
        except ImpossibleError:
            if not any(system.has_failed for system in systems):
                raise
            raise MethodError(
                f"No value of the unknowns was found that makes the data possible. At some, the solution of {names} "
                f"blows up, or takes over {MAX_STEPS:,} steps. Check the equations and the unit of time."
            ) from None
        points = {**part.collapsed.fixed, **part.points.draw(_POINTS, np.random.default_rng(0))}
        use(tolerance / _TIGHTER)
        finer = part.collapsed.log_density(points)
        use(tolerance)
        gaps = part.collapsed.log_density(points) - finer
        if max(system.most_steps for system in systems) > MAX_STEPS / 2 or not np.isfinite(gaps).all():
            raise MethodError(
                f"Within the posterior, the equations of {names} come near the limit of {MAX_STEPS:,} steps, or to "
                "where they have no solution. Shorten the span of times, or rule out such rates by the priors."
            )
        error = 2 * float(np.std(gaps))
        if error <= allowed:
            use(tolerance / 10)  # A question may reach further in time.
            part.points.error += error
            shift = 2 * abs(float(np.mean(gaps)))
            return part._replace(error=part.error + error + shift, constant_error=part.constant_error + shift)
        tolerance *= max(allowed / error / 10, 1e-4)
    raise MethodError(
        f"The solution of {names} is too sensitive to be computed, as that of a chaotic system is. Shorten the span "
        "of times."
    )
