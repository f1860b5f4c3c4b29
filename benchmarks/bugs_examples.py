"""Race BUGS examples against JAGS: python benchmarks/bugs_examples.py FOLDER [NAME]... [--limit S]

The folder has NAME.bug, NAME.txt with the data, and for JAGS NAME.inits. Both report the stochastic nodes. JAGS
gets each model in its own dialect, and one chain, which goes on until every stochastic node has an ESS of 1,000, or for
`--limit` seconds.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats
from racers import r_dump

from priorly.binding.bugs.layout import Layout
from priorly.notation.bugs.parser import parse_bugs
from priorly.tables.arrays import read_arrays
from priorly.tables.reading import Reading

_ESS, _FIRST, _MOST_CELLS, _LARGEST_GAP = 1_000, 4_000, 60, 4.5


def bracketed(span):
    """A range binds more tightly in JAGS."""
    return ":".join(f"({end.source})" for end in span.children)


def for_jags(program, given):
    """What the data determine moves to a data block. C(, ) and the bounds of dflat become the ones trick."""
    arrays, blocks = Layout(program, given).arrays, {"data": [], "model": []}
    for relation in program.relations:
        target, array = relation.target.source, arrays[relation.name]
        lower, upper = (end and end.source for end in relation.bounds[0][1:]) if relation.bounds else (None, None)
        text, whole = re.sub("#.*", "", relation.place.quote), np.ones(array.shape or 1)
        if relation.value.callee == "dflat":
            tests = f"step({target} - {lower or -1e3}) * step({upper or 1e3} - {target})"
            text, given[f"one.{array.name}"] = f"{target} ~ dunif(-1000, 1000); one.{target} ~ dbern({tests})", whole
        elif relation.bounds and relation.bounds[0].letter == "C":
            tail = f"1 - p{relation.value.source[1:].replace('(', f'({lower}, ', 1)}"
            text = f"{target} ~ {relation.value.source} T({lower}, ); one.{target} ~ dbern({tail})"
            given[f"one.{array.name}"] = whole
        for node in relation.value.within():
            text = text.replace(node.place.quote, bracketed(node)) if node.kind == "range" else text
        for counter, span in reversed(relation.loops):
            text = f"for ({counter.word} in {bracketed(span)}) {{ {text} }}"
        is_known = not relation.is_stochastic and not np.isnan(array.values[array.owner >= 0]).any()
        blocks["data" if is_known else "model"].append(text.replace("cdf.", "p"))
    return "".join(f"{name} {{\n{chr(10).join(lines)}\n}}\n" for name, lines in blocks.items() if lines)


def in_jags(path, nodes, limit, folder):
    """The draws of the last run, and its seconds. A quarter as many draws come before them."""
    program = parse_bugs(path.read_text())
    data, inits = (read_arrays(path.with_suffix(own), program.names, Reading()).values for own in (".txt", ".inits"))
    (folder / "model.bug").write_text(for_jags(program, data))
    (folder / "data.R").write_text(r_dump(data))
    (folder / "inits.R").write_text(r_dump(inits) + '".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- 1\n')
    count = _FIRST
    while True:
        script = ["load glm", "model in model.bug", "data in data.R", "compile", "parameters in inits.R", "initialize"]
        monitors = (f"monitor {node}, thin({max(count // 20_000, 1)})" for node in nodes)
        (folder / "run.jags").write_text(
            "\n".join([*script, f"update {count // 4}", *monitors, f"update {count}", "coda *", "exit\n"])
        )
        start = time.perf_counter()
        done = subprocess.run(["jags", "run.jags"], cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if not (folder / "CODAindex.txt").exists():
            return f"{done.stdout}{done.stderr}", seconds, 0
        names = [line.split()[0] for line in (folder / "CODAindex.txt").read_text().splitlines()]
        draws = dict(zip(names, np.loadtxt(folder / "CODAchain1.txt", usecols=1).reshape(len(names), -1), strict=True))
        least = min(ess(own) for own in draws.values() if own.std())
        if least >= _ESS or seconds > limit / 2:
            return draws, seconds, least
        count = int(count * min(max(1.5 * _ESS / least, 2), limit / seconds))


def ess(draws):
    return float(array_stats.ess(draws[None], chain_axis=0, draw_axis=1))


def gap(draws, ours, our_ess):
    """In standard errors: of the mean of a count, or else of the shares below our median and our interval's ends."""
    if not (draws % 1).any():
        error = ours["sd"] * np.sqrt(1 / (ess(draws) if draws.std() else len(draws)) + 1 / our_ess) + 3 / len(draws)
        return abs(draws.mean() - ours["mean"]) / error
    gaps = []
    for share, value in zip(
        (0.025, 0.5, 0.975), (ours["interval"][0], ours["median"], ours["interval"][1]), strict=True
    ):
        size = min(ess(draws), ess(1.0 * (draws <= np.quantile(draws, share))))
        gaps.append(abs((draws <= value).mean() - share) / np.sqrt(share * (1 - share) * (1 / size + 1 / our_ess)))
    return max(gaps)


def race(path, limit):
    program = parse_bugs(path.read_text())
    arrays = Layout(program, read_arrays(path.with_suffix(".txt"), program.names, Reading()).values).arrays
    drawn = (own for array in arrays.values() for own in array.statements if own.relation.is_stochastic)
    names = sorted({own.relation.name for own in drawn if np.isnan(arrays[own.relation.name].values[own.cells]).any()})
    words = [Path(sys.executable).with_name("priorly"), "fit", path, path.with_suffix(".txt"), "--json"]
    words += ["--monitor", ",".join(names)]
    start = time.perf_counter()
    try:
        done = subprocess.run(words, capture_output=True, text=True, timeout=20 * limit)
    except subprocess.TimeoutExpired:
        return f"| {path.stem} | over {20 * limit:.0f} | | | |"
    ours = time.perf_counter() - start
    if done.returncode:
        return f"| {path.stem} | refused: {done.stderr.split('. ')[0][9:]} | | | |"
    answer = json.loads(done.stdout)
    by_name = [[node for node in answer["parameters"] if node.partition("[")[0] == name] for name in names]
    nodes = [node for own in by_name for node in own[:: len(own) // _MOST_CELLS + 1]]
    with tempfile.TemporaryDirectory() as folder:
        draws, seconds, least = in_jags(path, nodes, limit, Path(folder))
    if isinstance(draws, str):
        return f"| {path.stem} | {ours:.2g}, {answer['method']} | fails: {' '.join(draws.split())[-300:]} | | |"
    our_ess = min(answer.get("diagnostics", {}).get(own, 4_000) for own in ("ess", "tail_ess"))
    worst, node = max((gap(own, answer["parameters"][node], our_ess), node) for node, own in draws.items())
    verdict = f"{worst:.1f}" + f", disagrees on {node}" * bool(worst > _LARGEST_GAP)
    return f"| {path.stem} | {ours:.2g}, {answer['method']} | {seconds * _ESS / least:.2g} | {least:,.0f} | {verdict} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--limit", type=float, default=12, help="the seconds of the longest run of JAGS")
    options = parser.parse_args()
    print(
        "| Example | priorly, s | JAGS to an ESS of 1,000, s | Its ESS | Largest gap, errors |",
        "|---" * 5 + "|",
        sep="\n",
    )
    for path in sorted(options.folder.glob("*.bug")):
        if path.stem in options.names or not options.names:
            print(race(path, options.limit), flush=True)
