"""The names of plots and reports on disk."""

import os
from pathlib import Path

from priorly.errors import QuestionError

_ENDINGS = {"plot": (".png", ".svg", ".pdf"), "report": (".html", ".htm")}


def format_of(what: str, path: str | os.PathLike[str]) -> str:
    """Any other ending is refused, so that a slip cannot overwrite a table."""
    *others, last = endings = _ENDINGS[what]
    if (ending := Path(path).suffix.lower()) not in endings:
        raise QuestionError(
            f"A {what}'s name ends in {', '.join(others)} or {last}. {path} does not, and is left alone."
        )
    return ending[1:]
