"""One workload in NumPyro: reads data.npz, writes draws.npz, and prints the seconds of sampling, which compiles too."""

import sys
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.experimental.ode import odeint
from numpyro import distributions as dist
from numpyro import sample
from numpyro.infer.reparam import LocScaleReparam


def durations(data):
    sample("y", dist.Exponential(sample("rate", dist.Gamma(2, 60))), obs=data["y"])


@numpyro.handlers.reparam(config={"theta": LocScaleReparam(0)})
def schools(data):
    mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfCauchy(5))
    with numpyro.plate("rows", len(data["y"])):
        sample("y", dist.Normal(sample("theta", dist.Normal(mu, tau)), data["s"]), obs=data["y"])


def rates(data):
    m, k = sample("m", dist.Beta(1, 1)), sample("k", dist.LogNormal(3, 2))
    with numpyro.plate("rows", len(data["y"])):
        sample("y", dist.Binomial(data["n"], sample("theta", dist.BetaProportion(m, k))), obs=data["y"])


def _grouped(data):
    mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfNormal(2))
    a = sample("a", dist.Normal(mu, tau).expand([int(data["G"])]))
    return a[data["g"] - 1] + data["X"] @ sample("b", dist.Normal(0, 5).expand([int(data["K"])]))


def mixed(data):
    sample("y", dist.Normal(_grouped(data), sample("sigma", dist.HalfNormal(2))), obs=data["y"])


def logistic(data):
    b = sample("b", dist.Normal(0, 2.5).expand([int(data["K"])]))
    sample("y", dist.Bernoulli(logits=data["X"] @ b), obs=data["y"])


def mixed_logistic(data):
    sample("y", dist.Bernoulli(logits=_grouped(data)), obs=data["y"])


def multilevel(data):
    scale, groups, slopes = float(data["scale"]), data["groups"], bool(data["has_slopes"])
    predictor = data["X"] @ sample("b", dist.Normal(0, 5 * scale).expand([data["X"].shape[1]]))
    s = sample("s", dist.HalfNormal(2.5 * scale).expand([len(groups) + slopes]))
    for at, group in enumerate(groups):
        z = sample(f"z{at}", dist.Normal(0, 1).expand([group.max() + 1, 2] if slopes else [group.max() + 1]))
        if slopes:
            predictor += ((s * (z @ sample("L", dist.LKJCholesky(2, 2.0)).T))[group] * data["X"]).sum(axis=1)
        else:
            predictor += (s[at] * z)[group]
    if data["family"] == "gaussian":
        law = dist.Normal(predictor, sample("sigma", dist.HalfNormal(2.5 * scale)))
    else:
        law = dist.Poisson(jnp.exp(predictor)) if data["family"] == "poisson" else dist.Bernoulli(logits=predictor)
    sample("y", law, obs=data["y"])


def nile(data):
    q, s = sample("q", dist.HalfNormal(100)), sample("s", dist.LogNormal(5, 0.5))
    steps = sample("z", dist.Normal(0, 1).expand([len(data["y"]) - 1]))
    level = sample("first", dist.Normal(1000, 500)) + q * jnp.cumsum(jnp.append(0.0, steps))
    sample("y", dist.Normal(level, s), obs=data["y"])


def garch(data):
    y, mu, a = data["y"], sample("mu", dist.Normal(0, 10)), sample("a", dist.HalfNormal(10))
    b = sample("b", dist.Beta(1, 2))
    c = numpyro.deterministic("c", (1 - b) * sample("share", dist.Uniform()))
    later = jax.lax.scan(lambda v, gap: (a + b * gap**2 + c * v,) * 2, 0.25, y[:-1] - mu)[1]
    sample("y", dist.Normal(mu, jnp.sqrt(jnp.append(0.25, later))), obs=y)


def hidden_markov(data):
    moves = jnp.log(jnp.stack([sample(name, dist.Dirichlet(np.ones(2))) for name in "pq"]))
    mu = sample("mu", dist.ImproperUniform(dist.constraints.ordered_vector, (), (2,)))
    emissions = dist.Normal(mu, 1).log_prob(data["y"][:, None])

    def step(forward, emission):
        return jax.nn.logsumexp(forward[:, None] + moves, axis=0) + emission, None

    forward = jax.lax.scan(step, emissions[0], emissions[1:])[0]
    numpyro.factor("y", jax.nn.logsumexp(forward) + dist.Normal(np.array([3, 10]), 1).log_prob(mu).sum())


def lotka_volterra(data):
    birth, death = (sample(name, dist.TruncatedNormal(1, 0.5, low=0)) for name in ("birth", "death"))
    eaten, fed = (sample(name, dist.TruncatedNormal(0.05, 0.05, low=0)) for name in ("eaten", "fed"))

    def slopes(z, _, birth, death, eaten, fed):
        return jnp.stack([birth - eaten * z[1], fed * z[0] - death]) * z

    start, s = (
        sample("start", dist.LogNormal(np.log(10), 1).expand([2])),
        sample("s", dist.LogNormal(-1, 1).expand([2])),
    )
    z = odeint(slopes, start, data["t"], birth, death, eaten, fed, rtol=1e-6, atol=1e-5, mxstep=1000)
    sample("y", dist.LogNormal(jnp.log(z), s), obs=np.column_stack([data["prey"], data["hunters"]]))


numpyro.set_host_device_count(4)
# From random starts, some chains of the differential equation never find its period.
start = numpyro.infer.init_to_median if sys.argv[1] == "lotka_volterra" else numpyro.infer.init_to_uniform
kernel = numpyro.infer.NUTS(partial(globals()[sys.argv[1]], dict(np.load("data.npz"))), init_strategy=start)
chains = numpyro.infer.MCMC(kernel, num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False)
key = jax.random.key(1)
start = time.perf_counter()
chains.run(key)
draws = jax.device_get(chains.get_samples(group_by_chain=True))
print(time.perf_counter() - start)
np.savez("draws.npz", **draws)
