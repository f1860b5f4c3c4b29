"""`derive`, and the derivation that it returns."""

import os
from typing import Any

import numpy as np

from priorly.analyses.derive import derivation
from priorly.analyses.derive.reading import read
from priorly.api.result import Result, Text
from priorly.binding.sources import model_text
from priorly.display.derivation import write
from priorly.display.derivation.formulas import name_of
from priorly.display.derivation.record import record
from priorly.display.typesetting.latex import LatexPage
from priorly.display.typesetting.page import Page
from priorly.errors import ModelError
from priorly.notation.bugs import is_bugs
from priorly.progress import stage


def derive(model: str | os.PathLike[str]) -> "Derivation":
    """The posterior in letters, of a model given as text or as a file. A name that has no value is a letter.

    >>> derive("p ~ Beta(a, b); x | p ~ Bin(n, p)").posterior
    {'p': 'Beta(a=a + x, b=b + n - x)'}
    """
    if is_bugs(text := model_text(model)):
        raise ModelError("derive takes a model in letters, not in BUGS. For its working with numbers, use --explain.")
    return Derivation(text)


class Derivation(Result):
    """`posterior`, `conditionals` and `predictive` give each law as text in the notation, or None if it has no name."""

    @np.errstate(all="ignore")
    def __init__(self, text: str) -> None:
        board, self._echo = read(text)
        self._derivation = derivation.derive(board)
        found = self.to_dict()
        self.posterior: dict[str, str | None] = found["posterior"]
        self.conditionals: dict[str, str | None] = found["conditionals"]
        self.predictive: dict[str, str | None] = found["predictive"]

    def summary(self) -> Text:
        return Text(self._on(Page))

    def latex(self) -> Text:
        """A fragment that needs amsmath."""
        return Text(self._on(LatexPage))

    def to_dict(self) -> dict[str, Any]:
        return {"model": list(self._echo), **record(self._derivation)}

    def _repr_html_(self) -> str:
        from priorly.display.report import formulas_html
        from priorly.display.typesetting.mathml import MathPage

        return formulas_html(self._on(MathPage), self._on(Page))

    @stage("writing the derivation")
    @np.errstate(all="ignore")
    def _on(self, kind: type[Page]) -> str:
        write(page := kind(name_of), self._derivation)
        return "\n".join(page.lines)
