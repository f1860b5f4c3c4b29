"""Hard models against brute force, and brute force against closed forms. benchmarks/calibration.py makes a long run."""

from itertools import product

import numpy as np
import pytest
from inference.brute_force import Known, Reference, Summary, brute_force, outwards, upwards
from inference.hard_models import KINDS, hard_case
from inference.verdicts import Stated, faults, is_sharp, statements
from scipy import special, stats

import priorly

_HARDEST = [
    ("signs_in_groups", 5),
    ("raw_years", 23),
    ("raw_years", 37),
    ("outlying_rows", 23),
    ("vague_priors", 41),
    ("spectral_line", 25),
    ("heavy_tailed_groups", 13),
    ("sign_symmetry", 7),
    ("heavy_tailed_groups", 14),
    ("outlying_rows", 134),
    ("raw_years", 123),
    ("spectral_line", 134),
    ("tight_cluster", 117),
    ("tight_cluster", 125),
    ("tight_cluster", 130),
    ("tight_cluster", 154),
    ("sign_symmetry", 212),
    ("mixed_locations", 29),
    ("mixed_locations", 35),
    ("mixed_locations", 221),
    ("raw_years", 221),
]


@pytest.mark.parametrize(("kind", "seed"), [*product(KINDS, [2, 3]), *_HARDEST])
@pytest.mark.slow
def test_the_default_answer_is_within_its_stated_error(kind, seed):
    case = hard_case(kind, seed)
    reference = case.reference()
    assert is_sharp(reference)
    assert faults(statements(priorly.fit(case.model, case.data), reference.summaries), reference) == [], case.model


@pytest.mark.slow
def test_an_sd_that_only_just_exists_is_right_or_unsettled():
    """At a tail index of 3, one draw can carry a fifth of the variance. One run in eight then withholds an sd."""
    case = hard_case("mixed_locations", 42)
    reference, complete = case.reference(), 0
    assert is_sharp(reference)
    for seed in range(5):
        fit = priorly.fit(case.model, case.data, seed=seed)
        stated = statements(fit, reference.summaries)
        given = {key: own for key, own in stated.items() if key[1] != "sd" or not np.isnan(own.value)}
        assert faults(given, reference) == []
        assert len(given) == len(stated) or "unsettled" in str(fit)
        complete += len(given) == len(stated)
    assert complete >= 2


@pytest.mark.slow
def test_chains_that_seldom_enter_a_tight_cluster_are_right_or_refused():
    case = hard_case("mixed_locations", 226)
    try:
        fit = priorly.fit(case.model, case.data, method="hmc")
    except priorly.PriorlyError as refusal:
        found = [] if "cannot be trusted" in str(refusal) else [str(refusal)]
    else:
        reference = case.reference()
        found = faults(statements(fit, reference.summaries), reference)
    assert found == []


def test_a_narrow_mode_between_two_rows_is_followed_smoothly():
    """If a group's fit leaves it at some points and not at others, the density gets dozens of false modes."""
    case = hard_case("outlying_rows", 127)
    assert "modes" not in str(priorly.fit(case.model, case.data))


def test_a_heavy_tail_that_two_unknowns_share_cancels_in_their_difference():
    """The ridge of a and b is a Cauchy's, and whatever a is, logistic(b - a) is Beta(2, 2)."""
    fit = priorly.fit("a ~ Cauchy(0, 1); b ~ Logistic(a, 1); k ~ Bernoulli(logistic(b - a)); k = [0, 1]")
    assert np.isnan(fit["b"].mean)
    found = fit.ask("SD(b - a)")
    assert abs(found.value - np.sqrt(2 * special.polygamma(1, 2))) < 4 * found.error < 0.1


def test_brute_force_is_within_its_own_error_of_a_closed_form():
    """A Normal whose precision is Gamma is a Student t."""

    def log_joint(x, precision, order):
        return 7 + stats.gamma.logpdf(precision, 2, scale=0.5) + stats.norm.logpdf(x, 3, precision**-0.5)

    reference = brute_force(log_joint, {"x": outwards(0, 1, 1e7), "precision": upwards(1e-12, 100)})
    assert abs(reference.log_evidence.value - 7) <= reference.log_evidence.error < 1e-7
    for name, law in [("x", stats.t(4, 3)), ("precision", stats.gamma(2, scale=0.5))]:
        for known, truth in zip(reference.summaries[name], [law.mean(), law.std(), law.median()], strict=False):
            assert abs(known.value - truth) <= known.error < 1e-5


def test_brute_force_knows_when_its_panels_end_too_soon():
    assert not is_sharp(brute_force(lambda x, order: stats.t.logpdf(x, 3), {"x": outwards(0, 1, 100)}))


@pytest.mark.parametrize(
    ("what", "stated", "wrong"),
    [
        ("mean", Stated(1.001, 0.002, "quadrature"), False),
        ("mean", Stated(1.003, 0.002, "quadrature"), True),
        ("mean", Stated(1.003, 0.002, "importance"), False),
        ("mean", Stated(1.02, 0.002, "nuts"), True),
        ("median", Stated(1.003, 0.002, "simulation"), False),
        ("mean", Stated(np.inf, np.inf, "quadrature"), True),
        ("mean", Stated(np.nan, np.nan, "importance"), True),
        ("median", Stated(1.0, np.nan, "quadrature"), True),
        ("sd", Stated(np.inf, 0.0, "quadrature"), False),
        ("sd", Stated(40.0, 1.0, "quadrature"), True),
        ("evidence", Stated(-3.0, 0.1, "quadrature"), True),
    ],
)
def test_what_counts_as_wrong(what, stated, wrong):
    reference = Reference({"m": Summary(Known(1.0, 1e-9), Known(np.inf, 0.0), Known(1.0, 1e-9), 5.0)}, None)
    assert len(faults({("m", what): stated}, reference)) == wrong
