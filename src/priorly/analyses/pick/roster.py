"""A roster's participants, and its bytes with one count raised and nothing else touched."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, repeat
from typing import NamedTuple

from priorly.analyses.pick.columns import Wanted, find_columns
from priorly.errors import DataError
from priorly.tables.files.body import is_row, plain_rows, plain_separator
from priorly.tables.files.kinds import is_delimited
from priorly.tables.files.records import SINGLE, Record, cell_spans, record_at
from priorly.tables.files.totals import without_option, without_totals
from priorly.tables.numerals import MARKS, MISSING, excerpt, is_numeral, read_cell
from priorly.tables.text import decode, encoding_of

_COUNT = re.compile(r"\+?([0-9]{1,15})([.,]0{1,2})?")
_BOM = "\ufeff"


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


class Roster:
    def __init__(self, content: bytes, wanted: Wanted) -> None:
        text = decode(content)
        if text is None or not is_delimited(content, text):
            raise DataError(
                "The roster is not plain delimited text, so it cannot be rewritten without loss. Save it as CSV."
            )
        if not text.strip():
            raise DataError("The roster is empty. Write one name on each line.")
        self._content, self._wanted, self._text = content, wanted, text.removesuffix("\n") + "\n"
        self.columns = find_columns(self._text, wanted)
        self._rows = list(self._records())
        self.counts: dict[str, int] = {}
        seen: dict[str, Record] = {}
        for row in self._rows:
            name = self._name(row)
            if (first := seen.setdefault(unicodedata.normalize("NFC", name).casefold(), row)) is not row:
                raise self._refusal(
                    row,
                    f"repeats the name on line {self._line(first)}. "
                    "Tell them apart, or give --name twice to join two columns.",
                )
            self.counts[name] = self._count(row)

    def _records(self) -> Iterator[Record]:
        layout, text = self.columns.layout, self._text
        start, before, checked = layout.header.end, layout.header, [text[: layout.header.end]]
        while start < len(text):
            row = record_at(text, start, layout.separator)
            short = row.start == before.end and self._lacks_only_count(row)
            checked.append(text[start : row.end - 1] + f"{layout.separator}1" * short + "\n")
            if short or is_row(text, row, layout, 0):
                if self.columns.bare and before.end and text[before.end : row.start].isspace():
                    raise self._refusal(
                        before, "is set apart, and could be a title. Put a line `name` above the first name."
                    )
                yield (before := row)
            start = row.end
        try:  # It refuses what every table's reader refuses.
            list(
                without_totals(
                    lambda: plain_rows(iter(["".join(checked)]), layout), plain_separator(layout), MARKS, None
                )
            )
        except DataError as error:
            raise DataError(without_option(error.message)) from None

    def _lacks_only_count(self, row: Record) -> bool:
        """As when a name is typed at the end of the list."""
        last = len(row.cells) == self.columns.counts == self.columns.layout.width - 1
        return last and row.filled > 0 and not row.cells[0].startswith(("#", "```"))

    def _name(self, row: Record) -> str:
        if name := " ".join(" ".join(_cell(row, at) for at in self.columns.names).split()):
            return name
        raise self._refusal(row, "has no name. Give it one, or delete the line.")

    def _count(self, row: Record) -> int:
        cell = _cell(row, self.columns.counts)
        if cell in MISSING:
            return 1
        readings = {read_cell(cell, mark) for mark in MARKS if is_numeral(cell, mark)}
        if len(readings) == 1 and 1 <= (count := readings.pop()) < 1e15 and count.is_integer():
            return int(count)
        raise self._refusal(
            row, f"has the count {excerpt(cell)}. Write a whole number from 1, or leave the cell empty."
        )

    def _line(self, row: Record) -> int:
        return self._text.count("\n", 0, row.start) + 1

    def _refusal(self, row: Record, problem: str) -> DataError:
        return DataError(
            f"Line {self._line(row)} of the roster, `{excerpt(self._text[row.start : row.end])}`, {problem}"
        )

    def raised(self, name: str) -> bytes:
        """The file with this participant's count one higher. It is read back, to be sure that it says so."""
        counts = {**self.counts, name: self.counts[name] + 1}
        if self.columns.counts is None:
            edits = list(self._new_column(counts))
        else:
            edits = [self._new_count(self._rows[list(counts).index(name)], self.columns.counts, counts[name])]
        content = self._encoded(edits)
        if Roster(content, self._wanted).counts != counts:
            raise DataError("The roster's layout would not survive a new count. Save it as CSV, headed name,count.")
        return content

    def _new_count(self, row: Record, column: int, count: int) -> _Edit:
        if column == len(row.cells):
            return _Edit(row.end - 1, row.end - 1, f"{self.columns.layout.separator}{count}")
        start, end = cell_spans(self._text, row, self.columns.layout.separator)[column]
        if match := _COUNT.fullmatch(self._text, start, end):
            return _Edit(*match.span(1), str(count).zfill(len(match[1])))
        return _Edit(start, end, str(count))

    def _new_column(self, counts: dict[str, int]) -> Iterator[_Edit]:
        header, separator = self.columns.layout.header, self.columns.layout.separator
        if separator == SINGLE:
            body = self._text[header.start :]
            separator = next((mark for mark in ",;\t|" if mark not in body), ",")
        width = max(len(row.cells) for row in [header, *self._rows])
        cells = list(zip(self._rows, map(str, counts.values()), strict=True))
        if self.columns.bare:
            headings = ["name" * (at in self.columns.names) for at in range(width)]
            yield _Edit(self._rows[0].start, self._rows[0].start, separator.join([*headings, "count\n"]))
        else:
            cells.insert(0, (header, "count"))
        for row, cell in cells:
            yield _Edit(row.end - 1, row.end - 1, separator * (1 + width - len(row.cells)) + cell)

    def _encoded(self, edits: list[_Edit]) -> bytes:
        """The edited text, with each line's own ending, and the file's BOM and encoding."""
        if (codec := encoding_of(self._content)) in ("utf_16", "utf_32"):  # which would write this machine's order
            codec += "_le" if self._content.startswith(codecs.BOM_LE) else "_be"
        original = self._content.decode(codec)
        own = re.findall("\r\n?|\n", original)
        endings = chain(own, repeat(""))
        pieces, done = [_BOM * original.startswith(_BOM)], 0
        for start, end, text in [*edits, _Edit(len(self._text), 0, "")]:
            pieces.append(re.sub("\n", lambda _: next(endings), self._text[done:start]))
            pieces.append(text.replace("\n", own[0] if own else "\n"))
            done = end
        return "".join(pieces).encode(codec)


def _cell(row: Record, column: int | None) -> str:
    return row.cells[column] if column is not None and column < len(row.cells) else ""
