"""The files of SPSS, Stata and SAS, in which a column may have a label for each of its codes."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from priorly.errors import DataError
from priorly.progress import Stage
from priorly.tables.cells import spell
from priorly.tables.files.casts import MIXED
from priorly.tables.files.content import Content
from priorly.tables.files.delimited import text_source
from priorly.tables.files.part import Cells, Part
from priorly.tables.files.records import stored_cell
from priorly.tables.files.workspace import Workspace


class Statistical(Part):
    """Typed columns, of which those in use are held in memory. Missing values of every kind are missing cells."""

    def __init__(self, content: Content, program: str, form: str, decimal: str | None) -> None:
        """`form` is pyreadstat's name for the kind of file."""
        super().__init__(content, decimal)
        self._program, self._form = program, form
        _, about = self._read(form, content.path, metadataonly=True)
        self.names, self.rows = about.column_names, about.number_rows or None

    def labelled(self, position: int) -> int:
        return position + len(self.names)

    def cells(self, positions: Sequence[int], workspace: Workspace, progress: Stage) -> Cells:
        names = [self.names[at % len(self.names)] for at in positions]
        found, about = self._read(self._form, self.content.path, usecols=list(set(names)))
        if not len(found[names[0]]):
            raise DataError("The file has names for its columns, but no rows.")
        labels = self._labels(about) if max(positions) >= len(self.names) else {}
        columns = []
        for name, at in zip(names, positions, strict=True):
            own = labels.get(name, {}) if at >= len(self.names) else {}
            columns.append(_texts(found[name], own, about.readstat_variable_types[name] == "float"))
        lines = ("\t".join(row) + "\n" for row in zip(*columns, strict=True))
        copies = workspace.save_in_pieces(iter(lambda: "".join(islice(lines, 1000)).encode(), b""))
        source, width = text_source(copies, len(names), "\t", '"'), len(names)
        return Cells(source, [f"c{index}" for index in range(width)], [MIXED] * width, self.marks, copies=copies)

    def _labels(self, about: Any) -> Mapping[str, Mapping[Any, str]]:
        """By column and code. SAS keeps them in a catalogue, which is looked for beside the file."""
        if self._form == "sas7bdat" and about.variable_to_label:
            stems = os.path.splitext(self.content.path)[0], os.path.join(os.path.dirname(self.content.path), "formats")
            for path in filter(os.path.isfile, (f"{stem}.sas7bcat" for stem in stems)):
                formats = self._read("sas7bcat", path)[1].value_labels
                return {name: formats.get(own, {}) for name, own in about.variable_to_label.items()}
        return dict(about.variable_value_labels)

    def _read(self, form: str, path: str, **options: Any) -> tuple[Any, Any]:
        try:
            import pyreadstat
        except ImportError:
            raise DataError(
                f"{self.content.name} is a file of {self._program}, which needs pyreadstat. Install it, or priorly's "
                "extra [labelled]; or save the table as CSV."
            ) from None
        try:
            columns, about = getattr(pyreadstat, f"read_{form}")(path, output_format="dict", **options)
        except Exception as error:  # Its errors differ by version, and share no class.
            name = self.content.name if path == self.content.path else path
            raise DataError(
                f"{name} cannot be read as a file of {self._program} ({error}). Save it again, or as CSV."
            ) from None
        return columns, about


def _texts(values: Sequence[Any], labels: Mapping[Any, str], single: bool) -> Iterator[str]:
    """A column's cells. A number in single precision is the decimal that it prints as."""
    distinct = {value for value in values if value is not None and value == value}
    plain = {own: float(str(np.float32(own))) if single and isinstance(own, float) else own for own in distinct}
    if labels:
        shown = {code: spell(labels.get(code, "")) or spell(plain.get(code, code)) for code in {*distinct, *labels}}
        uses = Counter(shown.values())  # two codes with one label stay two levels
        plain = {code: text if uses[text] == 1 else f"{text} ({spell(code)})" for code, text in shown.items()}
    cells = {value: stored_cell(cell) or '""' for value, cell in plain.items()}
    return (cells.get(value, '""') for value in values)
