"""The files that a fit has been fed, so that no row is counted twice."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

from priorly.errors import DataError
from priorly.tables.data import Data
from priorly.tables.fingerprints import Fingerprint, HashedRows, hash_labels, hash_numbers
from priorly.tables.labels import Labels, to_labels
from priorly.tables.table import Columns, Table, TableFile

_ENDS = 100_000
"""Of a table that is too large to be read, this many rows at each end are searched."""
_MOST_OTHER_CELLS = 200_000
"""In a file with more cells than this, the columns that the model does not use are left unread."""
_TINY_BYTES = 6_000
_MOST_BYTES = 64_000_000
_TELLING_BYTES = 256
"""Under another name, a shorter file may be repeated by chance."""
_FEW_FILES, _FEW_BYTES = 30, 1_000_000
"""Within both, it takes no time to read the files of a fit once more. An update reads them anyway."""
_AGAIN = "If they really are new observations, add --again (again=True in Python)."


class Use(NamedTuple):
    """The columns that a model reads, in its own order and letter case."""

    numbers: Sequence[str]
    labels: Sequence[str]
    observed: Sequence[str]


class FedFile:
    """The SHA-256 is of its bytes. Its rows have no fingerprint if they were gone before one was called for."""

    def __init__(self, name: str, size: int, sha256: str, fingerprint: Fingerprint | None) -> None:
        self.name, self.size, self.sha256, self._fingerprint = name, size, sha256, fingerprint

    @staticmethod
    def by_bytes(file: TableFile) -> FedFile:
        return FedFile(os.path.basename(file.path), _size(file.path), file.digest(), None)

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
        if held and self.size <= _TINY_BYTES and len(file.table.names) > len({*use.numbers, *use.labels}):
            _ = self.rows  # So few rows are told apart by their other columns, which an overwriting would take away.

    @cached_property
    def fingerprint(self) -> Fingerprint | None:
        return Fingerprint.of(self.rows) if self.rows else None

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
            by_name = dict(zip(numbers, map(held.numbers, self._use.numbers), strict=True))
            columns, whole = Columns(by_name, {name: held.labels((name,)) for name in labels}), True
        else:
            columns, whole = _read_ends(table, numbers, labels)
        values = [columns.numbers[name] for name in numbers if name in observed]
        values += [hash_labels(columns.labels[name]).astype(float) for name in labels if name in observed]
        given = [hash_numbers(columns.numbers[name]) for name in numbers if name not in observed]
        given += [hash_labels(columns.labels[name]) for name in labels if name not in observed]
        others = [name for name in table.names if name not in (*numbers, *labels)]
        few = unchanged and whole and len((values or given)[0]) * len(others) <= _MOST_OTHER_CELLS
        return HashedRows(values, given, _other_columns(table, others) if few else {})


def _other_columns(table: Table, names: Sequence[str]) -> dict[str, Labels]:
    try:
        columns = table.read([], [name for name in names if names.count(name) == 1]).labels
    except DataError:
        return {}  # The fit does not need them, so their faults are no reason to refuse it.
    return {name.casefold(): labels for name, labels in columns.items()}


def _read_ends(table: Table, numbers: Sequence[str], labels: Sequence[str]) -> tuple[Columns, bool]:
    """The rows that are searched, and whether the table was small enough to be read."""
    if (scan := table.scan(numbers, labels)) is None or scan.row is None:
        return table.read(numbers, labels), True
    import narwhals as nw

    from priorly.tables.frames import collect
    from priorly.tables.summed.query import doubles

    size, row = int(collect(scan.frame.select(size=nw.len()))["size"][0]), nw.col(scan.row)
    found = collect(scan.frame.filter((row <= _ENDS) | (row > size - _ENDS)).sort(scan.row))
    values = {name: doubles(found[own]) for name, own in scan.numbers.items()}
    return Columns(values, {name: to_labels(found[own]) for name, own in scan.labels.items()}), False


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _stem(name: str) -> str:
    """Without the extension, or what a browser or a file manager adds to the name of a copy."""
    return re.sub(r"(?i) \(\d+\)$|( -)? copy( \d+)?$", "", Path(name.removesuffix(".gz")).stem)


def refuse_overlaps(files: Sequence[OpenFile], updating: bool) -> None:
    """Refuse files that come together and share more rows than chance explains."""
    few = len(files) <= _FEW_FILES and (updating or sum(file.size for file in files) <= _FEW_BYTES)
    pairs = len(files) * (len(files) - 1)
    for group in [files] if few or not pairs else _alike(files):
        for new, old in permutations(group, 2):
            copy = new.sha256 == old.sha256 and new.name != old.name and _stem(new.name) == _stem(old.name)
            if copy or (old.fingerprint and new.rows and old.fingerprint.is_in(new.rows, False, pairs, True)):
                raise DataError(
                    f"{new.path} has rows that {old.path} has too, which would count twice. Give each row once. "
                    + (_AGAIN if updating else "If they really are separate observations, join the files into one.")
                )


def _alike(files: Sequence[OpenFile]) -> list[list[OpenFile]]:
    """Groups that have the same bytes, or begin or end alike. A few stand for each, since all may share a preamble."""
    groups: dict[object, list[OpenFile]] = {}
    for file in files:
        for mark in {file.sha256, (file.sha256, _stem(file.name)), *_ends_of_text(file)}:
            groups.setdefault(mark, []).append(file)
    return [group[:3] for group in groups.values()]


def _ends_of_text(file: OpenFile) -> list[bytes]:
    if file.size < _TELLING_BYTES:
        return []
    with open(file.path, "rb") as stream:
        stream.readline(_TINY_BYTES)
        start = stream.read(_TELLING_BYTES)
        stream.seek(-_TELLING_BYTES, os.SEEK_END)
        return [end for end in (start, stream.read()) if b"\0" not in end]


def refuse_repeats(files: Sequence[OpenFile], earlier: Sequence[FedFile]) -> None:
    """Refuse a file that was fed before, as it was or with rows added since."""
    latest = {_stem(old.name): old for old in earlier}  # A file grows from its latest state.
    for new, old in ((new, old) for new in files for old in earlier):
        same_name = _stem(new.name) == _stem(old.name)
        if new.sha256 == old.sha256:
            raise DataError(
                f"The fit already holds the rows of {new.path}, from {old.name}, and would count them twice. {_AGAIN}"
            )
        if old.fingerprint and new.rows:
            follows = same_name and old is latest[_stem(old.name)]
            repeats: bool | None = old.fingerprint.is_in(new.rows, follows, len(files) * len(earlier), False)
        else:
            repeats = (same_name or old.size >= _TELLING_BYTES) and _has_bytes(new, old)
        if repeats or (repeats is None and same_name):
            raise DataError(
                f"{new.path} {'has' if repeats else 'may have'} rows that the fit already holds from {old.name}, and "
                f"would count them twice. Give a file with only the new rows, or fit this one afresh. {_AGAIN}"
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
