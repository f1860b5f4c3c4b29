"""Phrases that many messages share."""

from collections.abc import Iterable, Sequence


def nearest(name: str, candidates: Iterable[str]) -> str:
    """A sentence that offers the closest spelling, or nothing."""
    import difflib

    folded = {candidate.strip().casefold(): candidate for candidate in candidates if candidate != name}
    matches = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0.55)
    return f" Did you mean {folded[matches[0]]}?" if matches else ""


def listing(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
