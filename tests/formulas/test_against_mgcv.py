"""Smooths against mgcv: the same curve at the same penalty, and nearly the same as its REML fit."""

import json
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import priorly

NEW = {"x": [-1, 0.4, 2.2, 3.9, 5.5], "z": [3, 18, 7, 1.5, 11], "g": [0, 1, 2, 3, 4]}
FITS = {
    "y ~ s(x) + s(z, k=6) + (1 | g)": ("gaussian", 'y ~ s(x) + s(z, k=6) + s(g, bs="re"), family=gaussian'),
    "count ~ s(x) + log(z)": ("poisson", "count ~ s(x) + log(z), family=poisson"),
    "won ~ s(x, k=8)": ("bernoulli", "won ~ s(x, k=8), family=binomial"),
}
SCRIPT = """
library(mgcv); library(jsonlite)
d <- transform(read.csv("table.csv"), g = factor(g)); new <- transform(read.csv("new.csv"), g = factor(g, levels(d$g)))
at <- function(fit) lapply(predict(fit, new, type = "response", se.fit = TRUE, unconditional = TRUE), as.vector)
fixed <- gam(y ~ s(x, k = 9), data = d, sp = 0.02, scale = 0.25)
calls <- lapply(fromJSON("calls.json"), function(call) at(eval(parse(text = call))))
write_json(c(calls, list(fixed = c(at(fixed), edf = sum(fixed$edf)))), "answers.json", digits = NA)
"""


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "library(mgcv)"], check=False).returncode:
        give_up = pytest.fail if os.environ.get("PRIORLY_TEST_SERVERS") == "required" else pytest.skip
        give_up("R, or its package mgcv, is missing")
    rng, folder, size = np.random.default_rng(2), tmp_path_factory.mktemp("mgcv"), 300
    x, z, g = rng.uniform(0, 6, size).round(1), rng.uniform(1, 20, size).round(1), np.arange(size) % 6
    eta = np.sin(1.5 * x) + np.log(z) / 2
    table = pd.DataFrame({"x": x, "z": z, "g": g, "y": eta + g / 6 + 0.3 * rng.standard_normal(size)})
    table = table.assign(count=rng.poisson(np.exp(eta)), won=1 * (2 * np.sin(1.5 * x) > rng.logistic(size=size)))
    table.to_csv(folder / "table.csv", index=False)
    pd.DataFrame(NEW).to_csv(folder / "new.csv", index=False)
    calls = {formula: f'gam({call}, data = d, method = "REML")' for formula, (_, call) in FITS.items()}
    (folder / "calls.json").write_text(json.dumps(calls))
    (folder / "script.R").write_text(SCRIPT)
    subprocess.run(["Rscript", "script.R"], cwd=folder, check=True)
    return table, json.loads((folder / "answers.json").read_text())


def test_the_basis_and_the_penalty_are_those_of_mgcv(answers):
    """The two scale their penalties differently, so they are matched by the effective degrees of freedom."""
    from scipy import optimize

    table, theirs = answers[0], answers[1]["fixed"]

    def fitted(sd):
        return priorly.fit(f"a, b ~ Flat(); f[x] ~ Spline({sd!r}, k=9); y ~ Normal(a + b * x + f[x], 0.5)", table)

    def excess(sd):
        return np.square(fitted(sd).predict(table, expected=True).sd).sum() / 0.25 - theirs["edf"][0]

    ours = fitted(optimize.brentq(excess, 0.1, 20, xtol=1e-8)).predict(NEW, expected=True)
    assert ours.mean == pytest.approx(theirs["fit"], abs=1e-6)
    assert ours.sd == pytest.approx(theirs["se.fit"], rel=1e-5)


@pytest.mark.parametrize("formula", FITS)
def test_a_fit_is_near_that_of_reml(answers, formula):
    table, theirs = answers[0], answers[1][formula]
    ours = priorly.fit(formula, table, family=FITS[formula][0]).predict(NEW, expected=True)
    inside, error = slice(1, None), np.array(theirs["se.fit"])
    assert (np.abs(ours.mean - theirs["fit"]) < 0.35 * error)[inside].all()
    assert ours.sd[inside] == pytest.approx(error[inside], rel=0.15)
