"""The clocks that the benchmarks share, and the job that they time in process."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import priorly

PRIORLY = Path(sys.executable).with_name("priorly")
_TIMED_OUT = 124
_RUNS, _SECONDS_TO_REPEAT = 5, 5


def seconds(*jobs: Callable[[], object], runs: int = 7) -> list[float]:
    """The best time of each job. They take turns, so that a busy spell slows all of them."""
    best = [np.inf] * len(jobs)
    for _ in range(runs):
        for at, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[at] = min(best[at], time.perf_counter() - start)
    return best


def timed(job: Callable[[], object], allowance: float, most: int) -> list[float]:
    """The seconds of as many runs as fit the allowance."""
    laps: list[float] = []
    while sum(laps) < allowance and len(laps) < most:
        laps += seconds(job, runs=1)
    return laps


def command(*words: object) -> Callable[[], subprocess.CompletedProcess[str]]:
    return partial(subprocess.run, list(map(str, words)), check=True, capture_output=True, text=True)


class Process(NamedTuple):
    seconds: float
    megabytes: float
    """At the peak, of it or its largest child."""
    output: str


def process(*words: object, folder: Path) -> Process | None:
    """Run under GNU time, since a child of this process would start with its peak memory. None if `timeout` ends it."""
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%M", "-o", usage.name, *map(str, words)], cwd=folder, capture_output=True, text=True
        )
        elapsed = time.perf_counter() - start
        if done.returncode == _TIMED_OUT:
            return None
        if done.returncode:
            raise SystemExit(f"{words[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return Process(elapsed, int(usage.read()) * 1024 / 1e6, done.stdout)


def best(*words: object, folder: Path) -> tuple[float, str] | None:
    """The least seconds of a few runs, and the output. None if `timeout` ends the first."""
    if (runs := [process(*words, folder=folder)]) == [None]:
        return None
    while len(runs) < _RUNS and sum(run.seconds for run in runs) < _SECONDS_TO_REPEAT:
        runs.append(process(*words, folder=folder))
    return min(run.seconds for run in runs), runs[0].output


def summarise(model: str, table: dict[str, np.ndarray], **options: object) -> list[object]:
    """From text and arrays to the mean, sd, median and 95% interval of every parameter."""
    fit = priorly.fit(model, table, **options)
    return [(part.mean, part.sd, part.median, part.interval()) for part in map(fit.__getitem__, fit.names)]
