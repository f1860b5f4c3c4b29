"""The batches of one file as numbers and labels: held in memory, or copied to Parquet for DuckDB to scan."""

import json
from collections.abc import Sequence

import numpy as np

from priorly.numerics.arrays import Floats, Integers
from priorly.progress import Stage
from priorly.tables.files.part import Part, Selection, Spelt
from priorly.tables.files.sql import TEXT, Relation, file_list, literal
from priorly.tables.files.workspace import Workspace, refusing
from priorly.tables.labels import Labels, to_labels
from priorly.tables.marks import Readings, choose_marks
from priorly.tables.numerals import MARKS


def held(part: Part, wanted: Selection, progress: Stage) -> list[tuple[list[Floats], list[Spelt]]]:
    """The numbers and the labels of each batch."""
    batches = part.batches(wanted, progress)
    found = [(list(map(Readings.add, wanted.readings, numbers)), labels) for numbers, labels in batches]
    marks = choose_marks(wanted.readings, part.usual)
    return [([own[mark] for own, mark in zip(numbers, marks, strict=True)], labels) for numbers, labels in found]


def joined_labels(batches: Sequence[Spelt]) -> Labels:
    places, levels = to_labels([text for texts, _ in batches for text in texts])
    own = np.split(places, np.cumsum([len(texts) for texts, _ in batches]))
    return Labels(np.concatenate([place[codes] for place, (_, codes) in zip(own, batches, strict=False)]), levels)


def copied(part: Part, wanted: Selection, progress: Stage, workspace: Workspace) -> Relation:
    """Numbers are kept under both decimal marks, since the last row may decide between them."""
    paths, length = list[str](), 0
    for numbers, labels in part.batches(wanted, progress):
        size = len(numbers[0] if numbers else labels[0][1])
        arrays: dict[str, Floats | Integers] = {"file_row_number": np.arange(length, length + size)}
        selected, length = list(arrays), length + size
        for at, readings in enumerate(map(Readings.add, wanted.readings, numbers)):
            arrays |= {_name(at, mark): values for mark, values in readings.items()}
            selected += [("NULL::DOUBLE AS " * (mark not in readings)) + _name(at, mark) for mark in MARKS]
        for at, (texts, codes) in enumerate(labels):
            arrays[f"code{at}"] = codes.astype(np.int64) + 1
            selected.append(f"""from_json({literal(json.dumps(texts))}, '["VARCHAR"]')[code{at}] AS label{at}""")
        paths.append(path := workspace.new_path())
        with refusing():
            workspace.database.register("batch", arrays)
        workspace.query(f"COPY (SELECT {', '.join(selected)} FROM batch) TO {literal(path)} (FORMAT parquet)")
    names = [_name(at, mark) for at, mark in enumerate(choose_marks(wanted.readings, part.usual))]
    source = f"read_parquet({file_list(paths)}, hive_partitioning = false)"
    types = ["DOUBLE"] * len(names) + [TEXT] * len(labels)
    return Relation(source, length, names + [f"label{at}" for at in range(len(labels))], types)


def _name(column: int, mark: str) -> str:
    return f"number{column}_{MARKS.index(mark)}"
