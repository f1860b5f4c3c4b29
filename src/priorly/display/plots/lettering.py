"""Users' text, made safe to draw: never mathematics, and never a glyph that no font has."""

import os
from functools import cache
from typing import Any

from matplotlib import font_manager

from priorly.errors import printable

SIZE = 11.0
_FAMILY = "DejaVu Sans"


def legible(text: str, most: int) -> str:
    """A character that no installed font has is spelt by its code. A long text loses its middle."""
    text = "".join(c if _family_with(c) else ascii(c)[1:-1] for c in printable(text[:1000]))
    return text if len(text) <= most else f"{text[: most - 1 - most // 3]}…{text[-(most // 3) :]}"


def font(*texts: str, size: float = SIZE) -> dict[str, Any]:
    """The properties with which to draw texts that are `legible`."""
    families = dict.fromkeys([_FAMILY, *filter(None, map(_family_with, "".join(texts))), "sans-serif"])
    return {"family": list(families), "size": size, "parse_math": False, "usetex": False}


@cache
def _family_with(character: str) -> str | None:
    if character.isascii():
        return _FAMILY
    # Matplotlib's own fonts, beside DejaVu, hold only mathematical signs and placeholders.
    files = {
        entry.name: entry.fname
        for entry in font_manager.fontManager.ttflist
        if (entry.weight, entry.style, entry.stretch) == (400, "normal", "normal")
        and (entry.name == _FAMILY or "mpl-data" not in entry.fname)
        and os.path.isfile(entry.fname)
    }
    names = sorted(files, key=lambda name: (name != _FAMILY, name))
    return next((name for name in names if font_manager.get_font(files[name]).get_char_index(ord(character))), None)
