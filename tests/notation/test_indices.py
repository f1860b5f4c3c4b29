"""An index that is computed from the data picks as a column of the same values does."""

import numpy as np
import pytest

import priorly
from priorly.algebra.expression import head, walk
from priorly.errors import PriorlyError

K = np.array([0, 1, 2, 1, 0, 2, 2, 1])
TABLE = {"k": K, "g": [1, 2, 3, 3, 2, 1, 1, 2], "h": list("ABABABAB"), "y": [3, 0, 5, 2, 1, 7, 4, 1]}
INDICES = {
    "k + 1": K + 1,
    "3 - k": 3 - K,
    "max(k, 1)": np.maximum(K, 1),
    '1 + (h == "B")': np.tile([1, 2], 4),
    "1 + (row > 5)": np.repeat([1, 2], [5, 3]),
    "[3, 1, 2][k + 1]": np.array([3, 1, 2])[K],
}


def gamma_means(picked, y=TABLE["y"]):
    return (2 + np.bincount(picked - 1, y, 3)) / (1 + np.bincount(picked - 1, minlength=3))


@pytest.mark.parametrize("prior", ["m ~ Gamma(2, 1)^3", "m[g] ~ Gamma(2, 1)"])
@pytest.mark.parametrize("index", INDICES)
def test_a_computed_index_is_one_atom(prior, index):
    fit = priorly.fit(f"{prior}; y ~ Poisson(m[{index}])", TABLE)
    assert fit.method == "exact"
    assert fit["m"].mean == pytest.approx(gamma_means(INDICES[index]))
    assert not any(head(node) == "where" for node in walk(fit.posterior.model.factors[-1].log_density))


def test_typed_lists_and_missing_values():
    fit = priorly.fit("m ~ Gamma(2, 1)^3; y ~ Poisson(m[k + 1]); k = [0, NA, 2, 2]; y = [3, 9, 1, 4]")
    assert fit["m"].mean == pytest.approx(gamma_means(np.array([1, 3, 3]), [3, 1, 4]))
    fit = priorly.fit("m ~ Gamma(2, 1)^3; y ~ Poisson(m[4 - row]); y = [3, 9, 1]")
    assert fit["m"].mean == pytest.approx(gamma_means(np.array([3, 2, 1]), [3, 9, 1]))


def test_a_constant_index_is_computed_unless_it_is_a_label():
    fit = priorly.fit("m ~ Gamma(2, 1)^3; last = 3; y ~ Poisson(m[last - 1] * t); y = 4; t = 2")
    assert (fit["m"].mean, fit.ask("E(m[last])").value) == (pytest.approx([2, 2, 2]), pytest.approx(2))
    fit = priorly.fit("m[g] ~ Gamma(2, 1); y ~ Poisson(m[g]); y = [4, 0]; g = ['3-1', '2']")
    assert (fit.ask("E(m[3-1])").value, fit.ask("E(m[4-2])").value) == pytest.approx((3, 1))


def test_an_index_with_an_unknown_in_it():
    model = "m ~ Gamma(2, 1)^2; z ~ Bernoulli(0.3); y ~ Poisson({}); y = [4, 6]"
    computed, spelt = (priorly.fit(model.format(rate)) for rate in ("m[z + 1]", "where(z, m[2], m[1])"))
    assert computed["m"].mean == pytest.approx(spelt["m"].mean)


@pytest.mark.parametrize("index", ["k + 1", "1 + (row > 5)"])
def test_a_saved_fit_takes_more_rows(index, tmp_path):
    first, rest = ({name: column[part] for name, column in TABLE.items()} for part in (slice(4), slice(4, None)))
    priorly.fit(f"m ~ Gamma(2, 1)^3; y ~ Poisson(m[{index}])", first).save(tmp_path / "fit.json")
    assert priorly.load(tmp_path / "fit.json").update(rest)["m"].mean == pytest.approx(gamma_means(INDICES[index]))


@pytest.mark.parametrize(("index", "message"), [("k + 2", "k \\+ 2 holds the label 4"), ("k / 2 + 1", "label 1.5")])
def test_an_index_must_pick_something(index, message):
    with pytest.raises(PriorlyError, match=message):
        priorly.fit(f"m ~ Gamma(2, 1)^3; y ~ Poisson(m[{index}])", TABLE)


@pytest.mark.parametrize("index", ["3 - k", '1 + (h == "B")'])
def test_a_prediction_computes_the_index(index):
    fit = priorly.fit(f"m ~ Gamma(2, 1)^3; y ~ Poisson(m[{index}])", TABLE)
    expected = gamma_means(INDICES[index])[INDICES[index] - 1]
    assert fit.predict({"k": K, "h": TABLE["h"]}).mean == pytest.approx(expected)
    assert fit.ask(f"E(next(y, {'h=B' if 'h' in index else 'k=1'}))").value == pytest.approx(expected[1])


def test_a_computed_index_may_name_a_new_group():
    fit = priorly.fit("m[g] ~ Gamma(2, 1); y ~ Poisson(m[k + 1])", TABLE)
    assert (fit.ask("E(next(y, k=7))").value, fit.predict({"k": [7, 0]}).mean[0]) == pytest.approx((2, 2))
