"""Parquet, which is scanned where it is. Other cells are converted to it once, so that later queries are quick."""

import os
from collections.abc import Iterator, Sequence

from priorly.errors import DataError
from priorly.progress import Stage
from priorly.tables.cells import refuse_periods
from priorly.tables.files.arrow_types import arrow_types
from priorly.tables.files.casts import TEXT, file_literal, is_numeric, reading, spelling
from priorly.tables.files.content import Content
from priorly.tables.files.part import Cells, Part
from priorly.tables.files.workspace import Workspace
from priorly.tables.numerals import SPACES, Signs, choose_marks


class Parquet(Part):
    """Typed columns."""

    def __init__(self, content: Content, decimal: str | None, workspace: Workspace) -> None:
        super().__init__(content, decimal)
        # DuckDB renames columns that differ only in case, so their names are taken from the file's own schema.
        schema = workspace.query(f"SELECT name, num_children FROM parquet_schema({file_literal(content.path)})")
        self.names = [name.strip(SPACES) for name in _children(iter(schema[1:]), schema[0][1])]
        self._all = parquet_cells(content.path, workspace)
        self.rows = self._all.length
        described = f"SELECT value FROM parquet_kv_metadata({file_literal(content.path)}) WHERE key = 'ARROW:schema'"
        self._arrow_types = [own for (message,) in workspace.query(described) for own in arrow_types(message)]

    def cells(self, positions: Sequence[int], workspace: Workspace, progress: Stage) -> Cells:
        columns, types = zip(*map(self._column, positions), strict=True)
        if not self.rows:
            raise DataError("The file has names for its columns, but no rows.")
        return self._all._replace(columns=columns, types=types, marks=self.marks)

    def _column(self, at: int) -> tuple[str, str]:
        """Its expression and type, with the value that the same cell has in a data frame."""
        column, kind = self._all.columns[at], self._all.types[at]
        if kind == "FLOAT":
            return f"{column}::VARCHAR::DOUBLE", "DOUBLE"
        if kind == "BIGINT" and at < len(self._arrow_types):
            microseconds, metadata = self._arrow_types[at]
            refuse_periods(metadata, f"The column `{self.names[at]}`")
            if microseconds:
                return f"to_microseconds(({column} * {microseconds!r}::DOUBLE)::BIGINT)::VARCHAR", TEXT
        return column, kind


def parquet_cells(path: str, workspace: Workspace) -> Cells:
    """Every column of a Parquet file, under the names c0, c1 and so on."""
    source = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
    types = [row[1] for row in workspace.query(f"DESCRIBE FROM {source}")]
    columns = [f"c{index}" for index in range(len(types))]
    [(count,)] = workspace.query(f"SELECT count(*) FROM {source}")
    return Cells(f"{source} AS stored({', '.join(columns)})", columns, types, length=count)


def _children(nodes: Iterator[tuple[str, int | None]], count: int | None) -> list[str]:
    """The names of the next `count` nodes of one level, in a tree that is listed depth first."""
    names = []
    for _ in range(count or 0):
        name, children = next(nodes)
        names.append(name)
        _children(nodes, children)
    return names


def typed(cells: Cells, numbers: Sequence[str], workspace: Workspace) -> Cells:
    """Make numbers of the first columns, which have these names, or refuse. The others are labels."""
    split = len(numbers)
    if cells.length is not None and all(map(is_numeric, cells.types[:split])):
        return cells
    pairs = list(zip(cells.columns, cells.types, strict=True))
    selected = [reading(*pair, mark) for pair in pairs[:split] for mark in cells.marks]
    selected += [spelling(*pair) for pair in pairs[split:]]
    values = ", ".join(f"{value} AS v{index}" for index, value in enumerate(selected))
    stored = parquet_cells(workspace.parquet(f"SELECT {values} FROM {cells.source}"), workspace)
    rest = iter(stored.columns)
    readings = {name: {mark: next(rest) for mark in cells.marks} for name in numbers}

    def cell(name: str, index: int) -> str:
        text = spelling(*pairs[numbers.index(name)])
        return str(workspace.query(f"SELECT {text} FROM {cells.source} LIMIT 1 OFFSET {index}")[0][0])

    signs = {name: _signs(columns, stored.source, workspace) for name, columns in readings.items()}
    columns = [readings[name][mark] for name, mark in choose_marks(signs, cell, cells.usual).items()]
    for path in cells.copies:
        os.remove(path)
    return stored._replace(columns=[*columns, *rest], types=["DOUBLE"] * split + ["VARCHAR"] * (len(pairs) - split))


def _signs(readings: dict[str, str], source: str, workspace: Workspace) -> Signs:
    columns = list(readings.values())
    faulty = [f"isinf({column})" for column in columns]
    conditions = [*faulty, " AND ".join(faulty), f"{columns[0]} <> {columns[-1]}"]
    firsts = ", ".join(f"min(file_row_number) FILTER ({condition})" for condition in conditions)
    [(*faults, hopeless, differs)] = workspace.query(f"SELECT {firsts} FROM {source}")
    return Signs(dict(zip(readings, faults, strict=True)), hopeless, differs)
