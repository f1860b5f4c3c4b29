"""Race priorly against PyMC with nutpie, NumPyro, JAGS, CmdStan and lme4, and print the table of docs/performance.md.

python benchmarks/race.py --peers PYTHON --cmdstan DIRECTORY [ENTRY]...; a peer that is not there is left out.
"""

import argparse
import compileall
import json
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import racers
from arviz_stats.base import array_stats
from entries import Entry, entries
from timing import PRIORLY, best, process, summarise, timed

import priorly

_ONLY_BY_NAME = ("InstEval-logistic",)
"""Deciding its goal takes over half an hour."""
_SECONDS_TO_REPEAT, _MOST_RUNS = 4, 30
_LEAST_LIMIT, _PAST_THE_GOAL = 75, 1.05
"""A peer is stopped after so many seconds, or later if it takes that to decide the goal."""
_ESS, _DRAWS = 1_000, 1_000
_LARGEST_GAP = 5.5
"""Between a peer's mean and priorly's, in their combined errors, among some thousands of comparisons."""


class Result(NamedTuple):
    seconds: tuple[float, float]
    """For the whole process, and in process."""
    costs: tuple[float, float]
    """The same on the entry's basis."""
    detail: str
    megabytes: float = np.nan
    gap: float = 0.0
    is_stopped: bool = False

    def __str__(self) -> str:
        whole, inside = self.seconds
        return f"over {whole:.0f}" if self.is_stopped else f"{whole:.3g}, {inside:.3g} ({self.detail})"


def run_priorly(entry: Entry, folder: Path) -> tuple[Result, dict]:
    """And its answer."""
    pd.DataFrame(entry.table).to_csv(folder / "table.csv", index=False)
    monitor = entry.names if entry.is_monitored else ()
    words = PRIORLY, "fit", entry.model, "table.csv", *(["--monitor", ",".join(monitor)] if monitor else [])
    first = process(*words, "--json", folder=folder)
    whole = min(timed(partial(process, *words, folder=folder), _SECONDS_TO_REPEAT, _MOST_RUNS))
    job = partial(summarise, entry.model, entry.table, monitor=monitor)
    seconds, answer = (whole, min(timed(job, _SECONDS_TO_REPEAT, _MOST_RUNS))), json.loads(first.output)
    error = max(own["error"] / own["sd"] for own in answer["parameters"].values() if own["sd"])
    costs = np.divide(seconds, answer["diagnostics"]["ess"] if entry.basis == "rate" else 1)
    return Result(seconds, tuple(costs), f"{answer['method']}, ±{error:.0e}", first.megabytes), answer


def run_peer(peer: racers.Peer, entry: Entry, answer: dict, limit: float, folder: Path) -> Result:
    """The best times of as many runs as fit the allowance."""
    by_name = defaultdict(list)
    for label, own in answer["parameters"].items():
        by_name[label.partition("[")[0]].append(own)
    job, laps = racers.Job(entry.program, entry.data, entry.names or list(by_name), limit), []
    while sum(lap.whole for lap in laps) < _SECONDS_TO_REPEAT and len(laps) < _MOST_RUNS:
        if (lap := peer.run(job, folder)) is None:
            return Result((limit, np.nan), (limit if entry.basis != "rate" else np.nan, np.nan), "", is_stopped=True)
        laps.append(lap)
    sizes, gaps = [], []
    for name, draws in lap.draws.items():
        means, errors = ([own[key] for own in by_name[name]] for key in ("mean", "error"))
        errors = np.hypot(array_stats.mcse(draws, chain_axis=0, draw_axis=1), errors)
        sizes.append(np.min(array_stats.ess(draws, chain_axis=0, draw_axis=1)))
        gaps.append(np.max(np.abs(draws.mean(axis=(0, 1)) - means) / errors))
    *seconds, megabytes = np.min([own[:3] for own in laps], axis=0)
    # The warm-up is paid once, and only the kept draws are drawn out or cut.
    more = seconds[1] * _DRAWS / (_DRAWS + lap.warm_up) * (_ESS / min(sizes) - 1)
    costs = {"run": seconds, "rate": np.divide(seconds, min(sizes)), "ess": np.add(seconds, more)}[entry.basis]
    return Result(tuple(seconds), tuple(costs), f"{min(sizes):,.0f}", megabytes, max(gaps))


def run_lme4(entry: Entry, limit: float, folder: Path) -> str:
    if not (entry.lme4 and shutil.which("Rscript")):
        return ""
    found = best("timeout", limit, "Rscript", racers.HERE / "with_lme4.R", *entry.lme4, folder=folder)
    return f"{found[0]:.3g}" if found else f"over {limit:.0f}"


def verdict(clock: int, entry: Entry, ours: Result, peers: Mapping[str, Result]) -> str:
    if not (known := {name: own for name, own in peers.items() if not np.isnan(own.costs[clock])}):
        return ""
    name, fastest = min(known.items(), key=lambda peer: peer[1].costs[clock])
    ratio, goal = fastest.costs[clock] / ours.costs[clock], entry.goals[clock]
    text = f"over {ratio:.3g} ×" if fastest.is_stopped else f"{ratio:.3g} × {name.split()[-1]}"
    text = f"**{text}**" if ratio < 1 else text
    return text + (f" (goal {goal}{', missed' * bool(ratio < goal)})" if goal else "")


def main() -> None:
    every = entries()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="ENTRY", help=f"any of {', '.join(every)}")
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has pymc, nutpie and numpyro")
    parser.add_argument("--cmdstan", type=lambda path: Path(path).resolve(), help="the folder of CmdStan's makefile")
    options = parser.parse_args()
    field, gap, memory = racers.field(options.peers, options.cmdstan), 0.0, defaultdict(list)
    compileall.compile_dir(Path(priorly.__file__).parent, quiet=1)
    header = ["Entry", "priorly", *field, "lme4", "Whole process", "In process"]
    print(f"| {' | '.join(header)} |", "|---" * len(header) + "|", sep="\n")
    for name in options.names or [own for own in every if own not in _ONLY_BY_NAME]:
        entry = every[name]
        with tempfile.TemporaryDirectory() as path:
            ours, answer = run_priorly(entry, folder := Path(path))
            limit = max(_LEAST_LIMIT, _PAST_THE_GOAL * entry.goals[0] * ours.seconds[0])
            running = {key: peer for key, peer in field.items() if peer and peer.has(entry.program)}
            peers = {key: run_peer(peer, entry, answer, limit, folder) for key, peer in running.items()}
            cells = [f"`{name}`", ours, *(peers.get(key, "") for key in field), run_lme4(entry, limit, folder)]
        cells += [verdict(clock, entry, ours, peers) for clock in (0, 1)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        for key, own in {"priorly": ours, **peers}.items():
            memory[key] += [] if own.is_stopped else [own.megabytes]
            gap = max(gap, own.gap)
            if own.gap > _LARGEST_GAP:
                print(f"{key} lies {own.gap:.1f} errors from priorly on {name}.", file=sys.stderr)
    importing = best(sys.executable, "-c", "import numpy, scipy.special", folder=Path())[0]
    peaks = (f"{key} {min(own):,.0f} to {max(own):,.0f}" for key, own in memory.items() if own)
    print(f"\nPeak memory in MB: {', '.join(peaks)}. Importing NumPy and scipy.special takes {importing:.2f} s.")
    print(f"The means of the peers lie at most {gap:.1f} errors from priorly's.")
    sys.exit(bool(gap > _LARGEST_GAP))


if __name__ == "__main__":
    main()
