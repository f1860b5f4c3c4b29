"""The files that a fit has been fed, so that no row is counted twice."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from priorly.errors import DataError
from priorly.tables.data import Data
from priorly.tables.fingerprints import Fingerprint, HashedRows, Hashes, hash_labels, hash_numbers, hash_rows
from priorly.tables.table import Columns, Table, TableFile

_ENDS = 100_000
"""Of a table that is too large to be read, this many rows at each end are searched."""
_MOST_OTHER_CELLS = 200_000
"""In a file with more cells than this, the columns that the model does not use are left unread."""
_TINY_BYTES = 6_000
_MOST_BYTES = 64_000_000
_TELLING_BYTES = 256
"""Under another name, a shorter file may be repeated by chance."""


class Use(NamedTuple):
    """The columns that a model reads, in its own order and letter case."""

    numbers: Sequence[str]
    labels: Sequence[str]
    observed: Sequence[str]


class FedFile:
    """The SHA-256 is of its bytes. Its rows have no fingerprint if they were gone before one was called for."""

    def __init__(self, name: str, size: int, sha256: str, fingerprint: Fingerprint | None) -> None:
        self.name, self.size, self.sha256, self._fingerprint = name, size, sha256, fingerprint

    @property
    def fingerprint(self) -> Fingerprint | None:
        return self._fingerprint

    def __reduce__(self) -> tuple[Any, ...]:
        return FedFile, (self.name, self.size, self.sha256, self.fingerprint)


class OpenFile(FedFile):
    """A file of a table at hand. Most fits are never saved or updated, so its rows are hashed only on demand."""

    def __init__(self, file: TableFile, use: Use, held: Data | None) -> None:
        """`held` has its rows, if they are in memory and are all of the table."""
        super().__init__(os.path.basename(file.path), _size(file.path), file.digest(), None)
        self.path, self._file, self._use, self._held = file.path, file, use, held
        if self.size <= _TINY_BYTES and len(file.table.names) > len({*use.numbers, *use.labels}):
            _ = self.rows  # So few rows are told apart by their other columns, which an overwriting would take away.

    @cached_property
    def fingerprint(self) -> Fingerprint | None:
        return self.rows and Fingerprint.of(self.rows)

    @cached_property
    def rows(self) -> HashedRows | None:
        table, unchanged = self._file.table, False
        spellings = {name.strip().casefold(): name for name in table.names}
        numbers, labels, observed = (
            [name if name in table.names else spellings[name.strip().casefold()] for name in names]
            for names in self._use
        )
        with suppress(DataError):
            unchanged = self._file.digest() == self.sha256
        if not (self._held or unchanged):
            return None
        if held := self._held:
            held.fetch(self._use.numbers, self._use.labels)
            values = dict(zip(numbers, map(held.numbers, self._use.numbers), strict=True))
            columns, whole = Columns(values, {name: held.labels((name,)) for name in labels}), True
        else:
            columns, whole = _read_ends(table, numbers, labels)
        used = [(name, hash_numbers(columns.numbers[name])) for name in numbers]
        used += [(name, hash_labels(columns.labels[name])) for name in labels]
        size, others = len(used[0][1]), [name for name in table.names if name not in (*numbers, *labels)]
        few = unchanged and whole and size * len(others) <= _MOST_OTHER_CELLS
        return HashedRows(
            hash_rows([own for _, own in used], size),
            hash_rows([own for name, own in used if name in observed], size),
            _other_columns(table, others, size) if few else {},
            any((columns.numbers[name] % 1 > 0).any() for name in numbers if name in observed),
        )


def _other_columns(table: Table, names: Sequence[str], size: int) -> dict[str, Hashes]:
    try:
        columns = table.read([], [name for name in names if names.count(name) == 1]).labels
    except DataError:
        return {}  # The fit does not need them, so their faults are no reason to refuse it.
    return {name.casefold(): hash_rows([hash_labels(labels)], size) for name, labels in columns.items()}


def _read_ends(table: Table, numbers: Sequence[str], labels: Sequence[str]) -> tuple[Columns, bool]:
    """The rows that are searched, and whether the table was small enough to be read."""
    if (scan := table.scan(numbers, labels)) is None or scan.row is None:
        return table.read(numbers, labels), True
    import narwhals as nw

    from priorly.tables.frames import collect
    from priorly.tables.mappings import read_arrays
    from priorly.tables.summed.query import doubles

    size, row = int(collect(scan.frame.select(size=nw.len()))["size"][0]), nw.col(scan.row)
    found = collect(scan.frame.filter((row <= _ENDS) | (row > size - _ENDS)).sort(scan.row))
    values = {name: doubles(found[own]) for name, own in scan.numbers.items()}
    texts = {name: found[own] for name, own in scan.labels.items()}
    return Columns(values, read_arrays(texts, [], labels, None).labels), False


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def refuse_repeats(files: Sequence[OpenFile], earlier: Sequence[FedFile]) -> None:
    """Refuse a file that was fed before, as it was or with rows added since."""
    again = "If they really are new observations, add --again (again=True in Python)."
    for new, old in ((new, old) for new in files for old in earlier):
        same_name = Path(new.name.removesuffix(".gz")).stem == Path(old.name.removesuffix(".gz")).stem
        if new.sha256 == old.sha256:
            raise DataError(
                f"The fit already holds the rows of {new.path}, from {old.name}, and would count them twice. {again}"
            )
        if old.fingerprint and new.rows:
            repeats: bool | None = old.fingerprint.is_in(new.rows, same_name)
        else:
            repeats = (same_name or old.size >= _TELLING_BYTES) and _has_bytes(new, old)
        if repeats or (repeats is None and same_name):
            raise DataError(
                f"{new.path} {'has' if repeats else 'may have'} rows that the fit already holds from {old.name}, and "
                f"would count them twice. Give a file with only the new rows, or fit this one afresh. {again}"
            )


def _has_bytes(new: OpenFile, old: FedFile) -> bool | None:
    """For an old file that is known only by its bytes: whether the new one has them. None if bytes cannot tell."""
    if not new.size or not old.size:
        return False
    with open(new.path, "rb") as file:
        content = file.read(min(new.size, _MOST_BYTES))
        if new.size > _MOST_BYTES:
            running = hashlib.sha256(content[: old.size])
            while (left := old.size - file.tell()) > 0 and (block := file.read(min(left, 1 << 20))):
                running.update(block)
            return running.hexdigest() == old.sha256 or None
    if any(hashlib.sha256(part).hexdigest() == old.sha256 for part in _earlier_states(content, old.size)):
        return True
    same_kind = Path(new.name).suffix == Path(old.name).suffix
    return False if same_kind and b"\0" not in content else None


def _earlier_states(content: bytes, size: int) -> Iterator[bytes]:
    """What a text may have been at this size, with either line end, before rows were added at one of its ends."""
    yield content[:size]
    lines = content.removeprefix(b"\xef\xbb\xbf").splitlines()
    for end in (b"\n", b"\r\n"):
        for text in (mark + end.join(lines) for mark in (b"", b"\xef\xbb\xbf")):
            header = text[: text.find(end) + len(end)]
            yield (text + end)[:size]
            yield from (header + whole[len(header) - size :] for whole in (text, text + end))
