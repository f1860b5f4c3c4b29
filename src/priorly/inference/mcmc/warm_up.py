"""Where the chains start, and how they come by their centring, metric and step size."""

from __future__ import annotations

from functools import reduce

import numpy as np

from priorly.elimination.step import Declined
from priorly.inference.log_density import LogDensity
from priorly.inference.mcmc.chains import CHAINS, Chains, Trace
from priorly.inference.mcmc.metric import Metric
from priorly.inference.modes import RIVAL, find_modes
from priorly.inference.propriety import refuse_improper, refuse_separation
from priorly.inference.tails import Tails
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

_MOST_SEARCHED, _MOST_SEARCH_WORK = 60, 1e8
_WINDOWS = (1, 1, 1, 2, 3)
"""In runs. Each ends with new coordinates."""
_MOST_CLIMBING_RUNS = 15


def start(density: LogDensity, rng: np.random.Generator, budget: float) -> Chains:
    """Scattered about the modes, if those can be found, and otherwise about the middle of the prior."""
    size = density.space.size
    if size <= _MOST_SEARCHED and size**2 * density.cost <= _MOST_SEARCH_WORK:
        modes = find_modes(density)
        metric = Metric.of_root(modes.u[0], modes.basis[0])
        # With a chain at each mode that has mass, R-hat shows whether they can reach each other.
        centres = np.resize(modes.rivals(RIVAL), (CHAINS, size))
    else:
        tried = density.guesses + np.vstack([np.zeros(size), rng.normal(size=(40, size))])
        density.whole.refuse_impossible(heights := density(tried))
        centres = np.tile(tried[np.argmax(heights)], (CHAINS, 1))
        if not refuse_separation(density.whole):
            refuse_improper(Tails.at(density, density.values(centres[:1])))
        metric = Metric.diagonal(centres[0], _widths(density, centres[0]))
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


def warm_up(chains: Chains, goal: float) -> None:
    _climb(chains, goal)
    for window, runs in enumerate(_WINDOWS):
        if chains.exhausted:
            break
        trace = reduce(Trace.then, [chains.run(goal) for _ in range(runs)])
        _relearn(chains, trace)
        if window < len(_WINDOWS) - 2:
            _recentre(chains, trace)
    for _ in range(2):
        chains.run(goal)


@quiet
def _climb(chains: Chains, goal: float) -> None:
    """Until the density stops rising."""
    for _ in range(_MOST_CLIMBING_RUNS):
        trace = chains.run(goal)
        _relearn(chains, Trace(*(field[:, field.shape[1] // 2 :] for field in trace)))
        early, late = np.split(trace.log_density, 2, axis=1)
        if (
            chains.exhausted
            or (np.median(late, axis=1) - np.median(early, axis=1)).max() < 5 + 3 * trace.z.shape[2] ** 0.5
        ):
            return


def _relearn(chains: Chains, trace: Trace) -> None:
    z, gradients = (field.reshape(-1, field.shape[2]) for field in (trace.z, trace.gradient))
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
