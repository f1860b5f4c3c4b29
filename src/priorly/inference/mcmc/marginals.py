"""The log density of a sampler under JAX, with what each exact step leaves behind, up to a constant."""

from __future__ import annotations

from collections.abc import Mapping
from functools import singledispatch

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg, special

from priorly.algebra.expression import ONE, evaluate
from priorly.elimination.conjugate.kernel import LINEAR, LOG, QUADRATIC, Power, Statistic
from priorly.elimination.conjugate.recognition import GammaPower, TwoEnds
from priorly.elimination.conjugate.update import Update
from priorly.elimination.discrete.finite import FiniteSum
from priorly.elimination.gaussian.block import GaussianBlock
from priorly.elimination.gaussian.design import Band
from priorly.elimination.step import Step, trial_point
from priorly.inference.coordinates import Centring
from priorly.inference.log_density import LogDensity
from priorly.inference.mcmc.tracing import TRACED, by_numpy
from priorly.model.cells import Values
from priorly.model.laws import X
from priorly.model.sums import total_of
from priorly.numerics.arrays import Value


def log_density(density: LogDensity, z: Value, centring: Centring) -> Value:
    """At one point."""
    collapsed = density.collapsed
    continuous, log_jacobian = density.space.values(z[None], centring, TRACED)

    def given(discrete: Values) -> Value:
        values = {**continuous, **discrete}
        total = total_of(collapsed.sums, values, TRACED).sum()
        total += sum(log_marginal(step, values) for step in collapsed.steps if step.given)
        return jnp.where(total_of(collapsed.violations, values, TRACED).sum() == 0, total, -jnp.inf)

    if not density.counts:
        return log_jacobian[0] + given({})
    each = jax.lax.map(given, {name: density.others[name][:, None] for name in density.counts})
    return log_jacobian[0] + special.logsumexp(each)


@singledispatch
def log_marginal(step: Step, values: Values) -> Value:
    """Any step can be left to NumPy, slowly."""
    sizes = np.cumsum([values[name].shape[1] for name in step.given])

    def compute(*numbers: Value) -> Value:
        return step.log_marginal(dict(zip(step.given, np.split(np.array([numbers]), sizes[:-1], 1), strict=True)))[0]

    return by_numpy(compute, *jnp.hstack([values[name][0] for name in step.given]))


@log_marginal.register
def _(step: Update, values: Values) -> Value:
    return _normaliser(step, values, {}) if step.is_plain else log_marginal.dispatch(Step)(step, values)


def _normaliser(step: Update, values: Values, extra: Mapping[Statistic, Value]) -> Value:
    """The terms at any one value of the unknown, less their kernel there, plus the log of the kernel's integral."""
    ((_, prior, shape, _),) = step.components
    assert shape is not None
    sources, anchor = [prior, *step.children], trial_point([step.name], step.parameters)
    c = {s: total_of((own.sums[s] for own in sources if s in own.sums), values, TRACED) for s in shape.statistics}
    total = total_of((source.log_density for source in sources), {**values, **anchor}, TRACED)
    total = total - sum(c[s] * evaluate(s.of(X), {X: anchor[step.name]}) for s in c)
    c = {s: own + extra.get(s, 0.0) for s, own in c.items()}
    if isinstance(shape, GammaPower):
        total += special.gammaln(c[LOG] / shape.k) - c[LOG] / shape.k * jnp.log(-c[shape.power])
    elif isinstance(shape, TwoEnds):
        a, b = c.values()
        total += special.gammaln(a) + special.gammaln(b) - special.gammaln(a + b)
        total += (a + b) * np.log(shape.support[1] - shape.support[0])
    else:
        total += -jnp.square(c[LINEAR]) / (4 * c[QUADRATIC]) - jnp.log(-c[QUADRATIC]) / 2
    return total.sum()


@log_marginal.register
def _(step: FiniteSum, values: Values) -> Value:
    terms = [
        jnp.where(
            (step.bounds.lower <= value) & (value <= step.bounds.upper),
            total_of(step.sums, {**values, step.name: np.full((1, 1), value)}, TRACED),
            -jnp.inf,
        )
        for value in step.values
    ]
    return special.logsumexp(jnp.array(terms), axis=0).sum()


@log_marginal.register
def _(step: GaussianBlock, values: Values) -> Value:
    scale = step.scale
    if scale is None:
        log_volume, squares = _least_squares(step, values)
        return log_volume - squares / 2
    if scale.size > 1 or not scale.is_plain:
        return log_marginal.dispatch(Step)(step, values)
    log_volume, squares = _least_squares(step, {**values, scale.name: np.ones((1, 1))})
    kernel: dict[Statistic, Value] = {Power(step.power): -squares / 2, LOG: -float(step.power) / 2 * step.count}
    return log_volume + _normaliser(scale, values, kernel)


def _rows(band: Band, start: int, width: int, values: Values) -> Value:
    """The band's rows from column `start` on."""

    def by_row(value: Value) -> Value:
        return value.T if value.shape[1] == 1 else value.T[band.cell]

    rows = jnp.zeros((len(band.groups), width + 1 - start))
    for first, data, function in band.entries:
        factor = 1.0 if function == ONE else by_row(band.cells.evaluate(function, values, TRACED))
        rows = rows.at[:, first - start : first - start + data.shape[1]].add(data * factor)
    return rows * jnp.sqrt(by_row(band.cells.evaluate(band.precision, values, TRACED)))


def _least_squares(step: GaussianBlock, values: Values) -> tuple[Value, Value]:
    """Minus the log determinant of the root of the precision, and the least sum of squares.

    Each tier's unknowns are projected out of its rows, which then belong to the next tier. Projecting the rows, and not
    their cross-products, keeps the digits of data with a large offset.
    """
    design, log_volume = step.design, jnp.zeros(())
    rows, groups = jnp.zeros((0, design.width + 1)), np.zeros(0, dtype=np.intp)
    for k, nesting in enumerate([*design.nestings, None]):
        bands = [band for band in design.bands if band.nesting == k]
        start = nesting.start if nesting else design.dense_start
        rows = jnp.vstack([rows, *(_rows(band, start, design.width, values) for band in bands)])
        groups = np.concatenate([groups, *(band.groups for band in bands)])
        if nesting is None:
            break
        for _ in nesting.names:
            pivot, rows = rows[:, :1], rows[:, 1:]
            lengths = jax.ops.segment_sum(jnp.square(pivot), groups, len(nesting.plate))
            rows -= pivot * (jax.ops.segment_sum(pivot * rows, groups, len(nesting.plate)) / lengths)[groups]
            log_volume -= jnp.log(lengths).sum() / 2
        groups = nesting.parents[groups]
    matrix, right = rows[:, :-1], rows[:, -1]
    if not matrix.shape[1]:
        return log_volume, right @ right
    root = jnp.linalg.cholesky(matrix.T @ matrix)
    # At the mode the squares do not change with it, so its gradient is not needed.
    mode = jax.lax.stop_gradient(linalg.cho_solve((root, True), matrix.T @ right))
    return log_volume - jnp.log(jnp.diag(root)).sum(), jnp.square(right - matrix @ mode).sum()
