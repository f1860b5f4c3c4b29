"""The mass beyond the chains' last draws, along each hyperparameter that has no upper end.

Given those, the field has the tails of a log-concave density. But the scale of a few groups under a vague prior has a
long tail, which may hold most of its variance. With z held, the mass at a far w' is the mean over the chains' states of
posterior(w', z) / posterior(w, z) × q(w), for any density q.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from priorly.inference.drawn_tails import DrawnTails
from priorly.inference.draws import TailSample
from priorly.inference.log_density import sampled_density
from priorly.inference.mcmc.latent.chains import Chains
from priorly.inference.structure import FEW_EFFECTS, linked_steps, may_have_rival_modes
from priorly.model.cells import Values
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI

_WIDTHS = np.array([0.5, 0.5, 0.5, 0.5, 1, 1, 1, 1, 2, 2, 2, 4, 4, 8])
"""Of the slices, in signed roots."""
_NEGLIGIBLE = 1e-3
"""A walk ends at a slice that adds less than this share to the variance."""


class ChainTails(DrawnTails):
    def __init__(self, chains: Chains, theta: Floats, values: Values, log_evidence: float) -> None:
        weights, density = np.full(len(theta), 1 / len(theta)), sampled_density(chains.working.model.collapsed, None)
        super().__init__(density, values, weights, log_evidence, len(theta))
        self._chains, self._theta = chains, theta

    @cached_property
    @quiet
    def tail_sample(self) -> TailSample | None:
        is_searched = linked_steps(self._collapsed) <= FEW_EFFECTS and may_have_rival_modes(self._collapsed)
        if is_searched and (ridges := super().tail_sample):
            return ridges
        chains, names = self._chains, self._chains.working.density.names
        slices: list[tuple[int, Values, Floats, bool]] = []
        for axis, (name, w) in enumerate(zip(names, self._theta.T, strict=True)):
            own, group, scale = self._values[name], axis - names.index(name), 0.8 * w.std()
            log_q = -np.square((chains.theta[:, axis] - w.mean()) / scale) / 2 - np.log(scale) - LOG_ROOT_TWO_PI
            for at, width in enumerate(_WIDTHS if self._collapsed.parameters[name].range[1] == np.inf else ()):
                theta = chains.theta.copy()
                theta[:, axis] = w.max() + _WIDTHS[:at].sum() + width / 2
                log_ratios, values = chains.moved_to(theta)
                weights = np.nan_to_num(np.exp(np.minimum(log_ratios + log_q, 0))) * width / len(theta)
                if not weights.any():
                    break
                slices.append((axis, values, weights, at == len(_WIDTHS) - 1))
                if (
                    weights @ np.square(values[name][:, group] - own[:, group].mean())
                    < _NEGLIGIBLE * own[:, group].var()
                ):
                    break
        if not slices:
            return None
        walks, found, masses, last = zip(*slices, strict=True)
        by_walk = np.repeat(np.equal.outer(np.unique(walks), walks), len(chains.theta), axis=1)
        values = {name: np.vstack([own[name] for own in found]) for name in found[0]}
        return TailSample(values, by_walk * np.concatenate(masses), np.repeat(last, len(chains.theta)))
