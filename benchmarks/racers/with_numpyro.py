"""One workload in NumPyro: reads data.npz, writes draws.npz, and prints the seconds of sampling, which compiles too."""

import sys
import time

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


numpyro.set_host_device_count(4)
kernel, data = numpyro.infer.NUTS(globals()[sys.argv[1]]), dict(np.load("data.npz"))
chains = numpyro.infer.MCMC(kernel, num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False)
key = jax.random.key(1)
start = time.perf_counter()
chains.run(key, data)
draws = jax.device_get(chains.get_samples(group_by_chain=True))
print(time.perf_counter() - start)
np.savez("draws.npz", **draws)
