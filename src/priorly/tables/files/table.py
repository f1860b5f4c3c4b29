"""One table made of the rows of one or more files."""

import copy
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from priorly.errors import DataError
from priorly.progress import Stage, stage
from priorly.tables.files.casts import TEXT, is_numeric, reading, spelling
from priorly.tables.files.content import Content
from priorly.tables.files.delimited import Delimited
from priorly.tables.files.kinds import open_part
from priorly.tables.files.part import Cells, Options, Part
from priorly.tables.files.paths import STANDARD_INPUT, find_files
from priorly.tables.files.workspace import Workspace, refusing
from priorly.tables.labels import to_labels
from priorly.tables.numerals import no_number
from priorly.tables.table import SAMPLE, Columns, Labels, Scan, Table, TableFile, position

SMALL_BYTES = 3_000_000
"""Less delimited text than this is read in less time than DuckDB takes to start and read it."""


class FileTable(Table):
    """Files whose headers have been found. Their columns are matched by name."""

    def __init__(self, patterns: Sequence[str], options: Options) -> None:
        self._paths = find_files(patterns)
        self._workspace = Workspace()
        self._parts: dict[str, Part] = {}
        self._scans: dict[tuple[tuple[str, ...], ...], Scan] = {}
        self.names: list[str] = []
        with _closed_on_failure(self._workspace):
            for path in self._paths:
                with self._reading(path) as progress:
                    content = Content(path, self._workspace)
                    part = self._parts[path] = open_part(content, options, self._workspace, progress)
                known = set(map(str.casefold, self.names))
                self.names += [name for name in part.names if name and name.casefold() not in known]

    def read(self, numbers: Sequence[str], labels: Sequence[str]) -> Columns:
        numbers, labels = list(dict.fromkeys(numbers)), list(dict.fromkeys(labels))
        if not numbers and not labels:
            return Columns({}, {})
        small = [part for part in self._parts.values() if type(part) is Delimited]
        if len(small) == len(self._parts) and sum(part.content.size for part in small) < SMALL_BYTES:
            return self._read_small(small, numbers, labels)
        workspace = Workspace()
        try:
            files = self._typed(numbers, labels, workspace)
            rows = _union(files, len(numbers), native=False)
            levels = [_levels(rows, f"v{len(numbers) + index}", workspace) for index in range(len(labels))]
            selected = [f"v{index}" for index in range(len(numbers) + len(labels))]
            selected[len(numbers) :] = [f"enum_code(coalesce({v}, '')::{v}_levels)" for v in selected[len(numbers) :]]
            with refusing():
                fetched = workspace.database.execute(f"SELECT {', '.join(selected)} FROM ({rows})").fetchnumpy()
        finally:
            workspace.close()
        arrays = map(np.asarray, fetched.values())
        values = {name: next(arrays) for name in numbers}
        for name, column in values.items():
            if (infinite := np.isinf(column)).any():
                index = int(infinite.argmax())
                raise no_number(name, index, str(column[index]))
        coded = [Labels(codes[next(arrays)], spelt) for codes, spelt in levels]
        return Columns(values, dict(zip(labels, coded, strict=True)))

    def scan(self, numbers: Sequence[str], labels: Sequence[str]) -> Scan | None:
        numbers, labels = key = tuple(dict.fromkeys(numbers)), tuple(dict.fromkeys(labels))
        if key not in self._scans and any(key) and sum(part.bulk for part in self._parts.values()) >= 1:
            import narwhals as nw

            with _closed_on_failure(workspace := Workspace()):
                rows = _union(self._typed(numbers, labels, workspace), len(numbers), native=True)
                with refusing():
                    frame = nw.from_native(workspace.database.sql(rows))
            weakref.finalize(frame, _release, workspace, self._workspace)
            columns = (f"v{index}" for index in range(len(numbers) + len(labels)))
            of_numbers, of_labels = ({name: next(columns) for name in names} for names in key)
            self._scans[key] = Scan(frame, of_numbers, of_labels, "row")
        return self._scans.get(key)

    def sample(self, name: str) -> Sequence[str]:
        path, first = next(iter(self._parts.items()))
        if isinstance(first, Delimited):
            return to_labels(first.sample(self._positions([name])[path][0])).levels
        workspace = Workspace()
        try:
            rows = _union(self._alone(path)._typed([], [name], workspace), 0, native=False)
            return to_labels([cell for (cell,) in workspace.query(f"SELECT v0 FROM ({rows}) LIMIT {SAMPLE}")]).levels
        finally:
            workspace.close()

    def files(self) -> Sequence[TableFile]:
        return [TableFile(path, part.fingerprint, self._alone(path)) for path, part in self._parts.items()]

    def _alone(self, path: str) -> "FileTable":
        if len(self._parts) == 1:
            return self
        table, part = copy.copy(self), self._parts[path]
        table._paths, table._parts, table._scans = [path], {path: part}, {}
        table.names = [name for name in part.names if name]
        return table

    def _read_small(self, parts: Sequence[Delimited], numbers: Sequence[str], labels: Sequence[str]) -> Columns:
        files, split = [], len(numbers)
        for part, (path, positions) in zip(parts, self._positions([*numbers, *labels]).items(), strict=True):
            with self._reading(path):
                files.append(part.read(dict(zip(numbers, positions, strict=False)), positions[split:]))
        return Columns(
            {name: np.concatenate([values[name] for values, _ in files]) for name in numbers},
            {name: to_labels([cell for _, texts in files for cell in texts[at]]) for at, name in enumerate(labels)},
        )

    def _positions(self, names: Sequence[str]) -> dict[str, list[int]]:
        positions = {}
        for path, part in self._parts.items():
            with self._reading(path):
                positions[path] = [self._position(part, name) for name in names]
        return positions

    def _typed(self, numbers: Sequence[str], labels: Sequence[str], workspace: Workspace) -> list[Cells]:
        from priorly.tables.files.parquet import typed

        positions, files = self._positions([*numbers, *labels]), []
        for path, part in self._parts.items():
            with self._reading(path) as progress:
                positions[path][len(numbers) :] = map(part.labelled, positions[path][len(numbers) :])
                cells = part.cells(positions[path], workspace, progress)
                progress.done = None
                files.append(typed(cells, numbers, workspace))
        return files

    def _position(self, part: Part, name: str) -> int:
        """Where a file has this column: as it is spelt, or else in a case that no other column of the table has."""
        if name in part.names or name not in self.names:
            return position(part.names, name)
        loose = [name if own.casefold() == name.casefold() and own not in self.names else own for own in part.names]
        if name not in loose:
            raise DataError(f"The file has no column `{name}`, which others have. Add it, or leave the file out.")
        return position(loose, name)

    @contextmanager
    def _reading(self, path: str) -> Iterator[Stage]:
        """Work on one file, which a refusal names if there are several."""
        name = "standard input" if path == STANDARD_INPUT else path
        try:
            with stage(f"reading {name}") as progress:
                yield progress
        except DataError as error:
            if len(self._paths) == 1 or error.message.startswith(f"{name} "):
                raise
            raise DataError(f"{name}: {error.message}") from None


