"""Data as named arrays, which is how a BUGS model takes them."""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from priorly.errors import DataError
from priorly.numerics.arrays import Floats
from priorly.tables.arrays.limits import MAX_BYTES, MAX_CELLS, MAX_NESTING, too_many_cells
from priorly.tables.fed import FedFile
from priorly.tables.labels import is_number, with_nan
from priorly.tables.reading import Reading, as_paths
from priorly.tables.text import decode, encoding_of
from priorly.wording import listing

_COMMENTS = r"\ufeff?(?:\s|#[^\n]*)*+"
_AS_IN_S = re.compile(_COMMENTS + r"""(list\s*\(|[\w.]+\s*\[\s*[,\]]|([\w.]+|"[^"\n]+"|`[^`\n]+`)\s*(<-|=))""")
_AS_JSON = re.compile(r'\ufeff?\s*\{\s*("|\})')
_SAMPLE = 100_000


class Arrays(NamedTuple):
    """NaN stands for NA."""

    values: dict[str, Floats]
    notes: list[str]
    columns: set[str]
    """Those that came from a table."""
    files: list[FedFile]
    others: set[str]
    """The names that were not wanted."""


def read_arrays(data: object, wanted: Collection[str], reading: Reading, vectors: Collection[str] = ()) -> Arrays:
    """Those that are wanted, from a mapping, a data frame, or one or more files, whose tables count as one.

    The names of `vectors` find a table's columns in any letter case.
    """
    if reading.weights or reading.tables:
        raise DataError("A BUGS model takes neither weights nor named tables. Give each of its files after the model.")
    found = Arrays({}, [], set(), [], set())

    def is_wanted(name: object) -> bool:
        found.others.update([] if name in wanted else [str(name)])
        return name in wanted

    if isinstance(data, Mapping):
        _add(found, ((name, _array(name, own)) for name, own in data.items() if is_wanted(name)))
    elif paths := as_paths(data):
        if tables := [path for path in paths if not _add_file(found, path, is_wanted)]:
            _add(found, _columns(tables, wanted, vectors, reading, found))
    elif data is not None:
        _add(found, _columns(data, wanted, vectors, reading, found))
    return found


def _add(found: Arrays, arrays: Iterator[tuple[str, Floats]]) -> None:
    for name, array in arrays:
        if name in found.values:
            raise DataError(f"The data give {name} twice. Keep one; initial values are not needed.")
        if np.isinf(array).any():
            raise DataError(f"{name} holds a number that is infinite. Give a finite one, or NA.")
        found.values[name] = array
        if sum(own.size for own in found.values.values()) > MAX_CELLS:
            raise too_many_cells(name)


def _add_file(found: Arrays, path: str, is_wanted: Callable[[str], bool]) -> bool:
    """Unless it is a table, or cannot be opened, which the reader of tables explains."""
    start = ""
    with suppress(OSError, ValueError), Path(path).expanduser().open("rb") as file:
        sample = file.read(_SAMPLE)
        sample = sample if len(sample) < _SAMPLE else sample[: (sample.rfind(b",") // 4 * 4) or None]
        start = sample.decode(encoding_of(sample), "replace")
    if path.lower().endswith((".csv", ".tsv")) or not ((is_json := _AS_JSON.match(start)) or _AS_IN_S.match(start)):
        return False
    if (own := Path(path).expanduser()).stat().st_size > MAX_BYTES:
        raise DataError(f"{path} has over {MAX_BYTES:,} bytes. Give long vectors as the columns of a table.")
    if (text := decode(content := own.read_bytes())) is None:
        raise DataError(f"{path} is not text throughout. Save it as UTF-8.")
    found.files.append(FedFile(own.name, len(content), hashlib.sha256(content).hexdigest(), None))
    if not is_json:
        from priorly.tables.arrays.s_format import arrays_in

        _add(found, arrays_in(text, path, is_wanted))
        return True
    try:
        pairs = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data":  # One record in each line.
            found.files.pop()
            return False
        cause = f"it is nested more than {MAX_NESTING} deep" if isinstance(error, RecursionError) else error
        raise DataError(f"{path} cannot be read as JSON: {cause}.") from None
    _add(found, ((name, _array(name, value)) for name, value in pairs if is_wanted(name)))
    return True


def _array(name: str, value: object) -> Floats:
    """None, a masked cell and the text NA are missing."""
    try:
        if hasattr(value, "isna") and hasattr(value, "to_numpy"):
            value = value.to_numpy(dtype=float, na_value=np.nan)
        array = np.ma.filled(value.astype(float), np.nan) if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
        if array.dtype.kind in "OU":
            array = np.where(array == "NA", np.nan, array.astype(object))
        if array.dtype.kind in "biufO" and array.ndim <= MAX_NESTING:
            return array.astype(float)
    except (TypeError, ValueError, OverflowError):
        pass
    raise DataError(
        f"{name} must be a number, or an array of numbers whose rows are equally long. Fill short rows with NA, and "
        "number any labels from 1."
    )


def _columns(
    data: object, wanted: Collection[str], vectors: Collection[str], reading: Reading, found: Arrays
) -> Iterator[tuple[str, Floats]]:
    """A column of labels is numbered from 1 in their order, as a factor is in R."""
    table = reading.open(data, wanted)
    assert table is not None
    found.files.extend(map(FedFile.by_bytes, table.files()))
    by_case = {name.strip().casefold(): name for name in table.names}
    exact = set(table.names).intersection(wanted)
    names = {name: name for name in sorted(exact)}
    for name in sorted(set(vectors) - exact):
        if (column := by_case.get(name.casefold())) and column not in names.values():
            names[name] = column
            found.notes.append(f"{name} is the table's column {column}.")
    found.others.update(set(table.names) - set(names.values()))
    texts = [own for own in names.values() if (cells := table.sample(own)) and not any(map(is_number, cells))]
    columns = table.read([own for own in names.values() if own not in texts], texts)
    for name, column in names.items():
        found.columns.add(name)
        if column in texts:
            codes, levels = columns.labels[column].settled(column, reading.case)
            found.notes.append(f"The labels of {name} count from 1, in this order: {listing(levels)}.")
            yield name, with_nan(codes) + 1
        else:
            yield name, columns.numbers[column]
