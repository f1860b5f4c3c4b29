"""The peers of the race. Each runs one workload in a folder: 4 chains of 1,000 warm-up and 1,000 kept draws."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from timing import process

_HERE = Path(__file__).parent
_CHAINS, _DRAWS, _ESS = 4, 1000, 1000
_LARGEST_GAP = 5.5
"""Between a sampler's mean and priorly's, in their combined errors."""
Arrays = dict[str, np.ndarray]


class Lap(NamedTuple):
    whole: float
    sampling: float
    megabytes: float
    draws: Arrays
    """By name; then by chain, draw and element."""


def peer_data(table: Arrays) -> Arrays:
    """The predictors as one matrix X, the groups counted from 1, and the sizes N, K and G."""
    predictors = [column for name, column in table.items() if name.startswith("x")]
    data = {name: column for name, column in table.items() if not name.startswith("x")} | {"N": len(table["y"])}
    if predictors:
        data |= {"X": np.column_stack(predictors), "K": len(predictors)}
    if "g" in table:
        data |= {"g": table["g"] + 1, "G": table["g"].max() + 1}
    return {name: np.asarray(value) for name, value in data.items()}


def in_python(
    python: str, script: str, workload: str, data: Arrays, names: Sequence[str], folder: Path, limit: float = 0
) -> Lap | None:
    """None if it was stopped at a limit in seconds."""
    np.savez(folder / "data.npz", **data)
    if (run := process("timeout", limit, python, _HERE / script, workload, folder=folder)) is None:
        return None
    draws = np.load(folder / "draws.npz")
    shaped = {name: draws[name].reshape(_CHAINS, _DRAWS, -1) for name in names}
    return Lap(run.seconds, float(run.output.split()[-1]), run.megabytes, shaped)


def warm(python: str, script: str, *job: object) -> Lap | None:
    """PyMC's second run finds its compiled functions."""
    lap = in_python(python, script, *job)
    return in_python(python, script, *job) if lap and script == "with_pymc.py" else lap


def to_ess(lap: Lap | None, answer: dict, limit: float) -> tuple[float, str]:
    """The seconds to a smallest ESS of 1,000, with the sampling drawn out or cut in proportion; and what was seen."""
    if lap is None:
        return limit, f"over {limit:.0f}"
    sizes, parameters = [], answer["parameters"]
    for name, draws in lap.draws.items():
        ours = [parameters.get(name) or parameters[f"{name}[{at + 1}]"] for at in range(draws.shape[2])]
        errors = np.hypot(array_stats.mcse(draws, chain_axis=0, draw_axis=1), [own["error"] for own in ours])
        if (np.abs(draws.mean(axis=(0, 1)) - [own["mean"] for own in ours]) > _LARGEST_GAP * errors).any():
            raise SystemExit(f"A sampler disagrees with priorly on {name}")
        sizes.append(array_stats.ess(draws, chain_axis=0, draw_axis=1).min())
    # Half of the sampling is the warm-up, which is paid once.
    seconds = lap.whole + lap.sampling / 2 * (_ESS / min(sizes) - 1)
    return seconds, f"{seconds:.3g} ({lap.whole:.3g} to {min(sizes):,.0f})"


def in_jags(workload: str, data: Arrays, names: Sequence[str], folder: Path) -> Lap:
    """JAGS has no clock of its own and compiles nothing, so its whole run counts as sampling."""
    dump = []
    for name, value in data.items():
        numbers = f"c({', '.join(map(str, value.ravel(order='F').tolist()))})"
        dump.append(
            f"{name} <- structure({numbers}, .Dim = c{value.shape})" if value.ndim == 2 else f"{name} <- {numbers}"
        )
    (folder / "data.R").write_text("\n".join(dump) + "\n")
    shutil.copy(_HERE / "jags" / f"{workload}.bug", folder / "model.bug")
    script = ["load glm"] * ("X" in data)
    script += ["model in model.bug", "data in data.R", f"compile, nchains({_CHAINS})", "initialize", f"update {_DRAWS}"]
    script += [*(f"monitor {name}" for name in names), f"update {_DRAWS}", "coda *", "exit"]
    (folder / "run.jags").write_text("\n".join(script) + "\n")
    run = process("jags", "run.jags", folder=folder)
    columns = [line.split()[0].split("[")[0] for line in (folder / "CODAindex.txt").read_text().splitlines()]
    chains = [np.loadtxt(folder / f"CODAchain{k + 1}.txt", usecols=1).reshape(-1, _DRAWS).T for k in range(_CHAINS)]
    return Lap(run.seconds, run.seconds, run.megabytes, _by_name(chains, columns, names))


def in_stan(cmdstan: Path, workload: str, data: Arrays, names: Sequence[str], folder: Path) -> Lap:
    """The chains are processes, as many at once as there are cores, as in CmdStanPy. Their best of three counts."""
    (folder / "data.json").write_text(json.dumps({name: value.tolist() for name, value in data.items()}))
    shutil.copy(_HERE / "stan" / f"{workload}.stan", folder / "model.stan")
    build = process("make", "PRECOMPILED_HEADERS=true", folder / "model", folder=cmdstan)
    (folder / "chains").write_text("".join(f"{k + 1}\n" for k in range(_CHAINS)))
    chain = [
        "./model",
        "id={}",
        "sample",
        "random",
        "seed=1",
        "data",
        "file=data.json",
        "output",
        "file=chain{}.csv",
        "refresh=0",
    ]
    sample = "xargs", "-a", "chains", "-P", os.cpu_count(), "-I", "{}", *chain
    run = min(process(*sample, folder=folder) for _ in range(3))
    files = [(folder / f"chain{k + 1}.csv").read_text().splitlines() for k in range(_CHAINS)]
    files = [[line for line in lines if not line.startswith("#")] for lines in files]
    columns = [name.split(".")[0] for name in files[0][0].split(",")]
    draws = _by_name([np.loadtxt(lines[1:], delimiter=",") for lines in files], columns, names)
    return Lap(build.seconds + run.seconds, run.seconds, max(build.megabytes, run.megabytes), draws)


def _by_name(chains: Sequence[np.ndarray], columns: Sequence[str], names: Sequence[str]) -> Arrays:
    return {name: np.array(chains)[:, :, np.array(columns) == name] for name in names}
