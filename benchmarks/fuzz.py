"""Fuzz the parsers under caps on memory and time, and count the outcomes: python benchmarks/fuzz.py [--texts N]."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from bugs.random_programs import random_program
from notation.capped import MEMORY, SECONDS, outcomes
from notation.random_texts import GROWTHS, SIZES, blown_up, random_case


def report(title, cases):
    kinds, seconds = Counter(), []
    for case, outcome in outcomes(cases):
        kinds[outcome.kind] += 1
        seconds.append(outcome.seconds)
        if outcome.kind not in ("answered", "refused") or outcome.seconds > 10:
            texts = f"{case.model!a:.200} {case.question!a:.200}"
            print(outcome.kind, f"{outcome.seconds:.0f} s", texts, outcome.detail, file=sys.stderr)
    counts = [len(seconds), *(kinds[kind] for kind in ("answered", "refused", "crashed", "over memory", "killed"))]
    times = [f"{sum(s > 10 for s in seconds)}", f"{max(seconds, default=0):.0f} s"]
    print("|", " | ".join([title, *(f"{count:,}" for count in counts), *times]), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=5_000, help="how many damaged texts")
    parser.add_argument("--programs", type=int, default=3_000, help="how many damaged BUGS models and data files")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--sizes", type=int, nargs="*", default=SIZES, help="to which each pattern is blown up")
    options = parser.parse_args()
    caps = f"Over {MEMORY >> 30} GB | Killed at {SECONDS} s"
    print(f"| Texts | Count | Answered | Refused | Crashed | {caps} | Over 10 s | Slowest |")
    print("|---" * 9 + "|")
    report("Damaged", map(random_case, range(options.first, options.first + options.texts)))
    report("Blown up", dict.fromkeys(blown_up(growth, size) for growth in GROWTHS for size in options.sizes))
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(options.first, options.first + options.programs)
        report("BUGS, damaged", (random_program(seed, Path(folder)) for seed in seeds))
