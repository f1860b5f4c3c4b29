"""Whether a fit agrees with brute force, within the errors that both state."""

import math
from typing import NamedTuple

SAMPLED = ("importance", "hmc", "nuts", "metropolis", "simulation")
"""The methods whose stated error is one standard error."""
CHANCE = 5
"""Standard errors allowed to a sampler. Estimated from 40 batches, they are passed once in 80,000 times."""
SHARP = 1e-4
"""A reference is sharp if its moments are known to this share of the spread, and its log evidence to this."""


class Stated(NamedTuple):
    value: float
    error: float
    method: str


def statements(fit, names):
    """What the fit says, by name and summary."""
    found = {("log", "evidence"): Stated(own.value, own.error, own.method)} if (own := fit.log_evidence) else {}
    for name in names:
        law = fit[name]
        found[name, "mean"], found[name, "sd"] = (Stated(own, law.error, law.method) for own in (law.mean, law.sd))
        found[name, "median"] = Stated(law.median, law.quantile_error(0.5), law.method)
    return found


def faults(stated, reference):
    """A line for each number that is wrong. An evidence may be withheld, but not made up."""
    found = []
    for (name, what), own in stated.items():
        known = reference.log_evidence if what == "evidence" else getattr(reference.summaries[name], what)
        if known is None or not agrees(own, known):
            truth = f"{known.value:.12g} ±{known.error:.1g}" if known else "none"
            found.append(f"{name} {what}: {own.value:.12g} ±{own.error:.2g} by {own.method}, for {truth}")
    return found


def agrees(stated, known):
    if math.isfinite(known.value):
        allowed = stated.error * (CHANCE if stated.method in SAMPLED else 1) + known.error
        return math.isfinite(stated.value) and abs(stated.value - known.value) <= allowed
    # A moment that is not finite may always be called undefined.
    return stated.value == known.value or math.isnan(stated.value)


def is_sharp(reference):
    errors = [max(own.mean.error, own.sd.error) / own.spread for own in reference.summaries.values()]
    return all(error < SHARP for error in [*errors, reference.log_evidence.error if reference.log_evidence else 0])
