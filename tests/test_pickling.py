"""A result gives the same answers after a pickle, in a process with other hashes and without the table."""

import json
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import priorly

RATES = "r[g] ~ Gamma(2, 1); k ~ Poisson(r[g] * t)"
GROUPS = "m ~ Normal(0, 5); s ~ HalfNormal(2); a[g] ~ Normal(m, s); t ~ Normal(a[g], 1)"
TABLE = {"k": [1, 4, 0, 7, 3, 2], "t": [1.0, 2.5, 0.5, 3.0, 2.0, 1.5], "g": list("ABABCC"), "note": ["private"] * 6}
MORE = {"k": [5, 1], "t": [2.0, 1.0], "g": ["A", "D"]}
COIN = "p ~ Beta(1, 1); x ~ Binomial(10, p); x = 7"


def written(folder, name="t.csv"):
    frame = pl.DataFrame(TABLE)
    (frame.write_csv if name.endswith("csv") else frame.write_parquet)(folder / name)
    return folder / name


def loaded(folder):
    priorly.fit(RATES, written(folder)).save(folder / "fit.json")
    return priorly.load(folder / "fit.json")


def used(fit):
    everything(fit)
    return fit


SOURCES = {
    "dict": lambda _: TABLE,
    "csv": written,
    "parquet": lambda folder: written(folder, "t.parquet"),
    "pandas": lambda _: pd.DataFrame(TABLE),
    "lazy polars": lambda folder: pl.scan_csv(written(folder)),
    "duckdb": lambda folder: duckdb.read_csv(str(written(folder))),
}
RESULTS = {
    **{name: lambda f, s=SOURCES[name]: priorly.fit(RATES, s(f)) for name in ("dict", "csv", "duckdb")},
    **{
        f"bootstrap of {name}": lambda f, s=SOURCES[name]: priorly.bootstrap("mean(t); median(t)", s(f))
        for name in ("csv", "duckdb")
    },
    "updated": lambda folder: priorly.fit(RATES, SOURCES["duckdb"](folder)).update(pl.LazyFrame(MORE)),
    "loaded": loaded,
    "quadrature": lambda folder: priorly.fit(GROUPS, written(folder)),
    "quadrature on an engine": lambda folder: priorly.fit(GROUPS, SOURCES["duckdb"](folder)),
    "used": lambda _: used(priorly.fit(GROUPS, TABLE)),
    "importance": lambda _: priorly.fit(GROUPS, TABLE, method="importance"),
    "nuts": lambda _: priorly.fit(GROUPS, TABLE, method="nuts"),
    "censored": lambda _: priorly.fit("r ~ Gamma(2, 1); t ~ Censored(Gamma(2, r), right=k > 3)", TABLE),
    "deep": lambda _: priorly.fit(f"r ~ Gamma(2, 1); x ~ Normal({'sqrt(1 + ' * 24}r{')' * 24}, 1); x = 2"),
    "density": lambda _: priorly.fit_density(lambda x: -(x**4), 0.0),
    "marginal": lambda _: priorly.fit(GROUPS, TABLE)["a[A]"],
    "marginals": lambda _: priorly.fit(RATES, TABLE)["r"],
    "answer": lambda _: priorly.fit(COIN).ask("next(x)"),
    "review": lambda _: priorly.fit(RATES, TABLE).check(),
    "comparison": lambda _: priorly.compare(COIN, "x ~ Binomial(10, 0.5); x = 7"),
    "decision": lambda _: priorly.decide(COIN, actions=["bet = 2 * p - 1", "pass = 0"]),
    "elicitation": lambda _: priorly.elicit("p ~ Beta; P(p < 0.2) = 0.05; P(p < 0.6) = 0.95"),
    "coherence": lambda _: priorly.coherence("P(rain) = 0.6; P(wind | rain) = 0.5"),
    "errors": lambda _: priorly.mcse(np.random.default_rng(0).normal(size=100)),
    "export": lambda _: priorly.export(COIN, to="jags"),
    "pick": lambda _: priorly.pick(Path(__file__).parents[1] / "examples" / "roster.csv", show=True),
}


