"""Time large jobs against their yardsticks, and print a table: python benchmarks/run.py [PART]...

Each time is the best of several runs.
"""

import argparse
import compileall
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import streaming
import workloads
from entries import LEVEL
from timing import PRIORLY, command, process, seconds, summarise

import priorly

Row = tuple[str, str, str, str, str]


def means_and_intervals(model: str, table: dict[str, np.ndarray]) -> object:
    theta = priorly.fit(model, table)["theta"]
    return theta.mean, theta.interval()


def peak_megabytes(job: Callable[[], object]) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def at_most(what: str, ours: float, yardstick: str, theirs: float, goal: float, unit: str = "s") -> Row:
    ratio = f"{ours / theirs:.2f} × as {'long' if unit == 's' else 'much'}"
    digits = ".3g" if unit == "s" else ",.0f"
    return what, f"{ours:{digits}} {unit}", f"{yardstick}: {theirs:{digits}} {unit}", ratio, f"at most {goal:g}"


def closed_forms() -> Iterator[Row]:
    (imports,) = seconds(command(sys.executable, "-c", "import numpy, scipy.special"))
    (ours,) = seconds(partial(means_and_intervals, *workloads.separate_rates()), runs=3)
    yield at_most(
        "100,000 Beta-binomial groups, means and intervals", ours, "importing NumPy and scipy.special", imports, 3
    )
    model, table = workloads.regression()
    design = np.column_stack([np.ones(len(table["y"])), *(table[name] for name in table if name != "y")])
    ours, theirs = seconds(partial(summarise, model, table), partial(np.linalg.lstsq, design, table["y"]), runs=3)
    yield at_most("Regression of 1,000,000 rows by 20", ours, "`numpy.linalg.lstsq`", theirs, 2)


def report(folder: Path) -> Iterator[Row]:
    model, table = workloads.rates()
    np.savetxt(folder / "rates.csv", np.column_stack([*table.values()]), "%g", ",", header=",".join(table), comments="")
    fit = PRIORLY, "fit", model, folder / "rates.csv"
    ours, plain = seconds(command(*fit, "--report", folder / "rates.html"), command(*fit), runs=3)
    yield at_most("`rates`, whole command with `--report`", ours, "without", plain, 10)


def growth() -> Iterator[Row]:
    for what, small, large in [
        ("`rates`, 100,000 groups", workloads.rates(10_000), workloads.rates(100_000)),
        ("`mixed`, 5,000,000 rows", workloads.mixed(500_000), workloads.mixed(5_000_000)),
        ("`mixed`, 100,000 groups of 5 rows", workloads.mixed(50_000, 10_000), workloads.mixed(500_000, 100_000)),
        ("A local level of 100,000 steps", *((LEVEL, workloads.level(size)) for size in (10_000, 100_000))),
    ]:
        jobs = partial(summarise, *large), partial(summarise, *small)
        ours, tenth = seconds(*jobs, runs=2)
        yield at_most(what, ours, "a tenth of that", tenth, 12)
        ours, tenth = map(peak_megabytes, jobs)
        yield at_most("the same, peak memory", ours, "a tenth of that", tenth, 12, "MB")


def multilevel(folder: Path) -> Iterator[Row]:
    small = partial(summarise, *workloads.mixed_logistic(5_000, 500))
    for what, large in [("rows", (50_000, 500)), ("groups and rows", (50_000, 5_000))]:
        ours, tenth = seconds(partial(summarise, *workloads.mixed_logistic(*large)), small, runs=2)
        yield at_most(f"`mixed_logistic`, ten times the {what}", ours, "5,000 rows in 500 groups", tenth, 12)
    model, table = workloads.crossed()
    np.savetxt(
        folder / "crossed.csv", np.column_stack([*table.values()]), "%g", ",", header=",".join(table), comments=""
    )
    run = process(PRIORLY, "fit", model, "crossed.csv", "--json", folder=folder)
    what = f"1,000,000 rows with 50,000 by 1,000 crossed effects, peak memory in {run.seconds:.0f} s"
    yield at_most(what, run.megabytes, "the limit", 2_000, 1, "MB")


def large_files(folder: Path) -> Iterator[Row]:
    def measure(way: str, rows: int, *flags: str) -> np.ndarray:
        words = sys.executable, streaming.__file__, way, f"{rows}.parquet", *flags
        runs = [process(*words, folder=folder) for _ in range(3)]
        return np.min([(float(run.output.split()[-1]), run.megabytes) for run in runs], axis=0)

    for rows in (10**7, 10**8):
        streaming.write(folder / f"{rows}.parquet", rows)
    ours, tenth, theirs = measure("priorly", 10**8), measure("priorly", 10**7), measure("sql", 10**8)
    what, by_hand = "100,000,000 Parquet rows, gamma-Poisson", "SQL by hand, and its fit"
    yield at_most(what, ours[0], by_hand, theirs[0], 1.5)
    yield at_most("the same", ours[0], "a tenth of the rows", tenth[0], 11)
    yield at_most("the same, peak memory", ours[1], "a tenth of the rows", tenth[1], 1.5, "MB")
    ours, theirs = (measure(way, 10**8, "exposures") for way in ("priorly", "sql"))
    yield at_most("the same with exposures", ours[0], by_hand, theirs[0], 1.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="as listed in docs/performance.md; all by default")
    options = parser.parse_args()
    compileall.compile_dir(Path(priorly.__file__).parent, quiet=1)
    print("| Job | priorly | Yardstick | Ratio | Goal |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "closed-forms": closed_forms(),
            "report": report(Path(folder)),
            "growth": growth(),
            "multilevel": multilevel(Path(folder)),
            "files": large_files(Path(folder)),
        }
        for name in options.parts or parts:
            for row in parts[name]:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
