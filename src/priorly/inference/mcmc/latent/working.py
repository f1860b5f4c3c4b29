"""The working model: each term of a latent Gaussian model replaced by a Gaussian site, so that the field collapses.

A site has the mean slope and the mean curvature of its term over some draws of the field. Under the working model's own
draws, that is the fixed point of the Gaussian variational approximation (Opper and Archambeau 2009), and at a single
point it is a step of iteratively reweighted least squares. Nothing but the chain's speed depends on how good it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, Expr, add
from priorly.elimination.collapse import Collapsed
from priorly.elimination.gaussian.block import GaussianBlock
from priorly.elimination.gaussian.squares import Square
from priorly.elimination.step import Declined
from priorly.errors import ImproperError
from priorly.inference.coordinates import Coordinates
from priorly.inference.log_density import LogDensity
from priorly.inference.mcmc.latent.model import LatentModel
from priorly.inference.mcmc.latent.signed_roots import SignedRoots
from priorly.inference.mcmc.latent.terms import Term, differences
from priorly.inference.newton import Modes, newton
from priorly.inference.structure import may_have_rival_modes
from priorly.model.cells import Values, keys_of
from priorly.model.graph import Unknown, names_in
from priorly.model.sums import total_of
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import clip, quiet
from priorly.numerics.precision_root import PrecisionRoot
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Datum

_LEAST_CURVATURE = 1e-6
"""Beside the square of a site's slope. A site is a square, whose centre would otherwise lie too far off for doubles."""
_LEAST_SPREAD = 1e-4
"""The least step of the differences that give a curvature. It is usually a third of an sd, to see past a kink."""
_SADDLE = 0.01
"""A curvature of the wrong sign, beside the largest, that is more than the error of differences."""
_MOST_ROUNDS, _NEAR, _SETTLED = 40, 1.5, 0.4
"""A cloud is drawn, and the fit ends, once a round moves every unknown by less than so many sds."""
_NEWTON_ROUNDS, _SLOWEST = 3, 0.25
_STEP_LENGTHS = 0.5 ** np.arange(12)
_CELLS_IN_CLOUD, _CLOUD = 1_000_000, (4, 60)
_COSTLY_FACTORS, _WORTH_SPARING = 3, 50_000
"""A factorisation that costs so many trajectories, and so many cells, outweighs Python's calls for a second one."""


class Site(NamedTuple):
    """In each cell, slope' d - d' curvature d / 2, where d is the predictors less their centre."""

    centre: Floats
    slope: Floats
    """By predictor and cell."""
    curvature: Floats
    """By two predictors and cell."""
    root: Floats
    """The same, with root' root = curvature."""
    shift: Floats
    """By row of the root and cell: the site is (shift² - (root d - shift)²) / 2."""

    @classmethod
    @quiet
    def of(cls, term: Term, x: Floats, values: Values) -> Site:
        """At some draws of the field. A curvature of the wrong sign counts as none."""
        predictors = term.predictors(x, values)
        centre = np.array([np.broadcast_to(own.mean(axis=1), term.size) for own in predictors])
        units = np.array(
            [np.broadcast_to(np.fmax(own.std(axis=1) / 3, _LEAST_SPREAD), term.size) for own in predictors]
        )
        bends = differences(lambda moved: np.array(term.gradient(moved, values)), predictors, units[:, :, None])
        standard = -(np.array([_finite_mean(own) for own in bends]) * units * units[:, None]).T
        slope = _finite_mean(np.array(term.gradient(predictors, values)))
        spectrum, axes = (
            np.linalg.eigh((standard + standard.mT) / 2) if len(slope) > 1 else (standard[:, 0], standard**0)
        )
        if len(slope) > 1:
            # A saddle, as a location and its scale make in each row, has cross terms that cancel over the rows.
            saddle = spectrum[:, 0] < -_SADDLE * spectrum[:, -1]
            spectrum[saddle], axes[saddle] = standard[saddle].diagonal(axis1=1, axis2=2), np.eye(len(slope))
        along = np.einsum("cjr,jc->cr", axes, slope * units)
        sds = np.sqrt(np.maximum(spectrum, _LEAST_CURVATURE * np.square(along)))
        root = (axes * sds[:, None]).T / units
        return cls(centre, slope, np.einsum("rjc,rkc->jkc", root, root), root, np.nan_to_num(along / sds).T)

    def square(self, term: Term) -> Square:
        """With a row for each cell and each row of the root."""
        keys = keys_of(
            expr for slopes in term.slopes for unknown, _, function in slopes for expr in (unknown, function)
        )
        data: dict[Expr, Floats] = {key: np.tile(term.cells.keys[key], len(self.root)) for key in keys}
        columns: dict[tuple[Unknown, Expr], Floats] = {}
        for weights, slopes in zip(self.root.swapaxes(0, 1), term.slopes, strict=True):
            for unknown, own, function in slopes:
                columns[unknown, function] = columns.get((unknown, function), 0.0) + (weights * own).ravel()
        sums: dict[Unknown, list[Expr]] = {}
        for at, ((unknown, function), column) in enumerate(columns.items()):
            data[datum := Datum(("slope",), at)] = column
            sums.setdefault(unknown, []).append(datum * function)
        data[response := Datum(("response",))] = (np.einsum("rjc,jc->rc", self.root, self.centre) + self.shift).ravel()
        factor = term.factor._replace(rows=HeldRows(data, self.shift.size))
        return Square(factor, ONE, -response, {unknown: add(*own) for unknown, own in sums.items()})

    def gradient(self, gaps: Sequence[Floats]) -> list[Floats]:
        """From the predictors less their centres."""
        found = []
        for slope, curvatures in zip(self.slope, self.curvature, strict=True):
            total = slope[:, None]
            for curvature, gap in zip(curvatures, gaps, strict=True):
                total = total - curvature[:, None] * gap
            found.append(total)
        return found