def everything(result):
    """All that it can be asked, as text. A refusal counts as an answer."""
    works = [repr, lambda own: own.to_dict()] if hasattr(result, "to_dict") else [repr]
    if isinstance(result, priorly.Fit):
        name = result.names[0] + "[A]" * isinstance(result[result.names[0]], priorly.Marginals)
        works += [
            lambda fit: fit.summary(0.9, [f"P({name} > 1)", f"E(exp(-{name}^2))"]),
            lambda fit: fit.explain(),
            lambda fit: fit.check(),
            lambda fit: {key: values.tolist() for key, values in fit.draws(3).items()},
            lambda fit: [own.mean for own in fit.predict(MORE).values()],
            lambda fit: fit.method in ("exact", "quadrature") and fit.update(MORE).to_dict(),
            lambda fit: [picture.alt for picture in fit._pictures()],
        ]
    works += [lambda own: own.quantile(0.3)] * isinstance(result, priorly.Marginal)
    works += [lambda own: own.ask("P(mean(t) > median(t))")] * isinstance(result, priorly.Bootstrap)
    answers = []
    for work in works:
        try:
            answers.append(repr(work(result)))
        except priorly.PriorlyError as refusal:
            answers.append(str(refusal))
    return answers


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """By result: what it says here, and what its pickle says elsewhere."""
    here, pickles = {}, {}
    for name, make in RESULTS.items():
        result = make(folder := tmp_path_factory.mktemp("tables"))
        pickles[name] = pickle.dumps(result)
        here[name] = everything(result)
        for path in folder.iterdir():
            path.unlink()
    code = (
        "import json, pickle, runpy, sys; everything = runpy.run_path(sys.argv[1])['everything']\n"
        "print(json.dumps({k: everything(pickle.loads(v)) for k, v in pickle.load(sys.stdin.buffer).items()}))"
    )
    words, environment = [sys.executable, "-c", code, __file__], {**os.environ, "PYTHONHASHSEED": "12345"}
    there = subprocess.run(words, input=pickle.dumps(pickles), stdout=subprocess.PIPE, env=environment, check=True)
    return here, json.loads(there.stdout)


@pytest.mark.slow
def test_a_new_process_gives_the_same_answers(answers):
    here, there = answers
    assert {name: [p for p in zip(here[name], there[name], strict=True) if p[0] != p[1]] for name in here} == {
        name: [] for name in RESULTS
    }


def test_a_pool_takes_and_returns_fits_and_refusals():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        fit = pool.submit(priorly.fit, RATES, TABLE).result()
        assert pool.submit(priorly.Fit.update, fit, MORE).result()["r[A]"].mean == pytest.approx(8 / 4.5)
        with pytest.raises(priorly.ModelError, match=r"Nomral\(0, 1\)\n +\^"):
            pool.submit(priorly.fit, "x ~ Nomral(0, 1)").result()


def test_a_refusal_keeps_its_draws():
    error = pickle.loads(pickle.dumps(priorly.ConvergenceError("No.", {"a": np.ones((4, 2))})))
    assert (str(error), error.draws["a"].shape) == ("No.", (4, 2))


def test_a_loaded_fit_can_be_saved_and_knows_its_files(tmp_path):
    fit = pickle.loads(pickle.dumps(priorly.fit(RATES, path := written(tmp_path))))
    with pytest.raises(priorly.DataError, match="twice"):
        fit.update(path)
    fit.save(tmp_path / "fit.json")
    assert priorly.load(tmp_path / "fit.json")["r[A]"].mean == pytest.approx(3 / 2.5)


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_every_source_leaves_its_answer_and_no_unused_column(source, tmp_path):
    content = pickle.dumps(fit := priorly.fit(RATES, source(tmp_path)))
    assert b"private" not in content
    expected = fit.to_dict(), fit.explain()
    for path in tmp_path.iterdir():
        path.unlink()
    loaded = pickle.loads(content)
    assert (loaded.to_dict(), loaded.explain()) == expected


def test_a_pickle_of_another_version_is_refused(monkeypatch):
    content = pickle.dumps(priorly.fit(COIN))
    monkeypatch.setattr(priorly, "__version__", "99")
    with pytest.raises(priorly.DataError, match="keep a fit with `save`"):
        pickle.loads(content)
