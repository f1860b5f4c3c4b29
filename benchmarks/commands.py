"""Time each job through Python and through the command, on small and large tables: python benchmarks/commands.py

The tables are drawn from `--seed`, so that a run can use some to which nothing was tuned. Each job is run once. It
exits with an error if any takes over 10 s on a small table.
"""

import argparse
import compileall
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from timing import PRIORLY, process, seconds

import priorly

_SIZES = {"small": (300, 15), "large": (20_000, 500)}
"""Rows and groups."""
_NEW_ROWS, _MOST_SECONDS = 100, 10


class Case(NamedTuple):
    model: str
    rival: str
    question: str
    utility: str
    """Of acting. That of waiting is 0."""
    table: pd.DataFrame
    family: str | None = None


def cases(rows: int, groups: int, rng: np.random.Generator) -> dict[str, Case]:
    g, x = np.resize(np.arange(1, groups + 1), rows), rng.normal(size=rows)
    effects, slopes = rng.normal(0, [[0.7], [0.3]], (2, groups))[:, g - 1]
    table = pd.DataFrame({"g": g, "x": x}).assign
    binary, likelihood = table(y=rng.binomial(1, expit(effects + x / 2))), "y ~ Poisson(r[g])"
    walk = pd.DataFrame({"t": np.arange(1, rows + 1), "y": rng.normal(rng.normal(0, 0.3, rows).cumsum())})
    level = "q, s ~ HalfNormal(2); m[1] ~ Normal(0, 5); m[t] ~ Normal(m[t - 1], q); y ~ Normal(m[t], s)"
    return {
        "Separate rates": Case(
            "p[g] ~ Beta(1, 1); y ~ Bernoulli(p[g])",
            "p ~ Beta(1, 1); y ~ Bernoulli(p)",
            "P(p[1] == max(p))",
            "p[1] - p[2]",
            binary,
        ),
        "Gamma hierarchy": Case(
            f"a, b ~ Exponential(0.2); r[g] ~ Gamma(a, b); {likelihood}",
            f"r[g] ~ Gamma(2, 1); {likelihood}",
            "P(r[1] == max(r))",
            "r[1] - r[2]",
            table(y=rng.poisson(np.exp(effects))),
        ),
        "Correlated slopes": Case(
            "y ~ x + (x | g)",
            "y ~ x + (1 | g)",
            "P(b_x > 0.5)",
            "b_x - 0.5",
            table(y=rng.normal(effects + (slopes + 0.5) * x)),
        ),
        "Logistic, with groups": Case("y ~ x + (1 | g)", "y ~ x", "P(b_x > 0.5)", "b_x - 0.5", binary, "bernoulli"),
        "Local level": Case(
            level, "m ~ Normal(0, 50); s ~ HalfNormal(50); y ~ Normal(m, s)", f"next(y, t={rows + 5})", "q - 0.3", walk
        ),
    }


def jobs(case: Case, folder: Path) -> dict[str, tuple[Callable[[], object], list[str]]]:
    """In Python, all but `fit` and `compare` start from the one fit. Each command starts from nothing."""
    new = case.table.tail(_NEW_ROWS).drop(columns="y")
    new = new.assign(t=new.t + _NEW_ROWS) if "t" in new else new
    case.table.to_csv(folder / "table.csv", index=False)
    new.to_csv(folder / "new.csv", index=False)
    options, flags = ({"family": case.family}, ["--family", case.family]) if case.family else ({}, [])
    given, fits = [case.model, "table.csv", *flags], []
    actions = {"act": case.utility, "wait": "0"}
    return {
        "fit": (lambda: fits.append(priorly.fit(case.model, case.table, **options)), []),
        "summary": (lambda: fits[0].summary(), ["fit", *given]),
        "question": (lambda: str(fits[0].ask(case.question)), ["fit", *given, "--ask", case.question]),
        "predict": (lambda: fits[0].predict(new).to_frame(), ["predict", *given, "--new", "new.csv"]),
        "check": (lambda: str(fits[0].check()), ["fit", *given, "--check"]),
        "plot": (lambda: fits[0].plot(path=folder / "plot.png"), ["fit", *given, "--plot", "plot.png"]),
        "report": (lambda: fits[0].report(folder / "page.html"), ["fit", *given, "--report", "page.html"]),
        "compare": (
            lambda: priorly.compare(case.model, case.rival, data=case.table, **options).summary(),
            ["compare", case.model, case.rival, "--data", "table.csv", *flags],
        ),
        "decide": (
            lambda: priorly.decide(fits[0], actions=actions).summary(),
            ["decide", *given, *(f"--action={name} = {utility}" for name, utility in actions.items())],
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sizes", nargs="*", choices=_SIZES, default=list(_SIZES))
    options, slowest, has_header = parser.parse_args(), 0.0, False
    compileall.compile_dir(Path(priorly.__file__).parent, quiet=1)
    for size in options.sizes:
        for name, case in cases(*_SIZES[size], np.random.default_rng(options.seed)).items():
            with tempfile.TemporaryDirectory() as path:
                every, cells = jobs(case, folder := Path(path)), []
                for function, words in every.values():
                    times = seconds(function, runs=1) + (
                        [process(PRIORLY, *words, folder=folder).seconds] if words else []
                    )
                    cells.append(", ".join(f"{own:.2g}" for own in times))
                    slowest = max(slowest, *times) if size == "small" else slowest
            if not has_header:
                print(f"| Model | Table | {' | '.join(every)} |", "|---" * (len(every) + 2) + "|", sep="\n")
                has_header = True
            print(f"| {name} | {size} | {' | '.join(cells)} |", flush=True)
    sys.exit(slowest > _MOST_SECONDS)


if __name__ == "__main__":
    main()
