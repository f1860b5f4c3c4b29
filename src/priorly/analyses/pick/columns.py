"""Which line of a roster is its header, and which columns hold the names and the counts."""

from collections.abc import Sequence
from typing import NamedTuple

from priorly.binding.roles import Header
from priorly.errors import DataError
from priorly.tables.files.header import Layout, find_layout
from priorly.tables.files.records import BLANKS, SINGLE, Record
from priorly.tables.table import position
from priorly.wording import listing, nearest

NAMES = ("name", "names", "full name", "participant", "participants", "student", "students", "member", "members")
COUNTS = ("count", "counts")


class Wanted(NamedTuple):
    """The columns that the user named."""

    names: Sequence[str] = ()
    counts: str | None = None


class Columns(NamedTuple):
    layout: Layout
    names: list[int]
    counts: int | None
    bare: bool = False
    """Whether the file is a list of names with no header."""


def find_columns(text: str, wanted: Wanted) -> Columns:
    names, counts = wanted.names or NAMES, [wanted.counts] if wanted.counts else COUNTS
    layout = find_layout(text, [*names, *counts], None, None, None)
    if not layout.punctuated and not (layout.separator == BLANKS and _among(layout, counts) and _among(layout, names)):
        layout = find_layout(text, [*names, *counts], None, None, None if _is_padded(layout) else SINGLE)
    cells = layout.header.cells
    count = _named(cells, wanted.counts) if wanted.counts else _only(cells, _among(layout, COUNTS), "counts", "--count")
    if wanted.names:
        found = [_named(cells, name) for name in wanted.names]
        if count in found:
            raise DataError("One column cannot hold both the names and the counts. Check --name and --count.")
        return Columns(layout, found, count)
    others = [at for at, cell in enumerate(cells) if cell and at != count]
    known = [at for at in _among(layout, NAMES) if at != count]
    if not known and count is None and len(others) == 1:
        return Columns(Layout(Record([""] * layout.width, 0, 0), layout.separator, []), others, None, bare=True)
    name = _only(cells, known or others, "names", "--name")
    if name is None:
        raise DataError("The roster has no column of names. Add one, headed `name`.")
    return Columns(layout, [name], count)


def _is_padded(layout: Layout) -> bool:
    """Whether empty cells stand beside the one column, as a spreadsheet leaves them."""
    return layout.separator != BLANKS and layout.width > 1


def _among(layout: Layout, words: Sequence[str]) -> list[int]:
    folded = {word.strip().casefold() for word in words}
    return [at for at, cell in enumerate(layout.header.cells) if cell.casefold() in folded]


def _only(cells: list[str], found: list[int], subject: str, option: str) -> int | None:
    if len(found) > 1:
        raise DataError(
            f"The {subject} could be in any of the columns {listing([f'`{cells[at]}`' for at in found])}. "
            f"Say which with {option} COLUMN, or if those are not headings, add a first line of headings."
        )
    return found[0] if found else None


def _named(cells: list[str], name: str) -> int:
    if not (found := Header(cells).find(name, None)):
        raise DataError(f"The roster has no column `{name}`.{nearest(name, cells)} It has {listing(cells)}.")
    return position(cells, found)
