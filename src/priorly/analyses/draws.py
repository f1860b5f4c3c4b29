"""A posterior as chains of draws, for other programs."""

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from priorly.errors import QuestionError, printable
from priorly.inference.draws import Draws
from priorly.inference.points import Part
from priorly.model.cells import Values
from priorly.model.graph import Quantity
from priorly.numerics.arrays import Floats
from priorly.output import as_text, refuse_other, write_file
from priorly.posterior.posterior import Posterior, evaluate_by_group
from priorly.questions.work import UNIT

CHAINS = 4
MAX_NUMBERS = 1_000_000_000
_LENGTH = 1_000
_CODA_INDEX = "index.txt"


def count_of(draws: Mapping[Any, Floats]) -> int:
    """The length of the first axis of the arrays; 1 if there are none, as in a model without unknowns."""
    return max(map(len, draws.values()), default=1)


def work_of_conditionals(part: Part) -> float:
    """To find the laws of what was integrated out, at one draw of the rest."""
    return UNIT * (1 + sum(step.conditional_cells for step in part.collapsed.steps))


def refuse_size(count: int, width: int) -> None:
    """For so many draws of so many numbers."""
    if not 1 <= count * width <= MAX_NUMBERS:
        raise QuestionError(f"Ask for at least one draw, and at most {MAX_NUMBERS:,} numbers in all.")


def draws_of(quantity: Quantity, values: Values, count: int | None = None) -> Floats:
    """By draw and group, from so many draws of the unknowns."""
    drawn = evaluate_by_group(quantity.expr, quantity.level, quantity.rows, values)
    return np.broadcast_to(drawn, (count or count_of(values), quantity.size))


class Chains:
    """The draws of Markov chains as they were made, and otherwise independent ones."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.quantities = posterior, posterior.quantities
        markov = [part.points.statistics for part in posterior.parts if isinstance(part.points, Draws)]
        lengths = [own["lp"].shape[1] for own in markov if own]
        self.length = min(lengths, default=_LENGTH)
        self.statistics: Mapping[str, Floats] = next(filter(None, markov)) if len(lengths) == 1 else {}
        self.refuse_over(sum(quantity.size for quantity in self.quantities))
        self.values = posterior.draw(CHAINS * self.length, np.random.default_rng(posterior.seed), in_order=True)

    def refuse_over(self, width: int, advice: str = "") -> None:
        if CHAINS * self.length * width > MAX_NUMBERS:
            raise QuestionError(f"These draws would take over {MAX_NUMBERS:,} numbers.{advice}")

    def of(self, quantity: Quantity) -> Floats:
        """By chain, draw and group."""
        return draws_of(quantity, self.values, CHAINS * self.length).reshape(CHAINS, self.length, -1)

    def by_label(self) -> dict[str, Floats]:
        flags = {"divergent__": self.statistics["diverging"]} if "diverging" in self.statistics else {}
        return flags | {
            label: column
            for quantity in self.quantities
            for label, column in zip(quantity.labels(), np.moveaxis(self.of(quantity), 2, 0), strict=True)
        }


def write_draws(draws: Mapping[str, Floats], path: str | os.PathLike[str]) -> None:
    """From draws by chain and draw, a CSV file with a row for each; or CODA, if the path is that of its index."""
    if not draws:
        raise QuestionError("There are no draws to write, since the model has no unknowns.")
    if os.fspath(path).lower().endswith(_CODA_INDEX):
        _write_coda({name: own for name, own in draws.items() if name != "divergent__"}, os.fspath(path))
        return
    chain, draw = np.indices(next(iter(draws.values())).shape) + 1
    names = ["chain", "draw", *map(as_text, draws)]
    refuse_other("draws", path, lambda header: header.startswith(b"chain,draw,"))
    write_file("draws", path, _lines(names, np.array([chain, draw, *draws.values()]).reshape(len(names), -1).T))


def _write_coda(draws: Mapping[str, Floats], index: str) -> None:
    """A file for each chain, in which one name's draws follow another's, and an index of their lines."""
    chains, length = next(iter(draws.values())).shape
    paths = [f"{index[: -len(_CODA_INDEX)]}chain{chain + 1}.txt" for chain in range(chains)]
    for path in (index, *paths):
        refuse_other("CODA draws", path, lambda line: bool(re.fullmatch(rb"(\S+\s+1\s+\d+|\s*\d+\s+\S+)\s*", line)))
    for chain, path in enumerate(paths):
        columns = (enumerate(own[chain].tolist(), 1) for own in draws.values())
        write_file("draws", path, (b"".join(b"%d %.17g\n" % pair for pair in own) for own in columns))
    names = (re.sub(r"[\s#'\"]", "_", printable(name)) for name in draws)  # Any of these would end a name for R.
    lines = (f"{name} {at * length + 1} {(at + 1) * length}\n".encode() for at, name in enumerate(names))
    write_file("draws", index, lines)


def _lines(names: list[str], rows: Floats) -> Iterator[bytes]:
    csv.writer(header := io.StringIO(), lineterminator="\n").writerow(names)
    yield header.getvalue().encode()
    line = b",".join([b"%.17g"] * len(names)) + b"\n"
    yield from (line % tuple(row) for row in rows)
