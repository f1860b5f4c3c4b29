"""Whether chains can be trusted, by divergences, R-hat and ESS (Vehtari et al. 2021), and what to do if not."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

MAX_R_HAT, LEAST_ESS = 1.01, 1_000
MOST_DIVERGENT = 5e-4
"""The share of draws. That much lost mass is far below the error of any probability that the draws can give."""
_MOST_JUDGED = 150
"""Unknowns, since ranking the draws of thousands would take longer than drawing them."""


class Diagnosis(NamedTuple):
    """The worst of each, and whose it is."""

    r_hat: float
    bulk_ess: float
    tail_ess: float
    unmixed: str
    slowest: str

    @property
    def ess(self) -> float:
        return min(self.bulk_ess, self.tail_ess)


@quiet
def diagnose(draws: Mapping[str, Floats]) -> Diagnosis:
    """From draws by chain and draw. Of very many unknowns, those whose batches scatter most are judged."""
    labels = list(draws)
    if len(labels) > _MOST_JUDGED:
        labels.sort(key=lambda label: -_stickiness(draws[label]))
        del labels[_MOST_JUDGED:]
    chains = np.array([draws[label] for label in labels])
    r_hat = np.nan_to_num(array_stats.rhat(chains), nan=np.inf, posinf=np.inf)
    bulk = np.nan_to_num(array_stats.ess(chains, method="bulk"))
    tail = np.nan_to_num(array_stats.ess(chains, method="tail", prob=(0.05, 0.95)))
    unmixed, slowest = labels[np.argmax(r_hat)], labels[np.argmin(np.minimum(bulk, tail))]
    return Diagnosis(float(r_hat.max()), float(bulk.min()), float(tail.min()), unmixed, slowest)


def _stickiness(chains: Floats) -> float:
    low, middle, high = np.quantile(chains, [0.05, 0.5, 0.95])
    events = np.array([chains < middle, (chains < low) | (chains > high)]).reshape(2, 40, -1)
    return float((events.mean(axis=2).var(axis=1) / [0.25, 0.09]).max())


def complaint(divergent: Floats, diagnosis: Diagnosis, draws: Mapping[str, Floats]) -> str | None:
    if divergent.mean() > MOST_DIVERGENT and diagnosis.r_hat < 1.1:
        # The unknown whose divergent draws lie furthest to one side.
        sides = {label: (own[divergent > 0] > np.median(own)).mean() for label, own in draws.items()}
        label = max(sides, key=lambda label: abs(sides[label] - 0.5), default="")
        return (
            f"{divergent.mean():.1%} of its steps diverged, most of all where {label} is "
            f"{'large' if sides.get(label, 0) > 0.5 else 'small'}, so that region is not explored. "
            f"Give {label} a prior that keeps it from there."
        )
    if not diagnosis.r_hat < MAX_R_HAT:
        return (
            f"they disagree on {diagnosis.unmixed} (R-hat {diagnosis.r_hat:.3g}, where {MAX_R_HAT} is the limit). The "
            "posterior may have separate modes, or be improper, or the data may not tell some unknowns apart. Give "
            "tighter priors, order the components of a mixture, or remove a redundant term."
        )
    if not diagnosis.ess > LEAST_ESS:
        return (
            f"{diagnosis.slowest} moves too slowly (an ESS of {diagnosis.ess:.0f}, where {LEAST_ESS:,} is needed). "
            "Give it a tighter prior, centre its predictor, or remove a term that it is confounded with."
        )
    return None
