"""Judgements made from SciPy's laws lead back to those laws, and faulty ones are refused by name."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from distributions.references import TABLE
from scipy import optimize, stats

import priorly
from priorly.cli import commands
from priorly.distributions.catalogue import families

SOLVABLE = [family for family in families() if not all(domain.integer for domain in family.parameters.values())]


def numbers(prior):
    return [float(value) for value in re.findall(r"=([^,)]+)", prior.line)]


def quantiles(law, levels):
    return "; ".join(f"quantile(x, {level}) = {law.ppf(level)}" for level in levels)


@pytest.mark.parametrize("family", [family for family in SOLVABLE if not family.discrete])
def test_quantiles_lead_back_to_their_law(family):
    case = TABLE[family.name].cases[0]
    prior = priorly.elicit(f"x ~ {family.name}; {quantiles(family(*case).to_scipy(), [0.1, 0.95, 0.6][: len(case)])}")
    assert numbers(prior) == pytest.approx(case, rel=1e-9)


@pytest.mark.parametrize("family", [family for family in SOLVABLE if family.discrete])
def test_probabilities_of_counts_lead_back_to_their_law(family):
    case = TABLE[family.name].cases[0]
    law, free = family(*case).to_scipy(), [name for name, domain in family.parameters.items() if not domain.integer]
    free = free if len(free) < 3 else free[-1:]  # A search over three takes too long.
    fixed = ", ".join(
        f"{name}={value}" for name, value in zip(family.parameters, case, strict=True) if name not in free
    )
    low, high = law.ppf([0.2, 0.9])
    judgements = [f"P(x <= {low}) = {law.cdf(low)}", f"P(x >= {high}) = {law.sf(high - 1)}"][: len(free)]
    prior = priorly.elicit(f"x ~ {family.name}({fixed}); {'; '.join(judgements)}")
    assert numbers(prior) == pytest.approx(case, rel=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_far_tails_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    scale, shape, (below, above) = 10 ** rng.uniform(-8, 8), 10 ** rng.uniform(-0.3, 2), 10 ** rng.uniform(-12, -1, 2)
    family, law = [
        ("Gamma", stats.gamma(shape, scale=scale)),
        ("InverseGamma", stats.invgamma(shape, scale=scale)),
        ("Weibull", stats.weibull_min(shape, scale=scale)),
        ("LogNormal", stats.lognorm(1 / shape, scale=scale)),
        ("Normal", stats.norm(-shape * scale, scale)),
        ("StudentT(df=4)", stats.t(4, shape * scale, scale)),
        ("Beta", stats.beta(shape, 2 + max(scale, 1 / scale))),
    ][seed % 7]
    lower, upper = law.ppf(below), law.isf(above)
    prior = priorly.elicit(f"x ~ {family}; P(x < {lower}) = {law.cdf(lower)}; P(x > {upper}) = {law.sf(upper)}")
    found = priorly.fit(prior.line)["x"].to_scipy()
    assert [found.cdf(lower), found.sf(upper)] == pytest.approx([law.cdf(lower), law.sf(upper)], rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("judgements", "law"),
    [
        ("x ~ Gamma; E(x) = 6; SD(x) = 3", "Gamma(shape=4, rate=0.6666666666"),
        ("x ~ Gamma; mode(x) = 4; mean(x) = 5", "Gamma(shape=5, rate=1)"),
        ("x ~ Beta; mode(x) = 0.25; worth(x) = 10", "Beta(a=3, b=7)"),
        ("x ~ Geometric; P(x = 0) = 0.2", "Geometric(p=0.2)"),
        ("x ~ Logistic(scale=1e8); P(x < 1e-8) = logistic(-2)", "Logistic(location=200000000, scale=100000000)"),
        ("x ~ Normal(var=4); median(x) = 0", "Normal(mean=0, sd=2)"),
        ("x ~ Normal; mean(x) = 1e8; sd(x) = 0.01", "Normal(mean=100000000, sd=0.01)"),
        ("x ~ Cauchy; median(x) = 1; P(-2 < x < 4) = 1/2", "Cauchy(location=1, scale=3)"),
        ("x ~ Uniform; P(2 > x) = 0.2; P(x > 2 and x <= 5) = 0.3", "Uniform(lower=0, upper=10)"),
    ],
)
def test_laws_known_by_heart(judgements, law):
    assert priorly.elicit(judgements).line.startswith(f"x ~ {law}")


def test_a_quantile_and_a_mode_of_a_count_are_reproduced():
    r, p = numbers(priorly.elicit("x ~ NegativeBinomial; mode(x) = 4; quantile(x, 0.9) = 15"))
    assert (stats.nbinom(r, p).pmf(range(50)).argmax(), stats.nbinom(r, p).ppf(0.9)) == (4, 15)


@pytest.mark.parametrize(
    ("family", "worth", "data"),
    [
        ("Beta", "x", "Bernoulli(x)"),
        ("Gamma", "x, Poisson", "Poisson(x)"),
        ("Gamma", "x, Exponential", "Exponential(x)"),
        ("Gamma", "x, Normal", "Normal(0, precision=x)"),
        ("InverseGamma", "x, Normal", "Normal(0, var=x)"),
        ("InverseGamma", "x, Exponential", "Exponential(mean=x)"),
        ("Normal", "x, sd=3", "Normal(x, 3)"),
    ],
)
def test_a_worth_is_what_the_check_of_a_fit_reports(family, worth, data):
    line = priorly.elicit(f"x ~ {family}; median(x) = 0.4; worth({worth}) = 12").line
    (influence,) = priorly.fit(f"{line}; y ~ {data}; y = [1, 1, 1, 1, 1]").check().findings.priors
    assert influence.worth == pytest.approx(12)


def test_more_judgements_than_parameters_are_fitted_by_least_squares():
    points, levels = np.array([2, 5, 14]), np.array([0.1, 0.5, 0.9])
    best = optimize.least_squares(
        lambda p: stats.norm.ppf(stats.gamma.cdf(points * p[1], p[0])) - stats.norm.ppf(levels), [2, 0.3], xtol=1e-14
    )
    prior = priorly.elicit("x ~ Gamma; P(x < 2) = 0.1; P(x < 5) = 0.5; P(x < 14) = 0.9")
    assert numbers(prior) == pytest.approx(best.x, rel=1e-4)
    assert [row["misfit"] for row in prior.to_dict()["judgements"]] == pytest.approx(best.fun, abs=1e-4)


@pytest.mark.parametrize("start", ["", "x ~ [Gamma, LogNormal, Weibull];", "x ~ Normal or Weibull;"])
def test_the_true_family_ranks_first(start):
    record = priorly.elicit(start + quantiles(stats.weibull_min(1.7, scale=900), [0.05, 0.3, 0.6, 0.99])).to_dict()
    # Families that tie are ranked by their number of parameters, whatever the last bits of their misfits.
    misfits = [round(family["misfit"], 12) for family in record["families"]]
    assert record["line"] == "x ~ Weibull(shape=1.7, scale=900)"
    assert misfits == sorted(misfits)
    assert misfits[-1] > 0.01


@pytest.mark.parametrize(("certain", "family"), [("", "Normal"), ("P(x<0)=0", "Gamma"), ("P(0<x<1)=1", "Beta")])
def test_the_stated_range_breaks_a_tie(certain, family):
    prior = priorly.elicit(f"mean(x) = 0.3; sd(x) = 0.1; {certain}")
    assert prior.line.startswith(f"x ~ {family}(")


def test_two_priors_that_meet_the_judgements_are_both_given():
    prior = priorly.elicit("x ~ LogNormal; mean(x) = 10; P(x > 25) = 0.05")
    (other,) = prior.to_dict()["families"][0]["also"]
    laws = [priorly.fit(line)["x"].to_scipy() for line in (prior.line, f"x ~ {other}")]
    assert [value for law in laws for value in (law.mean(), law.sf(25))] == pytest.approx([10, 0.05] * 2)
    assert laws[1].std() > 2 * laws[0].std()
    assert "A different prior" in prior.summary()


@pytest.mark.parametrize(
    ("judgements", "words"),
    [
        ("x ~ Normal; P(x<1)=0.6; P(x<9)=0.9; P(x<2)=0.4", "contradict each other: `P(x<1) = 0.6`, `P(x<2) = 0.4`;"),
        ("P(x<1)=0.5; P(1<x<2)=0.4; P(x>2)=0.3", "contradict"),
        ("x ~ Normal; P(x>5)=1e-30; P(x>6)=1e-29", "contradict"),
        ("x ~ Poisson; median(x)=5; quantile(x,0.9)=3", "out of order"),
        ("x ~ Normal; mean(x)=1; E(x)=2; sd(x)=1", "there is one mean"),
        ("P(x>0)=1; mean(x)=-1; sd(x)=1", "contradict"),
        ("x ~ Beta; mean(x)=1.2; sd(x)=0.1", "`mean(x) = 1.2` does not fit inside the range"),
        ("x ~ Beta; mean(x)=0.1; sd(x)=0.4", "`sd(x) = 0.4` does not fit"),
        ("x ~ Beta; mean(x)=0.3", "Too few"),
        ("x ~ Beta; P(x<0.3)=0.4; P(x>0.3)=0.6", "do not determine"),
        ("x ~ Beta; mean(x)=0.5; median(x)=0.5", "do not determine"),
        ("x ~ Normal; mean(x)=3; median(x)=3; mode(x)=3", "do not determine"),
        ("x ~ Gamma; mean(x)=3; median(x)=4", "No Gamma was found"),
        ("x ~ Cauchy; mean(x)=3; sd(x)=4", "No Cauchy was found"),
        ("x ~ Normal; P(x>0)=1; mean(x)=3; sd(x)=1", "against `P(x>0) = 1`"),
        ("x ~ Gamma; mean(x)=3; worth(x)=4", "worth(..., Poisson)"),
        ("x ~ Binomial; mean(x)=3; sd(x)=1", "Binomial(n=...)"),
        ("x ~ Gama; mean(x)=3", "Did you mean Gamma"),
        ("x ~ Beta; mean(y)=0.3", "about y, not x"),
        ("x ~ Beta; P(x<0.3)=95", "between 0 and 1"),
        ("x ~ Beta; P(x!=0.3)=0.5", "a tail or an interval"),
        ("x ~ Beta; P(x==0.3)=0.5", "unless it is a count"),
        ("x ~ LogNormal; mean(x)=1e308; sd(x)=4", "No LogNormal was found"),
        ("x ~ Normal; mean(x)=1; worth(x, sd=1e308)=4", "No Normal was found"),
        ("x ~ Beta; x=3", "A judgement reads"),
    ],
)
def test_refusals(judgements, words):
    with pytest.raises(priorly.ModelError, match=re.escape(words)):
        priorly.elicit(judgements)


def test_the_command_reads_a_file_and_asks_and_plots(tmp_path):
    (path := tmp_path / "beliefs.txt").write_text("P(`a b` < 2) = 0.05  # rare\nP(`a b` < 6) = 0.95\n")
    options = ["--json", "--level", "0.9", "--ask", "P(`a b` > 6)", "--plot", str(tmp_path / "prior.svg")]
    record = json.loads(CliRunner().invoke(commands.priorly, ["elicit", str(path), *options]).output)
    assert record["parameters"]["a b"]["interval"] == pytest.approx([2, 6])
    assert record["asks"]["P(`a b` > 6)"]["value"] == pytest.approx(0.05)
    assert (tmp_path / "prior.svg").stat().st_size
