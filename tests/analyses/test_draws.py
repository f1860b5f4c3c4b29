"""Draws as other programs read them."""

import csv
import json

import pytest
from click.testing import CliRunner

from priorly.cli import commands


def run(*words):
    return CliRunner().invoke(commands.priorly, list(map(str, words)), catch_exceptions=False)


def test_the_draws_of_a_fit_go_to_mcse(tmp_path):
    model = "`=p` ~ Beta(9, 16); x ~ Bernoulli(`=p`); x = 1"
    assert run("fit", model, "--draws", tmp_path / "draws.csv").exit_code == 0
    (summary,) = json.loads(run("mcse", tmp_path / "draws.csv", "--json").output)["parameters"].items()
    assert summary[0] == "'=p"
    assert summary[1]["mean"] == pytest.approx(10 / 26, abs=4 * summary[1]["error"])
    (tmp_path / "rows.csv").write_text("x\n1\n")
    assert "holds no draws" in run("fit", model, "--draws", tmp_path / "rows.csv").output


def test_chains_that_disagree_are_refused_and_can_be_inspected(tmp_path):
    model = "a ~ Normal(0, 3); x = [4, 4.1, 3.9]; x ~ Normal(a^2, 0.1)"
    result = run("fit", model, "--method", "nuts", "--draws", tmp_path / "draws.csv")
    assert result.exit_code == 2
    assert "disagree on a (R-hat" in result.output
    with (tmp_path / "draws.csv").open() as file:
        assert {(row["chain"], round(float(row["a"]))) for row in csv.DictReader(file)} in (
            {("1", sign * 2), ("2", -sign * 2), ("3", sign * 2), ("4", -sign * 2)} for sign in (1, -1)
        )
