"""Chains in files: tables, the output of CmdStan, or CODA.

CODA files, as JAGS and BUGS write them, are an index of the lines that each parameter has in every chain's file.
"""

import glob
import os
import re
from collections.abc import Sequence

import numpy as np

from priorly.analyses.mcse.draws import Chain, check_finite, chosen
from priorly.analyses.mcse.tabular import HEADER, table_chains
from priorly.errors import DataError
from priorly.numerics.arrays import Floats
from priorly.tables.files.content import Content
from priorly.tables.files.paths import find_files
from priorly.tables.files.totals import without_option
from priorly.tables.files.workspace import Workspace
from priorly.tables.numerals import excerpt, read_cells
from priorly.tables.reading import open_table

_CODA_VALUE = r"[-+]?(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[-+]?[0-9]++)?|inf|nan)|NA"
_NO_CODA_LINE = re.compile(f"(?im)^(?![ \t]*+[0-9]++[ \t]++(?:{_CODA_VALUE})[ \t]*+$).*")


def file_chains(
    patterns: Sequence[str], wanted: Sequence[str], decimal: str | None, sheet: str | int | None
) -> list[Chain]:
    with Workspace() as workspace:
        files = [Content(path, workspace) for path in find_files(patterns)]
        starts = list(map(_start, files))
        for file, start in zip(files, starts, strict=True):
            if _coda_index(start.rpartition("\n")[0] or start):
                return _coda_chains(file, [other for other in files if other is not file], wanted, workspace)
        return [chain for own in zip(files, starts, strict=True) for chain in _chains(*own, wanted, decimal, sheet)]


def _start(file: Content) -> str:
    """The first stretch of the text; none of a spreadsheet or a Parquet file."""
    try:
        return next(file.text(), "")
    except DataError:
        return ""


def _chains(
    file: Content, start: str, wanted: Sequence[str], decimal: str | None, sheet: str | int | None
) -> list[Chain]:
    if _is_coda_chain(start):
        raise DataError(f"{file.name} looks like a CODA chain. Give its index file too, or add a line of names.")
    try:
        table = open_table(file.path, [*HEADER, *wanted], decimal=decimal, sheet=sheet, lone="x")
        return table_chains(table, file.name, wanted, _stan_warm_up(start))
    except DataError as error:
        message = without_option(error.message).replace(file.path, file.name)
        raise DataError(message if message.startswith(file.name) else f"{file.name}: {message}") from None


def _stan_warm_up(start: str) -> int:
    """How many rows of warm-up were saved, by the settings that CmdStan and RStan write in comments."""
    settings = dict(reversed(re.findall(r'(?m)^"?# *(\w+) ?= ?(\w+)', start)))
    if "stan_version_major" in settings and settings.get("method", "sample") not in ("sample", "generate_quantities"):
        raise DataError(f"Stan's method {settings['method']} makes no Markov chain. Run the method sample.")
    if (
        settings.get("save_warmup", "0").lower() not in ("1", "true")
        or settings.get("algorithm", "").lower() == "fixed_param"
    ):
        return 0
    warm_up, thin = settings.get("num_warmup", settings.get("warmup", "")), settings.get("thin", "1")
    if not re.fullmatch("[0-9]{1,15} [1-9][0-9]{0,15}", f"{warm_up} {thin}"):
        raise DataError("The warm-up was saved, but its length is not stated. Restore the lines num_warmup and thin.")
    return -(-int(warm_up) // int(thin))


def _coda_index(text: str) -> dict[str, range]:
    """The lines of each parameter, from 0; nothing if the text is not an index."""
    index, end = {}, 0
    for line in filter(None, map(str.strip, text.splitlines())):
        match = re.fullmatch(r'"?([^\s"#0-9][^\s"]*)"?\s+([0-9]{1,15})\s+([0-9]{1,15})', line)
        if not match or not end + 1 == int(match[2]) <= int(match[3]):
            return {}
        index[match[1]] = range(end, end := int(match[3]))
    return index


def _is_coda_chain(text: str) -> bool:
    return re.match(r"(?:[0-9]+(?:  |\t)-?[0-9][-+.0-9eE]*\n){3}", text) is not None


def _coda_chains(
    index_file: Content, files: Sequence[Content], wanted: Sequence[str], workspace: Workspace
) -> list[Chain]:
    if not (index := _coda_index("".join(index_file.text()))):
        raise DataError(f"{index_file.name} begins as a CODA index, but does not go on as one. Write it again.")
    files = files or [Content(path, workspace) for path in _beside(index_file.name)]
    if not files:
        raise DataError(f"{index_file.name} is a CODA index. Give the files of its chains too.")
    names, lines = chosen(list(index), wanted), max(span.stop for span in index.values())
    for name in names:
        if len(index[name]) != len(index[names[0]]):
            raise DataError(
                f"{names[0]} has {len(index[names[0]]):,} draws and {name} has {len(index[name]):,}. Choose "
                "parameters that were monitored together, with `--parameter`."
            )
    chains = []
    for file in files:
        if len(values := _values(file)) != lines:
            raise DataError(
                f"{file.name} has {len(values):,} lines, and {index_file.name} lists {lines:,}. Give the whole files "
                "of one run."
            )
        rows = [values[index[name].start : index[name].stop] for name in names]
        for name, row in zip(names, rows, strict=True):
            check_finite(row[None], [name], f"{file.name}, line", index[name].start + 1)
        chains.append(Chain(file.name, names, np.array(rows)))
    return chains


def _beside(index: str) -> list[str]:
    """JAGS writes STEMchain1.txt and so on beside STEMindex.txt."""
    pattern = f"{glob.escape(index.removesuffix('index.txt'))}chain[0-9]*.txt"
    return find_files(filter(os.path.isfile, glob.glob(pattern))) if index.endswith("index.txt") else []


def _values(file: Content) -> Floats:
    text = "".join(file.text()).rstrip()
    if text and (faulty := _NO_CODA_LINE.search(text)):
        number = text.count("\n", 0, faulty.start()) + 1
        raise DataError(
            f"{file.name}, line {number}: `{excerpt(faulty[0])}` is not an iteration and a value. Give one CODA "
            "index and the files of its chains."
        )
    return read_cells(text.split()[1::2], ".")
