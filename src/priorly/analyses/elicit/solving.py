"""The law of each family that meets the judgements or comes nearest to them, and the families from best to worst."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorly.analyses.elicit.consistency import first_outside, refuse_contradictions, stated_range
from priorly.analyses.elicit.equations import Candidate, Equations
from priorly.analyses.elicit.judgements import Judgement, is_conjugate, named
from priorly.analyses.elicit.least_squares import PROBE, Minima, levenberg_marquardt
from priorly.analyses.elicit.reading import Beliefs
from priorly.distributions.catalogue import families
from priorly.distributions.family import Family
from priorly.errors import ModelError
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.progress import stage

_MET = 1e-9
"""A misfit that counts as none."""
_LOST_IN_WRITING = 1e-11
"""The change in a misfit that rounding the parameters may make."""
_MOST_SOLUTIONS = 3
"""More than this many are taken for a continuum."""


class Solution(NamedTuple):
    candidate: Candidate
    law: Family
    misfits: Floats
    """By judgement, apart from those of the range. All are 0 if the judgements are met."""
    rivals: list[Family]
    """Other laws of the family that meet them too."""

    @property
    def misfit(self) -> float:
        return float(np.sqrt(np.mean(np.square(self.misfits))))


def spelling(law: Family) -> str:
    """With every digit, unlike `describe`."""
    values = (repr(float(value) + 0.0).removesuffix(".0") for value in law.arguments)
    return f"{law.name}({', '.join(map('{}={}'.format, law.parameters, values))})"


@quiet
def _solve(candidate: Candidate, everything: Sequence[Judgement]) -> Solution:
    judgements = [judgement for judgement in everything if not judgement.is_certain]
    _refuse_unsuited(candidate, judgements)
    equations = Equations(candidate, judgements)
    starts = equations.starts()
    if not len(starts):
        raise ModelError(f"No {candidate.name} was found for {named(judgements)}. Try another family.", candidate.place)
    minima = levenberg_marquardt(equations.residuals, starts, equations.units, equations.limits)
    order = np.argsort(minima.costs)
    met = order[(np.sqrt(minima.costs) < _tolerances(minima))[order]]
    found = _distinct(equations, minima.points[met]) if met.size else []
    law, *rivals = (_rounded(equations, point) for point in (found or [minima.points[order[0]]])[:_MOST_SOLUTIONS])
    if not found and len(judgements) == len(candidate.free):
        nearest = ", ".join(f"{float(judgement.implied(law)):.4g}" for judgement in judgements)
        raise ModelError(
            f"No {candidate.name} was found that meets {named(judgements)}: the nearest gives {nearest}. "
            "Change a judgement, or try another family.",
            candidate.place,
        )
    loose = _undetermined(candidate.free, minima.changes[(met if found else order)[0]])
    if loose or len(found) > _MOST_SOLUTIONS:
        raise ModelError(
            f"The judgements {named(judgements)} do not determine the {' and '.join(loose or candidate.free)} of "
            f"{candidate.name}: many values fit as well. Add a judgement of another kind, or fix a parameter.",
            candidate.place,
        )
    lower, upper = stated_range(everything, law.discrete)
    if law.lower < lower or law.upper > upper:
        certain = [judgement for judgement in everything if judgement.is_certain]
        raise ModelError(
            f"{candidate.name} runs from {law.lower:g} to {law.upper:g}, against {named(certain)}. "
            "Give a probability short of certainty, or try another family.",
            certain[0].place,
        )
    return Solution(candidate, law, np.zeros(len(judgements)) if found else equations.misfits(law), rivals)


def _refuse_unsuited(candidate: Candidate, judgements: Sequence[Judgement]) -> None:
    lower, upper = candidate.range
    discrete = candidate.family.discrete
    if outsider := first_outside(judgements, candidate.range, discrete):
        raise ModelError(
            f"`{outsider.text}` does not fit inside the range of {candidate.name}, {lower:g} to {upper:g}. "
            "Change it, or try another family.",
            outsider.place,
        )
    for judgement in judgements:
        if discrete and judgement.kind in ("quantile", "mode") and not judgement.value.is_integer():
            raise ModelError(f"A {judgement.kind} of {candidate.name} must be a whole number.", judgement.place)
    if (missing := len(candidate.free) - len(judgements)) > 0:
        raise ModelError(
            f"Too few judgements: {named(judgements) or 'a range'} cannot determine the {' and '.join(candidate.free)} "
            f"of {candidate.name}. Add {missing} more, or fix a parameter, as in "
            f"{candidate.family.name}({candidate.free[0]}=...).",
            candidate.place,
        )


def _tolerances(minima: Minima) -> Floats:
    """Far from zero, a narrow law is limited by the spacing of doubles."""
    slopes = np.linalg.norm(minima.changes, axis=1) / minima.steps
    return np.asarray(_MET + np.minimum(4 * (slopes * np.spacing(np.abs(minima.points))).sum(axis=1), 1e-5))


def _undetermined(free: list[str], changes: Floats) -> list[str]:
    """The parameters that change no misfit, or all of them if some combination does not."""
    sizes = np.linalg.norm(changes, axis=0)
    idle = [name for name, size in zip(free, sizes, strict=True) if size < 1e-6 * PROBE]
    return idle or free * bool(np.linalg.svd(changes / sizes, compute_uv=False)[-1] < 1e-9)


def _distinct(equations: Equations, points: Floats) -> list[Floats]:
    """One of each cluster, from the smallest sd to the largest."""
    kept: list[Floats] = []
    for point in points:
        if not any(np.all(np.abs(point - other) < 1e-3 * equations.units) for other in kept):
            kept.append(point)
    laws = equations.candidate.family(*equations.arguments(np.array(kept)))
    return [kept[at] for at in np.argsort(laws.sd)]


def _rounded(equations: Equations, point: Floats) -> Family:
    """The law with the fewest digits that change no misfit."""
    family, arguments = equations.candidate.family, equations.arguments(point)
    exact = equations.misfits(family(*arguments))
    for at, name in enumerate(family.parameters):
        if name not in equations.candidate.fixed:
            trials = np.repeat(arguments[:, None], 18, axis=1)
            trials[at] = [0.0, *(float(f"{arguments[at]:.{digits}e}") for digits in range(17))]
            trials = trials[:, equations.candidate.allows(trials)]
            lost = np.abs(equations.misfits(family(*trials)) - exact).max(axis=-1)
            arguments = trials[:, min(np.flatnonzero(lost <= _LOST_IN_WRITING), default=-1)]
    return family(*arguments)


class Ranking(NamedTuple):
    unknown: str
    """As it was spelt."""
    judgements: list[Judgement]
    solutions: list[Solution]
    declined: dict[str, str]
    """Why each of the other families has no solution."""

    @property
    def line(self) -> str:
        return f"{self.unknown} ~ {spelling(self.solutions[0].law)}"


def rank(beliefs: Beliefs) -> Ranking:
    judgements = beliefs.judgements
    refuse_contradictions(judgements, any(candidate.family.discrete for candidate in beliefs.candidates))
    equations = [judgement for judgement in judgements if not judgement.is_certain]
    if not beliefs.candidates and len(equations) < 2:
        raise ModelError(f"Too few judgements to choose a family: {named(judgements)}. Add more, or name one with ~.")
    solutions, declined = [], {}
    for candidate in beliefs.candidates or _suited(judgements):
        try:
            with stage(f"trying {candidate.name}"):
                solutions.append(_solve(candidate, judgements))
        except ModelError as refusal:
            if len(beliefs.candidates) == 1:
                refusal.place = refusal.place or candidate.place
                raise
            declined[candidate.name] = refusal.message
    if not solutions:
        reasons = list(declined.values())[: len(beliefs.candidates)]
        advice = " ".join(reasons) or "Name one, as in x ~ Gamma, to see why."
        raise ModelError(f"No family is determined by {named(judgements)}. {advice}")
    solutions.sort(key=lambda solution: (round(solution.misfit, 7), len(solution.candidate.free)))
    return Ranking(beliefs.unknown.source, judgements, solutions, declined)


def _suited(judgements: list[Judgement]) -> list[Candidate]:
    """The continuous families, in the order that breaks ties: the conjugate ones, and those with the stated range."""
    stated = stated_range(judgements, False)
    candidates = [Candidate(family, {}) for family in families() if not family.discrete]
    suited = [candidate for candidate in candidates if not first_outside(judgements, candidate.range, False)]
    # A third parameter would win by meeting any three judgements, however odd the law.
    most = max(2, sum(not judgement.is_certain for judgement in judgements) - 1)
    suited = [candidate for candidate in suited if len(candidate.free) <= most]
    return sorted(suited, key=lambda candidate: (not is_conjugate(candidate.family), candidate.range != stated))
