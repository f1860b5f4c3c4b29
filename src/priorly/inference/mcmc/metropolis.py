"""Random-walk Metropolis (Metropolis et al. 1953), for those who ask for it: it is never chosen.

With a scale, each unknown takes Normal steps of that sd in its own units, as in a textbook. Without one, the steps are
in unconstrained coordinates, and warm-up tunes their covariance and size (Haario et al. 2001). It is then frozen.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.errors import ConvergenceError, MethodError
from priorly.inference.drawn_tails import DrawnTails
from priorly.inference.draws import Draws
from priorly.inference.groups import integrable_groups
from priorly.inference.log_density import LogDensity
from priorly.inference.mcmc.bridge import bridge
from priorly.inference.mcmc.diagnosis import CHAINS, LEAST_ESS, Diagnosis, complaint, diagnose, labels_of
from priorly.inference.modes import RIVAL, find_modes
from priorly.inference.points import Part, Scale
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI
from priorly.progress import stage
from priorly.wording import listing

MAX_COORDINATES = 30
MAX_STEPS, MAX_WORK = 160_000, 2e10
"""Of each chain; and of all, times the numbers computed for each."""
_FIRST_STEPS, _MOST_KEPT = 5_000, 20_000
"""Of each chain. A longer one is thinned."""
_RUN, _WINDOWS = 25, (8, 8, 16, 32)
"""Steps between changes of size in warm-up; and the runs in each window, for up to five coordinates."""
_MOST_BRIDGED = 8_000


def solve(collapsed: Collapsed, rng: np.random.Generator, scale: Scale | None = None) -> Part:
    density = LogDensity(collapsed)
    size, most = density.space.size, min(MAX_STEPS, MAX_WORK / CHAINS / density.cost)
    if size > MAX_COORDINATES or most < _FIRST_STEPS:
        raise Declined(
            f"a random walk takes at most {MAX_COORDINATES} unknowns and {MAX_WORK / CHAINS / _FIRST_STEPS:,.0f} "
            f"terms, and here are {size:,} and {density.cost:,}; leave the method out"
        )
    with stage("warming up"):
        walk = _Walk(density, scale, rng)
        walk.warm_up(tuning=scale is None)
    z, logs, diagnosis, rate = _sample(walk, most)
    values = density.evaluate(z.reshape(-1, size), walk.centring, rng)[1]
    if fault := complaint(none := np.zeros(logs.size), diagnosis, {}, 0):
        labels, columns = labels_of(collapsed.free, collapsed.parameters), np.hstack(list(values.values())).T
        raise ConvergenceError(
            f"Metropolis gave no trustworthy draws in {CHAINS} chains of {walk.steps:,} steps, of which it accepted "
            f"{rate:.1%}: {fault.split('. ')[0]}. {_advice(rate, scale)}{ConvergenceError.HOW_TO_INSPECT}",
            dict(zip(labels, columns.reshape(len(labels), CHAINS, -1), strict=True)),
        )
    with stage("bridge sampling"):
        evidence, error = _log_evidence(walk, z)
    density.refuse_missed_mass(evidence)
    weights, integrated = np.full(logs.size, 1 / logs.size), LogDensity(collapsed, integrable_groups(collapsed))
    tails = DrawnTails(integrated, values, weights, evidence, CHAINS * walk.steps * density.cost / integrated.cost)
    diagnostics = {name: value for name, value in diagnosis.of(none).items() if name != "divergences"}
    points = Draws(values, weights, collapsed.parameters, tails, diagnostics | {"acceptance_rate": rate}, {"lp": logs})
    return Part(collapsed, points, "metropolis", evidence, error)


def _advice(rate: float, scale: Scale | None) -> str:
    if scale is None:
        return "A random walk is too slow for this posterior, or cannot cross between its modes. Leave the method out."
    if 0.15 <= rate <= 0.5:
        return "The unknowns may need different scales, or the posterior may have separate modes. Leave the scale out."
    return f"Try a {'larger' if rate > 0.5 else 'smaller'} scale, or leave it out to have it tuned."


class _Walk:
    """Four chains side by side. Their state x is in coordinates, or with a scale in the unknowns' own units."""

    def __init__(self, density: LogDensity, scale: Scale | None, rng: np.random.Generator) -> None:
        self.density, self.centring, self.rng, self.steps = density, density.space.non_centred, rng, 0
        self.in_own_units = scale is not None
        modes = find_modes(density)
        # With a chain at each mode that has mass, R-hat shows whether they can reach each other.
        centres = np.resize(modes.rivals(RIVAL), (CHAINS, density.space.size))
        z = centres + 1.5 * rng.normal(size=centres.shape) @ modes.basis[0].T
        z = np.where((density(z) > density(centres) - 10 * z.shape[1] - 100)[:, None], z, centres)
        self.x, self.root = z, modes.basis[0] * 2.38 / math.sqrt(z.shape[1])
        if scale is not None:
            values = density.values(z)
            self.x = np.hstack([values[block.name] for block in density.space.blocks])
            self.root = np.diag(_by_coordinate(scale, density.names))
        self.logs = self.log_density(self.x)

    def coordinates(self, x: Floats) -> Floats:
        """NaN outside the support."""
        space = self.density.space
        if not self.in_own_units:
            return x
        return space.coordinates({block.name: x[:, block.columns] for block in space.blocks}, self.centring)

    def log_density(self, x: Floats) -> Floats:
        if not self.in_own_units:
            return self.density.evaluate(x, self.centring)[0]
        inside, logs = np.isfinite(z := self.coordinates(x)).all(axis=1), np.full(len(x), -np.inf)
        if inside.any():
            log_jacobian = self.density.space.values(z[inside], self.centring)[1]
            logs[inside] = self.density.evaluate(z[inside], self.centring)[0] - log_jacobian
        return logs

    @quiet
    def run(self, count: int, every: int = 1) -> tuple[Floats, Floats, float]:
        """States and log densities by chain and draw, and the share of proposals that were accepted."""
        states, logs, accepted = np.empty((CHAINS, count, self.x.shape[1])), np.empty((CHAINS, count)), 0
        for at in range(count):
            moves = self.rng.standard_normal((every, *self.x.shape)) @ self.root.T
            for move, slack in zip(moves, self.rng.standard_exponential((every, CHAINS)), strict=True):
                proposed = self.log_density(self.x + move)
                taken = proposed > self.logs - slack
                self.x, self.logs = (
                    np.where(taken[:, None], self.x + move, self.x),
                    np.where(taken, proposed, self.logs),
                )
                accepted += int(np.count_nonzero(taken))
            states[:, at], logs[:, at] = self.x, self.logs
        return states, logs, accepted / (CHAINS * count * every)

    def warm_up(self, tuning: bool) -> None:
        """The best acceptance rate falls from 0.44 for one coordinate to 0.234 (Gelman, Roberts and Gilks 1996)."""
        size = self.x.shape[1]
        for window, runs in enumerate(_WINDOWS):
            seen = []
            for at in range(runs * math.ceil(size / 5)):
                states, _, rate = self.run(_RUN)
                seen.append(states)
                self.root = self.root * math.exp(tuning * 2 * (rate - 0.234 - 0.206 / size) / math.sqrt(1 + at))
            if tuning and window < len(_WINDOWS) - 1:
                self._relearn(np.concatenate(seen, axis=1))

    @quiet
    def _relearn(self, z: Floats) -> None:
        """The centring and covariance, from draws that are worth about one in 3 for each coordinate."""
        space, size = self.density.space, z.shape[2]
        weight, old = z[:, :, 0].size / (3 * size), self.root @ self.root.T * size / 2.38**2
        if space.moves.any():
            values = space.values(z.reshape(-1, size), self.centring)[0]
            centring = space.best_centring(values)
            if np.isfinite(moved := space.coordinates(values, centring)).all() and moved.std(axis=0).all():
                self.centring, z, old = centring, moved.reshape(z.shape), np.diag(moved.var(axis=0))
                self.x, self.logs = z[:, -1], self.log_density(z[:, -1])
        gaps = (z - z.mean(axis=1, keepdims=True)).reshape(-1, size)
        covariance = (weight * gaps.T @ gaps / len(gaps) + 2 * size * old) / (weight + 2 * size)
        if np.isfinite(covariance).all() and np.diag(covariance).all():
            self.root = _root(covariance) * 2.38 / math.sqrt(size)


