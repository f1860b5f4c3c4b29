"""Where the chains start, and how they come by their centring, metric and step size."""

from __future__ import annotations

from contextlib import suppress
from functools import reduce

import numpy as np

from priorly.elimination.step import Declined
from priorly.inference.log_density import LogDensity
from priorly.inference.mcmc.chains import GOALS, RUN, Chains, Trace
from priorly.inference.mcmc.diagnosis import CHAINS
from priorly.inference.mcmc.latent.working import rough_draws
from priorly.inference.mcmc.metric import Metric
from priorly.inference.modes import RIVAL, can_search, sampled_modes
from priorly.inference.propriety import refuse_improper, refuse_separation
from priorly.inference.tails import Tails
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

_TRIED = 40
"""Points, of which the best is the start."""
_WINDOWS = (1, 1, 1, 2, 3)
"""In runs. Each ends with new coordinates."""
_MOST_BURN_IN = 15
"""Runs."""
_GOOD_FIT = 0.5
"""A misfit below this leaves every sd within a factor of 1.4 of the metric's, and little for a warm-up to gain."""


def start(density: LogDensity, rng: np.random.Generator, budget: float) -> Chains:
    """Overdispersed about the Laplace fit, if that is affordable; else a Gaussian working model, or the prior."""
    size = density.space.size
    if can_search(density):
        modes = sampled_modes(density.whole, None)
        metric = Metric.of_root(modes.u[0], modes.basis[0])
        # With a chain at each mode that has mass, R-hat shows whether they can reach each other.
        centres = np.resize(modes.rivals(RIVAL), (CHAINS, size))
    else:
        tried = density.guesses + np.vstack([np.zeros(size), rng.normal(size=(_TRIED, size))])
        rough = tried[:0]
        with suppress(Declined):
            rough = density.space.coordinates(rough_draws(density.whole, _TRIED, rng), density.space.non_centred)
        tried = rough if (fitted := len(rough) and np.isfinite(density(rough)).all()) else tried
        density.whole.refuse_impossible(logs := density(tried))
        centres = np.tile(tried[np.argmax(logs)], (CHAINS, 1))
        if not refuse_separation(density.whole):
            refuse_improper(Tails.at(density, density.values(centres[:1])))
        metric = Metric.diagonal(centres[0], rough.std(axis=0) if fitted else _widths(density, centres[0]))
    z, lost = centres.copy(), np.ones(CHAINS, dtype=bool)
    for reach in 1.5 * 0.5 ** np.arange(30):
        z[lost] = (centres + metric.place(reach * rng.normal(size=z.shape)) - metric.centre)[lost]
        if not (lost := ~(density(z) > density(centres) - 10 * size - 100)).any():
            return Chains(density, z, metric, rng, budget)
    raise Declined("NUTS finds no place to start; narrow the priors to where the data are possible")


@quiet
def _widths(density: LogDensity, z: Floats) -> Floats:
    """Along each axis, from the curvature. The first few groups of an unknown speak for the rest."""
    widths = np.ones(len(z))
    for block in density.space.blocks:
        axes = np.arange(len(z))[block.columns][:50]
        steps = np.zeros((len(axes), len(z)))
        steps[np.arange(len(axes)), axes] = sizes = 1e-4 * (1 + 1e-4 * np.abs(z[axes]))
        bends = np.abs(density(z + steps) + density(z - steps) - 2 * density(z[None]))
        found = np.clip(np.nan_to_num(sizes / np.sqrt(bends), nan=1.0), 1e-12, 1.0)
        widths[block.columns], widths[axes] = np.median(found), found
    return widths


def warm_up(chains: Chains, goal: float, earlier: Trace | None) -> None:
    """Only the step size is tuned if the metric fits from the start, as that of a good Laplace fit does; or if it can
    be learnt from `earlier` draws, at a larger step, that are more than the windows would make.
    """
    is_learnt = earlier is not None and goal != GOALS[-1] and earlier.z.shape[1] > RUN * sum(_WINDOWS)
    if earlier and is_learnt:
        _relearn(chains, earlier)
    trace = chains.run(goal)
    if not is_learnt and (earlier or chains.metric.misfit(*_pooled(trace.later)) > _GOOD_FIT):
        _burn_in(chains, goal, trace)
        for window, runs in enumerate(_WINDOWS):
            if chains.exhausted:
                break
            trace = reduce(Trace.then, [chains.run(goal) for _ in range(runs)])
            _relearn(chains, trace)
            if window < len(_WINDOWS) - 2:
                _recentre(chains, trace)
        chains.run(goal)
    chains.run(goal)


@quiet
def _burn_in(chains: Chains, goal: float, trace: Trace) -> None:
    """Until the log density rises by no more than it scatters, which is as the root of the number of coordinates."""
    for _ in range(_MOST_BURN_IN):
        _relearn(chains, trace.later)
        early, late = np.median(np.split(trace.log_density, 2, axis=1), axis=2)
        if chains.exhausted or (late - early).max() < 5 + 3 * trace.z.shape[2] ** 0.5:
            return
        trace = chains.run(goal)


def _pooled(trace: Trace) -> tuple[Floats, Floats]:
    return np.vstack(list(trace.z)), np.vstack(list(trace.gradient))


def _relearn(chains: Chains, trace: Trace) -> None:
    z, gradients = _pooled(trace)
    if np.isfinite(gradients).all():
        chains.metric = Metric.learn(z, gradients, chains.metric.scales)


@quiet
def _recentre(chains: Chains, trace: Trace) -> None:
    """The gradients do not carry over to new coordinates, so the metric starts again from the draws alone."""
    space = chains.density.space
    if space.moves.any():
        values = space.values(trace.z.reshape(-1, space.size), chains.centring)[0]
        centring = space.best_centring(values)
        z = space.coordinates(values, centring)
        if np.isfinite(z).all() and z.std(axis=0).all():
            chains.centring, chains.z = centring, z.reshape(trace.z.shape)[:, -1]
            chains.metric, chains.step_size = Metric.diagonal(z.mean(axis=0), z.std(axis=0)), chains.step_size / 2
