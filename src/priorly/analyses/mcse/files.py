"""Chains in files: tables, the output of CmdStan, or CODA."""

import re
from collections.abc import Sequence
from contextlib import closing

from priorly.analyses.mcse.coda import coda_chains, coda_index, is_coda_chain
from priorly.analyses.mcse.draws import Chain
from priorly.analyses.mcse.tabular import HEADER, table_chains
from priorly.errors import DataError
from priorly.tables.files.content import Content
from priorly.tables.files.paths import find_files
from priorly.tables.files.totals import without_option
from priorly.tables.files.workspace import Workspace
from priorly.tables.reading import open_table


def file_chains(
    patterns: Sequence[str], wanted: Sequence[str], decimal: str | None, sheet: str | int | None
) -> list[Chain]:
    with closing(Workspace()) as workspace:
        files = [Content(path, workspace) for path in find_files(patterns)]
        for file in files:
            if coda_index(_start(file).rpartition("\n")[0] or _start(file)):
                return coda_chains(file, [other for other in files if other is not file], wanted, workspace)
        return [chain for file in files for chain in _chains(file, wanted, decimal, sheet)]


def _start(file: Content) -> str:
    """The first stretch of the text; none of a spreadsheet or a Parquet file."""
    try:
        return next(file.text(), "")
    except DataError:
        return ""


def _chains(file: Content, wanted: Sequence[str], decimal: str | None, sheet: str | int | None) -> list[Chain]:
    if is_coda_chain(start := _start(file)):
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
