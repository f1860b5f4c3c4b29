"""`export`, and what it returns."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from priorly.analyses.export.jags import Jags
from priorly.analyses.export.stan import Stan
from priorly.analyses.export.translator import Program, Translator
from priorly.api.result import Result, Text
from priorly.binding.binder import bind
from priorly.binding.sources import model_text
from priorly.errors import ModelError, QuestionError
from priorly.inference.intake import weights_in
from priorly.notation.bugs import is_bugs
from priorly.output import replace_all
from priorly.progress import stage
from priorly.study import open_for
from priorly.tables.data import Data
from priorly.tables.reading import Reading

_TARGETS: dict[str, type[Translator]] = {"stan": Stan, "jags": Jags}


def export(
    model: str | os.PathLike[str],
    data: object = None,
    *,
    to: str,
    family: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    weights: str | None = None,
    case: str | None = None,
    totals: str | None = None,
    tables: Mapping[str, object] | None = None,
) -> Export:
    """The model and its data for another program: `to` is "stan" or "jags". The other arguments are those of `fit`.

    >>> print(export("m ~ Normal(0, 10); x ~ Normal(m, 2); x = 3", to="jags"))
    model {
      m ~ dnorm(0, 0.01)
      x ~ dnorm(m, 0.25)
    }
    """
    if (target := str(to).lower()) not in _TARGETS:
        raise QuestionError(f"A model can be exported to {' or '.join(_TARGETS)}, not to {to}.")
    if is_bugs(text := model_text(model)):
        raise ModelError("A BUGS model is not exported. JAGS runs it as it is; for Stan, write it in the notation.")
    table, (script,) = open_for([text], data, Reading(decimal, sheet, weights, case, totals, tables), family)
    column = weights_in(script.header, Reading(weights=weights))
    with stage("translating the model"):
        # Unlike a fit, which may leave a large table in its engine, an export needs every row.
        return Export(target, _TARGETS[target](bind(script, Data(table, column, case))[0]).translate())


class Export(Result):
    """`program` is the text, and `data` and `inits` hold numbers and lists by the program's names.

    `names` gives the program's name for each number that a fit reports, and `groups` the labels of each variable's
    indices, from 1.
    """

    def __init__(self, target: str, program: Program) -> None:
        self.target, self._program = target, program
        self.program, self.data, self.inits, self.names, self.groups = program

    def write(self, directory: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write all the files of a run or none, and return their paths. None may exist, unless `overwrite`."""
        names = json.dumps({"names": self.names, "groups": self.groups}, indent=1) + "\n"
        files = {**_TARGETS[self.target].files(self._program), "names.json": names}
        folder = Path(os.path.expanduser(directory))
        paths = {folder / name: text.encode("ascii") for name, text in files.items()}
        if not overwrite and (taken := [path for path in paths if os.path.lexists(path)]):
            raise QuestionError(f"{taken[0]} exists already. Choose another directory, or give --overwrite.")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            replace_all(paths)
        except OSError as error:
            raise QuestionError(f"Cannot write to {os.fspath(directory)}: {error.strerror}.") from error
        return list(paths)

    def summary(self) -> Text:
        return Text(self.program.rstrip("\n"))

    def to_dict(self) -> dict[str, Any]:
        fields = ("target", "program", "data", "inits", "names", "groups")
        return {field: getattr(self, field) for field in fields}