def _finite_mean(values: Floats) -> Floats:
    """Over the draws, along the last axis, less those that lie outside a function's domain."""
    if np.isfinite(mean := values.mean(axis=-1)).all():
        return np.asarray(mean)
    finite = np.isfinite(values)
    return np.asarray(np.where(finite, values, 0.0).sum(axis=-1) / np.maximum(finite.sum(axis=-1), 1))


def cloud_size(model: LatentModel) -> int:
    """The draws that sites are fitted to."""
    return int(np.clip(_CELLS_IN_CLOUD // model.cells, *_CLOUD))


Slice = tuple[Floats, dict[str, Floats], PrecisionRoot]
"""At some coordinates of the hyperparameters: the working model's log density, their values, and the field's law."""


class WorkingModel:
    def __init__(self, model: LatentModel, x: Floats, values: Values, warp: SignedRoots | None = None) -> None:
        """With the sites of these draws. Its coordinates θ are those of its density, or their signed roots."""
        self.warp = warp
        self.model, self.sites = model, [Site.of(term, x, values) for term in model.terms]
        squares = [*model.squares, *map(Site.square, self.sites, model.terms)]
        try:
            self.block = GaussianBlock(model.names, squares, model.rest, model.parameters)
        except ImproperError:
            if may_have_rival_modes(model.collapsed):  # A term that is not concave may have a flat site, and yet fall.
                raise Declined("its Gaussian working model is singular") from None
            raise
        self._constant = sum(float(np.square(site.shift).sum()) for site in self.sites) / 2
        self.density = LogDensity(model.collapsed.replaced_by(self.block))
        """Of the hyperparameters."""
        self._priors = model.collapsed.replaced_by(self.block, False)

    def trajectories(self, steps: int) -> int:
        """Of the field, for each move of θ. Where a factorisation costs far more, they spare whole iterations."""
        return 1 + (self.block.cells > _COSTLY_FACTORS * steps * self.model.cells > _WORTH_SPARING)

    def placed(self, theta: Floats) -> tuple[dict[str, Floats], Floats]:
        """The hyperparameters, and the log Jacobian, which is -inf beyond the reach of doubles."""
        density, (u, warping) = self.density, self.warp.coordinates(theta) if self.warp else (theta, 0.0)
        inside = clip(u, density.lowest, density.highest)
        values, log_jacobian = density.space.values(inside, density.space.non_centred)
        return values, np.where((inside == u).all(axis=1), log_jacobian + warping, -np.inf)

    @quiet
    def at(self, theta: Floats) -> Slice:
        values, log_jacobian = self.placed(theta)
        log_marginal, root = self.block.conditioned(values)
        logs = log_marginal + self._priors.log_density(values) + log_jacobian + self._constant
        return np.fmax(logs, -np.inf), values, root

    @quiet
    def remainder(self, x: Floats, values: Values, value: bool = True, gradient: bool = True) -> tuple[Floats, Floats]:
        """What the terms have beyond their sites, by point, and its gradient in the field; or only one of these."""
        total, pull = np.zeros(x.shape[1]), np.zeros(x.shape)
        for term, site in zip(self.model.terms, self.sites, strict=True):
            predictors = term.predictors(x, values)
            gaps = [own - centre[:, None] for own, centre in zip(predictors, site.centre, strict=True)]
            slopes = site.gradient(gaps)
            if value:
                total += np.ones(term.size) @ term.value(predictors, values)
                for gap, slope, at_centre in zip(gaps, slopes, site.slope, strict=True):
                    total -= (np.einsum("cp,cp->p", gap, slope) + at_centre @ gap) / 2
            if gradient:
                exact = term.gradient(predictors, values)
                term.pull_back([np.subtract(a, b, out=b) for a, b in zip(exact, slopes, strict=True)], values, pull)
        if value and (violations := self.model.collapsed.violations):
            total[total_of(violations, {**values, **self.model.values(x)})[:, 0] != 0] = -np.inf
        return np.fmax(total, -np.inf), pull


def rough_draws(collapsed: Collapsed, count: int, rng: np.random.Generator) -> Values:
    """Of all the unknowns, from the working model and a Normal about the mode of its hyperparameters."""
    working, modes = fit(model := LatentModel(collapsed), rng)
    _, values, root = working.at(modes.u + rng.standard_normal((count, modes.u.size)) @ modes.basis[0].T)
    return {**values, **model.values(root.mean + root.deviations(rng.standard_normal((model.width, count))))}


@quiet
def fit(model: LatentModel, rng: np.random.Generator, start: Values | None = None) -> tuple[WorkingModel, Modes]:
    """And the mode of its hyperparameters.

    Newton's method first finds the field's mode at the `start`, or else at the middle of their priors. Then they move
    too, and the sites are fitted to a cloud of draws. A scale changes by at most a factor of e in a round, and steps
    shorten if they turn.
    """
    space = Coordinates(model.collapsed, model.collapsed.free)
    # A multiplier of 0, with effects of 0, would be a saddle.
    off_centre = np.isin(space.names, model.hyperparameters) & ~space.logarithmic
    start = start or space.values(space.guess() + off_centre / 2, space.non_centred)[0]
    x, values = model.field(start), {name: start[name] for name in model.hyperparameters}
    if not np.isfinite(model.log_density(x, values)[0]):
        raise Declined("its density is 0 at the middle of the priors")
    working, noise = WorkingModel(model, x, values), rng.standard_normal((model.width, cloud_size(model) // 2))
    theta = working.density.space.coordinates(start, working.density.space.non_centred)
    modes = Modes(theta, np.zeros(1), np.eye(theta.size)[None] / 3, np.zeros(1, dtype=bool))
    cloud, pace, before = np.zeros((model.width, 1)), 1.0, np.zeros(model.width)
    is_scaled = any(names_in([slope.function]) for term in model.terms for own in term.slopes for slope in own)
    for _ in range(_MOST_ROUNDS):
        if cloud.any() and theta.size:
            modes = newton(working.density, theta, modes.basis, _NEWTON_ROUNDS)
        step, moves = modes.u - theta, float(modes.distances(theta)[0, 0]) if theta.size else 0.0
        centre = working.at(theta)[2].mean if cloud.any() and is_scaled else None
        theta = theta + pace * step / np.abs(step[:, working.density.logarithmic]).max(initial=1)
        values, root = working.at(theta)[1:]
        deviations = root.deviations(noise)
        if centre is not None:  # Effects that θ multiplies have to make up for its move.
            x, cloud = x + root.mean - centre, np.hstack([deviations, -deviations]) * 0.75
        shift = (root.mean - x)[:, 0] / np.sqrt(np.square(deviations).mean(axis=1))
        moves = max(moves, *(float(np.square(shift[own]).mean()) ** 0.5 for own in model.columns.values()))
        turns = shift @ before < -np.linalg.norm(shift) * np.linalg.norm(before) / 2
        pace, before = max(pace / 2, _SLOWEST) if turns and cloud.any() else min(1.5 * pace, 1), shift
        if moves < _SETTLED and cloud.any():
            break
        tried = x + (root.mean - x) * pace * _STEP_LENGTHS
        logs = model.log_density(np.hstack([x, tried[:, :1]]), values)
        # A mean lies below the mode, though less far than a draw does.
        whole = logs[1] > logs[0] - (model.width / 4 if cloud.any() else 1)
        x = tried[:, [0 if whole else int(np.argmax(model.log_density(tried, values)))]]
        if cloud.any() or (moves < _NEAR and not logs[1] > logs[0] + model.width):
            cloud = (cloud + 3 * np.hstack([deviations, -deviations])) / (4 if whole else 8)
        working = WorkingModel(model, x + cloud, values)
    return working, modes
