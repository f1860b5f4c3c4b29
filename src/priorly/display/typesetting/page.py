"""A page in plain text. LaTeX and MathML change how each construction is spelt."""

import math
import re
import textwrap
from collections.abc import Callable, Sequence

from priorly.algebra.expression import Expr, Symbol
from priorly.algebra.printing import Style
from priorly.display.digits import shortened
from priorly.display.layout import WIDTH
from priorly.errors import printable

GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"


class Page(Style):
    def __init__(self, name: Callable[[Symbol], str]) -> None:
        super().__init__(name)
        self.lines: list[str] = []
        self.density = "p"
        """The letter that stands for a density."""

    def word(self, text: str) -> str:
        name, _, rest = text.partition("[")
        return self.labelled(self.letters(name), rest[:-1]) if name and rest.endswith("]") else self.letters(text)

    def labelled(self, name: str, label: str) -> str:
        """The name is typeset already."""
        return f"{name}[{label}]"

    def letters(self, text: str) -> str:
        return f"`{text}`" if re.search(r"^\d|[-+*/^ ]", text) and text[0] not in '("' else text

    def factor(self, expr: Expr) -> str:
        """In brackets if it is a sum."""
        return self.within(expr, 2)

    def atom(self, expr: Expr) -> str:
        """In brackets unless it is one name, number or call."""
        return self.within(expr, 4)

    def number(self, value: float) -> str:
        whole = abs(value) < 1e12 and value == round(value)
        return f"{value + 0.0:.0f}" if whole else super().number(float(f"{value:.7g}"))

    def exponential(self, log: float) -> str:
        """A positive number, from its logarithm."""
        return self.number(math.exp(log)) if abs(log) < 200 else self.function("exp", [self.number(log)])

    def given_data(self, subject: str) -> str:
        return f"{subject} {self.relation('|')} {self.word('data')}"

    def law(self, description: str) -> str:
        return shortened(description)

    def sum(self, sign: str, body: Expr) -> str:
        return f"{self.relation(sign)} {self.factor(body)}"

    def matrix(self, rows: Sequence[Sequence[float]]) -> str:
        spelt = [f"[{', '.join(map(self.number, row))}]" for row in rows]
        return spelt[0] if len(rows) == 1 else f"[{', '.join(spelt)}]"

    def heading(self, text: str) -> None:
        self.lines += ["", printable(text)] if self.lines else [printable(text)]

    def say(self, text: str) -> None:
        self.lines += textwrap.wrap(printable(text), WIDTH, initial_indent="  ", subsequent_indent="  ")

    def show(self, *parts: str) -> None:
        """One displayed formula. Every other part is a sign such as = or ×."""
        first, *others = self._rows(parts)
        indent = " " * min(len(parts[0]) + 1, 24)
        self.lines += [f"      {printable(row)}" for row in [first, *(indent + row for row in others)]]

    def _rows(self, parts: Sequence[str], mark: str = "") -> list[str]:
        """One row; or, if that would be long, one for each link of a chain of relations, which `mark` precedes."""
        long = len(re.sub(r"\\(left|right|text|frac|[,!])|[{}]", "", " ".join(parts))) > 80
        rows, linked = [parts[0]], False
        for sign, part in zip(parts[1::2], parts[2::2], strict=True):
            if long and sign in "=∝" and "," not in parts:
                rows += [""] * linked
                rows[-1] += f"{' ' * (not linked)}{mark}{self.relation(sign)} {part}"
                linked = True
            else:
                rows[-1] += f"{' ' * (sign != ',')}{self.relation(sign)} {part}"
        return rows
