"""Calibrates every method on random models, and the default on hard ones. Prints the tables of docs/calibration.md.

Every case that is not answered rightly is described on the standard error, with its kind and seed. The exit status is 1
if a check fails.
"""

import argparse
import json
import math
import multiprocessing
import pkgutil
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import priorly

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from inference.hard_models import KINDS as HARD_KINDS
from inference.hard_models import hard_case
from inference.random_models import place_of_truth, random_case
from inference.structured_models import structured_case
from inference.verdicts import SAMPLED, Stated, faults, is_sharp, statements

MIX = {
    "plain": 1_400,
    "blackboard": 500,
    "bugs": 450,
    "formula": 450,
    "interval_censoring": 350,
    "lags": 300,
    "crossed": 150,
    "nested": 150,
    "latent_series": 150,
    "logistic_multilevel": 140,
    "poisson_multilevel": 140,
    "multilevel_formula": 120,
    "hidden_markov": 120,
    "icar": 120,
    "multinomial": 100,
    "correlated_slopes": 90,
    "ordinal": 80,
    "recursion": 80,
    "gaussian_process": 70,
    "differential_equation": 40,
}
"""Models of each kind among 5,000. The cheap kinds come most often."""
FORCED = {"quadrature": 1, "importance": 8, "hmc": 25, "nuts": 140, "metropolis": 25}
"""Each is forced on one seed in so many of every kind, if an earlier method answered it."""
SPARED = {
    "quadrature": {"multinomial"},
    "hmc": {"differential_equation"},
    "nuts": {"differential_equation"},
    "metropolis": set(MIX) - {"blackboard", "formula", "interval_censoring", "lags"},
}
"""The kinds on which a method is too slow to be forced: a grid in four dimensions, chains with a solver, and a random
walk among many effects."""
LADDER = ["exact", *FORCED]
NUMBERS = ["mean", "sd", "median", "5% quantile", "log evidence"]
SLOW, PATIENCE = 10, 20
"""Seconds of processor time, in all threads, that a default fit may take; and after which any fit is stopped."""
LEVEL = 0.001
"""A check fails below this p-value. There are about a hundred, and many of them are conservative."""
Z, Z_LIMIT = stats.t(39), 3
"""The law of a sampler's error over its standard error, which comes from 40 batches; and where `outside` begins."""
OUTCOMES = ["answered", "refused", "stopped", "crashed"]
HARD_OUTCOMES = ["right", "wrong", "refused", "stopped", "crashed", "unchecked"]
FORK = multiprocessing.get_context("fork")


class Attempt(NamedTuple):
    outcome: str
    seconds: float
    method: str | None = None
    place: float | None = None
    """The posterior probability below the truth."""
    covered: bool | None = None
    stated: dict | None = None
    """The fields of a `Stated`, for each of NUMBERS that the fit gives."""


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
    """Every posterior here is proper, so to call one improper is no mere refusal."""
    warnings.simplefilter("error")
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        return "answered", work()
    except priorly.ImproperError as refusal:
        return "crashed", refusal.message
    except priorly.PriorlyError as refusal:
        return "refused", refusal.message
    except Exception:
        return "crashed", traceback.format_exc()


def warm_up():
    """Modules and grammars are loaded once, so that no child pays for them. JAX starts threads, which a fork loses."""
    layers, with_jax = (
        ("api", "binding", "inference", "posterior", "questions"),
        ("chains", "compiling", "run", "tracing"),
    )
    skipped = [f"priorly.inference.mcmc.{name}" for name in (*with_jax, "warm_up")]
    for module in pkgutil.walk_packages(priorly.__path__, "priorly."):
        if module.name.split(".")[1] in layers and module.name not in skipped:
            import_module(module.name)
    for model in ("θ ~ U(0, 1); y | θ ~ Bin(9, θ); y = 3", "model { p ~ dbeta(1, 1) }"):
        priorly.fit(model).summary()


def attempt(kind, seed, method=None):
    case = random_case(seed) if kind == "plain" else structured_case(kind, seed)

    def work():
        fit = priorly.fit(case.model, case.data, tables=case.tables, method=method, seed=seed)
        law, place = fit[case.name], place_of_truth(fit, case, seed)
        stated = {what: own for (_, what), own in statements(fit, [case.name]).items()}
        if "evidence" in stated:
            stated["log evidence"] = stated.pop("evidence")
        if case.discrete:
            del stated["median"]
            return fit.method, place, 0.05 < place < 0.95, stated
        lower, upper = law.interval(0.9)
        stated["5% quantile"] = Stated(lower, law.quantile_error(0.05), law.method)
        return fit.method, place, lower <= case.truth <= upper, stated

    outcome, result, seconds = limited(work)
    if outcome != "answered" or (seconds > SLOW and not method):
        reason = result[0] if outcome == "answered" else result
        describe(f"{kind} {seed} {outcome} under {method or 'the default'} in {seconds:.1f} s: {case.model}", reason)
    return Attempt(outcome, seconds, *(result if outcome == "answered" else [method]))


