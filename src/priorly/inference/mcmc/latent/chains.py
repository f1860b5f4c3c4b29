"""Markov chains in the working model's whitened coordinates, x = mean(θ) + R(θ)⁻¹ z, many at once.

The posterior is then  working(θ) × Normal(z) × exp(remainder(θ, x)).  θ is proposed with z held, so the field follows
it and there is no funnel. z moves by Hamiltonian steps that rotate exactly for the Normal, and are kicked only by the
remainder (Shahbaba et al. 2014). Both moves are accepted by the exact density.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from priorly.elimination.step import Declined
from priorly.inference.arithmetic import QUICK
from priorly.inference.mcmc.latent.working import Slice, WorkingModel
from priorly.inference.proposal import Proposal
from priorly.model.cells import Values
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import quiet

_ANGLES = 1.2, 1.9
"""Of a whole trajectory. A right angle gives a draw that is independent under the Normal."""
_STRIDES = 8
"""Of a random walk. They need no factorisation, and share one."""
_LEVELLING = 3.0
"""In sds."""
_DIVERGENT = 1_000.0
"""An error in the energy, as in Stan."""


class Response(NamedTuple):
    """How z follows θ beyond the working model, to first order: the slopes of its mean and of its log sd."""

    centre: Floats
    sds: Floats
    """Of θ."""
    slopes: Floats
    """By those two, column, and coordinate of θ."""

    def at(self, theta: Floats) -> Floats:
        """It levels off a few sds out, where a straight line would do harm."""
        return self.slopes @ (_LEVELLING * np.tanh((theta - self.centre) / self.sds / _LEVELLING)).T


class Tuning(NamedTuple):
    proposal: Proposal | None
    """Of θ, if there is any."""
    steps: int
    stride: float
    """Of a random walk in θ, in the proposal's sds. At 0 there is none."""
    response: Response | None


class Trace(NamedTuple):
    """By chain and draw."""

    theta: Floats
    x: Floats
    log_density: Floats
    divergent: Floats
    accepted: Floats
    """The chances of the move of z, of the independent one of θ, and of its random walk."""
    ratios: Floats
    """For the evidence: the log of the posterior over the working model at the draw, and at an independent one.

    The posterior is averaged over z and -z, which brings it much nearer (Meng and Schilling's warp III).
    """

    def then(self, later: Trace) -> Trace:
        return Trace(*(np.concatenate(pair, axis=1) for pair in zip(self, later, strict=True)))


