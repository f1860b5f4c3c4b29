"""Whether chains can be trusted, by divergences, R-hat and ESS (Vehtari et al. 2021), and what to do if not.

ArviZ has the same estimators, but takes as long to import as a multilevel model does to fit.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.inference.draws import BATCHES
from priorly.model.graph import Parameter
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

CHAINS = 4
MAX_R_HAT, LEAST_ESS = 1.01, 1_000
_HOPELESS_R_HAT = 1.5
"""Chains that far apart are in different places, which more draws will not change."""
_MOST_JUDGED = 60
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

    def tolerates(self, divergent: Floats, most_divergent: float) -> bool:
        """Whether more draws could help."""
        return bool(divergent.mean() <= 3 * most_divergent and self.r_hat <= _HOPELESS_R_HAT)

    def of(self, divergent: Floats) -> dict[str, float]:
        """As the diagnostics of a posterior."""
        counts = {"draws": divergent.size, "ess": self.bulk_ess, "tail_ess": self.tail_ess}
        return counts | {"r_hat": self.r_hat, "divergences": int(divergent.sum())}


def labels_of(names: Sequence[str], parameters: Mapping[str, Parameter]) -> list[str]:
    plates = ((name, parameters[name].plate) for name in names)
    return [own for name, plate in plates for own in ([f"{name}[{at}]" for at in plate.levels[:]] if plate else [name])]


@quiet
def diagnose(labels: Sequence[str], draws: Floats) -> Diagnosis:
    """From draws by label, chain and draw. Of very many unknowns, those whose batches scatter most are judged."""
    judged = np.argsort(-_stickiness(draws))[:_MOST_JUDGED] if len(labels) > _MOST_JUDGED else np.arange(len(labels))
    halves = draws[judged, :, : draws.shape[2] // 2 * 2].reshape(len(judged), 2 * draws.shape[1], -1)
    low, median, high = np.quantile(halves, [0.05, 0.5, 0.95], axis=(1, 2), keepdims=True)
    scores = _normal_scores(halves)
    r_hat = np.fmax(_r_hat(scores), _r_hat(_normal_scores(np.abs(halves - median))))
    r_hat = np.nan_to_num(r_hat, nan=np.inf, posinf=np.inf)
    bulk, tail = _ess(scores), np.minimum(_ess(1.0 * (halves <= low)), _ess(1.0 * (halves <= high)))
    unmixed, slowest = (labels[judged[at]] for at in (np.argmax(r_hat), np.argmin(np.minimum(bulk, tail))))
    return Diagnosis(float(r_hat.max()), float(bulk.min()), float(tail.min()), unmixed, slowest)


def _stickiness(draws: Floats) -> Floats:
    """The variance of the batches' means, and of their mean deviations, beside that of independent draws."""
    found = []
    for some in np.array_split(draws, 1 + draws.size // 200_000):
        gaps = some.reshape(len(some), BATCHES, -1) - some.mean(axis=(1, 2), keepdims=True)
        squares, sizes = np.einsum("lbn,lbn->l", gaps, gaps) / gaps[0].size, np.abs(gaps).mean(axis=2)
        found.append(
            np.maximum(gaps.mean(axis=2).var(axis=1) / squares, sizes.var(axis=1) / (squares - sizes.mean(axis=1) ** 2))
        )
    return np.asarray(np.nan_to_num(np.concatenate(found), nan=np.inf))


def _normal_scores(chains: Floats) -> Floats:
    """Ties share the first of their ranks."""
    flat = chains.reshape(len(chains), -1)
    order, count = np.argsort(flat, axis=1), flat.shape[1]
    new = np.diff(np.take_along_axis(flat, order, 1), prepend=np.nan) != 0
    ranks, scores = np.maximum.accumulate(new * np.arange(count), axis=1), np.empty(flat.shape)
    np.put_along_axis(scores, order, special.ndtri((np.arange(count) + 5 / 8) / (count + 1 / 4))[ranks], 1)
    return scores.reshape(chains.shape)


def _variances(chains: Floats) -> tuple[Floats, Floats]:
    """Within the chains, and in all."""
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / chains.shape[2]) + chains.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(chains: Floats) -> Floats:
    within, total = _variances(chains)
    return np.asarray(np.sqrt(total / within))


def _ess(chains: Floats) -> Floats:
    """By Geyer's initial monotone sequence of the autocorrelations."""
    (within, total), length, count = _variances(chains), chains.shape[2], chains[0].size
    spectra = np.fft.rfft(chains - chains.mean(axis=2, keepdims=True), 2 << (length - 1).bit_length())
    covariances = np.fft.irfft((spectra.real**2 + spectra.imag**2).mean(axis=1))[:, : length // 2 * 2] / length
    correlations = 1 - (within[:, None] - covariances) / total[:, None]
    correlations[:, 0] = 1
    pairs = np.minimum.accumulate(correlations.reshape(len(chains), -1, 2).sum(axis=2), axis=1)
    times = np.maximum(2 * np.maximum(pairs, 0).sum(axis=1) - 1, 1 / np.log10(count))
    return np.asarray(np.nan_to_num(count / times))


def complaint(
    divergent: Floats, diagnosis: Diagnosis, draws: Mapping[str, Floats], most_divergent: float
) -> str | None:
    if divergent.mean() > most_divergent and diagnosis.r_hat < 1.1:
        # The unknown whose divergent draws lie furthest to one side.
        sides = {label: (own[divergent > 0] > np.median(own)).mean() for label, own in draws.items()}
        label = max(sides, key=lambda label: abs(sides[label] - 0.5), default="")
        if not label:
            return f"{divergent.mean():.1%} of its steps diverged"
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
