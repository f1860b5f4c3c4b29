"""One workload in NumPyro: reads data.npz, writes draws.npz, and prints the seconds of sampling, which compiles too."""

import sys
import time
from functools import partial

import jax
import numpy as np
import numpyro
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
        law = (
            dist.Poisson(jax.numpy.exp(predictor)) if data["family"] == "poisson" else dist.Bernoulli(logits=predictor)
        )
    sample("y", law, obs=data["y"])


numpyro.set_host_device_count(4)
kernel = numpyro.infer.NUTS(partial(globals()[sys.argv[1]], dict(np.load("data.npz"))))
chains = numpyro.infer.MCMC(kernel, num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False)
key = jax.random.key(1)
start = time.perf_counter()
chains.run(key)
draws = jax.device_get(chains.get_samples(group_by_chain=True))
print(time.perf_counter() - start)
np.savez("draws.npz", **draws)
