"""What a target language has words for, and the identifiers that are safe in it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from priorly.algebra.expression import Expr, Operand, lift
from priorly.wording import latin

_LONGEST = 40


class Form(Expr):
    """A phrase of the target language, with a numbered hole for each argument."""

    __slots__ = ("template",)

    def __init__(self, template: str, *args: Operand) -> None:
        super().__init__(template, tuple(map(lift, args)))
        self.template = template


class Whole(Expr):
    """A value that must have the type of an integer."""

    __slots__ = ()

    def __init__(self, value: Expr) -> None:
        super().__init__(None, (value,))


def holes(start: int, count: int) -> str:
    return ", ".join(f"{{{at}}}" for at in range(start, start + count))


Native = tuple[str, Sequence[Operand]]
"""The target's name for a distribution, and the arguments in the target's form."""


class Language(NamedTuple):
    name: str
    reserved: re.Pattern[str]
    """What no variable may be called."""
    infinity: str
    operations: Mapping[str, str]
    """A template for each operation that is not written between its arguments."""
    families: Mapping[str, Callable[..., Native]]
    """From a family's arguments in their standard form. Any other family is written out as its formula."""
    tailless: Collection[str]
    """The target's distributions that have no distribution function."""
    methods: Mapping[str, str]
    """Templates for `log_density`, `log_mass`, `log_cdf` and `log_sf`, in terms of NAME, the value and ARGUMENTS."""
    lower_tails: Mapping[str, str] = {}
    upper_tails: Mapping[str, str] = {}
    """By the target's name for a distribution, LOWER and UPPER in those templates. After an argument p comes 1 - p."""


class Names:
    """Identifiers, made from any text."""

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
