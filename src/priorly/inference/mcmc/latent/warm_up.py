"""Where the chains start, and how they come by their working model, their proposal and their number of steps."""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.errors import MethodError
from priorly.inference.log_density import sampled_density
from priorly.inference.mcmc.latent.chains import Chains, Trace, Tuning, response
from priorly.inference.mcmc.latent.model import LatentModel
from priorly.inference.mcmc.latent.signed_roots import SignedRoots
from priorly.inference.mcmc.latent.working import WorkingModel, cloud_size, fit
from priorly.inference.modes import RIVAL, can_search, sampled_modes, search
from priorly.inference.proposal import Proposal
from priorly.inference.propriety import refuse_improper, refuse_separation
from priorly.inference.structure import may_have_rival_modes
from priorly.inference.tails import Tails
from priorly.model.cells import Values
from priorly.model.graph import names_in
from priorly.model.process import Process
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.threads import in_threads
from priorly.wording import listing

MOST_DIVERGENT = 0.02
"""The share of trajectories. It is more than NUTS may have, since θ gets into a funnel by proposals of its own."""
_COUNTS = {40: 4_000, 20: 30_000, 8: 300_000, 4: math.inf}
"""Chains, and the cells of one up to which so many are run. More share Python's calls, but each has to warm up."""
_WORTH_A_THREAD = 40_000
"""Cells of all the chains in it."""
_MOST_MIRRORED = 12
"""Unknowns, of which each three have their signs changed: hyperparameters first, and then the largest."""
_PHASES, _PHASE_DRAWS, _PHASE_LENGTH = 10, 120, 10
"""At most; and the least that a phase has of draws, and for each chain."""
_REJECTED, _MOST_STEPS = 0.13, 48
"""The share of trajectories that is aimed at. It falls as the square of their steps."""
_GOOD, _WORSE = 0.6, 0.7
"""The chance that both moves are accepted, above which the sites stay; and the share of it that new ones must keep."""
_POOR, _WALK = 0.25, 0.3
"""Rates of acceptance of θ: below which a random walk is added, and that walk's aim."""
_SHARES = np.array([[0.85, 0.15]])
"""Of the proposal's core, and of its heavy tails."""
_SETTLED = 0.6
"""In sds. The warm-up ends once a phase moves the means by less."""


