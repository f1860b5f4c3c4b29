"""Four chains of BlackJAX's No-U-Turn sampler (Hoffman and Gelman 2014).

One short run of one chain is compiled, and threads call it again and again.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.step_size import dual_averaging_adaptation

from priorly.inference.coordinates import Centring
from priorly.inference.log_density import LogDensity
from priorly.inference.mcmc.compiling import caching, lift_data
from priorly.inference.mcmc.diagnosis import CHAINS
from priorly.inference.mcmc.metric import Metric
from priorly.inference.mcmc.tracing import TRACED
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.logarithms import log_sum
from priorly.numerics.threads import in_threads

RUN = 50
"""Draws in one call. Ctrl-C and the budget are heeded between calls."""
GOALS = (0.8, 0.95, 0.995)
"""Rates of acceptance. Divergences call for the next."""
_FIRST_STEP = 0.25
"""In sds of the metric: small enough for some thousands of coordinates."""
_DAMPING = 30
"""Of dual averaging. It is more than Stan's 10, since each run starts from a step size that is already near."""
_MOST_CALLBACKS = 200_000
"""Gradients, if each has to call back into NumPy."""


class Trace(NamedTuple):
    """By chain and draw."""

    z: Floats
    gradient: Floats
    log_density: Floats
    divergent: Floats
    steps: Floats
    energy: Floats

    @property
    def later(self) -> Trace:
        """Its second half."""
        return Trace(*(field[:, field.shape[1] // 2 :] for field in self))

    def then(self, later: Trace) -> Trace:
        return Trace(*(np.concatenate(pair, axis=1) for pair in zip(self, later, strict=True)))


def log_density(density: LogDensity, z: Value, centring: Centring) -> Value:
    """At one point, under JAX. Discrete unknowns are summed over."""
    values, log_jacobian = density.space.values_on(z[None], centring, TRACED)
    joint = density.collapsed.log_density({**values, **density.others}, TRACED)
    return log_jacobian[0, 0] + (log_sum(joint, 0, jnp) if density.counts else joint[0])


class Chains:
    """Each starts from a row of z. Between runs, `centring`, `metric` and `z` may be changed together."""

    def __init__(self, density: LogDensity, z: Floats, metric: Metric, rng: np.random.Generator, budget: float) -> None:
        self.density, self.z, self.metric, self.centring, self._rng = density, z, metric, density.space.non_centred, rng
        with jax.enable_x64(True):
            self._log_density, self._data = lift_data(partial(log_density, density), z[0], self.centring)
            example = (self._data, np.uint32(0), z[0], metric, self.centring, _FIRST_STEP, GOALS[0], 0.0)
            lowered = jax.jit(self._run).lower(*example)
            with caching():
                self._compiled = lowered.compile()
        by_numpy = "python_cpu_callback" in lowered.as_text()
        self.step_size, self._gradients_left = _FIRST_STEP, min(budget, _MOST_CALLBACKS) if by_numpy else budget

    @property
    def exhausted(self) -> bool:
        return self._gradients_left <= 0

    def _run(
        self,
        data: Value,
        seed: Value,
        white: Value,
        metric: Metric,
        centring: Centring,
        step_size: Value,
        goal: Value,
        adapt: Value,
    ) -> Any:
        def whitened(position: Value) -> Value:
            found = self._log_density(data, metric.place(position), centring)
            return jnp.where(jnp.isfinite(found), found, -jnp.inf)

        kernel, (start, update, final) = blackjax.nuts.build_kernel(), dual_averaging_adaptation(goal, t0=_DAMPING)

        def transition(carried: Any, key: Value) -> Any:
            state, tuning = carried
            size = jnp.where(adapt, jnp.exp(tuning.log_step_size), step_size)
            state, info = kernel(key, state, whitened, size, jnp.ones(len(white)))
            # Meeting a restriction of the model is a plain rejection, and no failure of the integrator.
            ends = jnp.array([info.trajectory_leftmost_state.logdensity, info.trajectory_rightmost_state.logdensity])
            walled = jnp.isinf(ends).any() & self.density.has_walls
            kept = info.is_divergent & ~walled, info.num_integration_steps, info.energy
            rate = jnp.where(walled, jnp.maximum(info.acceptance_rate, goal - 0.1), info.acceptance_rate)
            return (state, update(tuning, rate)), (state.position, state.logdensity_grad, state.logdensity, *kept)

        tuning = start(step_size)._replace(mu=jnp.log(step_size))
        keys = jax.random.split(jax.random.key(seed, impl="rbg"), RUN)
        (_, tuning), trace = jax.lax.scan(transition, (blackjax.nuts.init(white, whitened), tuning), keys)
        return trace, final(tuning)

    def run(self, goal: float | None = None) -> Trace:
        """`RUN` more draws of each chain. With a `goal` for the rate of acceptance, the step size is tuned too."""

        def one(job: tuple[Value, Floats]) -> Any:
            with jax.enable_x64(True):
                settings = self.metric, self.centring, self.step_size, goal or GOALS[0], float(goal is not None)
                return jax.device_get(self._compiled(self._data, *job, *settings))

        seeds = self._rng.integers(2**32, size=CHAINS, dtype=np.uint32)
        traces, sizes = zip(*in_threads(one, list(zip(seeds, self.metric.whiten(self.z), strict=True))), strict=True)
        white, gradient, *others = (np.array(field, dtype=float) for field in zip(*traces, strict=True))
        trace = Trace(self.metric.place(white), self.metric.unwhiten_gradient(gradient), *others)
        self.z, self._gradients_left = trace.z[:, -1], self._gradients_left - int(trace.steps.sum())
        self.step_size = float(np.median(sizes)) if goal else self.step_size
        return trace
