"""A page in plain text. LaTeX and MathML change how each construction is spelt."""

import math
import re
import textwrap
from collections.abc import Callable, Sequence

from priorly.algebra.expression import Expr, Number, Symbol, head, substitute
from priorly.algebra.printing import Aggregate, Strength, Style
from priorly.display.digits import shortened
from priorly.display.layout import WIDTH
from priorly.errors import printable
from priorly.tables.symbols import ROW, Column

GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"


class Page(Style):
    def __init__(self, name: Callable[[Symbol], str]) -> None:
        super().__init__(name)
        self.lines: list[str] = []
        self.density = "p"
        """The letter that stands for a density."""
        self.has_plain_n = False
        """Whether n can mean nothing but the size of the one sample."""

    def plain(self, expr: Expr) -> str:
        """In plain text, for a sentence."""
        return Page(self.name)(expr)

    def word(self, text: str) -> str:
        name, _, rest = text.partition("[")
        return self.labelled(self.letters(name), rest[:-1]) if name and rest.endswith("]") else self.letters(text)

    def labelled(self, name: str, label: str) -> str:
        """The name is typeset already."""
        return f"{name}[{label}]"

    def letters(self, text: str) -> str:
        return f"`{text}`" if re.search(r"^\d|[-+*/^ ]", text) and text[0] not in '("' else text

    def atom(self, expr: Expr) -> str:
        """In brackets unless it is one name, number or call."""
        squared = isinstance(expr, Symbol) and expr.name.endswith("²")
        return self.brackets(self(expr)) if squared else self.within(expr, Strength.ATOM)

    def _spell(self, expr: Expr) -> tuple[str, int]:
        root = expr.args[0] if head(expr) == "sqrt" else None
        if isinstance(root, Symbol) and len(root.name) > 1 and root.name.endswith("²") and self.name(root) == root.name:
            return self.word(root.name[:-1]), Strength.ATOM
        return super()._spell(expr)

    def aggregate(self, aggregate: Aggregate) -> tuple[str, bool]:
        plain = aggregate.function == "n" and self.has_plain_n
        return (self.letters("n"), True) if plain else super().aggregate(aggregate)

    def quotient(self, upper: Expr, lower: Expr) -> str:
        above = self.within(upper, Strength.POWER if head(upper) == "/" else Strength.PRODUCT)
        return f"{above} / {self.within(lower, Strength.POWER)}"

    def power(self, base: Expr, exponent: Expr) -> str:
        return f"{self.atom(base)}^{self.within(exponent, Strength.ATOM)}"

    def function(self, name: str, arguments: Sequence[str]) -> str:
        if name != "sqrt":
            return super().function(name, arguments)
        inside = re.sub("^2 π$", "2π", arguments[0])
        return f"√{inside}" if re.fullmatch(r"[\d.]+|\w", inside) else f"√({inside})"

    def number(self, value: float) -> str:
        whole = abs(value) < 1e12 and value == round(value)
        return f"{value + 0.0:.0f}" if whole else super().number(float(f"{value:.7g}"))

    def exponential(self, log: float) -> str:
        """A positive number, from its logarithm."""
        return self.number(math.exp(log)) if abs(log) < 200 else self.function("exp", [self.number(log)])

    def given(self, subject: str, condition: str) -> str:
        return f"{subject} {self.relation('|')} {self.word(condition)}"

    def law(self, description: str) -> str:
        return shortened(description)

    def over_rows(self, sign: str, body: Expr) -> str:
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
        for row in [first, *(indent + row for row in others)]:
            # A long law has each further argument on a line of its own.
            pieces = re.split(r"(?<=,) (?=\w+=)", row) if len(row) > WIDTH - 6 else [row]
            self.lines += [f"      {f'{indent}    ' * bool(at)}{printable(piece)}" for at, piece in enumerate(pieces)]

    def _rows(self, parts: Sequence[str], mark: str = "") -> list[str]:
        """One row; or, if that would be long, one for each link of a chain of relations, which `mark` precedes."""
        long = len(re.sub(r"\\(left|right|text|frac|[,!])|[{}]", "", " ".join(parts))) > 80
        rows, linked = [parts[0]], False
        for sign, part in zip(parts[1::2], parts[2::2], strict=True):
            if long and sign in "=∝~≈" and "," not in parts:
                rows += [""] * linked
                rows[-1] += f"{' ' * (not linked)}{mark}{self.relation(sign)} {part}"
                linked = True
            else:
                rows[-1] += f"{' ' * (sign != ',')}{self.relation(sign)} {part}"
        return rows


class TypesetPage(Page):
    """One that has subscripts, bars and signs of summation."""

    after_quotient = Strength.TEST

    def word(self, text: str) -> str:
        if len(text) > 1 and text.endswith("²"):
            return self.power(Symbol(text[:-1]), Number(2))
        found = re.fullmatch(r"([^\W\d_]+)(?:_([^\W_]+)|(\d))", text)
        if found and (len(found[1]) == 1 or found[1] in GREEK.split()):
            return self.labelled(self.letters(found[1]), found[2] or found[3])
        return super().word(text.replace(f"[{ROW}]", "[i]"))

    def barred(self, name: str) -> str:
        raise NotImplementedError

    def aggregate(self, aggregate: Aggregate) -> tuple[str, bool]:
        function, body = aggregate.function, aggregate.body
        if function == "n" and not self.has_plain_n:
            return self.labelled(self.letters("n"), body.name if isinstance(body, Symbol) else ""), True
        if function == "mean" and isinstance(body, Symbol):
            return self.barred(self(body)), True
        return (self.over_rows("Σ", body), False) if function == "sum" else super().aggregate(aggregate)

    def over_rows(self, sign: str, body: Expr) -> str:
        columns = [s for s in body.symbols if type(s) is Column and re.fullmatch(r"[^\W\d_]+", s.name)]
        body = substitute(body, {column: Symbol(f"{column.name}[{ROW}]") for column in columns})
        return f"{self.operator(sign)} {self.factor(body)}"

    def operator(self, sign: str) -> str:
        return self.relation(sign)
