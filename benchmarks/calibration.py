"""Calibrates every method on random models, and the default on hard ones. Prints the tables of docs/calibration.md.

Every case that is not answered rightly is described on the standard error, with its seed.
"""

import argparse
import multiprocessing
import pkgutil
import signal
import sys
import time
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import priorly

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from inference.hard_models import KINDS, hard_case
from inference.random_models import random_case
from inference.verdicts import faults, is_sharp, statements

FORCED = {"quadrature": 1, "importance": 4, "nuts": 100}
"""Each is forced on one model in so many, if a more exact method answered it."""
LADDER = ["exact", *FORCED]
PATIENCE = 10
"""Seconds of processor time for one fit, in all its threads."""
HARD_OUTCOMES = ["right", "wrong", "refused", "stopped", "crashed", "unchecked"]
FORK = multiprocessing.get_context("fork")


class Attempt(NamedTuple):
    method: str
    outcome: str
    place: float = np.nan
    """The posterior probability below the truth."""
    median: float = np.nan
    bound: float = np.nan
    """The median's stated error or, from a sampler, three times that."""


def limited(work):
    """The outcome, the result or the reason for none, and the processor time.

    The work is done in a child, since only the end of a process stops threads and compiled code.
    """
    receiver, sender = FORK.Pipe(duplex=False)
    child = FORK.Process(target=lambda: sender.send((*outcome_of(work), time.process_time())))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        if child.exitcode == -signal.SIGPROF:
            return "stopped", "", PATIENCE
        return "crashed", f"exit code {child.exitcode}", 0.0
    finally:
        child.join()


def outcome_of(work):
    warnings.simplefilter("error")
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        return "answered", work()
    except priorly.ImproperError as refusal:
        return "improper", refusal.message
    except priorly.PriorlyError as refusal:
        return "refused", refusal.message
    except Exception:
        return "crashed", traceback.format_exc()


def import_engines():
    """Once, so that no child pays for it. JAX starts threads, which a fork would lose."""
    for module in pkgutil.walk_packages(priorly.__path__, "priorly."):
        if module.name.split(".")[1] in ("api", "inference", "posterior", "questions") and ".mcmc" not in module.name:
            import_module(module.name)


def attempt(case, method, seed):
    def work():
        fit = priorly.fit(case.model, case.data, method=method, seed=seed)
        law = fit[case.name]
        bound = law.quantile_error(0.5) * (3 if fit.method in LADDER[2:] else 1)
        return Attempt(fit.method, "answered", float(law.cdf(case.truth)), law.median, bound)

    outcome, result, _ = limited(work)
    if outcome == "answered":
        return result
    print(seed, method, outcome, case.model, result, file=sys.stderr)
    return Attempt(method, "refused" if outcome == "improper" else outcome)


def examine(seed):
    """The default method's attempt, then those of less exact ones."""
    case = random_case(seed)
    first = attempt(case, None, seed)
    later = LADDER[LADDER.index(first.method) + 1 :] if first.method else []
    forced = [attempt(case, method, seed) for method in later if seed % FORCED[method] == 0]
    for other in (other for other in forced if disagree(first, other)):
        print(seed, "outside", case.name, first, other, case.model, file=sys.stderr)
    return [first, *forced]


def examine_hard(kind, seed):
    """The outcome under default settings, and the processor time of the fit and its summary."""
    case = hard_case(kind, seed)
    reference = case.reference()

    def work():
        fit = priorly.fit(case.model, case.data)
        fit.summary()
        return statements(fit, reference.summaries)

    outcome, result, seconds = limited(work)
    if outcome == "answered":
        result = "\n  ".join(faults(result, reference))
        outcome = "wrong" if result else "right" if is_sharp(reference) else "unchecked"
    outcome = "wrong" if outcome == "improper" else outcome
    if outcome != "right":
        print(f"{kind} {seed} {outcome} in {seconds:.1f} s: {case.model}\n  {result}", file=sys.stderr)
    return outcome, seconds


def line(*cells):
    return "| " + " | ".join(cells) + " |"


def heading(*titles):
    return f"\n{line(*titles)}\n{'|---' * len(titles)}|"


def disagree(first, other):
    return abs(first.median - other.median) > first.bound + other.bound


def row(title, attempts, outside=""):
    places = np.array([own.place for own in attempts if own.outcome == "answered"])
    counts = [sum(own.outcome == kind for own in attempts) for kind in ("answered", "refused", "stopped", "crashed")]
    even = ["", ""]
    if len(places):
        even = [f"{np.mean(np.abs(places - 0.5) < 0.45):.1%}", f"{stats.kstest(places, 'uniform').pvalue:.2f}"]
    return line(title, *(f"{count:,}" for count in counts), *even, outside)


def print_random(results):
    outcomes = ["Answered", "Refused", "Stopped", "Crashed"]
    print(heading("Method", *outcomes, "90% coverage", "Uniformity p", "Outside the error"))
    print(row("The default", [first for first, *_ in results]))
    for method in LADDER:
        pairs = [(first, own) for first, *forced in results for own in forced if own[:2] == (method, "answered")]
        outside = f"{sum(disagree(*pair) for pair in pairs)} of {len(pairs):,}" if pairs else ""
        print(row(f"`{method}`", [own for result in results for own in result if own.method == method], outside))


def hard_row(kind, results):
    outcomes, seconds = zip(*results, strict=True)
    counts = (f"{outcomes.count(own):,}" for own in HARD_OUTCOMES)
    return line(f"`{kind}`", *counts, f"{np.median(seconds):.1f} s", f"{max(seconds):.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=2_000, help="how many random models")
    parser.add_argument("--hard", type=int, default=100, help="how many hard models of each kind")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), help="only these hard kinds")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--processes", type=int, help="one for each core if left out")
    options = parser.parse_args()
    import_engines()
    with ProcessPoolExecutor(options.processes, FORK) as pool:
        if options.models:
            print_random(list(pool.map(examine, range(options.first, options.first + options.models))))
        if options.hard:
            print(heading("Kind", *map(str.capitalize, HARD_OUTCOMES), "Median time", "Longest"))
            for kind in options.kinds:
                seeds = range(options.first, options.first + options.hard)
                print(hard_row(kind, pool.map(partial(examine_hard, kind), seeds)), flush=True)


if __name__ == "__main__":
    main()
