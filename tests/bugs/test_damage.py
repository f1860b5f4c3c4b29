"""Any BUGS model and any data file give an answer or a refusal, within caps. benchmarks/fuzz.py is the long run."""

from collections import Counter

import pytest
from bugs.random_programs import random_program
from notation.random_texts import Case

capped = pytest.importorskip("notation.capped", reason="the caps need POSIX")

PAST_LIMITS = {
    "x ~ dnorm(" + "(" * 60 + "0" + ")" * 60 + ", 1)": "nested more than 50",
    "x ~ dnorm(" + "1 %% " * 5_000 + "2, 1)": "nested more than 50",
    "".join(f"x{k} ~ dnorm(0, 1)\n" for k in range(2_001)): "2,001 relations",
    "x0 ~ dnorm(0, 1)" + "".join(f"\nx{k + 1} <- exp(x{k})" for k in range(1_500)): "limit|too deeply",
    "x0 ~ dnorm(0, 1)" + "".join(f"\nx{k + 1} <- x{k} * x{k}" for k in range(40)): "limit",
    "for (i in 1:9000) { for (j in 1:9000) { x[i, j] ~ dnorm(0, 1) } }": "20,000,000",
    "for (i in 1:9000) { x[i] ~ dnorm(0, 1) } s <- sum(x[])": "2,000",
    "x ~ dnorm(sum(rep(rep(1, 9000), 9000)), 1)": "20,000,000",
}


@pytest.mark.slow
def test_damaged_programs_are_answered_or_refused(tmp_path):
    found = list(capped.outcomes(random_program(seed, tmp_path) for seed in range(200)))
    assert [pair for pair in found if pair[1].kind not in ("answered", "refused")] == []
    assert min(Counter(outcome.kind for _, outcome in found).values()) > 20


def test_growth_is_refused_past_a_limit():
    causes = {Case(f"model {{ {body} }}", None): cause for body, cause in PAST_LIMITS.items()}
    for case, outcome in capped.outcomes(causes):
        assert outcome.kind == "refused", outcome.detail
        assert any(cause in outcome.detail for cause in causes[case].split("|"))
