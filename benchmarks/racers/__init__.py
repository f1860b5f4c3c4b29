"""The peers of the race. Each runs 4 chains of 1,000 kept draws in a folder, after the warm-up that is its default.

A peer gives None if it is stopped at the limit, which is in seconds.
"""

import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from timing import process

HERE = Path(__file__).parent
_CHAINS, _DRAWS = 4, 1000
_NUTPIE_WARM_UP = 400
Arrays = dict[str, np.ndarray]


class Job(NamedTuple):
    program: str
    data: Arrays
    names: Sequence[str]
    limit: float


class Lap(NamedTuple):
    whole: float
    sampling: float
    megabytes: float
    draws: Arrays
    """By name; then by chain, draw and element."""
    warm_up: int = _DRAWS


class Peer(NamedTuple):
    has: Callable[[str], bool]
    """Whether a program has been written for it."""
    run: Callable[[Job, Path], Lap | None]


def field(python: str | None, cmdstan: Path | None) -> dict[str, Peer | None]:
    """None for a peer that is not there."""

    def defines(script: str, program: str) -> bool:
        return f"def {program}(" in (HERE / script).read_text()

    def has_file(suffix: str, program: str) -> bool:
        return any(HERE.glob(f"*/{program}.{suffix}"))

    return {
        "PyMC with nutpie": python and Peer(partial(defines, "with_pymc.py"), partial(_in_pymc, python)),
        "NumPyro": python and Peer(partial(defines, "with_numpyro.py"), partial(_in_python, python, "with_numpyro.py")),
        "JAGS": shutil.which("jags") and Peer(partial(has_file, "bug"), _in_jags),
        "CmdStan": cmdstan and Peer(partial(has_file, "stan"), partial(_in_stan, cmdstan)),
    }


def _in_python(python: str, script: str, job: Job, folder: Path) -> Lap | None:
    np.savez(folder / "data.npz", **job.data)
    if (run := process("timeout", job.limit, python, HERE / script, job.program, folder=folder)) is None:
        return None
    draws = np.load(folder / "draws.npz")
    shaped = {name: draws[name].reshape(_CHAINS, _DRAWS, -1) for name in job.names}
    return Lap(run.seconds, float(run.output.split()[-1]), run.megabytes, shaped)


def _in_pymc(python: str, job: Job, folder: Path) -> Lap | None:
    """After a run that only compiles, so that this one finds its caches filled."""
    np.savez(folder / "data.npz", **job.data)
    process(python, HERE / "with_pymc.py", job.program, "compile", folder=folder)
    lap = _in_python(python, "with_pymc.py", job, folder)
    return lap and lap._replace(warm_up=_NUTPIE_WARM_UP)


def r_dump(arrays: Mapping[str, np.ndarray]) -> str:
    def literal(array: np.ndarray) -> str:
        numbers = ", ".join(map(repr, array.ravel("F").tolist())).replace("nan", "NA")
        return f"structure(c({numbers}), .Dim = c{array.shape})" if array.ndim > 1 else f"c({numbers})"

    return "".join(f'"{name}" <- {literal(np.asarray(array))}\n' for name, array in arrays.items())


def _in_jags(job: Job, folder: Path) -> Lap | None:
    """JAGS has no clock of its own and compiles nothing, so its whole run counts as sampling."""
    (folder / "data.R").write_text(r_dump(job.data))
    shutil.copy(HERE / "jags" / f"{job.program}.bug", folder / "model.bug")
    script = ["load glm"] * ("X" in job.data)
    script += ["model in model.bug", "data in data.R", f"compile, nchains({_CHAINS})", "initialize", f"update {_DRAWS}"]
    script += [*(f"monitor {name}" for name in job.names), f"update {_DRAWS}", "coda *", "exit"]
    (folder / "run.jags").write_text("\n".join(script) + "\n")
    if (run := process("timeout", job.limit, "jags", "run.jags", folder=folder)) is None:
        return None
    columns = [line.split()[0].split("[")[0] for line in (folder / "CODAindex.txt").read_text().splitlines()]
    chains = [np.loadtxt(folder / f"CODAchain{k + 1}.txt", usecols=1).reshape(-1, _DRAWS).T for k in range(_CHAINS)]
    return Lap(run.seconds, run.seconds, run.megabytes, _by_name(chains, columns, job.names))


def _in_stan(cmdstan: Path, job: Job, folder: Path) -> Lap | None:
    """The chains are processes, as many at once as there are cores, as in CmdStanPy. A quick run is made thrice."""
    (folder / "data.json").write_text(json.dumps({name: np.asarray(own).tolist() for name, own in job.data.items()}))
    shutil.copy(HERE / "stan" / f"{job.program}.stan", folder / "model.stan")
    build = process("make", "PRECOMPILED_HEADERS=true", folder / "model", folder=cmdstan)
    (folder / "chains").write_text("".join(f"{k + 1}\n" for k in range(_CHAINS)))
    chain = "./model id={} sample random seed=1 data file=data.json output file=chain{}.csv refresh=0"
    # From random starts, some chains of the differential equation never find its period.
    starts = (f"init={own}" for own in HERE.glob(f"stan/{job.program}.json"))
    sample = "timeout", job.limit, "xargs", "-a", "chains", "-P", os.cpu_count(), "-I", "{}", *chain.split(), *starts
    if (run := process(*sample, folder=folder)) is None:
        return None
    run = min([run, *(process(*sample, folder=folder) for _ in range(2 * (run.seconds < 3)))])
    files = [(folder / f"chain{k + 1}.csv").read_text().splitlines() for k in range(_CHAINS)]
    files = [[line for line in lines if not line.startswith("#")] for lines in files]
    columns = [name.split(".")[0] for name in files[0][0].split(",")]
    draws = _by_name([np.loadtxt(lines[1:], delimiter=",") for lines in files], columns, job.names)
    return Lap(build.seconds + run.seconds, run.seconds, max(build.megabytes, run.megabytes), draws)


def _by_name(chains: Sequence[np.ndarray], columns: Sequence[str], names: Sequence[str]) -> Arrays:
    return {name: np.array(chains)[:, :, np.array(columns) == name] for name in names}