class Sampler:
    def __init__(self, model: LatentModel, rng: np.random.Generator) -> None:
        self.model, self._rng, proved_proper = model, rng, refuse_separation(model.collapsed)
        density, doubtful = sampled_density(model.collapsed, None), may_have_rival_modes(model.collapsed)
        mode = _only_mode(model, rng) if doubtful or model.is_bilinear else None
        if model.is_bilinear and mode is None:
            raise Declined("effects that multiply each other have a curved ridge, and are too many to search")
        self.working, modes = fit(model, rng, mode if model.is_bilinear else None)
        if periods := names_in(e for f in model.collapsed.factors if isinstance(f.law, Process) for e in f.law.periods):
            # A period has many local modes. The sites follow the data, and so serve to compare them.
            if len((modes := search(self.working.density)).rivals(RIVAL)) > 1:
                raise MethodError(
                    f"The period {listing(periods)} has several modes, as its multiples and aliases are, between which "
                    "chains cannot move. Narrow its prior to one of them."
                )
            modes = modes.take(np.zeros(1, dtype=np.intp))
        _, values, root = self.working.at(modes.u)
        centre = {**values, **model.values(root.mean)}
        if not proved_proper:
            refuse_improper(Tails.at(density, centre))
        if doubtful:
            _refuse_mirror_images(model.collapsed, centre)
        self.working.warp = SignedRoots.about(self.working.density, modes)
        spread = self.working.warp.spread(modes.basis[0])[None]
        proposal = Proposal(0 * modes.u, spread, np.zeros(0, dtype=np.intp), _SHARES) if spread.size else None
        self.tuning = Tuning(proposal, 3, 0.0, None)
        cells = model.cells + self.working.block.cells // 4
        self.count = next(count for count, most in _COUNTS.items() if cells <= most)
        self._teams = 1 + (self.count * cells > 2 * _WORTH_A_THREAD)
        theta = rng.standard_normal((self.count, modes.u.size)) @ spread[0].T
        self._start(theta, rng.standard_normal((model.width, self.count)))

    def _start(self, theta: Floats, z: Floats) -> None:
        teams = zip(np.split(theta, self._teams), np.hsplit(z, self._teams), self._rng.spawn(self._teams), strict=True)
        self.chains = [Chains(self.working, theta.copy(), z.copy(), rng) for theta, z, rng in teams]

    @property
    def work(self) -> float:
        """The numbers computed for one draw."""
        moves, steps = 1 + bool(self.tuning.stride), self.tuning.steps
        return self.model.cells * (steps * self.working.trajectories(steps) + moves) + self.working.block.cells * moves

    def run(self, length: int, thinning: int = 1, weigh_every: int = 0) -> Trace:
        traces = in_threads(lambda chains: chains.run(length, self.tuning, thinning, weigh_every), self.chains)
        return traces[0] if len(traces) == 1 else Trace(*map(np.concatenate, zip(*traces, strict=True)))

    @quiet
    def warm_up(self) -> None:
        """In phases, until one changes little. New sites that turn out worse than the old are given up for good."""
        length, before, fallback, refitting = max(_PHASE_LENGTH, _PHASE_DRAWS // self.count), None, None, True
        for phase in range(_PHASES):
            trace = Trace(*(field[:, length // 3 :] for field in self.run(length)))
            theta, z = trace.theta.reshape(trace.divergent.size, -1), np.hstack([chains.z for chains in self.chains])
            of_field, independent, _ = trace.accepted.mean(axis=(0, 1))
            quality = of_field * (max(independent, _POOR) if theta.size else 1)
            if fallback and quality < _WORSE * fallback[0]:
                (_, self.working, self.tuning), fallback, refitting = fallback, None, False
                self._start(trace.theta[:, -1], z)
                continue
            watched = np.column_stack([theta, trace.log_density.ravel()])
            moves = np.inf if before is None else (np.abs(watched.mean(axis=0) - before) / watched.std(axis=0)).max()
            before, steps, self.tuning = watched.mean(axis=0), self.tuning.steps, self._tuned(trace)
            if moves < _SETTLED and self.tuning.steps <= steps + 1:
                return
            if refitting and quality < _GOOD and self.model.terms:
                fallback, length = (quality, self.working, self.tuning), length + length // 2 * (phase > 0)
                chosen = np.linspace(0, len(theta) - 1, min(2 * cloud_size(self.model), len(theta))).astype(np.intp)
                x, values = trace.x.reshape(len(theta), -1)[chosen].T.copy(), self.working.placed(theta[chosen])[0]
                self.working = WorkingModel(self.model, x, values, self.working.warp)
                self.tuning = self.tuning._replace(response=response(self.working, theta, z) if theta.size else None)
                self._start(trace.theta[:, -1], z)

    def _tuned(self, trace: Trace) -> Tuning:
        (proposal, steps, stride, follows), theta = self.tuning, trace.theta.reshape(trace.divergent.size, -1)
        of_field, independent, of_walk = trace.accepted.mean(axis=(0, 1))
        growth = max(math.sqrt((1 - of_field) / _REJECTED), 1.5 * bool(trace.divergent.mean() > MOST_DIVERGENT / 2))
        if proposal:
            stride = stride * 2 ** ((of_walk - _WALK) / _WALK) or 0.7 / len(theta.T) ** 0.5
            proposal = proposal.adapted(theta, np.zeros(len(theta)), False)
        steps = min(max(math.ceil(steps * min(growth, 2) - 0.2), 1), _MOST_STEPS)
        return Tuning(proposal, steps, stride * (independent < _POOR), follows)


def _only_mode(model: LatentModel, rng: np.random.Generator) -> Values | None:
    """If a search can be afforded. One with the exact steps is the surer, and other samplers may have made it."""
    for collapsed in (model.marginal, model.collapsed):
        if can_search(density := sampled_density(collapsed, None)):
            if len(rivals := sampled_modes(collapsed, None).rivals(RIVAL)) > 1:
                raise Declined("it has several modes, and a Gaussian working model has one")
            values = density.values(rivals)
            for step in collapsed.steps:
                values |= step.condition(values).draw((1, collapsed.parameters[step.names[0]].size), rng)
            return values
    return None


def _refuse_mirror_images(collapsed: Collapsed, centre: Values) -> None:
    """A product of unknowns is the same with the signs of two of them changed, which no search of thousands finds."""
    signed = [name for name in centre if collapsed.parameters[name].range == (-np.inf, np.inf)][:_MOST_MIRRORED]
    sets = [own for count in range(4) for own in combinations(signed, count)]
    flipped = {name: np.array([[name in own] for own in sets]) for name in signed}
    logs, between = (
        collapsed.log_density({**centre, **{name: centre[name] * np.where(flipped[name], sign, 1) for name in signed}})
        for sign in (-1, 0)
    )
    if ((logs > logs[0] - RIVAL) & (between < logs - RIVAL)).any():
        raise Declined("a change of signs gives another mode, and a Gaussian working model has one")
