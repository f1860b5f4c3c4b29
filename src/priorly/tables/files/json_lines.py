"""JSON Lines, or an array of objects. Every line is seen, and no type is guessed."""

import json
from collections.abc import Iterator, Sequence
from typing import NoReturn

from priorly.errors import DataError
from priorly.progress import Stage
from priorly.tables.files.casts import MIXED, literal
from priorly.tables.files.content import Content
from priorly.tables.files.delimited import text_source
from priorly.tables.files.part import Cells, Part, reported
from priorly.tables.files.records import MAX_COLUMNS, SINGLE, STORED, excerpt, whole_lines
from priorly.tables.files.workspace import Workspace
from priorly.tables.numerals import SPACES

MAX_ARRAY = 100_000_000

_FILLED = "regexp_matches(c0, '[^ \t]')"
_KEYS = "CASE WHEN regexp_matches(c0, '^[ \t]*[{]') AND json_valid(c0) THEN json_keys(c0) END"
_FAULTY = "keys IS NULL OR list_unique(keys) < len(keys)"


class JsonLines(Part):
    """Objects whose keys are the columns. A key that an object lacks is a missing cell."""

    def __init__(self, content: Content, array: bool, decimal: str | None, workspace: Workspace, progress: Stage):
        super().__init__(content, decimal)
        self._unit = "Item" if array else "Line"
        lines = (_items if array else whole_lines)(content.text())
        # JSON never holds the separator, so each line stays one cell; a line that does hold it stays malformed.
        blocks = reported((stretch.replace(SINGLE, STORED) for stretch in lines), content, progress)
        self._lines = text_source(workspace.save_in_pieces(blocks), 1, SINGLE, "")
        found = workspace.query(f"""
            SELECT key FROM (
                SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place FROM (
                    SELECT CASE WHEN {_FAULTY} THEN [NULL] ELSE keys END AS keys
                    FROM (SELECT DISTINCT {_KEYS} AS keys FROM {self._lines} WHERE {_FILLED})
                )
            ) GROUP BY key ORDER BY key IS NOT NULL, max(place), key LIMIT {MAX_COLUMNS + 1}""")
        self._keys = [key for (key,) in found]
        if None in self._keys:
            self._refuse_line(workspace)
        if len(self._keys) > MAX_COLUMNS:
            raise DataError(f"The file has more keys than the limit of {MAX_COLUMNS:,} columns.")
        self.names = [key.strip(SPACES) for key in self._keys]

    def cells(self, positions: Sequence[int], workspace: Workspace, progress: Stage) -> Cells:
        pointers = ", ".join(literal("/" + self._keys[at].replace("~", "~0").replace("/", "~1")) for at in positions)
        columns = [f"c{index}" for index in range(len(positions))]
        cells = ", ".join(f"{_cell(f'found[{index}]')} AS {column}" for index, column in enumerate(columns, 1))
        found = f"SELECT json_extract(c0, [{pointers}]) AS found FROM {self._lines} WHERE {_FILLED}"
        return Cells(f"(SELECT {cells} FROM ({found}))", columns, [MIXED] * len(columns), self.marks)

    def _refuse_line(self, workspace: Workspace) -> NoReturn:
        [(number, line, keys)] = workspace.query(f"""
            FROM (SELECT row_number() OVER () AS number, c0, {_KEYS} AS keys FROM {self._lines})
            WHERE {_FILLED} AND ({_FAULTY}) LIMIT 1""")
        problem = "has a key twice" if keys else "is not one whole JSON object"
        raise DataError(
            f"{self._unit} {number} of the file {problem}: `{excerpt(line)}`. Correct it, so that it is one row, "
            'as in {"name": 1.5}.'
        )


def _cell(value: str) -> str:
    """A JSON value as text, in which a number is flagged as stored."""
    return f"""CASE WHEN starts_with({value}, '"') THEN {value} ->> '$'
        WHEN ascii({value}) BETWEEN ascii('-') AND ascii('9') THEN '{STORED}' || {value} ELSE {value}::VARCHAR END"""


def _items(pieces: Iterator[str]) -> Iterator[str]:
    """The items of an array, one on each line."""
    text = ""
    for piece in pieces:
        if len(text := text + piece) > MAX_ARRAY:
            raise DataError(
                f"A JSON array may have {MAX_ARRAY:,} characters. Save it as JSON Lines, which has no limit."
            )
    try:
        items = json.loads(text, object_pairs_hook=_object)
        yield from whole_lines(json.dumps(item) + "\n" for item in items)
    except (ValueError, RecursionError) as error:
        raise DataError(f"The file is not valid JSON: {error}. Correct it.") from None


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(f"an object has a key twice, among {excerpt(', '.join(key for key, _ in pairs))}")
    return found
