"""The tails of a sampler's draws: as the draws show them, along each axis, and in the regions beyond their reach.

Those regions hold next to no mass, but can hold most of a variance. From the last draw on either side, a coordinate's
profile is walked outwards. A few draws from Laplace's fit at each stop, weighted by importance, give the mass of that
slice. The weights are unbiased, so a poor fit seldom raises a false alarm.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property

import numpy as np

from priorly.inference.draws import Tail, TailSample, resampled
from priorly.inference.log_density import LogDensity
from priorly.inference.points import Ray, Walk
from priorly.inference.structure import are_bare_arguments, is_log_concave, scales_for_concavity
from priorly.inference.tails import Tails, falls, profile
from priorly.model.cells import Values, take_points
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_sum
from priorly.numerics.pareto import tail_shape
from priorly.numerics.threads import sharing_the_cores

_MOST_FOLLOWED, _MOST_AT_ENDS = 100, 3
"""Groups of one unknown."""
_HEAVY = 50
"""An index above this leaves every moment that a question is likely to ask for."""
_STRIDES = np.array([0.3, 0.5, 0.8, 1, 1, 1.5, 1.5, 2, 2, 2, 3, 3, 3, 5])
"""Each is a share of the distance so far. They end a million times as far out as the draws."""
_LOG_STRIDE = 0.75
"""The unit that caps them in a logarithmic coordinate, where they end 20 further out."""
_DEPTH = 60.0
"""A walk ends where the log of the mass has fallen by this."""
_SPENT = 35.0
"""From a slice with this little log mass, no power of the distance could bring back a moment before the walk ends."""
_PROBES, _NEARLY_NORMAL = np.array([5.0, 10.0, 15.0]), 1.5
"""Distances in sds, and the factor within which the fall there counts as a Normal's."""
_STEEP = 0.3
"""Of the fall of a Normal at the last probe, which leaves no mass there."""
_WIDE_SCALE = 0.15
"""An sd of its logarithm. A smaller one takes over twenty groups, each of which steepens its tail by a power."""
_ROUNDS, _USUAL_ROUNDS = 12, 20
"""Of Newton's method: at most at one stop, and usually in one walk."""
_PAIRS = 8
_SEEN = 10.0
"""With so many draws in a slice, their own scatter begins to show its part in an error."""
_FREE_WORK, _WORK_FOR_A_RIDGE, _CALL = 2e7, 2e8, 500
"""Numbers to compute: for any ends, and for those far from Normal; and what one evaluation costs at least."""


