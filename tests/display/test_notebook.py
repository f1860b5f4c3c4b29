"""What a notebook shows of each result."""

import base64
import html
import pickle
import re
from pathlib import Path

import pytest

import priorly

EXAMPLES = Path(__file__).parents[2] / "examples"
COIN = "p ~ Beta(1, 1); x ~ Binomial(10, p); x = 0"
LABEL = "<b>$x$&amp;"
RESULTS = {
    "compare": lambda: priorly.compare("x ~ Binomial(10, 0.5); x = 0", COIN),
    "decide": lambda: priorly.decide(COIN, actions={LABEL: "p - 0.1", "keep": 0}, estimate="p"),
    "check": lambda: priorly.fit(f"m ~ Normal(0, 9); `{LABEL}` ~ Normal(m, 1)", {LABEL: [1, 2, 1, 30]}).check(),
    "elicit": lambda: priorly.elicit("t ~ Exponential; median(t) = 10; P(t < 9) = 0.1; P(t > 11) = 0.05"),
    "bootstrap": lambda: priorly.bootstrap("mean(x > 1)", {"x": [1, 2] * 20, "g": [LABEL, *range(19)] * 2}, by="g"),
    "coherence": lambda: priorly.coherence("P(a) = 0.1; P(a and b) = 0.3"),
    "mcse": lambda: priorly.mcse({LABEL: [(7 * k) % 11 for k in range(200)]}),
    "pick": lambda: priorly.pick(EXAMPLES / "roster.csv", show=True),
}


def in_view(result):
    return re.sub(r"<style>.*?</style>|<details>.*?</details>", "", result._repr_html_(), flags=re.DOTALL)


def words(markup):
    return html.unescape(re.sub(r"<[^>]*>", " ", markup)).split()


def cells(markup):
    rows = re.findall(r"<tr>(.*?)</tr>", markup)
    return [[html.unescape(cell) for cell in re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row)] for row in rows]


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_says_what_its_text_says_with_real_tables(name):
    result = RESULTS[name]()
    shown = in_view(result)
    said = " ".join(words(re.sub(r'<span class="flag">.*?</span>', "", shown)))
    assert said.replace(":", "").split() == result.summary().replace(":", "").split()
    assert len(cells(shown)) > 1
    assert "<b>" not in shown
    assert ("needs attention" in shown) == (name == "check")
    assert ("<img" in shown) == (name in ("compare", "elicit"))


def test_a_program_keeps_its_lines():
    program = priorly.export(COIN, to="stan")
    assert re.findall("<span>(.*)</span>", html.unescape(in_view(program))) == program.summary().split("\n")


def test_a_summary_is_still_a_plain_string():
    summary = RESULTS["coherence"]().summary()
    assert pickle.loads(pickle.dumps(summary)) == summary
    assert not hasattr(summary, "_repr_html_")


def test_the_named_posterior_is_in_view():
    assert "p ~ Beta(a=1, b=11)" in in_view(priorly.fit(COIN))


def test_a_named_posterior_is_in_view_beside_many_groups():
    model = "p[row] ~ Beta(1, 1); y ~ Bernoulli(p[row]); r ~ Gamma(1, 1); k ~ Poisson(r)"
    assert "r ~ Gamma(shape=21, rate=21)" in in_view(priorly.fit(model, {"y": [1] * 20, "k": [1] * 20}))


def test_the_table_and_the_plot_show_the_same_interval():
    # Beta(1, 11) has the quantile 1 - (1 - q)^(1/11), and its HPD region starts at 0.
    shown, interval = in_view(priorly.fit(COIN)), f"{1 - 0.975 ** (1 / 11):.5f} to {1 - 0.025 ** (1 / 11):.3f}"
    assert cells(shown)[1][-1] == interval
    drawing, alt = re.search(r'base64,(.*?)" alt="(.*?)"', shown).groups()
    assert f"its 95% interval is {interval}" in alt
    assert ">95% interval<" in base64.b64decode(drawing).decode()


def test_the_bayes_box_is_in_view_and_in_the_report(tmp_path):
    fit = priorly.fit(
        f'u ~ Categorical([0.2, 0.8], labels=["{LABEL}", "b"]); y ~ Bernoulli(where(u == "b", 0.25, 1)); y = 1'
    )
    fit.report(tmp_path / "fit.html")
    for page in (in_view(fit), (tmp_path / "fit.html").read_text(encoding="utf-8")):
        assert cells(page)[1:3] == [[LABEL, "0.2", "1", "0.2", "0.5"], ["b", "0.8", "0.25", "0.2", "0.5"]]
        assert "<b>" not in page
        assert f"No value of u is more probable than {LABEL} , whose probability has gone from 20" in " ".join(
            words(page)
        )
        assert ["", "mean", "sd", "median", "95% interval"] not in cells(page)
    assert [tick.get_text() for tick in fit.plot("posterior").axes[0].get_xticklabels()] == [LABEL, "b"]


def test_an_answer_and_a_marginal_are_shown():
    fit = priorly.fit(COIN)
    assert words(in_view(fit.ask("P(p > 0.1)")))[:5] == ["P(p", ">", "0.1)", "=", f"{0.9**11:.4f}"]
    assert "p ~ Beta(a=1, b=11)" in in_view(fit["p"])
    assert cells(in_view(fit["p"]))[1][:2] == ["p", "0.08333"]


def test_predictions_keep_their_order_and_a_long_list_is_cut():
    fit = priorly.fit("p[g] ~ Beta(1, 1); y ~ Bernoulli(p[g])", {"g": [LABEL, "b"], "y": [1, 0]})
    rows = cells(in_view(fit.predict({"g": [LABEL, "new", "b", LABEL] * 10})))
    assert [row[:2] for row in rows[1:4]] == [["y[1]", "0.6667"], ["y[2]", "0.5000"], ["y[3]", "0.3333"]]
    assert rows[31:] == [["... and 10 more, which --out FILE and --json hold"]]
    assert cells(in_view(fit["p"][LABEL]))[1][0] == f"p[{LABEL}]"
    assert priorly.fit("p[row] ~ Beta(1, 1); y ~ Bernoulli(p[row])", {"y": [1] * 1001})["p"]._repr_html_() is None
