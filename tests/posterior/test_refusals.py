"""A question that has no answer is refused with advice."""

import re

import pytest

import priorly

MODEL = "r[g] ~ Gamma(2, 1); y ~ Poisson(r[g] * t); x ~ Normal(0, 1); z ~ Normal(x, 1)"
TABLE = {"g": ["A", "B"], "y": [1, 0], "t": [1, 2], "z": [0.5, 1]}


@pytest.mark.parametrize(
    ("question", "advice"),
    [
        ("", "Ask something such as"),
        (None, "A question is a text"),
        ("y", "write next(y)"),
        ("r", "write r[A]"),
        ("r[Z]", "It has A, B"),
        ("P(x)", "as in x > 0"),
        ("E(E(x))", "must be the whole question"),
        ("quantile(x, 95)", "write 0.95"),
        ("E(log(x))", "Guard it with where"),
        ("pdf(log(x), 0)", "Guard it with where"),
        ("0 / 0", "not a finite number"),
        ("P(x > 1 | x == 2)", "give an interval"),
        ("pdf(max(x, 0), 0)", "point mass"),
        ("next(y, g=A)", "next(y, g=..., t=...)"),
        ('next(y, g="a", t=1)', "Did you mean A?"),
        ("next(y, g=A, t=-1)", "must be zero or more"),
        ("next(y, g=A, g=B, t=1)", "given twice"),
        ("next(z, n=5)", "Put it in sum"),
        ("sum(next(z, n=0))", "whole number from 1"),
    ],
)
def test_bad_questions(question, advice):
    with pytest.raises(priorly.PriorlyError, match=re.escape(advice)):
        priorly.fit(MODEL, TABLE).ask(question)


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        (lambda fit: fit.draws(0), "at least one draw"),
        (lambda fit: fit.draws(2.5), "whole number"),
        (lambda fit: fit.draws(seed=-1), "not negative"),
        (lambda fit: fit[0], "It has r, x"),
        (lambda fit: fit["r"]["Z"], "It has A, B"),
        (lambda fit: fit["x"].quantile([0.1, 0.9]), "one number"),
        (lambda fit: fit.summary(95), "write 0.95"),
        (lambda fit: fit.ask("x^2").marginal.to_scipy(), "Use its cdf"),
        (lambda fit: fit.predict({"g": ["A"], "t": [1]}), "Say which"),
        (lambda fit: fit.predict({"g": ["A"]}, "y"), "no column t"),
        (lambda fit: fit.predict({"g": ["A"], "t": [-1]}, "y"), "t is -1"),
        (lambda fit: fit.predict({"g": ["A"], "t": [None]}, "y"), "empty in new row 1"),
    ],
)
def test_bad_calls(use, advice):
    with pytest.raises(priorly.PriorlyError, match=re.escape(advice)):
        use(priorly.fit(MODEL, TABLE))


def test_marginals_behave_as_a_mapping():
    marginals = priorly.fit(MODEL, TABLE)["r"]
    assert ("A" in marginals, "Z" in marginals, marginals.get("Z")) == (True, False, None)


@pytest.mark.parametrize(
    ("question", "advice"),
    [
        ("P(m > 0)", "is improper"),
        ("P(m > 1 | m > 0)", "infinite measure"),
        ("P(s < 1 | s < 2)", "infinite measure"),
        ("P(s < 1 | abs(m) < 1)", "leaves free"),
    ],
)
def test_an_improper_prior_needs_a_condition_of_finite_measure(question, advice):
    with pytest.raises(priorly.PriorlyError, match=advice):
        priorly.fit("m ~ Flat(); s ~ LogFlat()", prior=True).ask(question)
