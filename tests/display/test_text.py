"""The printed answer fits a screen, and the JSON holds everything."""

import json

import pytest
from scipy import stats

import priorly
from priorly.display.layout import table

WAITS = "rate ~ Gamma(2, 60); minutes ~ Exponential(rate); n(minutes) = 50; sum(minutes) = 6638"
GROUPS = "r[g] ~ Gamma(2, 1); y ~ Poisson(r[g])"


def lines_of(model, data=None, asks=()):
    return priorly.fit(model, data).summary(asks=asks).splitlines()


def row_of(lines, name):
    return next(line for line in lines if line.startswith(f"{name} ")).split()[1:]


def test_the_answer_fits_one_screen():
    lines, law = lines_of(WAITS, asks=["P(next(minutes) > 200)"]), stats.gamma(52, scale=1 / 6698)
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    assert "  rate ~ Gamma(shape=52, rate=6698)" in lines
    assert row_of(lines, "rate")[:3] == [f"{x:.4g}" for x in (law.mean(), law.std(), law.median())]
    assert row_of(lines, "P(next(minutes)")[3] == f"{stats.lomax(52, scale=6698).sf(200):.4g}"


def test_a_prior_that_had_to_be_integrated_is_headed_as_one():
    model = "f[x] ~ GP(0, Matern32(1, 1)); y ~ Normal(f[x], 1)"
    text = priorly.fit(model, {"x": [0, 1], "y": [1, 2]}, prior=True).summary()
    assert ("Prior" in text, "Posterior" in text, "evidence" in text) == (True, False, False)


def test_a_large_offset_keeps_the_digits_that_vary():
    lines = lines_of("m ~ Flat(); x ~ Normal(m, 0.1); x = [1000000000.25, 1000000000.5]")
    assert row_of(lines, "m")[0].startswith("1000000000.375")


@pytest.mark.parametrize(
    ("question", "shown"), [("P(x>20)", "2.754e-89"), ("(P(x<5))", "0.999999713"), ("P(x<5)", "0.999999713")]
)
def test_extreme_probabilities(question, shown):
    assert row_of(lines_of("x ~ Normal(0, 1)", asks=[question]), question)[1] == shown


def test_a_simulated_row_says_so_and_shows_few_digits():
    row = row_of(lines_of("a, b, c ~ Gamma(2, 1); t = a + b + c"), "t")
    assert row[:2] == ["6.00", "2.45"]
    assert "simulated," in row


def test_a_monte_carlo_error_is_not_passed_off_as_shrinkage():
    sampled = "; ".join(f"m{i} ~ Normal(0, 1)" for i in range(5)) + "; z ~ Cauchy(m0 + m1 + m2 + m3 + m4, 3); z = 1"
    model = f"a, b ~ Estimated(); r[g] ~ Gamma(a, b); y ~ Poisson(r[g]); {sampled}"
    lines = lines_of(model, {"g": list("abcd"), "y": [1, 9, 30, 4]})
    heading = next(line for line in lines if "shrinkage" in line)
    assert next(line for line in lines if line.startswith("m0 ")).index("±") == heading.index("error")


def test_a_check_that_is_cut_says_so():
    fit = priorly.fit("; ".join(f"p{i} ~ Beta(2, 2); x{i} ~ Binomial(9, p{i}); x{i} = 4" for i in range(26)))
    review = fit.check()
    assert f"... and {len(review.findings.priors) - 24} more; --json has them all" in review.summary()


def test_missing_moments_are_named():
    lines = lines_of("x ~ Cauchy(0, 1); h ~ HalfCauchy(1)")
    assert row_of(lines, "x")[:2] + row_of(lines, "h")[:2] == ["undefined", "undefined", "inf", "inf"]


def test_long_tables_are_cut_in_text_and_whole_in_json():
    model = "; ".join([GROUPS, *(f"d{i} = r[1] * {i}" for i in range(1, 41))])
    fit = priorly.fit(model, {"g": range(100), "y": [1] * 100})
    text = fit.summary()
    assert "... and 92 more of r; --json has them all" in text
    assert "\nd40 " not in text
    assert len(fit.to_dict()["parameters"]) == 140


def test_labels_cannot_steer_the_terminal_or_widen_the_table():
    labels = ["x\x1b[2Jy", "b\nc", "w" * 150]
    fit = priorly.fit(GROUPS, {"g": labels, "y": [1, 2, 3]})
    lines = fit.summary().split("\n")
    assert all(line.isprintable() and len(line) <= 100 for line in lines)
    assert row_of(lines, r"r[x\x1b[2Jy]")[0] == "1.500"
    assert set(fit.to_dict()["parameters"]) == {f"r[{label}]" for label in labels}


def test_wide_characters_keep_the_columns_aligned():
    assert table([["日本", "1"], ["abcde", "2"]]) == ["日本   1", "abcde  2"]


def test_a_long_mixture_is_broken_into_lines():
    prior = " + ".join(f"0.25 * Beta({a}, 3)" for a in (2, 5, 20, 50))
    lines = lines_of(f"p ~ {prior}; x ~ Binomial(20, p); x = 7")
    assert sum(line.lstrip().startswith("+ ") for line in lines) == 3


def test_json_is_strict_and_spells_out_what_is_not_a_number():
    fit = priorly.fit(f"{WAITS}; x ~ Cauchy(0, 1); y ~ Normal(0, 1); h = exp(x); w = 2 * y")
    asks = ["P( rate<0.01 )", "E(-exp(x))", "max(y, 0)"]
    record = json.loads(json.dumps(fit.to_dict(asks=asks), allow_nan=False))
    law, rate = stats.gamma(52, scale=1 / 6698), record["parameters"]["rate"]
    assert (record["method"], record["rows"], record["estimates"]) == ("exact", {"used": 50, "skipped": 0}, {})
    assert rate["distribution"] == "Gamma(shape=52, rate=6698)"
    assert rate["interval"] == pytest.approx(law.interval(0.95))
    assert (record["parameters"]["x"]["mean"], record["parameters"]["h"]["mean"]) == (None, "inf")
    assert [record["asks"][ask]["value"] for ask in asks[:2]] == [pytest.approx(law.cdf(0.01)), "-inf"]
    assert record["asks"]["max(y, 0)"]["hpd"] == [[0, pytest.approx(stats.norm.ppf(0.95))]]


def test_a_mean_is_not_rounded_away_by_the_error_of_a_huge_sd():
    model = "mu ~ Normal(0, 10); tau ~ HalfCauchy(0.5); t[row] ~ Normal(mu, tau); y ~ Normal(t[row], 0.2); r = exp(mu)"
    fit = priorly.fit(model, {"y": [0.3, -0.1, 0.8, 0.25, 1.4, 0.1]})
    text = fit.summary()
    (row,) = (line.split() for line in text.splitlines() if line.startswith("r "))
    assert float(row[1]) == pytest.approx(fit["r"].mean, rel=1e-3)
    assert "A far, thin tail decides the sd of r" in text


def test_a_power_of_a_count_by_its_own_probability_is_simulated():
    fit = priorly.fit("p ~ Beta(2, 3); x ~ Binomial(20, p); x = 7")
    assert fit.ask("next(x) ^ p").marginal.method == "simulation"


@pytest.mark.parametrize("quantity", ["p * 1e308", "logit(p == r) * r"])
def test_a_quantity_at_the_edge_of_the_doubles_is_shown_without_warnings(quantity):
    assert "\nd " in priorly.fit(f"p ~ Beta(2, 2); r ~ Gamma(3, 1); d = {quantity}").summary()