class DrawnTails:
    """The tails of each unknown of a sample, found when they are first asked for."""

    def __init__(
        self,
        density: LogDensity,
        values: Values,
        weights: Floats,
        log_evidence: float,
        evaluations: float,
        log_proposal: Callable[[Floats], Floats] | None = None,
    ) -> None:
        """The sampler evaluated the density so many times, at draws from a proposal if it has one."""
        self._density, self._collapsed, self._values, self._weights = density, density.whole, values, weights
        self._log_evidence, self._evaluations, self._log_proposal = log_evidence, evaluations, log_proposal
        self._equal = resampled(weights, min(len(weights), round(1 / float(weights @ weights))))
        self._found: dict[str, Tail] = {}

    @cached_property
    def _tails(self) -> Tails:
        return Tails.at(self._density, take_points(self._values, self._equal[:1]))

    def of(self, name: str) -> Tail:
        if name not in self._found:
            own, ends = self._values[name], np.isinf(self._collapsed.parameters[name].range)
            indices, shapes = np.full((own.shape[1], 2), np.inf), np.zeros((own.shape[1], 2))
            # The squares of these add up to the variance. A tail that the proposal covers well is light in them.
            terms = (own - own[self._equal].mean(axis=0)) * np.sqrt(self._weights)[:, None]
            for side in np.flatnonzero(ends).tolist():
                block = next(block for block in self._tails.density.space.blocks if block.name == name)
                if self._tails.proved(block.columns.start, side) < np.inf:
                    shapes[:, side] = [tail_shape((2 * side - 1) * column) for column in terms.T]
                    # At an end that another unknown sets, the tail is that one's, and only the draws show it.
                    if not (block.transform.below, block.transform.above)[side]:
                        followed = np.argsort(-shapes[:, side])[:_MOST_FOLLOWED]
                        indices[followed, side] = self._tails.indices(block.columns.start + followed, side)
            self._found[name] = Tail(indices, shapes)
        return self._found[name]

    def at_ends(self, name: str) -> Floats:
        found, own = self.of(name).indices.min(axis=0), self._values[name]
        block = next(block for block in self._tails.density.space.blocks if block.name == name)
        for side, end in enumerate(self._collapsed.parameters[name].range):
            if np.isfinite(end) and not self._collapsed.prior(name).law.bounds()[side].symbols:
                nearest = np.argsort(np.abs(own - end).min(axis=0) / own.std(axis=0))[:_MOST_AT_ENDS]
                found[side] = self._tails.indices(block.columns.start + nearest, side).min()
        return np.asarray(found)

    @quiet
    def prior_order(self, name: str) -> float:
        if self._collapsed.parameters[name].range != (0, np.inf) or not (prior := self._collapsed.known_prior(name)):
            return 0.0
        near, far = prior.log_sf(prior.upper_quantile(0.01) * np.array([1e3, 2e3]))
        return float(np.nan_to_num(np.log2(far / near)))

    def walks(self, names: Collection[str]) -> list[Walk]:
        return self._tails.walks(names)

    def rays(self) -> list[Ray]:
        collapsed = self._collapsed
        given = {name for step in collapsed.steps for name in step.given if not collapsed.parameters[name].discrete}
        return [
            self._tails.ray(self._tails.density.names.index(name) + int(np.argmin(own)), side, {})
            for name in collapsed.free
            for side, own in enumerate(self.of(name).indices.T if name in given else ())
            if own.min() < _HEAVY
        ]

    @cached_property
    @sharing_the_cores()
    @quiet
    def tail_sample(self) -> TailSample | None:
        """The ends that are farthest from Normal come first."""
        density, space, rng = self._density, self._density.space, np.random.default_rng(0)
        walk_cost = _USUAL_ROUNDS * max(density.hessian_cost, _CALL * space.size**2 * (space.size < 20))
        budgets = _FREE_WORK, max(_WORK_FOR_A_RIDGE, self._evaluations * density.cost / 2)
        free, affordable = (int(budget / walk_cost) for budget in budgets)
        if not (affordable and np.isfinite(self._log_evidence)):
            return None
        z = space.coordinates(take_points(self._values, self._equal), space.non_centred)
        centre = (z := z[np.isfinite(z).all(axis=1)]).mean(axis=0)
        root = np.asarray(np.linalg.qr((z - centre) / len(z) ** 0.5, mode="r")).T
        # Along a straight line the density falls too slowly in a heavy tail, and too fast where a ridge curves away.
        ratios = falls(density, centre, root, _PROBES)
        misfits = np.repeat(np.where(ratios > 0, np.maximum(ratios, 1 / ratios), np.inf).max(axis=(0, 1)), 2)
        count = max(free * (not is_log_concave(density.whole)), min(affordable, int((misfits > _NEARLY_NORMAL).sum())))
        # Towards a finite end, what grows is another unknown, which has its own walk unless it was integrated out.
        given = [name for step in density.whole.steps for name in step.given]
        idle = [name not in given or are_bare_arguments(density.whole, [name]) for name in density.names]
        finite = np.array([np.isfinite(density.whole.parameters[name].range) for name in density.names])
        misfits[(finite & np.array(idle)[:, None]).ravel()] = 0
        if density.groups and (scales := scales_for_concavity(density.whole)) is not None:
            # At any scales there is no ridge, so only wide scales need a walk, and what falls slowly in a line.
            wide = np.isin(density.names, scales) & (np.linalg.norm(root, axis=1) > _WIDE_SCALE)
            misfits[np.repeat(~wide, 2) & (ratios[-1].T.ravel() > _STEEP)] = 0
        count = min(count, int(np.count_nonzero(misfits)))
        axes, sides = np.divmod(np.argsort(-misfits, kind="stable")[:count], 2)
        if not len(axes):
            return None
        starts = z[np.argmax((2 * sides - 1) * z[:, axes], axis=0)]
        edges = [np.abs(starts - centre)[np.arange(len(axes)), axes]]
        longest = np.where(density.logarithmic[axes], _LOG_STRIDE, np.inf)
        for stride in _STRIDES:
            edges.append(edges[-1] + stride * np.minimum(edges[-1], longest))
        middles, widths = np.sqrt(np.multiply(edges[1:], edges[:-1])), np.diff(np.log(edges), axis=0)
        # The log density at which a slice as wide as the draws would have a mass that no longer matters.
        floor = float(np.median(density(z[:: len(z) // 20 + 1]))) - _DEPTH
        walks, points, log_weights = [], [], []
        stops = centre[axes] + (2 * sides - 1) * middles
        for at, (going, found) in enumerate(profile(density, starts, root, axes, stops, _ROUNDS, floor - 2 * _DEPTH)):
            noise = rng.standard_normal((len(going), _PAIRS, space.size - 1))
            noise = np.hstack([noise, -noise])
            points.append((found.u[:, None] + noise @ found.basis.transpose(0, 2, 1)).reshape(-1, space.size))
            volumes = found.log_mass - found.log_density + np.log((middles * widths)[at, going] / 2 / _PAIRS)
            log_weights.append((volumes[:, None] + (noise**2 + np.log(2 * np.pi)).sum(axis=2) / 2).ravel())
            walks.append(np.repeat(going, 2 * _PAIRS))
            if found.settled.all() and (found.log_density + volumes).max() < self._log_evidence - _SPENT - space.size:
                break
        if not walks:
            return None
        at_points, values = density.evaluate(np.vstack(points), space.non_centred, rng)
        logs = at_points + np.concatenate(log_weights) - self._log_evidence
        if self._log_proposal:
            # A slice's mass, over the weight that a draw would have there, is how many draws it can expect.
            masses = np.repeat(log_sum(logs.reshape(-1, 2 * _PAIRS), axis=1), 2 * _PAIRS)
            drawn = at_points - self._log_evidence - self._log_proposal(np.vstack(points)) - np.log(self._evaluations)
            logs -= np.exp(masses - drawn) / _SEEN
        last = np.repeat(np.arange(len(walks)), list(map(len, walks))) == len(_STRIDES) - 1
        kept = np.flatnonzero(np.isfinite(logs) & (logs > -_DEPTH))
        weights = (np.concatenate(walks)[kept] == np.arange(len(axes))[:, None]) * np.exp(np.minimum(logs[kept], 0))
        return TailSample(take_points(values, kept), weights, last[kept]) if kept.size else None
