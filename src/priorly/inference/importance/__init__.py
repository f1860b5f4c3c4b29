"""The engine for a posterior that is not far from Normal: importance sampling from Laplace's fit, refitted."""

import math

import numpy as np
from scipy import special

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.inference.drawn_tails import DrawnTails
from priorly.inference.draws import BATCHES, Draws
from priorly.inference.groups import Care, integrable_groups
from priorly.inference.importance.proposal import Proposal
from priorly.inference.log_density import LogDensity
from priorly.inference.modes import find_modes, modes_note
from priorly.inference.points import Part
from priorly.model.cells import take_points
from priorly.numerics.arrays import Floats
from priorly.numerics.logarithms import log_sum
from priorly.numerics.pareto import MAX_K, smoothed_weights
from priorly.numerics.threads import sharing_the_cores
from priorly.progress import stage
from priorly.wording import listing

MAX_COORDINATES = 100
LEAST_ESS = 4_000
MAX_DRAWS = 120_000
MAX_WORK = 5e10
"""Draws times the numbers computed for each."""
MAX_KEPT = 100_000_000
_WANTED_ESS = 5_000
_PILOT, _REFITS = 1_200, 6
_HOPELESS = 0.01
_CARES = (Care(3, rounds=0), *map(Care, (3, 5, 7, 10, 15, 22, 33)))
_DEAR = 10_000
"""The cost of a draw from which it is worth trying to do without a fit for each group."""


@sharing_the_cores()
def solve(collapsed: Collapsed, rng: np.random.Generator) -> Part:
    density = LogDensity(collapsed, integrable_groups(collapsed))
    names, size = listing(list(dict.fromkeys(density.names)), 6), density.space.size
    width = sum(collapsed.parameters[name].size for name in collapsed.free)
    most = min(MAX_DRAWS, MAX_WORK / density.cost, MAX_KEPT / width)
    if size > MAX_COORDINATES or most < max(1.5 * LEAST_ESS, size**2):
        raise Declined(f"importance sampling over {width:,} unknowns ({names}) and these rows would take too long")
    with stage("searching for modes"):
        modes = find_modes(density)
    if not np.isfinite(modes.log_mass[0]):
        raise Declined(f"the posterior of {names} has no peak with a width, which importance sampling needs")
    with stage("importance sampling") as progress:
        sample = _adapted(density, Proposal.around(modes, density), rng)
        while sample.ess < _WANTED_ESS or sample.k >= MAX_K:
            progress.done = min(sample.ess / _WANTED_ESS, 1)
            count = len(sample.logs)
            needed = max(1.03 * count * _WANTED_ESS / sample.ess, 2 * count * (sample.ess >= _WANTED_ESS))
            if count + 2 * BATCHES > most or needed > 1.5 * most or (sample.k >= MAX_K and count > 30_000):
                break
            sample.extend(int(min(needed, most, 8 * count)) - count)
    if not (sample.k < MAX_K and sample.ess > LEAST_ESS):
        raise Declined(
            f"the posterior of {names} is too far from Normal for importance sampling (Pareto k {sample.k:.2f}, "
            f"and an ESS of {sample.ess:,.0f} from {len(sample.logs):,} draws)"
        )
    part = sample.part(modes_note(density, modes))
    density.refuse_missed_mass(part.log_evidence)
    return part


class _Sample:
    """Draws from one proposal, with the log of each one's weight."""

    def __init__(self, density: LogDensity, proposal: Proposal, care: Care, rng: np.random.Generator) -> None:
        self.density, self.proposal, self.care, self._rng = density, proposal, care, rng
        self.z, self.logs = np.zeros((0, density.space.size)), np.zeros(0)
        self.values = {name: np.zeros((0, density.whole.parameters[name].size)) for name in density.whole.free}

    def extend(self, count: int) -> None:
        z = self.proposal.draw(2 * BATCHES * math.ceil(count / 2 / BATCHES), self._rng)
        heights, values = self.density.evaluate(z, self.density.space.non_centred, self._rng, self.care)
        self.density.whole.refuse_infinite(heights)
        self.z, self.logs = np.vstack([self.z, z]), np.concatenate([self.logs, heights - self.proposal.log_density(z)])
        self.values = {name: np.vstack([old, values[name]]) for name, old in self.values.items()}
        if not np.isfinite(self.logs).any():
            raise Declined("no draw of importance sampling was possible")
        self.weights, self.k = smoothed_weights(self.logs)
        # Smoothing must not hide a draw that outweighs hundreds.
        self.ess = 1 / max(float(own @ own) for own in (self.weights, special.softmax(self.logs)))

    def part(self, notes: list[str]) -> Part:
        collapsed, log_evidence = self.density.whole, float(log_sum(self.logs)) - math.log(len(self.logs))
        pairs = np.exp(self.logs - log_evidence).reshape(-1, 2).mean(axis=1)
        # A draw with no weight may be impossible, and takes the values of one that is not.
        values = take_points(
            self.values, np.where(self.weights > 1e-100, np.arange(len(self.logs)), np.argmax(self.weights))
        )
        diagnostics = {"draws": len(self.logs), "ess": self.ess, "pareto_k": float(self.k)}
        tails = DrawnTails(self.density, values, self.weights, log_evidence, len(self.logs))
        points = Draws(values, self.weights, collapsed.parameters, tails, diagnostics)
        error = float(pairs.std(ddof=1)) / math.sqrt(len(pairs)) + collapsed.rounding(points.heaviest)
        return Part(collapsed, points, "importance", log_evidence, error, notes)


def _adapted(density: LogDensity, proposal: Proposal, rng: np.random.Generator) -> _Sample:
    """A first sample, from a proposal that refitting no longer improves."""
    best, care = None, _care(density, proposal, rng)
    for refit in range(_REFITS):
        sample = _Sample(density, proposal, care, rng)
        sample.extend(int(np.clip(1e6 / density.cost, _PILOT, 3 * _PILOT)))
        if best and sample.ess < 1.05 * best.ess and sample.ess > 0.2 * len(sample.logs):
            return sample
        best = sample if best is None or sample.ess > best.ess else best
        if sample.ess > 0.7 * len(sample.logs) or (refit >= 2 and best.ess < _HOPELESS * len(sample.logs)):
            break
        proposal = proposal.refitted(sample.z, _tempered(sample.logs))
    assert best is not None
    # Its draws were chosen for their luck, so they are not kept.
    if best is not sample:
        best = _Sample(density, best.proposal, care, rng)
        best.extend(_PILOT)
    return best


def _tempered(logs: Floats) -> Floats:
    """Weights, flattened until a twentieth of the draws count."""
    for power in 0.7 ** np.arange(20):
        weights = smoothed_weights(power * logs)[0]
        if 20 / (weights @ weights) > len(logs):
            break
    return weights


def _care(density: LogDensity, proposal: Proposal, rng: np.random.Generator) -> Care:
    """The least for each group that adds little to the scatter of the weights."""
    z = proposal.draw(60, rng)
    for care in _CARES[density.cost < _DEAR : -1] if density.groups else ():
        first, second = (density.evaluate(z, density.space.non_centred, rng, care)[0] for _ in range(2))
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(np.abs(first - second))
        # Without a fit, the estimate can be good near the mode and useless in the tails.
        if np.quantile(gaps, 0.8) < 0.5 and (care.rounds or gaps.max() < 2):
            return care
    return _CARES[-1]