def _union(files: Sequence[Cells], numbers: int, native: bool) -> str:
    """The SQL of all rows, in the columns v0, v1 and so on and `row`. The first `numbers` columns are numbers.

    They are DOUBLE and the rest text; but if `native`, a column keeps a plain type that it has in every file.
    """
    kinds = [set(types) for types in zip(*(cells.types for cells in files), strict=True)]
    kept = [native and len(types) == 1 and all(map(_is_plain, types)) for types in kinds]
    selects, first = [], 1
    for cells in files:
        values = [
            column if kept[index] else reading(column, kind, ".") if index < numbers else spelling(column, kind)
            for index, (column, kind) in enumerate(zip(cells.columns, cells.types, strict=True))
        ]
        named = ", ".join(f"{value} AS v{index}" for index, value in enumerate(values))
        selects.append(f'SELECT {named}, file_row_number + {first} AS "row" FROM {cells.source}')
        first += cells.length or 0
    return " UNION ALL ".join(selects)


def _is_plain(kind: str) -> bool:
    """Whether values of this type reach Python whole, with no further library."""
    return is_numeric(kind) or kind in (TEXT, "DATE", "TIMESTAMP")


def _levels(rows: str, column: str, workspace: Workspace) -> Labels:
    """Declare a column's distinct cells as a type, and give the label of each, so that no row crosses as text."""
    [(cells,)] = workspace.query(
        f"CREATE TYPE {column}_levels AS ENUM (SELECT DISTINCT coalesce({column}, '') FROM ({rows}));"
        f"SELECT enum_range(NULL::{column}_levels)"
    )
    return to_labels(cells)


@contextmanager
def _closed_on_failure(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except BaseException:
        workspace.close()
        raise


def _release(*workspaces: Workspace) -> None:
    """Nothing: as a finalizer of a frame, it keeps the workspaces for as long as the frame lives."""
