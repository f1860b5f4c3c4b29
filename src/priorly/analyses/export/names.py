"""Identifiers that are safe in another language, made from any text."""

import re

from priorly.wording import latin

_LONGEST = 40


class Names:
    def __init__(self, reserved: re.Pattern[str]) -> None:
        self._reserved = reserved
        self._taken: set[str] = set()

    def new(self, text: str) -> str:
        """An identifier of ASCII letters, digits and single underscores that has not been given out before."""
        spelt = latin(text)
        stem = re.sub(r"[^A-Za-z0-9]+", "_", spelt)[:_LONGEST].strip("_")
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        name, count = f"{stem}_" if self._reserved.fullmatch(stem) else stem, 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name
