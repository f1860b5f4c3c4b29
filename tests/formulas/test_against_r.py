"""Design matrices against R's model.matrix, and fits against lm, glm, MASS, survival and lme4."""

import json
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import special

import priorly
from priorly.algebra.expression import Number, substitute
from priorly.binding.formulas.writing import short
from priorly.model.graph import Unknown

pytestmark = pytest.mark.r

DESIGNS = [
    "1",
    "x",
    "0 + x",
    "f",
    "f - 1",
    "-1 + x + f + k",
    "x * z",
    "f * x",
    "f * k",
    "k * f * x",
    "x:f",
    "0 + f:x",
    "f + f:x",
    "f / x",
    "k / f",
    "x + x:f + k:f",
    "(x + z + k)^2",
    "(x + z + k)^3 - x:z",
    "(f + k):x",
    "x * (f + k) - 1",
    "z + I(z^2) + log(t) + I(x * t)",
    "poly(x, 3) * k",
    "poly(z, 2, raw=TRUE)",
    "scale(z) + factor(dose)",
    "0 + I(x > 0) + flag",
    'relevel(factor(f), ref="c") + factor(dose, levels=c(4, 2, 1))',
    "x + offset(z) + sqrt(t):k",
]
FITS = {
    "y ~ f * x + z": ("gaussian", "lm(FORMULA, d)"),
    "y ~ 0 + f + k + poly(x, 2)": ("gaussian", "lm(FORMULA, d)"),
    "y ~ year * k + I(year^2)": ("gaussian", "lm(y ~ year * k + I(year^2), d)"),
    "log(size) ~ x + offset(z)": ("gaussian", "lm(FORMULA, d)"),
    "y | se(t) ~ x": ("gaussian", "lm(y ~ x, d, weights = 1 / t^2)"),
    "won ~ x + f": ("bernoulli", "glm(factor(won) ~ x + f, binomial, d)"),
    "flag ~ x * k": ("bernoulli(probit)", "glm(FORMULA, binomial('probit'), d)"),
    "hits | trials(n) ~ x + k": ("binomial", "glm(cbind(hits, n - hits) ~ x + k, binomial, d)"),
    "cbind(hits, n - hits) ~ x": ('binomial(link="cloglog")', "glm(FORMULA, binomial('cloglog'), d)"),
    "count ~ x + f + offset(log(t))": ("poisson", "glm(FORMULA, poisson, d)"),
    "spread ~ x + k": ("negbinomial", "MASS::glm.nb(FORMULA, d)"),
    "size ~ x + k": ("gamma", "glm(FORMULA, Gamma('log'), d)"),
    "size ~ x + f": ("lognormal", "lm(log(size) ~ x + f, d)"),
    "seen | cens(lost) ~ x + k": ("weibull", "survival::survreg(survival::Surv(seen, 1 - lost) ~ x + k, d)"),
    "grade ~ x + k": ("cumulative", "MASS::polr(factor(grade) ~ x + k, d, Hess = TRUE)"),
    "y ~ x + (1 | g)": ("gaussian", "lme4::lmer(FORMULA, d)"),
    "y ~ x + (x | g)": ("gaussian", "lme4::lmer(FORMULA, d)"),
    "y ~ x + (x || g)": ("gaussian", "lme4::lmer(FORMULA, d)"),
    "y ~ x + (1 | g/k)": ("gaussian", "lme4::lmer(FORMULA, d)"),
    "y ~ f + (1 | g) + (1 | h)": ("gaussian", "lme4::lmer(FORMULA, d)"),
    "count ~ x + offset(log(t)) + (1 | g)": ("poisson", "lme4::glmer(FORMULA, d, poisson)"),
    "flag ~ x + (1 | g) + (1 | h)": ("bernoulli", "lme4::glmer(FORMULA, d, binomial)"),
}
SCRIPT = """
d <- read.csv("table.csv")
jobs <- jsonlite::fromJSON("jobs.json", simplifyVector = FALSE)
designs <- lapply(jobs$designs, function(side) as.list(as.data.frame(model.matrix(as.formula(paste("~", side)), d))))
fits <- lapply(jobs$fits, function(call) {
  fit <- eval(parse(text = call))
  mixed <- inherits(fit, "merMod")
  b <- if (mixed) lme4::fixef(fit) else coef(fit)
  sds <- if (mixed) as.data.frame(lme4::VarCorr(fit))
  list(b = as.list(b), se = as.list(sqrt(diag(as.matrix(vcov(fit))))[names(b)]), sds = sds)
})
jsonlite::write_json(list(designs = designs, fits = fits), "answers.json", digits = NA, auto_unbox = TRUE)
"""