def examine_random(kind, seed):
    """The default method's attempt, then those of later ones."""
    first = attempt(kind, seed)
    later = LADDER[LADDER.index(first.method) + 1 :] if first.method else []
    due = [method for method in later if (seed + 1) % FORCED[method] == 0 and kind not in SPARED.get(method, ())]
    forced = [attempt(kind, seed, method) for method in due]
    for other in forced:
        for what in NUMBERS:
            if (gap := discrepancy(first, other, what)) and gap.is_outside:
                describe(f"{kind} {seed} outside: {what}", f"{other.stated[what]} for {first.stated[what]}")
    return [first, *forced]


def examine_hard(kind, seed):
    """The outcome under default settings. Its time is that of the fit and its summary."""
    case = hard_case(kind, seed)
    reference = case.reference()

    def work():
        fit = priorly.fit(case.model, case.data)
        fit.summary()
        return fit.method, statements(fit, reference.summaries)

    outcome, result, seconds = limited(work)
    method = None
    if outcome == "answered":
        method, result = result[0], "\n  ".join(faults(result[1], reference))
        outcome = "wrong" if result else "right" if is_sharp(reference) else "unchecked"
    if outcome != "right" or seconds > SLOW:
        describe(f"{kind} {seed} {outcome} in {seconds:.1f} s: {case.model}", result)
    return [Attempt(outcome, seconds, method)]


def examine(job):
    return (examine_random if job[0] in MIX else examine_hard)(*job)


def describe(case, reason):
    print(f"{case}\n  {reason}", file=sys.stderr, flush=True)


class Discrepancy(NamedTuple):
    size: float
    """In standard errors if either number was sampled, and otherwise as a share of the two bounds."""
    sampled: bool

    @property
    def is_outside(self):
        return self.size > (Z_LIMIT if self.sampled else 1)


def discrepancy(first, other, what):
    """None unless both attempts give the number. One that is called undefined or unsettled is not given."""
    if not all(own.stated and what in own.stated for own in (first, other)):
        return None
    pair = [Stated(*own.stated[what]) for own in (first, other)]
    if math.isnan(distance := abs(pair[0].value - pair[1].value)):
        return None
    errors, sampled = [own.error for own in pair], any(own.method in SAMPLED for own in pair)
    error = math.hypot(*errors) if sampled else sum(errors)
    return Discrepancy(distance / error if 0 < error < math.inf else math.inf if distance else 0.0, sampled)


class Report:
    """Prints tables, and remembers which of their checks failed."""

    def __init__(self):
        self.failures, self.titles = [], ()

    def heading(self, *titles):
        self.titles = titles
        print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")

    def row(self, title, *cells):
        """A cell is a text, a count, or a text with whether its check passed."""
        texts = [own[0] if isinstance(own, tuple) else own for own in cells]
        print(f"| {title} | {' | '.join(own if isinstance(own, str) else f'{own:,}' for own in texts)} |")
        for column, own in zip(self.titles[1:], cells, strict=True):
            if isinstance(own, tuple) and not own[1]:
                self.failures.append(f"{title}, {column}: {own[0]}")


def p_value(p):
    return f"{p:.2g}" if p < 0.01 else f"{p:.2f}", p >= LEVEL


def none_of(count):
    return f"{count:,}", count == 0


def evenness(attempts):
    """The coverage, its binomial p-value, and Kolmogorov's for all the truths' places."""
    if not (answered := [own for own in attempts if own.outcome == "answered"]):
        return "", "", ""
    coverage = stats.binomtest(sum(own.covered for own in answered), len(answered), 0.9)
    uniformity = stats.kstest([own.place for own in answered], "uniform")
    return f"{coverage.statistic:.1%}", p_value(coverage.pvalue), p_value(uniformity.pvalue)


def times(attempts):
    seconds = [own.seconds for own in attempts]
    return f"{np.median(seconds):.2f} s", f"{max(seconds):.1f} s", none_of(sum(own > SLOW for own in seconds))


def print_methods(report, results):
    report.heading("Method", *map(str.capitalize, OUTCOMES), "90% coverage", "Its p", "Uniformity p")
    rows = {f"`{name}`": [own for result in results for own in result if own.method == name] for name in LADDER}
    for title, attempts in ({"The default": [first for first, *_ in results]} | rows).items():
        *counts, crashed = map(Counter(own.outcome for own in attempts).__getitem__, OUTCOMES)
        report.row(title, *counts, none_of(crashed), *evenness(attempts))


