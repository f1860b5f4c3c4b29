"""Telling the kinds of file apart, by their content."""

import re

from priorly.errors import DataError
from priorly.progress import Stage
from priorly.tables.files.content import FORMATS, Content
from priorly.tables.files.delimited import Delimited
from priorly.tables.files.part import Options, Part
from priorly.tables.files.workspace import Workspace

_SPREADSHEET = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1\x15"
_STATISTICAL = {
    ("SPSS", "sav"): rb"\$FL[23]@\(#\)",
    ("SPSS", "por"): rb"(?s).{40}ASCII SPSS PORT FILE",
    ("Stata", "dta"): rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    ("SAS", "sas7bdat"): rb"\x00{12}\xc2\xea\x81\x60",
    ("SAS", "xport"): rb"HEADER RECORD\*{7}LIB",
}
"""How the files of each program begin, by pyreadstat's name for their kind."""
_JSON = r'(?:\s|(?:```|//|#).*\n)*+(\[\s*)?\{\s*(?:\}|"(?:[^"\\\n]|\\.)*"\s*:)'
_FOREIGN = r"(?i)\s*(?:<(?:\?xml|!doctype|html|table)\b|%PDF-)"


def is_delimited(content: bytes, text: str) -> bool:
    """Whether a file with these bytes, which decode to this text, would be read as lines of cells."""
    return not (_is_binary(content) or re.match(_FOREIGN, text) or re.match(_JSON, text))


def _is_binary(start: bytes) -> bool:
    return start.startswith((*_SPREADSHEET, _PARQUET)) or any(re.match(sign, start) for sign in _STATISTICAL.values())


def open_part(content: Content, options: Options, workspace: Workspace, progress: Stage) -> Part:
    if content.compressed and _is_binary(content.start):
        raise DataError(f"{content.name} is gzip, which is read only if it holds text or JSON. Decompress it first.")
    if content.start.startswith(_SPREADSHEET):
        from priorly.tables.files.sheets import open_sheet

        return open_sheet(content, options)
    if options.sheet is not None:
        raise DataError(f"{content.name} is not a spreadsheet, so it has no sheets. Leave out `--sheet`.")
    for (program, form), sign in _STATISTICAL.items():
        if re.match(sign, content.start):
            from priorly.tables.files.statistical import Statistical

            return Statistical(content, program, form)
    if content.start.startswith(_PARQUET):
        from priorly.tables.files.parquet import Parquet

        return Parquet(content)
    start = next(content.text(), "")
    if re.match(_FOREIGN, start):
        raise DataError(f"{content.name} is HTML, XML or PDF. {FORMATS}")
    if match := re.match(_JSON, start):
        from priorly.tables.files.json_lines import JsonLines

        return JsonLines(content, bool(match[1]), workspace, progress)
    return Delimited(content, options)
