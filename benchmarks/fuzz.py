"""Fuzz the parsers under caps on memory and time, and count the outcomes: python benchmarks/fuzz.py [NAME ...]."""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from analyses.random_requests import random_request
from bugs.random_programs import random_program
from notation.capped import MEMORY, SECONDS, outcomes
from notation.random_texts import GROWN, blown_up, random_case, random_of_kind
from tables.random_files import random_file

SLOW = 10


class Generator(NamedTuple):
    title: str
    case: Callable
    """From a seed, and a folder for any files, to a case of tests/notation/capped.py."""
    count: int
    """How many seeds a whole run takes."""
    endless: bool = True
    """False for a list of `count` cases, which the seeds only number."""


GENERATORS = {
    "requests": Generator("Judgements, prices, statistics, actions and letters, damaged", random_request, 1_500),
    "models": Generator("Models and questions, damaged", lambda seed, _: random_case(seed), 5_000),
    "formulas": Generator("Formulas, damaged", lambda seed, _: random_of_kind(seed, "formulas"), 1_000),
    "series": Generator("Series and recursions, damaged", lambda seed, _: random_of_kind(seed, "series"), 1_000),
    "curves": Generator("Equations, GPs and splines, damaged", lambda seed, _: random_of_kind(seed, "curves"), 1_000),
    "books": Generator("Books' spellings, damaged", lambda seed, _: random_of_kind(seed, "books"), 1_000),
    "growth": Generator("Models and questions, blown up", lambda k, _: blown_up(*GROWN[k]), len(GROWN), endless=False),
    "files": Generator("Tables, chains, rosters and saved fits, damaged", random_file, 1_500),
    "bugs": Generator("BUGS models and data, damaged", random_program, 3_000),
}


def report(generator, first, count):
    last = first + (count or generator.count)
    seeds = range(first, last if generator.endless else min(last, generator.count))
    kinds, seconds = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        cases = (generator.case(seed, Path(folder)) for seed in seeds)
        for seed, (case, outcome) in zip(seeds, outcomes(cases), strict=True):
            kinds[outcome.kind] += 1
            seconds.append(outcome.seconds)
            if outcome.kind not in ("answered", "refused") or outcome.seconds > SLOW:
                heading = f"{outcome.kind}, {outcome.seconds:.0f} s, seed {seed}: {str(case)!a:.500}"
                print(heading, outcome.detail, sep="\n", file=sys.stderr)
    counts = [len(seconds), *(kinds[kind] for kind in ("answered", "refused", "crashed", "over memory", "killed"))]
    times = [f"{sum(s > SLOW for s in seconds)}", f"{max(seconds, default=0):.0f} s"]
    print("|", " | ".join([generator.title, *(f"{count:,}" for count in counts), *times]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(GENERATORS)}; all by default")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, help="how many seeds for each generator, in place of its own number")
    options = parser.parse_args()
    if unknown := set(options.names) - set(GENERATORS):
        parser.error(f"no generator is called {', '.join(sorted(unknown))}")
    caps = f"Over {MEMORY >> 30} GB | Killed at {SECONDS} s"
    print(f"| Input | Count | Answered | Refused | Crashed | {caps} | Over {SLOW} s | Slowest |")
    print("|---" * 9 + "|")
    for name in options.names or GENERATORS:
        report(GENERATORS[name], options.first, options.count)
