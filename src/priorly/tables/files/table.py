"""One table made of the rows of one or more files."""

import copy
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from priorly.errors import DataError
from priorly.progress import Stage, stage
from priorly.tables.files.batches import copied, held, joined_labels
from priorly.tables.files.content import Content
from priorly.tables.files.kinds import open_part
from priorly.tables.files.part import Options, Part, Selection
from priorly.tables.files.paths import STANDARD_INPUT, find_files
from priorly.tables.files.sql import union
from priorly.tables.files.workspace import Workspace, refusing
from priorly.tables.labels import to_labels
from priorly.tables.marks import Readings
from priorly.tables.table import Columns, Scan, Table, TableFile, position


class FileTable(Table):
    """Files whose headers have been found. Their columns are matched by name."""

    def __init__(self, patterns: Sequence[str], options: Options) -> None:
        self._paths, self._decimal = find_files(patterns), options.decimal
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
        batches = []
        for path, part, wanted in self._selections(numbers, labels):
            with self._reading(path) as progress:
                batches += held(part, wanted, progress)
        return Columns(
            {name: np.concatenate([own[at] for own, _ in batches]) for at, name in enumerate(numbers)},
            {name: joined_labels([own[at] for _, own in batches]) for at, name in enumerate(labels)},
        )

    def scan(self, numbers: Sequence[str], labels: Sequence[str]) -> Scan | None:
        numbers, labels = key = tuple(dict.fromkeys(numbers)), tuple(dict.fromkeys(labels))
        if key not in self._scans and any(key) and sum(part.bulk for part in self._parts.values()) >= 1:
            import narwhals as nw

            files = []
            with _closed_on_failure(workspace := Workspace(spills=True)):
                for path, part, wanted in self._selections(numbers, labels):
                    with self._reading(path) as progress:
                        files.append(part.in_place(wanted) or copied(part, wanted, progress, workspace))
                with refusing():
                    frame = nw.from_native(workspace.database.sql(union(files, len(numbers))))
            weakref.finalize(frame, _release, workspace, self._workspace)
            names = (f"v{at}" for at in range(len(numbers) + len(labels)))
            of_numbers, of_labels = ({name: next(names) for name in own} for own in key)
            self._scans[key] = Scan(frame, of_numbers, of_labels, "row")
        return self._scans.get(key)

    def sample(self, name: str) -> Sequence[str]:
        path, part, wanted = self._selections([], [name])[0]
        with self._reading(path) as progress:
            return to_labels(part.sample(wanted.labels[0], progress)).levels

    def files(self) -> Sequence[TableFile]:
        return [TableFile(path, part.fingerprint, self._alone(path)) for path, part in self._parts.items()]

    def _alone(self, path: str) -> "FileTable":
        if len(self._parts) == 1:
            return self
        table, part = copy.copy(self), self._parts[path]
        table._paths, table._parts, table._scans = [path], {path: part}, {}
        table.names = [name for name in part.names if name]
        return table

    def _selections(self, numbers: Sequence[str], labels: Sequence[str]) -> list[tuple[str, Part, Selection]]:
        """All at once, so that a file that lacks a column is refused before any is read."""
        found = []
        for path, part in self._parts.items():
            with self._reading(path):
                of_numbers, of_labels = ([self._position(part, name) for name in own] for own in (numbers, labels))
            found.append((path, part, Selection(of_numbers, of_labels, [Readings(n, self._decimal) for n in numbers])))
        return found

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


@contextmanager
def _closed_on_failure(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except BaseException:
        workspace.close()
        raise


def _release(*workspaces: Workspace) -> None:
    """Nothing: as a finalizer of a frame, it keeps the workspaces for as long as the frame lives."""
