"""The rows that Qualtrics writes beneath a header: the wording of each question, then (in text only) its ImportId."""

import re
from collections.abc import Sequence

from priorly.tables.files.records import Record

_WORDINGS = {
    ("StartDate", "Start Date"),
    ("EndDate", "End Date"),
    ("Status", "Response Type"),
    ("IPAddress", "IP Address"),
    ("Progress", "Progress"),
    ("Duration (in seconds)", "Duration (in seconds)"),
    ("Finished", "Finished"),
    ("RecordedDate", "Recorded Date"),
    ("ResponseId", "Response ID"),
    ("UserLanguage", "User Language"),
    ("V1", "ResponseID"),
}
"""Of the columns that every export has."""


def extra_headers(header: Record, below: Sequence[Record]) -> int:
    """How many of the two records beneath a header are more of it."""
    if not below or _is_import_ids(header):
        return 0
    if _is_import_ids(below[0]):
        return 1
    if len(below[0].cells) != len(header.cells) or header.has_number:
        return 0
    return 2 if _is_import_ids(below[-1]) else int(_is_wording(header, below[0]))


def _is_import_ids(row: Record) -> bool:
    return any(re.match(r"""\{ *["']ImportId["'] *:""", cell) for cell in row.cells)


def _is_wording(header: Record, row: Record) -> bool:
    """By a standard column; or where those were deleted, by questions beneath names such as Q1 and Q2_3."""
    pairs = set(zip(header.cells, row.cells, strict=True))
    if pairs & _WORDINGS:
        return True
    worded = [(name, cell) for name, cell in pairs if name != cell]  # embedded data is worded as it is named
    return any("?" in cell for _, cell in worded) and all(
        re.match("Q[0-9]", name) and len(cell.split()) > 1 for name, cell in worded
    )
