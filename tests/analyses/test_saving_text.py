"""Fits of format version 1 whose text would be read or solved otherwise today keep their answers.

The files in `respelt/` were saved from the first 80 of the rows. `respelt-answers.json` holds the mean and sd that the
release which saved them gave for each unknown, on loading and after the next 40 rows. Neither is ever written again.
"""

import hashlib
import json
from pathlib import Path

import pytest
from tables.models import BY_ROW, MERGEABLE, part

import priorly
from priorly.saved.version_1 import as_version_1_read_it

SAVED = Path(__file__).with_name("saved")
ANSWERS = json.loads((SAVED / "respelt-answers.json").read_text(encoding="utf-8"))


def respelt(path, copy):
    content = json.loads(path.read_text())
    del content["sha256"]
    content["model"] = as_version_1_read_it(content["model"])
    checksum = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    copy.write_text(json.dumps(content | {"sha256": checksum}))
    return copy


def assert_answers(fit, expected):
    found = fit.to_dict()["parameters"]
    assert found.keys() == expected.keys()
    for name, (mean, sd) in expected.items():
        assert [found[name]["mean"], found[name]["sd"]] == pytest.approx([mean, sd], abs=2e-6 * sd)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_fit_keeps_its_answers(tmp_path, name):
    fit = priorly.load(respelt(SAVED / "version-1" / "respelt" / f"{name}.json", tmp_path / "old.json"))
    assert_answers(fit, ANSWERS[name]["saved"])
    assert fit.explain()
    fit.update(part(json.loads((SAVED / "rows.json").read_text()), 80, 120)).save(tmp_path / "fit.json")
    assert_answers(priorly.load(tmp_path / "fit.json"), ANSWERS[name]["updated"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a, b ~ Normal(0,\n  (2^2))  # Normal(0, 2^2)", "a, b ~ Normal(0,\n  sd=(2^2))  # Normal(0, 2^2)"),
        ("a ~ Truncated(HalfNormal(3**2), upper=9)^2", "a ~ Truncated(HalfNormal(sd=3**2), upper=9)^2"),
        ("(a, b) ~ Norm(0, 2^2) ⊗ t(3, 0, 2^2)", "(a, b) ~ Norm(0, sd=2^2) ⊗ t(3, 0, scale=2^2)"),
        ("a ~ .5 * Point(0) + .5 * Normal(0, v); v = 2^2", "a ~ .5 * Point(0) + .5 * Normal(0, sd=v); v = 2^2"),
        ("σ²[g] ~ IG(2, 1); y ~ Normal(0, σ²[g])", "σ²[g] ~ IG(2, 1); y ~ Normal(0, sd=σ²[g])"),
        ("z ~ Cat([.5, .5], labels=[0, (1.5)])", 'z ~ Cat([.5, .5], labels=["0", ("1.5")])'),
    ],
)
def test_only_what_is_needed_is_inserted(old, new):
    assert as_version_1_read_it(old) == new == as_version_1_read_it(new)


def test_other_models_stay_as_typed():
    for model in (MERGEABLE | BY_ROW).values():
        assert as_version_1_read_it(model) == model
