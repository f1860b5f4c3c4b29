"""The explicit method of `ode.py` under JAX, for one problem. Its slopes are those of the steps that it takes."""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from priorly.numerics import ode
from priorly.numerics.arrays import Value


def solve(
    slope: ode.Slope, start: Value, initial: Value, times: Value, stops: Sequence[Value], tolerance: float
) -> Value:
    """By component and time. It is NaN where the steps run out, as they do if the equations are very stiff."""
    last = jnp.maximum(jnp.nanmax(times), start)
    ends = jnp.sort(jnp.array([start, last, *(jnp.fmin(jnp.fmax(own, start), last) for own in stops)]))

    def stretch(carried: tuple[Value, Value], span: Value) -> tuple[tuple[Value, Value], None]:
        (begin, end), (y, values) = span, carried

        def rate(t: Value, y: Value) -> Value:
            return slope(jnp.clip(t, *ode.inner(begin, end, jnp)) if stops else t, y)

        def advance(state: Value) -> Value:
            count, t, y, first, h, peak, values = state
            step = jnp.minimum(h, end - t)
            trial = ode.explicit_step(rate, t, y, first, step, jnp)
            accepted = (ratio := ode.error_ratio(trial, y, peak, tolerance, jnp)) <= 1
            later = jnp.where(accepted, jnp.where(h < end - t, t + step, end), t)
            bends = [own[:, None] for own in trial.bends()]
            found = ode.between((times - t) / step, y[:, None], trial.state[:, None], bends)
            values = jnp.where((times > t) & (times <= later), found, values)
            y, first = jnp.where(accepted, trial.state, y), jnp.where(accepted, trial.slope, first)
            h = lax.stop_gradient(ode.next_step(step, ratio, 5, jnp))
            return count + 1, later, y, first, h, jnp.maximum(peak, jnp.abs(y)), values

        def goes_on(state: Value) -> Value:
            count, t, _, _, h, *_ = state
            return (count < ode.MAX_STEPS) & (t < end) & (t + h > t)

        first = rate(begin, y)
        h = lax.stop_gradient(ode.first_step(y, first, end - begin, jnp))
        _, t, y, *_, values = lax.while_loop(goes_on, advance, (0, begin, y, first, h, jnp.abs(y), values))
        return (jnp.where(t >= end, y, jnp.nan), values), None

    values = jnp.where(times == start, initial[:, None], jnp.nan)
    return lax.scan(stretch, (initial, values), jnp.stack([ends[:-1], ends[1:]], axis=1))[0][1]


def forwards(function: Callable[..., Value], *arguments: Value) -> Value:
    """An elementwise function, differentiated forwards, since a loop of unknown length has no reverse."""
    moving = [at for at, own in enumerate(arguments) if isinstance(own, jax.core.Tracer)]

    def plain(*own: Value) -> Value:
        given = dict(zip(moving, own, strict=True))
        return function(*(given.get(at, argument) for at, argument in enumerate(arguments)))

    def along(own: Sequence[Value], direction: Value) -> Value:
        return jax.jvp(plain, tuple(own), tuple(direction[at] * jnp.ones_like(x) for at, x in enumerate(own)))

    traced = jax.custom_jvp(plain)

    @traced.defjvp
    def _(own: Value, tangents: Value) -> tuple[Value, Value]:
        value, slopes = jax.vmap(partial(along, own), out_axes=(None, 0))(jnp.eye(len(own)))
        return value, sum(slope * tangent for slope, tangent in zip(slopes, tangents, strict=True))

    return traced(*(arguments[at] for at in moving)) if moving else plain()
