"""A model's text, given as itself or as a file."""

import os
import re
from pathlib import Path

from priorly.errors import NotationError
from priorly.notation.parser import MAX_CHARACTERS

_RELATION = re.compile(r"[~∼∝]|\\(sim|propto)\b|\)\s*=")


def source_text(source: str | os.PathLike[str], what: str, example: str, signs: str = "~∼=#;(<>") -> str:
    """A string that is blank, or has one of the signs after its start, is the text itself, unless it names a file."""
    if not isinstance(source, str | os.PathLike):
        raise NotationError(f"Give the {what} as text or the path of a file, not a {type(source).__name__}.")
    if isinstance(source, str) and not os.path.isfile(source) and (not source.strip() or set(source[1:]) & set(signs)):
        return source
    from priorly.tables.text import decode

    try:
        with Path(os.path.expanduser(source)).open("rb") as file:
            if (text := decode(file.read(4 * MAX_CHARACTERS + 4))) is not None:
                return text
        reason: object = "it is not text. The table comes last"
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
    raise NotationError(f'Cannot read the {what} file {source}: {reason}. Give a file, or text such as "{example}".')


def model_text(source: str | os.PathLike[str]) -> str:
    signs = "~∼∝=#;{" + "\\" * bool(_RELATION.search(str(source)))
    text = source_text(source, "model", "p ~ Beta(1, 1); x ~ Binomial(20, p); x = 7", signs)
    if text != source and text.strip() and not _RELATION.search(text):
        raise NotationError(
            f"{source} holds no statement with ~, so it is not a model. The model comes before the table, "
            "and compare takes the table with --data."
        )
    return text