def _root(covariance: Floats) -> Floats:
    sds = np.sqrt(np.diag(covariance))
    return np.asarray(sds[:, None] * np.linalg.cholesky(covariance / np.outer(sds, sds) + 1e-12 * np.eye(len(sds))))


def _by_coordinate(scale: Scale, names: list[str]) -> list[float]:
    if not isinstance(scale, Mapping):
        return [scale] * len(names)
    if missing := [name for name in dict.fromkeys(names) if name.partition("[")[0] not in scale]:
        raise MethodError(f"The scale leaves out {listing(missing)}. Give one for each unknown, or one number for all.")
    return [scale[name.partition("[")[0]] for name in names]


def _sample(walk: _Walk, most: float) -> tuple[Floats, Floats, Diagnosis, float]:
    """Until the chains are good enough, or plainly will not be. Each round doubles them."""
    density, every = walk.density, 1
    labels = [*labels_of([block.name for block in density.space.blocks], density.whole.parameters), "the log density"]
    with stage("sampling by Metropolis") as progress:
        (x, logs, rate), walk.steps = walk.run(_FIRST_STEPS), _FIRST_STEPS
        while True:
            z = walk.coordinates(x.reshape(-1, x.shape[2]))
            values = density.space.values(z, walk.centring)[0]
            columns = np.hstack([*(values[block.name] for block in density.space.blocks), logs.reshape(-1, 1)]).T
            judged = len(labels) - (np.ptp(logs) < 1e-9)  # A level density says nothing of the mixing.
            diagnosis = diagnose(labels[:judged], columns[:judged].reshape(judged, CHAINS, -1))
            hopeless = walk.steps > _FIRST_STEPS and diagnosis.ess * most / walk.steps < LEAST_ESS / 2
            if not complaint(np.zeros(1), diagnosis, {}, 0) or hopeless or 2 * walk.steps > most:
                return z.reshape(x.shape), logs, diagnosis, rate
            progress.done = min(diagnosis.ess / LEAST_ESS, 1)
            if 2 * logs.shape[1] > _MOST_KEPT:
                x, logs, every = x[:, 1::2], logs[:, 1::2], 2 * every
            more, more_logs, later = walk.run(logs.shape[1], every)
            x, logs, rate = np.hstack([x, more]), np.hstack([logs, more_logs]), (rate + later) / 2
            walk.steps *= 2


@quiet
def _log_evidence(walk: _Walk, z: Floats) -> tuple[float, float]:
    """By a bridge from the later draws to a Normal that is fitted to the earlier ones."""
    early, late = (own.reshape(-1, z.shape[2]) for own in np.split(z, 2, axis=1))
    centre, root = early.mean(axis=0), _root(np.atleast_2d(np.cov(early.T)))
    constant = np.log(np.diag(root)).sum() + len(root) * LOG_ROOT_TWO_PI

    def log_ratio(white: Floats) -> Floats:
        logs = walk.density.evaluate(centre + white @ root.T, walk.centring)[0]
        return np.asarray(logs + np.square(white).sum(axis=1) / 2 + constant)

    white = np.linalg.solve(root, (late[:: math.ceil(len(late) / _MOST_BRIDGED)] - centre).T).T
    return bridge(log_ratio(white), log_ratio(walk.rng.standard_normal((len(white), len(root)))))
