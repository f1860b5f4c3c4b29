"""Formulas in the notation of models, so that they can be read back with numbers in place of the letters."""

import re
from collections.abc import Sequence
from types import MappingProxyType

from priorly.algebra.expression import Expr, Symbol, head
from priorly.algebra.printing import Strength, Style
from priorly.notation.blackboard.draft import spelt
from priorly.tables.symbols import Match


class Notation(Style):
    times = " * "
    after_quotient = Strength.PRODUCT
    renamed = MappingProxyType({})

    def word(self, text: str) -> str:
        found = re.fullmatch(r"([^\[\](]+)(\[.*\]|\(.*\))", text)
        return spelt(found[1]) + found[2] if found else spelt(text)

    def number(self, value: float) -> str:
        return f"{value + 0.0:.15g}".replace("inf", "Inf")

    def relation(self, sign: str) -> str:
        return "*" if sign == "×" else sign

    def function(self, name: str, arguments: Sequence[str]) -> str:
        return f"exp(gammaln({arguments[0]}))" if name == "Γ" else super().function(name, arguments)

    def _spell(self, expr: Expr) -> tuple[str, int]:
        if head(expr) == "!":
            return self.function("Γ", [self(expr.args[0] + 1)]), Strength.ATOM
        if isinstance(expr, Match):
            return f'{self.word(expr.name)} == "{expr.label}"', Strength.TEST
        return ("pi", Strength.ATOM) if expr == Symbol("π") else super()._spell(expr)
