"""Lags of data, and the columns that give rows their order."""

import datetime

import numpy as np
import pytest

import priorly

Y = np.array([0.3, 1.1, 0.8, -0.4, 0.2, 1.5, 1.9, 0.7])


def slope(model, table, **options):
    fit = priorly.fit(f"b ~ Flat(); y ~ Normal({model}, 1)", table, **options)
    return fit["b"].mean, fit.to_dict()["rows"]


def least_squares(x, y):
    return pytest.approx(np.linalg.lstsq(np.c_[x], y)[0][0])


def test_a_row_without_its_lag_is_conditioned_on():
    y = np.where(np.arange(8) == 4, np.nan, Y)
    used = np.array([2, 3, 5, 7])
    assert slope("b * y[row - 2]", {"y": y}) == (least_squares(Y[used - 2], Y[used]), {"used": 4, "skipped": 4})


def test_a_time_column_finds_the_lag_in_any_order_and_not_across_a_gap():
    years, order = np.array([1, 2, 3, 4, 6, 7, 8, 9]), np.random.default_rng(0).permutation(8)
    used = np.array([1, 2, 3, 5, 6, 7])
    assert slope("b * y[year - 1]", {"year": years[order], "y": Y[order]})[0] == least_squares(Y[used - 1], Y[used])


@pytest.mark.parametrize("time", ["year", "row"])
def test_each_series_of_a_panel_has_its_own_lags(time):
    table = {"site": list("AB") * 4, "year": np.repeat([1, 2, 3, 4], 2), "y": Y}
    assert slope(f"b * y[site, {time} - 1]", table)[0] == least_squares(Y[:-2], Y[2:])


def test_a_definition_is_lagged_with_all_its_data():
    x = np.arange(8.0) ** 2
    fit = priorly.fit("b ~ Flat(); mu = b * x; y ~ Normal(mu + 0.5 * (y[row - 1] - mu[row - 1]), 1)", {"x": x, "y": Y})
    assert fit["b"].mean == least_squares(x[1:] - x[:-1] / 2, Y[1:] - Y[:-1] / 2)


def test_typed_values_have_lags():
    fit = priorly.fit(f"b ~ Flat(); y ~ Normal(b * y[row - 1], 1); y = {Y.tolist()}")
    assert fit["b"].mean == least_squares(Y[:-1], Y[1:])


