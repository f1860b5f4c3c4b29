"""Text, paths, columns and rows in DuckDB's SQL."""

import glob
import re
from collections.abc import Sequence
from typing import NamedTuple

TEXT = "VARCHAR"


class Relation(NamedTuple):
    """The rows of one file, with an expression and its type for each column asked for."""

    source: str
    """What follows FROM. It has the column `file_row_number`, from 0."""
    length: int
    columns: Sequence[str]
    types: Sequence[str]


def literal(text: str) -> str:
    """Bound parameters would do, but make DuckDB import pandas."""
    return "'" + text.replace("'", "''") + "'"


def file_list(paths: Sequence[str]) -> str:
    """For a function that would take each path for a pattern."""
    return f"[{', '.join(literal(glob.escape(path)) for path in paths)}]"


def is_numeric(kind: str) -> bool:
    whole = "U?(?:TINY|SMALL|BIG|HUGE)INT|U?INTEGER"
    return re.fullmatch(rf"BOOLEAN|FLOAT|DOUBLE|DECIMAL\([0-9, ]*\)|{whole}", kind) is not None


def spelling(column: str, kind: str) -> str:
    """A column of any type as the text that a clean file would hold."""
    if kind == "BOOLEAN":
        return f"{column}::INTEGER::VARCHAR"
    if kind in ("FLOAT", "DOUBLE"):
        return f"regexp_replace(({column} + 0)::VARCHAR, '[.]0$|^-?nan$', '')"
    if kind == "TIMESTAMP WITH TIME ZONE":
        return spelling(f"make_timestamp(epoch_us({column}))", "TIMESTAMP")
    if kind.startswith("DECIMAL"):
        return f"regexp_replace({column}::VARCHAR, '[.]0*$|([.][0-9]*[1-9])0+$', '\\1')"
    if re.fullmatch("TIMESTAMP(_[MN]?S)?", kind):
        return f"regexp_replace({column}::VARCHAR, ' 00:00:00$', '')"
    if kind == "BLOB":
        return f"coalesce(try(decode({column})), {column}::VARCHAR)"
    return column if kind == TEXT else f"{column}::VARCHAR"


def union(files: Sequence[Relation], numbers: int) -> str:
    """All rows, in the columns v0, v1 and so on, and `row` from 1. The first `numbers` columns are numbers.

    A column keeps a plain type that it has in every file. Otherwise numbers are doubles, and labels text.
    """
    kinds = [set(types) for types in zip(*(file.types for file in files), strict=True)]
    kept = [len(types) == 1 and all(map(_is_plain, types)) for types in kinds]
    selects, first = [], 1
    for file in files:
        values = [
            column if kept[at] else f"{column}::DOUBLE" if at < numbers else spelling(column, kind)
            for at, (column, kind) in enumerate(zip(file.columns, file.types, strict=True))
        ]
        named = ", ".join(f"{value} AS v{at}" for at, value in enumerate(values))
        selects.append(f'SELECT {named}, file_row_number + {first} AS "row" FROM {file.source}')
        first += file.length
    return " UNION ALL ".join(selects)


def _is_plain(kind: str) -> bool:
    """Whether values of this type reach Python whole, with no further library."""
    return is_numeric(kind) or kind in (TEXT, "DATE", "TIMESTAMP")
