"""Names, labels and numbers as the notation spells them."""

import math
import re
from collections.abc import Iterable

from priorly.errors import DataError
from priorly.notation.blackboard.draft import spelt

_RENAMED = str.maketrans(
    {**dict.fromkeys(" ()[],\"'`?$\n"), "+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ"}
)
"""As brms names its coefficients."""


def short(text: str) -> str:
    return text.translate(_RENAMED)


def name(text: str) -> str:
    if re.search("[`\n]", text):
        raise DataError(f"A formula cannot use the column {text}, which has a backtick or a line break. Rename it.")
    # Backticks also keep a name such as x_i from being read as a subscript.
    return f"`{text}`" if text in ("and", "or", "not") or re.search("_(i|j|ij)$|[²ᵢⱼ]", text) else spelt(text)


def label(text: str) -> str:
    for opening, closing in ('""', "''", "“”"):
        if closing not in text and "\n" not in text:
            return f"{opening}{text}{closing}"
    raise DataError(f"A formula cannot use the label {text}, which has a line break or all kinds of quotes. Rename it.")


def number(value: float) -> str:
    return f"{value + 0.0:.6g}"


def rounded(value: float, scale: float) -> float:
    """To a hundred-thousandth of the scale, so that a large origin costs no digits."""
    return round(value, 5 - math.floor(math.log10(scale))) if scale > 0 else value


def linear(terms: Iterable[tuple[float, str]]) -> str:
    """A sum of multiples. An empty text stands for 1."""
    pieces = [
        f"{'-' if weight < 0 else '+'} " + product([f"{abs(weight):.14g}" * (abs(weight) != 1), text])
        for weight, text in terms
        if weight
    ]
    return re.sub(r"^\+ |(?<=^-) ", "", " ".join(pieces)) or "0"


def product(factors: Iterable[str]) -> str:
    return " * ".join(factor for factor in factors if factor) or "1"