class Chains:
    """Arrays of the field are by column and chain."""

    @quiet
    def __init__(self, working: WorkingModel, theta: Floats, z: Floats, rng: np.random.Generator) -> None:
        self.working, self.theta, self.z, self._rng, self._count = working, theta, z, rng, len(theta)
        self._place()
        for _ in range(40):
            self.x = self._root.mean + self._root.deviations(self.z)
            self._remainder, self._force = self._at(self.x)
            if not (lost := ~np.isfinite(self._remainder + self._force.sum(axis=0))).any():
                break
            self.z[:, lost] /= 2
        else:
            raise Declined("the chains find no place to start")

    def _place(self) -> None:
        self._marginal, values, self._root = self.working.at(self.theta if self.theta.size else self.theta[:1])
        self.values = {name: own.copy() for name, own in values.items()}

    def _at(self, x: Floats, value: bool = True) -> tuple[Floats, Floats]:
        remainder, gradient = self.working.remainder(x, self.values, value)
        return remainder, self._root.whitened(gradient)

    def _accept(self, log_ratio: Floats) -> tuple[Booleans, Floats]:
        chance = np.exp(np.minimum(np.fmax(log_ratio, -np.inf), 0))
        return self._rng.random(self._count) < chance, chance

    def _move_field(self, steps: int) -> tuple[Floats, Booleans]:
        """The chance of acceptance, and whether the trajectory diverged."""
        rng, z, force = self._rng, self.z, self._force
        p, angle = rng.standard_normal(z.shape), rng.uniform(*_ANGLES, self._count) / steps
        # A chain far out in a tail, where the remainder is steep, gets away by an occasional short trajectory.
        angle *= np.where(rng.random(self._count) < 0.05, rng.random(self._count) ** 2, 1)
        energy, cos, sin = _squares(z) + _squares(p), np.cos(angle), np.sin(angle)
        for step in range(steps):
            p += force * (angle if step else angle / 2)
            z, p = cos * z + sin * p, cos * p - sin * z
            x = self._root.mean + self._root.deviations(z)
            remainder, force = self._at(x, step == steps - 1)
        p += force * (angle / 2)
        gain = remainder - self._remainder + (energy - _squares(z) - _squares(p)) / 2
        taken, chance = self._accept(gain)
        for old, new in ((self.z, z), (self.x, x), (self._remainder, remainder), (self._force, force)):
            np.copyto(old, new, where=taken)
        return chance, ~(gain > -_DIVERGENT) & (not self.working.model.collapsed.violations)

    def _move_theta(self, theta: Floats, there: Slice, log_odds: Floats | float, follows: Response | None) -> Floats:
        """The chance of acceptance. `log_odds` are those of the way back."""
        (marginal, values, root), z = there, self.z
        if follows:
            (old_mean, old_log_sd), (mean, log_sd) = follows.at(self.theta), follows.at(theta)
            z = mean + (z - old_mean) * np.exp(stretch := log_sd - old_log_sd)
            log_odds = log_odds + stretch.sum(axis=0) + (_squares(self.z) - _squares(z)) / 2
        x = root.mean + root.deviations(z)
        remainder, gradient = self.working.remainder(x, values)
        taken, chance = self._accept(marginal + remainder - self._marginal - self._remainder + log_odds)
        self._root.adopt(root, taken)
        olds = [self.theta.T, self.z, self.x, self._marginal, self._remainder, self._force]
        news = [theta.T, z, x, marginal, remainder, root.whitened(gradient)]
        for old, new in [
            *zip(olds, news, strict=True),
            *((self.values[name].T, own.T) for name, own in values.items()),
        ]:
            np.copyto(old, new, where=taken)
        return chance

    def moved_to(self, theta: Floats) -> tuple[Floats, Values]:
        """What the log density would gain there with z held, and all the unknowns."""
        marginal, values, root = self.working.at(theta)
        x = root.mean + root.deviations(self.z)
        gain = marginal + self.working.remainder(x, values, gradient=False)[0] - self._marginal - self._remainder
        return gain, {**values, **self.working.model.values(x)}

    def _walk(self, root: Floats) -> Floats:
        """A random walk of θ with the field held, which suits effects that the data pin down (Yu and Meng 2011)."""
        working, field = self.working, self.working.model.values(self.x)

        def log_density(theta: Floats) -> Floats:
            values, log_jacobian = working.placed(theta)
            return working.model.given_field.log_density({**field, **values}, QUICK) + log_jacobian

        here, chances = log_density(self.theta), []
        for _ in range(_STRIDES):
            theta = self.theta + self._rng.standard_normal(self.theta.shape) @ root.T
            taken, chance = self._accept((there := log_density(theta)) - here)
            self.theta[taken], here[taken] = theta[taken], there[taken]
            chances.append(chance)
        self._place()
        self.z = self._root.standardised(self.x)
        self._remainder, self._force = self._at(self.x)
        return np.asarray(np.mean(chances, axis=0))

    @quiet
    def run(self, length: int, tuning: Tuning, thinning: int, weigh_every: int) -> Trace:
        draws = []
        for at in range(length):
            divergent = np.any([self._iterate(tuning, False)[0] for _ in range(thinning - 1)], axis=0)
            last, *others = self._iterate(tuning, bool(weigh_every) and at % weigh_every == 0)
            log_density = self._marginal + self._remainder - _squares(self.z) / 2
            draws.append((self.theta.copy(), self.x.T.copy(), log_density, divergent | last, *others))
        return Trace(*(np.stack(field, axis=1) for field in zip(*draws, strict=True)))

    def _iterate(self, tuning: Tuning, weigh: bool) -> tuple[Booleans, Floats, Floats]:
        rng, (proposal, steps, stride, follows) = self._rng, tuning
        accepted, ratios = np.zeros((self._count, 3)), np.full((self._count, 2), np.nan)
        proposed, there = (self._marginal, self.values, self._root), np.zeros(1)
        if proposal:
            theta = proposal.transform(rng.random((self._count, self.theta.shape[1] + 2)))
            here, there = np.split(proposal.log_density(np.vstack([self.theta, theta])), 2)
            accepted[:, 1] = self._move_theta(theta, proposed := self.working.at(theta), here - there, follows)
        if proposal and stride:
            accepted[:, 2] = self._walk(stride * proposal.roots[0])
        chances, diverged = zip(
            *(self._move_field(steps) for _ in range(self.working.trajectories(steps))), strict=True
        )
        accepted[:, 0], divergent = np.mean(chances, axis=0), np.any(diverged, axis=0)
        if weigh:
            marginal, values, root = proposed
            deviations = root.deviations(rng.standard_normal(self.z.shape))
            fields = (root.mean + deviations, values), (root.mean - deviations, values)
            *both, mirrored = (
                self.working.remainder(*own, gradient=False)[0]
                for own in (*fields, (2 * self._root.mean - self.x, self.values))
            )
            here = proposal.log_density(self.theta) if proposal else there
            ratios[:, 0] = self._marginal + np.logaddexp(self._remainder, mirrored) - math.log(2) - here
            ratios[:, 1] = np.fmax(marginal + np.logaddexp(*both) - math.log(2) - there, -np.inf)
        return divergent, accepted, ratios


def _squares(z: Floats) -> Floats:
    return np.asarray(np.einsum("jc,jc->c", z, z))


@quiet
def response(working: WorkingModel, theta: Floats, z: Floats) -> Response:
    """From draws of each. By Stein's identity, the slopes are moments of the change in the force as θ moves."""
    centre, sds = theta.mean(axis=0), np.maximum(theta.std(axis=0), 1e-9)
    slopes = np.zeros((2, len(z), len(centre)))
    for axis, step in enumerate(np.diag(sds)):
        forces = []
        for _, values, root in (working.at(own[None]) for own in (centre + step, centre - step)):
            forces.append(root.whitened(working.remainder(root.mean + root.deviations(z), values, value=False)[1]))
        change = np.clip(np.nan_to_num((forces[0] - forces[1]) / 2), -1, 1)
        shift = change.mean(axis=1)
        slopes[:, :, axis] = shift, ((change - shift[:, None]) * z).mean(axis=1) / 2
    return Response(centre, sds, slopes)
