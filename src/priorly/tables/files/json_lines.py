"""JSON Lines, or an array of objects. Every line is seen, and no type is guessed."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from priorly.errors import DataError
from priorly.progress import Stage
from priorly.tables.cells import distinct_texts
from priorly.tables.files import part
from priorly.tables.files.content import Content
from priorly.tables.files.part import Batch, Part, Selection
from priorly.tables.files.records import MAX_COLUMNS, MAX_LINE, SINGLE, head, whole_lines
from priorly.tables.files.sql import file_list, literal
from priorly.tables.files.workspace import Workspace
from priorly.tables.marks import Cells
from priorly.tables.numerals import SPACES, STORED, excerpt

MAX_ARRAY = 100_000_000

_FILLED = "NOT regexp_matches(c0, '^[ \t]*($|```|//|#)')"
"""Neither empty, nor a comment, nor the fence of a block of Markdown."""
_KEYS = "CASE WHEN regexp_matches(c0, '^[ \t]*[{]') AND json_valid(c0) THEN json_keys(c0) END"
_FAULTY = "keys IS NULL OR list_unique(keys) < len(keys)"
_IS_NUMBER = "ascii({0}) BETWEEN ascii('-') AND ascii('9')"
_TEXT = """CASE WHEN starts_with({0}, '"') THEN {0} ->> '$' ELSE nullif({0}::VARCHAR, 'null') END"""
_NUMBER = f"CASE WHEN {_IS_NUMBER} THEN coalesce(try_cast({{0}}::VARCHAR AS DOUBLE), 'inf') ELSE 'nan' END"
_NO_NUMBER = f"CASE WHEN NOT {_IS_NUMBER} THEN {_TEXT} END"
_LABEL = f"CASE WHEN {_IS_NUMBER} THEN regexp_replace({{0}}::VARCHAR, '[.]0$', '') ELSE coalesce({_TEXT}, '') END"
"""These are of a JSON value."""


class JsonLines(Part):
    """Objects whose keys are the columns. A key that an object lacks is a missing cell."""

    def __init__(self, content: Content, array: bool, workspace: Workspace, progress: Stage) -> None:
        super().__init__(content)
        self._unit, self._copies = "Item" if array else "Line", list[str]()
        lines = (_items if array else whole_lines)(content.text())
        while text := head(lines, part.BATCH_CHARACTERS):
            progress.done = content.done
            # JSON never holds the separator, so each line stays one cell; a line that does hold it stays malformed.
            self._copies.append(workspace.save([text.replace(SINGLE, STORED).encode()]))
        found = _query(f"""
            SELECT key FROM (
                SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place FROM (
                    SELECT CASE WHEN {_FAULTY} THEN [NULL] ELSE keys END AS keys
                    FROM (SELECT DISTINCT {_KEYS} AS keys FROM {_lines(self._copies)} WHERE {_FILLED})
                )
            ) GROUP BY key ORDER BY key IS NOT NULL, max(place), key LIMIT {MAX_COLUMNS + 1}""")
        self._keys = [key for (key,) in found]
        if None in self._keys:
            self._refuse_line()
        if len(self._keys) > MAX_COLUMNS:
            raise DataError(f"The file has more keys than the limit of {MAX_COLUMNS:,} columns.")
        self.names = [key.strip(SPACES) for key in self._keys]

    def batches(self, wanted: Selection, progress: Stage) -> Iterator[Batch]:
        numbers, labels, _ = wanted
        keys = (self._keys[at].replace("~", "~0").replace("/", "~1") for at in (*numbers, *labels))
        found = f"json_extract(c0, [{', '.join(literal('/' + key) for key in keys)}]) AS found"
        values = [f"found[{at + 1}]" for at in range(len(numbers) + len(labels))]
        selected = [own.format(value) for value in values[: len(numbers)] for own in (_NUMBER, _NO_NUMBER)]
        selected += map(_LABEL.format, values[len(numbers) :])
        with Workspace() as workspace:
            for done, copy in enumerate(self._copies):
                progress.done = done / len(self._copies)
                arrays = iter(workspace.arrays(selected, f"(SELECT {found} FROM {_lines([copy])} WHERE {_FILLED})"))
                cells: list[Cells] = [_mixed(next(arrays), next(arrays)) for _ in numbers]
                yield Batch(cells, [distinct_texts(texts.tolist()) for texts in arrays])

    def _refuse_line(self) -> NoReturn:
        [(number, line, keys)] = _query(f"""
            FROM (SELECT row_number() OVER () AS number, c0, {_KEYS} AS keys FROM {_lines(self._copies)})
            WHERE {_FILLED} AND ({_FAULTY}) LIMIT 1""")
        problem = "has a key twice" if keys else "is not one whole JSON object"
        raise DataError(
            f"{self._unit} {number} of the file {problem}: `{excerpt(line)}`. Correct it, so that it is one row, "
            'as in {"name": 1.5}.'
        )


def _query(sql: str) -> list[tuple[Any, ...]]:
    with Workspace(spills=True) as workspace:
        return workspace.query(sql)


def _lines(paths: Sequence[str]) -> str:
    """The SQL of the lines of some copies, in the column c0."""
    return f"""read_csv(
        {file_list(paths)}, columns = {{c0: 'VARCHAR'}}, delim = '{SINGLE}', quote = '', escape = '', new_line = '\\n',
        auto_detect = false, header = false, hive_partitioning = false, parallel = false,
        max_line_size = {4 * MAX_LINE}, buffer_size = {4 * MAX_LINE + 4096}
    )"""


def _mixed(numbers: NDArray[Any], texts: NDArray[Any]) -> NDArray[Any]:
    absent = np.ma.getmaskarray(texts)
    return numbers if absent.all() else np.where(absent, numbers, np.ma.getdata(texts))


def _items(pieces: Iterator[str]) -> Iterator[str]:
    """The items of an array, one on each line."""
    if len(text := head(pieces, MAX_ARRAY + 1)) > MAX_ARRAY:
        raise DataError(f"A JSON array may have {MAX_ARRAY:,} characters. Save it as JSON Lines, which has no limit.")
    try:
        items = json.loads(text, object_pairs_hook=_object)
        yield from whole_lines(json.dumps(item) + "\n" for item in items)
    except (ValueError, RecursionError) as error:
        raise DataError(f"The file is not valid JSON: {error}. Correct it.") from None


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(f"an object has a key twice, among {excerpt(', '.join(key for key, _ in pairs))}")
    return found
