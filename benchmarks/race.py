"""Race priorly against PyMC with nutpie, NumPyro, JAGS and CmdStan, and print the tables of docs/performance.md.

python benchmarks/race.py --peers PYTHON --cmdstan DIRECTORY [WORKLOAD]...; a peer that is not there is left out.
"""

import argparse
import compileall
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import racers
import workloads
from arviz_stats.base import array_stats
from timing import process, seconds, summarise

import priorly

GOALS = {
    "durations": (1.5, 10),
    "schools": (1.6, 3),
    "rates": (10, 30),
    "mixed": (8, 30),
    "logistic": (5, 15),
    "mixed_logistic": (3, 5),
}
"""For the whole process, and in process."""
_AGAINST_THE_IMPORT, _BY_ESS = ("durations", "schools"), ("mixed_logistic",)
_SECONDS_TO_REPEAT, _MOST_RUNS = 20, 30
_LARGEST_GAP = 5.5
"""Between a peer's mean and priorly's, in their combined errors, among some thousands of comparisons."""

Peer = Callable[..., racers.Lap]


class Result(NamedTuple):
    whole: float
    in_process: float
    megabytes: float
    error: float
    """The largest of any mean, in posterior sds."""
    ess: float
    """The smallest, if there are draws."""
    gap: float = 0.0


def run_priorly(model: str, table: racers.Arrays, fit: priorly.Fit, folder: Path) -> tuple[Result, float]:
    """Its result, and the seconds to import NumPy and scipy.special, timed in turns with the command."""
    np.savetxt(folder / "table.csv", np.transpose([*table.values()]), "%.17g", ",", header=",".join(table), comments="")
    whole = partial(process, Path(sys.executable).with_name("priorly"), "fit", model, "table.csv", folder=folder)
    imports = partial(process, sys.executable, "-c", "import numpy, scipy.special", folder=folder)
    first = whole()
    runs = int(np.clip(_SECONDS_TO_REPEAT / first.seconds, 3, _MOST_RUNS))
    command, importing = seconds(whole, imports, runs=runs)
    (in_process,) = seconds(partial(summarise, model, table), runs=runs)
    error = max(np.max(fit[name].error / fit[name].sd) for name in fit.names)
    return Result(command, in_process, first.megabytes, error, (fit.diagnostics or {}).get("ess", np.nan)), importing


def run_peer(peer: Peer, workload: str, table: racers.Arrays, fit: priorly.Fit) -> Result:
    """The best times of as many runs as fit the allowance, the later of which find the peer's caches filled."""
    laps: list[racers.Lap] = []
    while sum(lap.whole for lap in laps) < _SECONDS_TO_REPEAT and len(laps) < _MOST_RUNS:
        with tempfile.TemporaryDirectory() as folder:
            laps.append(peer(workload, racers.peer_data(table), fit.names, Path(folder)))
    errors, sizes, gaps = [], [], []
    for name, draws in laps[-1].draws.items():
        error = array_stats.mcse(draws, chain_axis=0, draw_axis=1)
        errors.append(np.max(error / fit[name].sd))
        sizes.append(np.min(array_stats.ess(draws, chain_axis=0, draw_axis=1)))
        gaps.append(np.max(np.abs(draws.mean(axis=(0, 1)) - fit[name].mean) / np.hypot(error, fit[name].error)))
    whole, sampling, megabytes = np.min([lap[:3] for lap in laps], axis=0)
    return Result(whole, sampling, megabytes, max(errors), min(sizes), max(gaps))


def ratios(workload: str, ours: Result, importing: float, peers: Mapping[str, Result]) -> Iterator[str]:
    def cost(result: Result, clock: str) -> float:
        return getattr(result, clock) / (result.ess if workload in _BY_ESS else 1)

    for clock, goal in zip(("whole", "in_process"), GOALS[workload], strict=True):
        if clock == "whole" and workload in _AGAINST_THE_IMPORT:
            ratio = ours.whole / importing
            yield f"{ratio:.2f} × the import ({importing:.2f} s) | at most {goal}{', missed' if ratio > goal else ''}"
        elif peers:
            best = min(peers, key=lambda name: cost(peers[name], clock))
            ratio = cost(peers[best], clock) / cost(ours, clock)
            words = "the ESS a second of" if workload in _BY_ESS else "faster than"
            yield f"{ratio:.1f} × {words} {best} | {goal}{', missed' if ratio < goal else ''}"
        else:
            yield f"no peer ran | {goal}"


def row(workload: str, program: str, result: Result) -> str:
    ess = "" if np.isnan(result.ess) else f"{result.ess:,.0f}"
    figures = f"{result.whole:.3g} | {result.in_process:.3g} | {result.megabytes:,.0f} | {result.error:.1g} | {ess}"
    return f"| {workload} | {program} | {figures} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(GOALS)}")
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has pymc, nutpie and numpyro")
    parser.add_argument("--cmdstan", type=lambda path: Path(path).resolve(), help="the folder of CmdStan's makefile")
    options = parser.parse_args()
    field = {
        "PyMC with nutpie": options.peers and partial(racers.in_python, options.peers, "with_pymc.py"),
        "NumPyro": options.peers and partial(racers.in_python, options.peers, "with_numpyro.py"),
        "JAGS": shutil.which("jags") and racers.in_jags,
        "CmdStan": options.cmdstan and partial(racers.in_stan, options.cmdstan),
    }
    compileall.compile_dir(Path(priorly.__file__).parent, quiet=1)
    print("| Workload | Program | Whole process, s | In process, s | Peak memory, MB | Error, sds | ESS |")
    print("|---" * 7 + "|")
    verdicts, gap = [], 0.0
    for workload in options.workloads or GOALS:
        model, table = getattr(workloads, workload)()
        fit, peers = priorly.fit(model, table), {}
        with tempfile.TemporaryDirectory() as folder:
            ours, importing = run_priorly(model, table, fit, Path(folder))
        print(row(f"`{workload}`", f"priorly, {fit.method}", ours), flush=True)
        for name in filter(field.get, field):
            peers[name] = run_peer(field[name], workload, table, fit)
            gap = max(gap, peers[name].gap)
            print(row("", name, peers[name]), flush=True)
        verdicts.append(f"| `{workload}` | {' | '.join(ratios(workload, ours, importing, peers))} |")
    print("\n| Workload | Whole process | Goal | In process | Goal |", "|---" * 5 + "|", *verdicts, sep="\n")
    print(f"\nThe means of the peers lie at most {gap:.1f} errors from priorly's.")
    sys.exit(bool(gap > _LARGEST_GAP))


if __name__ == "__main__":
    main()
