"""One workload in PyMC with nutpie: reads data.npz, writes draws.npz, and prints the seconds of sampling."""

import sys
import time

import numpy as np
import nutpie
import pymc as pm


def durations(data):
    pm.Exponential("y", pm.Gamma("rate", 2, 60), observed=data["y"])


def schools(data):
    z = pm.Normal("z", shape=len(data["y"]))
    theta = pm.Deterministic("theta", pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * z)
    pm.Normal("y", theta, data["s"], observed=data["y"])


def rates(data):
    m, k = pm.Beta("m", 1, 1), pm.LogNormal("k", 3, 2)
    pm.Binomial("y", data["n"], pm.Beta("theta", mu=m, nu=k, shape=len(data["y"])), observed=data["y"])


def _grouped(data):
    a = pm.Normal("a", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), shape=int(data["G"]))
    return a[data["g"] - 1] + data["X"] @ pm.Normal("b", 0, 5, shape=int(data["K"]))


def mixed(data):
    pm.Normal("y", _grouped(data), pm.HalfNormal("sigma", 2), observed=data["y"])


def logistic(data):
    pm.Bernoulli("y", logit_p=data["X"] @ pm.Normal("b", 0, 2.5, shape=int(data["K"])), observed=data["y"])


def mixed_logistic(data):
    pm.Bernoulli("y", logit_p=_grouped(data), observed=data["y"])


with pm.Model() as model:
    globals()[sys.argv[1]](np.load("data.npz"))
compiled = nutpie.compile_pymc_model(model)
start = time.perf_counter()
trace = nutpie.sample(compiled, draws=1000, tune=1000, chains=4, seed=1, progress_bar=False)
print(time.perf_counter() - start)
np.savez("draws.npz", **{name: draws.values for name, draws in trace.posterior.items()})