def print_errors(report, results):
    """A bound may never be passed. A standard error is tested by how often it is passed thrice, and by the extreme."""
    gaps = {
        f"`{method}`, {what}": [
            gap
            for first, *forced in results
            for own in forced
            if own.method == method and (gap := discrepancy(first, own, what))
        ]
        for method in FORCED
        for what in NUMBERS
    }
    report.heading("Stated bound", "Compared", "Outside", "Largest share of it")
    for title, own in gaps.items():
        if shares := [gap.size for gap in own if not gap.sampled]:
            report.row(title, len(shares), none_of(sum(share > 1 for share in shares)), f"{max(shares):.2f}")
    report.heading("Standard error", "Compared", "Outside", "By chance", "RMS z", "Largest z", "p")
    for title, own in gaps.items():
        if len(z := np.array([gap.size for gap in own if gap.sampled])):
            chance, outside = 2 * Z.sf(Z_LIMIT), int((z > Z_LIMIT).sum())
            p = min(stats.binom.sf(outside - 1, len(z), chance), 1 - (1 - 2 * Z.sf(z.max())) ** len(z))
            sizes = f"{len(z) * chance:.1f}", f"{np.sqrt(np.mean(z**2)):.2f}", f"{z.max():.1f}"
            report.row(title, len(z), outside, *sizes, p_value(p))


def print_kinds(report, by_kind):
    even, timed = ("90% coverage", "Its p", "Uniformity p"), ("Median time", "Longest", f"Over {SLOW} s")
    report.heading("Kind", "Models", "Methods", "Refused or stopped", *even, *timed)
    for kind, attempts in by_kind.items():
        methods = Counter(own.method for own in attempts)
        used = ", ".join(f"{methods[name]:,} {name}" for name in LADDER if methods[name])
        unanswered = np.mean([own.outcome in ("refused", "stopped") for own in attempts])
        report.row(f"`{kind}`", len(attempts), used, f"{unanswered:.1%}", *evenness(attempts), *times(attempts))


def print_hard(report, title, groups):
    report.heading(title, *map(str.capitalize, HARD_OUTCOMES), "Median time", "Longest", f"Over {SLOW} s")
    for name, attempts in groups.items():
        counts = Counter(own.outcome for own in attempts)
        cells = [none_of(counts[own]) if own in ("wrong", "crashed") else counts[own] for own in HARD_OUTCOMES]
        report.row(f"`{name}`", *cells, *times(attempts))


def failures_in_tables(results):
    def defaults(kinds):
        groups = {kind: [first for (own, _), (first, *_) in results.items() if own == kind] for kind in kinds}
        return {kind: attempts for kind, attempts in groups.items() if attempts}

    report = Report()
    if random := [result for (kind, _), result in results.items() if kind in MIX]:
        print_methods(report, random)
        print_errors(report, random)
        print_kinds(report, defaults(MIX))
    if hard := defaults(HARD_KINDS):
        print_hard(report, "Hard kind", hard)
        attempts = [own for group in hard.values() for own in group]
        by_method = {name: [own for own in attempts if own.method == name] for name in LADDER}
        print_hard(report, "Method", {name: group for name, group in by_method.items() if group})
    return report.failures


def jobs(options):
    """Each a kind and a seed. The kinds are interleaved, so that any part of a run has the mix of the whole."""
    shares = {kind: share for kind, share in MIX.items() if kind in options.kinds}
    counts = {kind: round(options.models * share / sum(shares.values())) for kind, share in shares.items()}
    counts |= {kind: options.hard for kind in HARD_KINDS if kind in options.kinds}
    turns = [((at + 1) / count, kind, options.first + at) for kind, count in counts.items() for at in range(count)]
    return [(kind, seed) for _, kind, seed in sorted(turns)]


def read_log(path):
    lines = path.read_text().splitlines() if path and path.exists() else []
    return {(kind, seed): [Attempt(*own) for own in attempts] for kind, seed, attempts in map(json.loads, lines)}


def main():
    parser, kinds = argparse.ArgumentParser(description=__doc__), [*MIX, *HARD_KINDS]
    parser.add_argument("--models", type=int, default=5_000, help="how many random models")
    parser.add_argument("--hard", type=int, default=15, help="how many hard models of each kind")
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds, metavar="KIND", help="only these kinds")
    parser.add_argument("--first", type=int, default=0, help="the first seed of each kind")
    parser.add_argument("--processes", type=int, help="one for each core if left out")
    parser.add_argument("--log", type=Path, help="a file that gains each result, and from which a run is resumed")
    parser.add_argument("--read", action="store_true", help="print the tables of the log as it is, and run nothing")
    options = parser.parse_args()
    results = read_log(options.log)
    if waiting := [job for job in jobs(options) if job not in results and not options.read]:
        warm_up()
        with ProcessPoolExecutor(options.processes, FORK) as pool:
            for job, attempts in zip(waiting, pool.map(examine, waiting), strict=True):
                results[job] = attempts
                if options.log:
                    with options.log.open("a") as log:
                        print(json.dumps([*job, attempts], default=np.generic.item), file=log)
    if failures := failures_in_tables(results):
        sys.exit("\n  ".join(["\nThese checks failed:", *failures]))


if __name__ == "__main__":
    main()
