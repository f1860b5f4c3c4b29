"""What a report says. Its appearance is tested in test_report_browser.py."""

import hashlib
import html
import re
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import priorly
from priorly.algebra.expression import Symbol, call
from priorly.cli import commands
from priorly.display.explanation import typeset
from priorly.display.layout import Section
from priorly.display.report import write_report
from priorly.display.typesetting.mathml import MathPage

EXAMPLES = Path(__file__).parents[2] / "examples"
COIN = "p ~ Beta(1, 1); x ~ Binomial(20, p); x = 7"
WALK = "m[1] ~ Normal(0, 1); m[row] ~ Normal(m[row - 1], 1); y ~ Normal(m[row], 1); y = [1, 2]"
FAILURES = "rate ~ Gamma(2, 200); hours ~ Exponential(rate)"


def words(markup):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", markup, flags=re.DOTALL)).split())


def code_in(page, name):
    return html.unescape(re.search(f'<pre id="{name}">(.*?)</pre>', page, re.DOTALL)[1])


@pytest.fixture
def report(tmp_path):
    """Without the slow parts, which are pictures and checks."""

    def page(fit, asks=(), checks=()):
        write_report(fit._subject(0.95, asks)._replace(checks=lambda: checks), [], tmp_path / "page.html")
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return page


# The posterior is Beta(8, 14). Its mass below q is that of Binomial(21, q) from 8 upwards.
@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("p", "p is about 0.364 (mean), and lies between 0.181 and 0.570 with a probability of 95%."),
        ("P(p < 0.5)", "The probability that p is below 0.5 is 90.5%."),
        ("P(p < 0.8)", "The probability that p is below 0.8 is 99.99955%."),
        ("P(p > 0.99)", "The probability that p is above 0.99 is practically 0%."),
        ("P(0.1 < p < 0.5 | p <= 0.5)", "that p lies between 0.1 and 0.5, given that p is at most 0.5, is 99.932%."),
        ("P(p >= 0.5 or p < 0)", "The probability that p is at least 0.5 or p is below 0 is 9.46%."),
        ("P(not p < 0.5)", "The probability that not p < 0.5 holds is 9.46%."),
        ("P(next(x) = 7)", "The probability that a new value of x is 7 is"),
        ("next(x)", "A new value of x is about 7.27 (mean), and lies between 2 and 13 with a probability of at least"),
        ("E(1 / p)", "The expected value of 1 / p is 3."),
        ("SD(p)", "The standard deviation of p is 0.100."),
        ("quantile(p, 0.975)", "The value that p stays at or below with probability 0.975 is 0.570."),
        ("pdf(p, at=0.5)", "The probability density of p at 0.5 is 1.55."),
    ],
)
def test_a_question_is_answered_in_words(report, question, said):
    assert said in words(report(priorly.fit(COIN), [question]))


@pytest.mark.parametrize(
    ("model", "data", "options", "said"),
    [
        ("c ~ Cauchy(0, 1)", None, {}, "c is about 0 (median), and lies between −12.7 and 12.7"),
        ("c ~ Cauchy(0, 1)", None, {}, "its mean is undefined."),
        ("s ~ InverseGamma(1.5, 1)", None, {}, "its standard deviation is infinite."),
        ("m ~ Flat(); x ~ Normal(m, 1); x = 2", None, {}, "The prior of m is improper"),
        ("m ~ Flat(); x ~ Normal(m, 1); x = 2", None, {"prior": True}, "m has no estimate: its prior is improper"),
        (COIN, None, {"prior": True}, "The observations were left out"),
        (WALK, None, {"prior": True}, "What the prior says about m"),
        ("k ~ Bernoulli(0.99)", None, {}, "k is 1, with a probability of at least 95%."),
        (FAILURES, {"hours": [3, None, 5]}, {}, "2 observations of hours, and on the model below. For hours, empty"),
        (FAILURES, {"hours": [3, 5]}, {}, "The rows came from Python and not from a file"),
        (
            "a, b ~ Estimated(); p[page] ~ Beta(a, b); signups ~ Binomial(visitors, p[page])",
            EXAMPLES / "signups.csv",
            {},
            "Fitting the prior puts a at 3.73 (standard error 3.48) and b at 35.0",
        ),
    ],
)
def test_an_unusual_result_reads_properly(report, model, data, options, said):
    assert said in words(report(priorly.fit(model, data, **options)))


def test_a_long_list_shows_both_its_ends(report):
    successes = [(37 * row) % 101 for row in range(101)]
    text = words(report(priorly.fit("p[row] ~ Beta(1, 1); y ~ Binomial(100, p[row])", {"y": successes})))
    top, bottom, middle = (f"p[{successes.index(count) + 1}]" for count in (100, 0, 50))
    assert f"p has 101 values. At the top, {top} is about 0.99" in text
    assert f"At the bottom, {bottom} is about 0.00980 (mean)" in text
    assert "the table has the 5 lowest and 5 highest" in text
    assert middle not in text


def test_groups_that_are_alike_are_not_ranked(report):
    text = words(report(priorly.fit("p[row] ~ Beta(1, 1); y ~ Bernoulli(p[row])", {"y": [1] * 40})))
    assert "For the first, p[1] is about 0.667" in text
    assert "Of the 40 values of p, the table has the first 12." in text


def test_only_an_alarming_check_comes_before_the_result(report):
    checks = [Section("Calm", ["All is well."]), Section("Fit", ["Row 3 is an outlier."], alarming=True)]
    text = words(report(priorly.fit(COIN), checks=checks))
    assert text.index("Caution. Row 3 is an outlier.") < text.index("p is about") < text.index("All is well.")


