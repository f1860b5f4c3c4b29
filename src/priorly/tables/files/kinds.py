"""Telling the kinds of file apart, by their content."""

import re
from collections.abc import Collection

from priorly.errors import DataError
from priorly.progress import Stage
from priorly.tables.files.content import FORMATS, Content
from priorly.tables.files.delimited import Delimited
from priorly.tables.files.part import Part
from priorly.tables.files.workspace import Workspace

_SPREADSHEET = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1\x15"
_JSON = r'\s*(\[\s*)?\{\s*(?:\}|"(?:[^"\\\n]|\\.)*"\s*:)'
_FOREIGN = r"(?i)\s*(?:<(?:\?xml|!doctype|html|table)\b|%PDF-)"


def is_delimited(content: bytes, text: str) -> bool:
    """Whether a file with these bytes, which decode to this text, would be read as lines of cells."""
    return not (content.startswith((*_SPREADSHEET, _PARQUET)) or re.match(_FOREIGN, text) or re.match(_JSON, text))


def open_part(
    content: Content,
    wanted: Collection[str],
    decimal: str | None,
    sheet: str | int | None,
    lone: str | None,
    workspace: Workspace,
    progress: Stage,
) -> Part:
    if content.compressed and content.start.startswith((*_SPREADSHEET, _PARQUET)):
        raise DataError(f"{content.name} is a spreadsheet or a Parquet file inside gzip. Decompress it first.")
    if content.start.startswith(_SPREADSHEET):
        from priorly.tables.files.sheets import open_sheet

        return open_sheet(content, sheet, wanted, decimal, lone)
    if sheet is not None:
        raise DataError(f"{content.name} is not a spreadsheet, so it has no sheets. Leave out `--sheet`.")
    if content.start.startswith(_PARQUET):
        from priorly.tables.files.parquet import Parquet

        return Parquet(content, decimal, workspace)
    start = next(content.text(), "")
    if re.match(_FOREIGN, start):
        raise DataError(f"{content.name} is HTML, XML or PDF. {FORMATS}")
    if match := re.match(_JSON, start):
        from priorly.tables.files.json_lines import JsonLines

        return JsonLines(content, bool(match[1]), decimal, workspace, progress)
    return Delimited(content, wanted, decimal, lone)
