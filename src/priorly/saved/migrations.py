"""Earlier formats as the current one. A migrated fit gives the answers that it gave when it was saved."""

from collections.abc import Iterator
from typing import Any

from priorly.notation.parser import parse_model
from priorly.notation.syntax import Node
from priorly.saved.version_1_text import as_version_1_read_it
from priorly.tables.labels import Levels


def from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept labels apart that differ by case. It does not tell whether a fit has been updated."""
    model = as_version_1_read_it(str(content["model"]))
    columns = [levels for statistics in content["statistics"] for levels in statistics["levels"].values()]
    typed = [text for statement in parse_model(model) for text in _texts(statement.value)]
    return content | {
        "model": model,
        "case": "keep" if any(Levels(levels).twins for levels in [*columns, typed]) else None,
        "files": [[*file, None] for file in content["files"]],
        "updated": bool(content["statistics"]),
    }


def _texts(node: Node) -> Iterator[str]:
    if node.kind == "text":
        yield node.word
    for child in node.children:
        yield from _texts(child)
