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


def multilevel(data):
    scale, groups = float(data["scale"]), data["groups"]
    predictor = data["X"] @ pm.Normal("b", 0, 5 * scale, shape=data["X"].shape[1])
    if data["has_slopes"]:
        root, _, s = pm.LKJCholeskyCov("L", n=2, eta=2, sd_dist=pm.HalfNormal.dist(2.5 * scale, shape=2))
        effects = pm.Normal("z", shape=(int(groups.max()) + 1, 2)) @ root.T
        predictor += (effects[groups[0]] * data["X"]).sum(axis=1)
        pm.Deterministic("s", s)
    else:
        s = pm.HalfNormal("s", 2.5 * scale, shape=len(groups))
        predictor += sum((s[at] * pm.Normal(f"z{at}", shape=int(own.max()) + 1))[own] for at, own in enumerate(groups))
    if data["family"] == "gaussian":
        pm.Normal("y", predictor, pm.HalfNormal("sigma", 2.5 * scale), observed=data["y"])
    elif data["family"] == "poisson":
        pm.Poisson("y", pm.math.exp(predictor), observed=data["y"])
    else:
        pm.Bernoulli("y", logit_p=predictor, observed=data["y"])


def nile(data):
    steps = pm.HalfNormal("q", 100) * pm.Normal("z", shape=len(data["y"]) - 1)
    level = pm.Normal("first", 1000, 500) + pm.math.concatenate([[0.0], steps]).cumsum()
    pm.Normal("y", level, pm.LogNormal("s", 5, 0.5), observed=data["y"])


with pm.Model() as model:
    globals()[sys.argv[1]](np.load("data.npz"))
compiled = nutpie.compile_pymc_model(model)
if "compile" in sys.argv:
    sys.exit()
start = time.perf_counter()
trace = nutpie.sample(compiled, draws=1000, chains=4, seed=1, progress_bar=False)
print(time.perf_counter() - start)
np.savez("draws.npz", **{name: draws.values for name, draws in trace.posterior.items()})
