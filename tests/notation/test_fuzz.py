"""Any text gives an answer or a refusal, within caps on memory and time. benchmarks/fuzz.py is the long run."""

import math
from collections import Counter
from functools import partial

import numpy as np
import pytest
from notation.random_texts import GROWTHS, KINDS, Case, blown_up, random_case, random_of_kind

capped = pytest.importorskip("notation.capped", reason="the caps need POSIX")

PAST_LIMITS = {
    ("asked events", 1_000): "limit is 10,000",
    ("unknowns", 2_001): "2,001 statements",
    ("tensor", 2_001): "2,001 statements",
    ("spans", 101): "over 100 runs",
    ("nested vectors", 40): "three deep",
    ("vector definitions", 400): "100 levels",
    ("many copies", 11): "10,000,000 copies",
    ("truncations", 6): "nested 6 deep",
    ("categories", 2_001): "2 to 2,000 parts",
}
REFUSALS = {
    "r ~ Gamma(3, 1); d = log([r, -1]) * r": "undefined, as log(-1)",
    "b ~ Normal(0, 1)^2000; d = sum(b" + " + 1" * 500 + ")": "200,000 terms",
    "m ~ Normal(0, 1); d = " + "sum(" * 40 + "[m, m]" + ")" * 40: "200,000 terms",
    ", ".join(f"m{k}" for k in range(1_000)) + " ~ Normal(0" + " + 1" * 1_000 + ", 1)": "500,000 characters",
    "m ~ Flat(); s ~ Point(1e30); x ~ Normal(m, s); x = 1": "last digits",
    "S ~ Wishart(1e30, [[1, 0], [0, 1]])": "at most 1e+12",
    "p ~ Beta(1, 1); x ~ 0.5 * Weibull(p, 3) + 0.5 * Point(p); x = 0.5": "narrow Normal",
    "a ~ Estimated(); r[row] ~ Gamma(2, a == 0); x ~ Poisson(r[row]); x = [0, 3]": "beside its maximum",
    "m ~ Normal(0, 10); v ~ InverseGamma(2, 2); x ~ Normal(m, var=v); n(x) = 1e30; mean(x) = 1; sd(x) = 2": "narrower",
}


@pytest.mark.slow
def test_damaged_texts_are_answered_or_refused():
    others = [random_of_kind(seed, kind) for kind in KINDS for seed in range(15)]
    found = list(capped.outcomes([*map(random_case, range(140)), *others]))
    assert [pair for pair in found if pair[1].kind not in ("answered", "refused")] == []
    assert min(Counter(outcome.kind for _, outcome in found).values()) > 50


@pytest.mark.slow
def test_growth_is_answered_at_first_and_refused_past_a_limit():
    small = [blown_up(growth, 2) for growth in GROWTHS] + [blown_up("calls", 40)]
    causes = {blown_up(*key): cause for key, cause in PAST_LIMITS.items()}
    causes |= {Case(text, None): cause for text, cause in REFUSALS.items()}
    for case, outcome in capped.outcomes([*small, *causes]):
        assert outcome.kind in ("answered", "refused"), (case, outcome.detail)
        assert causes.get(case, "") in outcome.detail


def test_the_caps_hold():
    cases = [partial(bytearray, 2 * capped.MEMORY), partial(math.log, 0), partial(np.log, 0.0), partial(math.log, 1)]
    found = capped.outcomes([*cases, partial(sum, range(10**12))], seconds=0.5)
    assert [outcome.kind for _, outcome in found] == ["over memory", "crashed", "crashed", "answered", "killed"]
