"""A page in LaTeX."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence

from priorly.algebra.expression import Expr
from priorly.display.digits import shortened
from priorly.display.typesetting.page import GREEK, TypesetPage
from priorly.errors import printable

_SIGNS = {
    "×": r"\times",
    "∝": r"\propto",
    "~": r"\sim",
    "∈": r"\in",
    "Σ": r"\sum",
    "∏": r"\prod",
    "∫": r"\int",
    "<=": r"\le",
    ">=": r"\ge",
    "==": "=",
    "!=": r"\ne",
    "and": r"\land",
    "or": r"\lor",
    "|": r"\mid",
    "≈": r"\approx",
    "→": r"\to",
    "∞": r"\infty",
    "⊗": r"\otimes",
    "²": "^2",
    "−": "-",
    "≤": r"\le",
    "≥": r"\ge",
}
_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


class LatexPage(TypesetPage):
    """A fragment that needs the amsmath package."""

    times = r"\, "

    def labelled(self, name: str, label: str) -> str:
        spelt = self.letters(label) if len(label) == 1 else f"\\text{{{_escape(label)}}}"
        return f"{{{name}}}_{{{spelt}}}"

    def barred(self, name: str) -> str:
        return f"\\overline{{{name}}}"

    def keyword(self, name: str, value: str) -> str:
        return f"\\text{{{name}}} = {value}"

    def letters(self, text: str) -> str:
        if text in GREEK.split():
            return f"\\{text}"
        return text if re.fullmatch("[A-Za-z]", text) else _greek(text) or f"\\text{{{_escape(text)}}}"

    def number(self, value: float) -> str:
        spelt = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", super().number(value))
        return spelt.replace("∞", r"\infty")

    def brackets(self, text: str) -> str:
        return f"\\left({text}\\right)"

    def function(self, name: str, arguments: Sequence[str]) -> str:
        inside = ", ".join(arguments)
        if name in ("sqrt", "abs"):
            return f"\\sqrt{{{inside}}}" if name == "sqrt" else f"\\left|{inside}\\right|"
        spelt = self.word(name) if len(name) == 1 else f"\\operatorname{{\\text{{{_escape(name)}}}}}"
        return f"{spelt}\\!{self.brackets(inside)}"

    def relation(self, sign: str) -> str:
        return r",\quad" if sign == "," else _SIGNS.get(sign, sign)

    def quotient(self, upper: Expr, lower: Expr) -> str:
        return f"\\frac{{{self(upper)}}}{{{self(lower)}}}"

    def power(self, base: Expr, exponent: Expr) -> str:
        return f"{{{self.atom(base)}}}^{{{self(exponent)}}}"

    def law(self, description: str) -> str:
        return f"\\text{{{_escape(shortened(description))}}}"

    def matrix(self, rows: Sequence[Sequence[float]]) -> str:
        body = r" \\ ".join(" & ".join(map(self.number, row)) for row in rows)
        return f"\\begin{{pmatrix}} {body} \\end{{pmatrix}}"

    def heading(self, text: str) -> None:
        self.lines += [""] * bool(self.lines) + [f"\\subsection*{{{_escape(text)}}}"]

    def say(self, text: str) -> None:
        self.lines += textwrap.wrap(_escape(text), 100, break_long_words=False, break_on_hyphens=False)

    def show(self, *parts: str) -> None:
        body = " \\\\\n".join(rows := self._rows(parts, "&"))
        aligned = f"\\begin{{aligned}} {body} \\end{{aligned}}"
        self.lines.append(f"\\[ {aligned if len(rows) > 1 else self._rows(parts)[0]} \\]")


def _greek(text: str) -> str | None:
    """The command for one Greek letter."""
    words = unicodedata.name(text, "").lower().replace("lamda", "lambda").split() if len(text) == 1 else []
    if words[:1] != ["greek"] or words[-1] not in GREEK.split():
        return None
    if "capital" not in words:
        return f"\\{words[-1]}"
    return f"\\{words[-1].title()}" if text in "ΓΔΘΛΞΠΣΦΨΩ" else None


def _escape(text: str) -> str:
    def spell(character: str) -> str:
        command = None if character.isascii() else _greek(character) or _SIGNS.get(character)
        return f"\\ensuremath{{{command}}}" if command else _ESCAPES.get(character, character)

    return "".join(map(spell, printable(text)))
