"""Phrases that many messages share."""

import re
import unicodedata
from collections.abc import Iterable, Sequence


def nearest(name: str, candidates: Iterable[str]) -> str:
    """A sentence that offers the closest spelling, or nothing."""
    import difflib

    folded = {candidate.strip().casefold(): candidate for candidate in candidates if candidate != name}
    matches = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0.55)
    return f" Did you mean {folded[matches[0]]}?" if matches else ""


def listing(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def latin(text: str) -> str:
    """With Greek letters by their names, and without accents."""
    return "".join(map(_latin, unicodedata.normalize("NFKD", text)))


def _latin(character: str) -> str:
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER .*?(\w+)", unicodedata.name(character, "")):
        letter = greek[2].lower().replace("lamda", "lambda")
        return letter if greek[1] == "SMALL" else letter.capitalize()
    return "" if unicodedata.combining(character) else character