MONTHS = [datetime.date(2020 + (9 + k) // 12, (9 + k) % 12 + 1, 1) for k in range(8)]
DAYS = [datetime.date(2020, 2, 25) + datetime.timedelta(k) for k in range(8)]


@pytest.mark.parametrize(
    "times",
    [
        [f"{own}" for own in DAYS],
        [f"{own:%d/%m/%Y}" for own in DAYS],
        [f"{own.month}/{own.day}/{own:%y}" for own in DAYS],
        [f"{own:%d.%m.%Y}" for own in DAYS],
        [f"{own:%d %b %Y}" for own in DAYS],
        [f"{own}" for own in MONTHS],
        [f"{own - datetime.timedelta(1)}" for own in MONTHS],
        [f"{own:%Y-%m}" for own in MONTHS],
        [f"{own:%b %Y}" for own in MONTHS],
        [f"{2019 + k // 4} Q{k % 4 + 1}" for k in range(8)],
        [f"{DAYS[0] + datetime.timedelta(7 * k)}" for k in range(8)],
        [f"{DAYS[k // 4]}T{6 * (k % 4):02}:00" for k in range(8)],
        [f"{k:02}" for k in range(5, 13)],
        [f"{k}.0" for k in range(-3, 5)],
    ],
    ids=lambda times: times[0],
)
def test_dates_step_at_their_own_pace_however_they_are_spelt(times, tmp_path):
    lines = [f"{time},{y}" for time, y in zip(times, Y, strict=True)]
    (path := tmp_path / "series.csv").write_text("\n".join(["date,y", *lines[::-1]]))
    assert slope("b * y[date - 1]", path)[0] == least_squares(Y[:-1], Y[1:])


def test_a_series_over_dates_has_an_unknown_for_a_missing_month():
    model = 'm["2020-10-01"] ~ Normal(0, 1); m[date] ~ Normal(m[date - 1], 1); y ~ Normal(m[date], 1)'
    fit = priorly.fit(model, {"date": MONTHS[:2] + MONTHS[3:], "y": np.delete(Y, 2)})
    plain = model.replace('"2020-10-01"', "0")
    counted = priorly.fit(plain, {"date": np.delete(np.arange(8), 2), "y": np.delete(Y, 2)})
    assert fit.ask('E(m["2020-12-01"])').value == pytest.approx(counted["m[2]"].mean)
    assert "A step of date is 1 month" in str(fit)


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ([1, 2, 2, 3], "Rows 2 and 3 both have t 2"),
        ([1, 1.5, 2, 2.5], "whole numbers or dates, but it holds 1.5"),
        (["01/02/2020", "01/03/2020", "01/04/2020", "01/05/2020"], "day or the month first"),
        (["spring", "summer", "autumn", "winter"], "whole numbers, or dates"),
        ([202011, 202012, 202101, 202102], "without their hyphens"),
        ([20200130, 20200131, 20200201, 20200202], "without their hyphens"),
    ],
)
def test_times_that_give_no_one_order_are_refused(times, words):
    with pytest.raises(priorly.DataError, match=words):
        slope("b * y[t - 1]", {"t": times, "y": Y[:4]})


@pytest.mark.parametrize("times", [DAYS[::-1], [1990, 1991, 1993, 1992, 1994, 1995, 1996, 1997]])
def test_steps_by_row_are_refused_where_a_time_column_has_another_order(times):
    with pytest.raises(priorly.DataError, match="not in the order of Date"):
        slope("b * y[row - 1]", {"Date": times, "y": Y})
    assert slope("b * y[row - 1]", {"Date": sorted(times), "y": Y})[0] == least_squares(Y[:-1], Y[1:])


def test_a_lead_and_weights_are_refused():
    with pytest.raises(priorly.ModelError, match="only from earlier rows"):
        slope("b * x[row + 1]", {"x": Y, "y": Y})
    with pytest.raises(priorly.ModelError, match="stands for several"):
        slope("b * y[row - 1]", {"n": [2] * 8, "y": Y}, weights="n")


def test_a_table_that_could_stay_in_its_engine_is_read_in_order():
    frame = pytest.importorskip("polars").DataFrame({"y": Y}).lazy()
    assert slope("b * y[row - 1]", frame)[0] == least_squares(Y[:-1], Y[1:])


def test_an_observed_markov_chain_counts_its_transitions():
    sky = ["dry", "wet", "wet", "dry", "dry", "wet", "wet", "wet", "dry", "dry", "dry"]
    model = 'p, q ~ Beta(1, 1); sky == "wet" ~ Bernoulli(where(sky[row - 1] == "wet", p, q))'
    fit = priorly.fit(model, {"sky": sky})
    assert [fit["p"].mean, fit["q"].mean] == pytest.approx([4 / 7, 3 / 7])


def test_fractional_times_can_be_counted_as_the_refusal_says():
    model = "k = floor(t * 12 + 0.5); b ~ Flat(); y ~ Normal(b * y[k - 1], 1)"
    fit = priorly.fit(model, {"t": (1990 + np.arange(8) / 12).round(3), "y": Y})
    assert fit["b"].mean == least_squares(Y[:-1], Y[1:])


def test_a_lagged_column_may_have_another_letter_case():
    model, y = "b ~ Normal(0, 1); y ~ Normal(b * y[row - 1], 1)", [1.0, 2.0, 3.0]
    assert priorly.fit(model, {"Y": y})["b"].mean == pytest.approx(8 / 6)
