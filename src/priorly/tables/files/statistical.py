"""The files of SPSS, Stata and SAS, in which a column may have a label for each of its codes."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorly.errors import DataError
from priorly.progress import Stage
from priorly.tables.cells import as_array, as_printed, distinct_texts, spell
from priorly.tables.files.content import Content
from priorly.tables.files.part import Batch, Part, Selection, Spelt
from priorly.tables.table import no_rows


class Statistical(Part):
    """Typed columns, of which those in use are held in memory. Missing values of every kind are missing cells."""

    def __init__(self, content: Content, program: str, form: str) -> None:
        """`form` is pyreadstat's name for the kind of file."""
        super().__init__(content)
        self._program, self._form = program, form
        _, about = self._read(form, content.path, metadataonly=True)
        self.names, self.rows = about.column_names, about.number_rows or None

    def batches(self, wanted: Selection, progress: Stage) -> Iterator[Batch]:
        numbers, labels, _ = wanted
        names = [self.names[at] for at in (*numbers, *labels)]
        found, about = self._read(self._form, self.content.path, usecols=list(set(names)))
        if not len(found[names[0]]):
            raise no_rows()
        values = {name: _values(found[name], about.readstat_variable_types[name] == "float") for name in names}
        meanings = self._labels(about) if labels else {}
        yield Batch(
            [values[name] for name in names[: len(numbers)]],
            [_labelled(values[name], meanings.get(name, {})) for name in names[len(numbers) :]],
        )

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


def _values(cells: Sequence[Any], single: bool) -> NDArray[Any]:
    """A number in single precision is the decimal that it prints as."""
    values = as_array(cells)
    if single and all(own is None or isinstance(own, float) for own in values.tolist()):
        return as_printed(values.astype(np.float32))
    return values


def _labelled(values: NDArray[Any], labels: Mapping[Any, str]) -> Spelt:
    """A code with no label is its own, and two codes with one label stay two levels."""
    texts, codes = distinct_texts(values)
    shown = dict(zip(texts, texts, strict=True))
    shown |= {spell(code): spell(label) or spell(code) for code, label in labels.items()}
    uses = Counter(shown.values())
    return [shown[code] if uses[shown[code]] == 1 else f"{shown[code]} ({code})" for code in texts], codes
