"""A sheet of a spreadsheet, read as the delimited text that it would be saved as."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from priorly.errors import DataError
from priorly.progress import Stage
from priorly.tables.cells import spell
from priorly.tables.files.content import FORMATS, MAX_UNPACKED, Content
from priorly.tables.files.delimited import Delimited
from priorly.tables.files.part import Batch, Options, Selection
from priorly.tables.files.records import quoted
from priorly.tables.marks import Cells
from priorly.tables.numerals import STORED


class Sheet(Delimited):
    """The cells of one sheet, which are held in memory."""

    separator = "\t"

    def __init__(self, content: Content, sheet: CalamineSheet, options: Options) -> None:
        self._sheet, self.rows = sheet, sheet.height
        super().__init__(content, options)

    def batches(self, wanted: Selection, progress: Stage) -> Iterator[Batch]:
        for batch in super().batches(wanted, progress):
            yield Batch(
                list(map(_unmarked, batch.numbers)),
                [([text.removeprefix(STORED) for text in texts], codes) for texts, codes in batch.labels],
            )

    def fingerprint(self) -> str:
        return self.content.digest(self._sheet.name)

    def _lines(self) -> Iterator[str]:
        if not self._sheet.height:
            return
        rows = self._values()
        while lines := "".join(map(_line, islice(rows, 1000))):
            yield lines

    def _values(self) -> Iterator[Sequence[object]]:
        number = 0
        try:
            for row in self._sheet.iter_rows(preserve_errors=True):
                number += 1
                yield row
        except BaseException as error:
            # A panic in Rust is no Exception, and its class cannot be imported.
            if not isinstance(error, OverflowError) and type(error).__name__ != "PanicException":
                raise
            raise _DateOverflowError(
                f"Row {number + 1} of the sheet `{self._sheet.name}` has a number too large for its format as a date "
                "or a time, which shows as ####. Format it as a number, or correct it."
            ) from None


class _DateOverflowError(DataError):
    """It hides whether a sheet is the one that is meant."""


def open_sheet(content: Content, options: Options) -> Sheet:
    """The sheet chosen; or else the only one that holds anything, or that shows all the wanted names that any does."""
    with _workbook(content) as book:
        titles = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        chosen = titles if options.sheet is None else [_title(options.sheet, book.sheet_names, content)]
        sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in chosen]
    filled = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if len(filled) == 1:
        return Sheet(content, filled[0], options)
    names = {name.strip().casefold() for name in options.wanted}
    shown: dict[Sheet, set[str]] = {}
    for sheet in filled:
        try:
            table = Sheet(content, sheet, options._replace(lone=None))
            shown[table] = names.intersection(map(str.casefold, table.names))
        except DataError as error:
            if isinstance(error, _DateOverflowError):
                raise
    everything = set().union(*shown.values())
    best = [table for table, found in shown.items() if found and found == everything]
    if len(best) == 1:
        return best[0]
    raise DataError(
        f"{content.name} has the sheets {_listed(titles)}, and {'several show' if everything else 'none shows'} the "
        "model's names. Choose one with `--sheet` (`sheet=` in Python)."
    )


@contextmanager
def _workbook(content: Content) -> Iterator[CalamineWorkbook]:
    try:
        with open(content.path, "rb") as file:
            if content.start.startswith(b"PK"):
                with zipfile.ZipFile(file) as archive:
                    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                        raise DataError(f"{content.name} unpacks to more than {MAX_UNPACKED:,} bytes. {FORMATS}")
            file.seek(0)
            with CalamineWorkbook.from_filelike(file) as book:
                yield book
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise DataError(f"{content.name} cannot be read as a spreadsheet ({error}). {FORMATS}") from None


def _title(choice: str | int, titles: list[str], content: Content) -> str:
    """The sheet of this name, or failing that of this number."""
    by_name = {title.strip().casefold(): title for title in titles} if isinstance(choice, str) else {}
    by_number = {str(number): title for number, title in enumerate(titles, 1)}
    if title := (by_number | by_name).get(str(choice).strip().casefold()):
        return title
    raise DataError(f"{content.name} has no sheet `{choice}`. Give one of {_listed(titles)}, or its number from 1.")


def _listed(titles: Sequence[str]) -> str:
    return ", ".join(f"`{title}`" for title in titles)


def _line(row: Sequence[object]) -> str:
    first = row[0]
    if isinstance(first, str) and first.startswith("# ") and row.count("") == len(row) - 1:
        return " ".join(first.split()) + " \n"  # a comment
    return "\t".join(map(_cell, row)) + "\n"


def _cell(value: object) -> str:
    if isinstance(value, CellError):
        return value.value
    text = str(value).upper() if isinstance(value, bool) else spell(value).replace(STORED, " ")
    if isinstance(value, float | bool):
        return STORED + text if "." in text else text
    return text and quoted(text.replace("\r\n", "\n").replace("\r", "\n"))


def _unmarked(cells: Cells) -> Cells:
    return np.array([float(own[1:]) if str(own).startswith(STORED) else own for own in cells], dtype=object)