def test_a_density_has_no_command(report):
    page = report(priorly.fit_density(lambda x: -(abs(x - 1) ** 4), 0.0))
    assert "x is about 1 (mean)" in words(page)
    assert "priorly.fit_density(" in code_in(page, "python")
    assert 'id="command"' not in page


def test_the_command_and_the_python_give_the_same_bytes_elsewhere(tmp_path, monkeypatch):
    here, there = tmp_path / "private", tmp_path / "copy"
    here.mkdir()
    (table := here / "-it's $HOME.csv").write_text("hours;times\n3,5;2\n40;1\n210;3\n")
    shutil.copytree(here, there)
    model = '# Rob\'s "rate" \\ $x\nrate ~ Gamma(2, 200)\n\thours ~ Exponential(rate)'
    fit = priorly.fit(model, table, seed=7, decimal=",", weights="times")
    fit.report(here / "first.HTM", 0.9, ["-rate", "P(rate < 0.01)"])
    page = (here / "first.HTM").read_text(encoding="utf-8")
    assert "private" not in page
    assert f"{table.stat().st_size} bytesSHA-256 {hashlib.sha256(table.read_bytes()).hexdigest()}" in words(page)
    assert f"priorly {priorly.__version__}, with the seed 7" in page
    monkeypatch.chdir(there)
    CliRunner().invoke(commands.priorly, shlex.split(code_in(page, "command").replace(" \\\n  ", " "))[1:])
    assert (there / "report.html").read_text(encoding="utf-8") == page
    (there / "report.html").unlink()
    exec(code_in(page, "python"), {})
    assert (there / "report.html").read_text(encoding="utf-8") == page


def test_a_saved_fit_lists_every_file_that_it_was_fed(report, tmp_path):
    for folder, rows in (("january", "hours\n3\n5\n"), ("february", "hours\n70\n")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "hours.csv").write_text(rows)
    priorly.fit(FAILURES, tmp_path / "january" / "hours.csv").save(tmp_path / "fit.json")
    page = report(priorly.update(tmp_path / "fit.json", tmp_path / "february" / "hours.csv"))
    assert "3 observations of hours" in words(page)
    assert "1/hours.csv 2/hours.csv" in code_in(page, "command")
    assert page.count("SHA-256") == 2


def test_a_slip_cannot_overwrite_a_table(tmp_path):
    (table := tmp_path / "hours.csv").write_text("hours\n3\n")
    with pytest.raises(priorly.PriorlyError, match=r"ends in \.html"):
        priorly.fit(COIN).report(table)
    assert table.read_text() == "hours\n3\n"


def test_an_unwritable_path_is_refused(tmp_path):
    with pytest.raises(priorly.PriorlyError, match="cannot be written"):
        priorly.fit(COIN).report(tmp_path / "missing" / "fit.html")


def outline(element):
    """The structure of some MathML, with what is stacked or raised spelt out."""
    inner = [outline(child) for child in element]
    if element.tag in ("mfrac", "msup", "msub", "msubsup", "msqrt"):
        return f"{element.tag[1:]}{{{'; '.join(inner)}}}"
    return (element.text or "").replace("\u2062", " ") + "".join(inner)


a, b, long = Symbol("a"), Symbol("beta[<i>]"), Symbol("w" * 31)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (a / (b - 2), "frac{a; sub{β; <i>}−2}"),
        (b**a, "subsup{β; <i>; a}"),
        ((a + 1) ** -3, "sup{(a+1); −3}"),
        (call("<", a, 2.5e-20), "a<2.5×sup{10; −20}"),
        (a * 2**a, "a×sup{2; a}"),
        (Symbol("rate") * a, "rate⋅a"),
        ((long + 1) / a, f"frac{{1; a}} ({long.name}+1)"),
        (a / (long + 1), f"a ({long.name}+1sup{{); −1}}"),
        (call("sqrt", a), "sqrt{a}"),
    ],
)
def test_a_formula_keeps_its_meaning(expr, expected):
    page = MathPage(lambda symbol: symbol.name)
    page.show(page(expr))
    assert outline(ElementTree.fromstring(page.lines[0])) == expected


@pytest.mark.parametrize(
    "model",
    [
        "p ~ 0.8 * Beta(20, 70) + 0.2 * Point(0.5); x ~ Binomial(20, p); x = 9",
        "n ~ DiscreteUniform(1, 30); z ~ Binomial(n, 0.5); z = 7",
        "w ~ Dirichlet([1, 2, 3]); k ~ Multinomial(10, w); k = [2, 3, 5]",
        "a, b ~ Flat(); s ~ LogFlat(); y ~ Normal(a + b * x, s); x = [1, 2, 3, 4]; y = [2, 3, 7, 8]",
        "m ~ Normal(0, 9); `<b>&` ~ StudentT(4, m, 1); `<b>&` = [1, 2]",
    ],
)
def test_a_derivation_is_well_formed(model):
    root = ElementTree.fromstring(f"<div>{typeset(priorly.fit(model).posterior, MathPage)}</div>")
    elements = [element for math in root.iter("math") for element in math.iter()]
    assert elements
    assert {len(element) for element in elements if element.tag in ("mfrac", "msup", "msub")} <= {2}
    assert all(not e.tail and bool(e.text) == (e.tag in ("mi", "mn", "mo", "mtext")) for e in elements)


def test_a_notebook_that_strips_markup_keeps_the_meaning_of_the_formulas():
    shown = words(priorly.fit(FAILURES, EXAMPLES / "aircondit.csv")._repr_html_())
    assert "rate^13 exp(-1497 rate) drate = Γ(14) / 1497^14" in shown