def made_up(size=900):
    rng = np.random.default_rng(3)
    x, z, t, g = rng.normal(1, 1, size), rng.normal(size=size), rng.uniform(1, 3, size), rng.integers(30, size=size)
    f, k, h = rng.choice(["c", "a", "b"], size), rng.choice(["yes", "no"], size), rng.integers(20, size=size)
    eta = 0.5 * x + 0.4 * (f == "b") - 0.3 * (k == "yes") - 0.5
    u, v, w = rng.normal(0, 0.7, 30), rng.normal(0, 0.4, 30), rng.normal(0, 0.6, 20)
    nested, life = rng.normal(0, 0.6, (30, 2))[g, (k == "yes") * 1], np.exp(eta) * rng.weibull(1.6, size)
    columns = {"x": x, "z": z, "t": t, "f": f, "k": k, "g": g, "h": h, "dose": rng.choice([1, 2, 4], size)}
    columns |= {"year": rng.integers(1990, 2020, size), "n": (n := rng.integers(1, 9, size))}
    columns |= {"y": eta + u[g] + v[g] * x + w[h] + nested + rng.normal(size=size)}
    columns |= {"won": np.where(rng.random(size) < special.expit(eta), "win", "loss")}
    columns |= {"flag": np.where(rng.random(size) < special.expit(eta + u[g] + w[h]), "TRUE", "FALSE")}
    columns |= {"hits": rng.binomial(n, special.expit(eta)), "count": rng.poisson(t * np.exp(eta + u[g] / 2))}
    columns |= {"spread": rng.negative_binomial(2, 2 / (2 + np.exp(eta + 1))), "size": rng.gamma(4, np.exp(eta) / 4)}
    columns |= {"seen": np.minimum(life, 1.5), "lost": (life > 1.5) * 1}
    return pd.DataFrame({**columns, "grade": np.digitize(eta + rng.logistic(size=size), [-1, 0, 1.5]) + 1})


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(lme4); library(survival)"], check=False).returncode
    ):
        give_up = pytest.fail if os.environ.get("PRIORLY_TEST_SERVERS") == "required" else pytest.skip
        give_up("R, or its package lme4 or survival, is missing")
    folder = tmp_path_factory.mktemp("r")
    made_up().to_csv(folder / "table.csv", index=False)
    fits = {formula: call.replace("FORMULA", formula) for formula, (_, call) in FITS.items()}
    (folder / "jobs.json").write_text(json.dumps({"designs": {side: side for side in DESIGNS}, "fits": fits}))
    (folder / "script.R").write_text(SCRIPT)
    subprocess.run(["Rscript", "script.R"], cwd=folder, check=True)
    return folder / "table.csv", json.loads((folder / "answers.json").read_text())


def coefficient(name):
    return "b_" + short(name)


@pytest.mark.parametrize("side", DESIGNS)
def test_the_design_is_that_of_model_matrix(answers, side):
    table, theirs = answers[0], answers[1]["designs"][side]
    fit = priorly.fit(f"y ~ {side}; sigma = 1", table)
    (factor,) = (factor for factor in fit.posterior.model.factors if factor.observed)

    def mean_with(chosen):
        def value(node):
            return Number(node.name == chosen) if isinstance(node, Unknown) else None

        return factor.rows.evaluate(substitute(factor.law.expressions[0], value))

    assert fit.names == list(map(coefficient, theirs))
    for name, column in theirs.items():
        assert mean_with(coefficient(name)) - mean_with(None) == pytest.approx(column, rel=1e-9, abs=1e-11), name


@pytest.mark.parametrize("formula", FITS)
def test_a_fit_is_near_the_point_estimate(answers, formula):
    """With 900 rows the priors and the skewness move a mean by far less than its standard error."""
    table, theirs = answers[0], answers[1]["fits"][formula]
    fit = priorly.fit(formula, table, family=(family := FITS[formula][0]))
    for name, estimate in theirs["b"].items():
        ours, error = fit[coefficient(name)], theirs["se"][name]
        # Here the intercept is of the mean, and there of the scale.
        if (family, name) != ("weibull", "(Intercept)"):
            assert ours.mean == pytest.approx(estimate, abs=0.2 * error), name
        if "se(" not in formula:
            assert ours.sd == pytest.approx(error, rel=0.15), name
    for row in theirs["sds"] or ():
        group = ":".join(reversed(row["grp"].partition(".")[0].split(":")))
        terms = "_".join(short(row[key]) for key in ("var1", "var2") if key in row)
        ours = fit[f"{'cor' if 'var2' in row else 'sd'}_{group}_{terms}" if terms else "sigma"]
        assert ours.median == pytest.approx(row["sdcor"], abs=0.6 * ours.sd), row
