"""The command as a shell sees it: its status, its two streams and its JSON."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner
from scipy import stats

from priorly.cli.commands import priorly

MODEL = "rate ~ Gamma(2, 60); minutes ~ Exponential(rate)"
POSTERIOR = stats.gamma(5, scale=1 / 400)
FAIR, BENT = "x ~ Binomial(20, 0.5); x = 15", "p ~ Beta(1, 1); x ~ Binomial(20, p); x = 15"


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "durations.csv"
    path.write_text("id,minutes\n1,100\n2,NA\n3,40\n4,200\n")
    return str(path)


def run(*arguments):
    return CliRunner().invoke(priorly, arguments, catch_exceptions=False)


def record(*arguments):
    result = run(*arguments, "--json")
    assert (result.exit_code, result.stderr) == (0, "")
    return json.loads(result.stdout, parse_constant=pytest.fail)


def test_the_list_of_commands_cuts_no_summary():
    assert "..." not in run("--help").stdout.partition("Commands:")[2]


def test_the_json_of_a_fit(table):
    question = "P( rate<0.01 )"
    answer = record("fit", MODEL, table, "--ask", question, "--ask", "1 / rate", "--level", "0.9")
    assert answer["model"] == "rate ~ Gamma(shape=2, rate=60)\nminutes ~ Exponential(rate=rate)"
    assert (answer["method"], answer["rows"], answer["estimates"]) == ("exact", {"used": 3, "skipped": 1}, {})
    predictives = stats.lomax.logpdf([100, 40, 200], [2, 3, 4], scale=[60, 160, 200])
    assert answer["log_evidence"]["value"] == pytest.approx(predictives.sum(), abs=1e-10)
    rate = answer["parameters"]["rate"]
    assert rate["distribution"] == "Gamma(shape=5, rate=400)"
    expected = [POSTERIOR.mean(), POSTERIOR.std(), POSTERIOR.median(), *POSTERIOR.interval(0.9)]
    assert [rate["mean"], rate["sd"], rate["median"], *rate["interval"]] == pytest.approx(expected, rel=1e-10)
    ((lower, upper),) = rate["hpd"]
    assert POSTERIOR.cdf(upper) - POSTERIOR.cdf(lower) == pytest.approx(0.9, rel=1e-9)
    assert POSTERIOR.pdf(lower) == pytest.approx(POSTERIOR.pdf(upper), rel=1e-8)
    assert 0 <= rate["error"] < 1e-12
    assert answer["asks"][question]["value"] == pytest.approx(POSTERIOR.cdf(0.01), rel=1e-10)
    assert answer["asks"]["1 / rate"]["distribution"] == "InverseGamma(shape=5, scale=400)"


def test_infinite_and_undefined_values_in_json():
    parameters = record("fit", "a ~ Cauchy(0, 1); b ~ Pareto(shape=1, scale=1)")["parameters"]
    assert (parameters["a"]["mean"], parameters["b"]["mean"]) == (None, "inf")


def test_an_improper_prior_has_null_summaries_and_no_evidence(table):
    model = MODEL.replace("Gamma(2, 60)", "LogFlat()")
    assert record("fit", model, table)["log_evidence"] is None
    before = record("fit", model, table, "--prior")["parameters"]["rate"]
    assert [before[key] for key in ("distribution", "mean", "sd", "median", "interval", "hpd")] == [None] * 6


def test_the_prior_ignores_the_observations(table):
    assert record("fit", MODEL, table, "--prior")["parameters"]["rate"]["distribution"] == "Gamma(shape=2, rate=60)"


def test_the_text_fits_a_screen_and_says_what_was_used(table):
    text = run("fit", MODEL, table, "--ask", "P(rate < 0.01)").stdout
    lines = text.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    assert "skipped" in "".join(lines[:4])
    for words in ("Observed", "Unknown", "exact", "Gamma(shape=5, rate=400)", f"{POSTERIOR.cdf(0.01):.4f}"):
        assert words in text


def test_many_groups_are_cut_in_text_and_whole_in_json():
    model = f"r[row] ~ Exp(1); x ~ Poisson(r[row]); x = {list(range(300))}"
    assert len(run("fit", model).stdout.splitlines()) < 60
    assert len(record("fit", model)["parameters"]) == 300


def test_the_derivation_comes_in_each_form(table):
    assert "rate^4 exp(-400 rate)" in run("fit", MODEL, table, "--explain").stdout
    assert "rate^4 exp(-400 rate)" in record("fit", MODEL, table, "--explain")["explanation"]
    assert run("fit", MODEL, table, "--latex").stdout.startswith("\\subsection*")


def test_compare():
    answer = record("compare", FAIR, BENT, "--prior-odds", "3:1")
    joint = 3 * stats.binom.pmf(15, 20, 0.5), 1 / 21
    assert [model["probability"] for model in answer["models"]] == pytest.approx([x / sum(joint) for x in joint])
    assert "Lindley" in run("compare", FAIR, BENT).stdout


def test_compare_reads_files(table, tmp_path):
    (tmp_path / "model.txt").write_text(MODEL)
    fixed = record("compare", str(tmp_path / "model.txt"), "minutes ~ Exp(0.01)", "--data", table)["models"][1]
    assert fixed["log_evidence"]["value"] == pytest.approx(stats.expon.logpdf([100, 40, 200], scale=100).sum())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fit", ""], "empty"),
        (["fit", "p ~ Beta(1,"], "line 1"),
        (["fit", MODEL, "absent.csv"], "absent.csv"),
        (["fit", "absent.txt"], "absent.txt"),
        (["fit", "TABLE", MODEL], "The model comes before the table"),
        (["fit", MODEL.replace("minutes", "minuets"), "TABLE"], "Did you mean minutes?"),
        (["fit", BENT, "--ask", "P(q > 1)"], "q"),
        (["fit", BENT, "--level", "95"], "0.95"),
        (["fit", BENT, "--level", "nan"], "between 0 and 1"),
        (["fit", BENT, "--method", "magic"], "exact"),
        (["fit", BENT, "--seed", "-1"], "--seed"),
        (["fit", MODEL, "absent.csv", "--plot", "fit.jpg"], ".png, .svg or .pdf"),
        (["fit", MODEL, "absent.csv", "--report", "fit.txt"], ".html or .htm"),
        (["fit", FAIR, "--draws", "absent/draws.csv"], "no unknowns"),
        (["fit"], "MODEL"),
        (["compare", BENT], "two or more"),
        (["compare", FAIR, BENT, "--prior-odds", "3/1"], "3:1"),
        (["compare", FAIR, BENT.replace("Beta(1, 1)", "Jeffreys()")], "improper"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["text", "json"])
def test_a_refusal_has_status_2_and_goes_to_standard_error(arguments, words, flags, table):
    result = run(*(table if argument == "TABLE" else argument for argument in arguments), *flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def process(*arguments, **environment):
    command = [sys.executable, "-m", "priorly", *arguments]
    return subprocess.run(command, capture_output=True, env={**os.environ, **environment}, check=False)


def test_the_same_input_gives_the_same_bytes():
    model = "a, b, c, d ~ Gamma(2, 1); x ~ Poisson(a); y ~ Poisson(b); z ~ Poisson(c); w ~ Poisson(d); w, x, y, z = 3"
    words = "fit", model, "--ask", "a + b + c + d", "--ask", "P(a > b)", "--json"
    first, second = (process(*words, PYTHONHASHSEED=seed) for seed in "12")
    assert (first.returncode, first.stderr) == (0, b"")
    assert first.stdout == second.stdout


def test_a_refusal_survives_a_terminal_without_unicode():
    result = process("fit", "λ ~ Exp(-1)", PYTHONIOENCODING="ascii")
    assert (result.returncode, result.stdout) == (2, b"")
    assert b"must be positive" in result.stderr
    assert b"Traceback" not in result.stderr


IMPORTS = """
import sys, scipy.special
before = {*sys.modules}  # That of SciPy 1.15 brings scipy.linalg with it.
from priorly.cli.commands import priorly
for flags in ([], ["--picture", "posterior", "--plot", sys.argv[3]]):
    priorly(["fit", *sys.argv[1:3], *flags], standalone_mode=False)
    print(*{*sys.modules} - before, file=sys.stderr)
"""


def test_a_plain_fit_imports_nothing_that_it_does_not_need_and_a_plot_never_pyplot(table, tmp_path):
    words = [sys.executable, "-c", IMPORTS, MODEL, table, tmp_path / "fit.svg"]
    plain, plotted = map(
        str.split, subprocess.run(words, capture_output=True, text=True, check=True).stderr.splitlines()[-2:]
    )
    slow = (
        "jax",
        "jinja2",
        "matplotlib",
        "scipy.linalg",
        "scipy.stats",
        "priorly.analyses",
        "priorly.posterior.asking",
    )
    assert [name for name in plain if name.startswith(slow)] == []
    assert ("matplotlib" in plotted, "matplotlib.pyplot" in plotted) == (True, False)
