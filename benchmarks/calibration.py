"""Simulation-based calibration of every method on random models. Prints the table of docs/calibration.md."""

import argparse
import multiprocessing
import signal
import sys
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import priorly

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from inference.random_models import random_case

FORCED = {"quadrature": 1, "importance": 4, "nuts": 100}
"""Each is forced on one model in so many, if a more exact method answered it."""
LADDER = ["exact", *FORCED]
PATIENCE = 10
"""Seconds for one fit."""


class Attempt(NamedTuple):
    method: str
    outcome: str
    place: float = np.nan
    """The posterior probability below the truth."""
    median: float = np.nan
    bound: float = np.nan
    """The median's stated error or, from a sampler, three times that."""


class Impatient(BaseException):
    pass


def give_up(*_):
    raise Impatient


def attempt(case, method, seed):
    signal.alarm(PATIENCE)
    try:
        fit = priorly.fit(case.model, case.data, method=method, seed=seed)
        law = fit[case.name]
        bound = law.quantile_error(0.5) * (3 if fit.method in LADDER[2:] else 1)
        return Attempt(fit.method, "answered", float(law.cdf(case.truth)), law.median, bound)
    except Impatient:
        outcome, detail = "stopped", ""
    except priorly.PriorlyError as refusal:
        outcome, detail = "refused", refusal.message
    except Exception:
        outcome, detail = "crashed", traceback.format_exc()
    finally:
        signal.alarm(0)
    print(seed, method, outcome, case.model, detail, file=sys.stderr)
    return Attempt(method, outcome)


def examine(seed):
    """The default method's attempt, then those of less exact ones."""
    warnings.simplefilter("error")
    signal.signal(signal.SIGALRM, give_up)
    case = random_case(seed)
    first = attempt(case, None, seed)
    later = LADDER[LADDER.index(first.method) + 1 :] if first.method else []
    forced = [attempt(case, method, seed) for method in later if seed % FORCED[method] == 0]
    for other in (other for other in forced if disagree(first, other)):
        print(seed, "outside", case.name, first, other, case.model, file=sys.stderr)
    return [first, *forced]


def disagree(first, other):
    return abs(first.median - other.median) > first.bound + other.bound


def row(title, attempts, outside=""):
    places = np.array([own.place for own in attempts if own.outcome == "answered"])
    counts = [sum(own.outcome == kind for own in attempts) for kind in ("answered", "refused", "stopped", "crashed")]
    even = [f"{np.mean(np.abs(places - 0.5) < 0.45):.1%}", f"{stats.kstest(places, 'uniform').pvalue:.2f}"]
    return "| " + " | ".join([title, *(f"{count:,}" for count in counts), *even, outside]) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=2_000)
    with multiprocessing.get_context("spawn").Pool() as pool:
        results = pool.map(examine, range(parser.parse_args().models), chunksize=5)
    print("| Method | Answered | Refused | Stopped | Crashed | 90% coverage | Uniformity p | Outside the error |")
    print("|---" * 8 + "|")
    print(row("The default", [first for first, *_ in results]))
    for method in LADDER:
        pairs = [(first, own) for first, *forced in results for own in forced if own[:2] == (method, "answered")]
        outside = f"{sum(disagree(*pair) for pair in pairs)} of {len(pairs):,}" if pairs else ""
        print(row(f"`{method}`", [own for result in results for own in result if own.method == method], outside))


if __name__ == "__main__":
    main()
