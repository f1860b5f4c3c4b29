"""`pick`, and what it returns."""

import os
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

from priorly.analyses.pick.choosing import Outcome, chances, pick_from
from priorly.analyses.pick.columns import Wanted
from priorly.api.result import Result, Text, several
from priorly.display.layout import join, note_lines, table
from priorly.errors import DataError, QuestionError


def pick(
    roster: str | os.PathLike[str],
    *,
    show: bool = False,
    seed: int | None = None,
    name: str | Sequence[str] = (),
    count: str | None = None,
) -> "Pick":
    """Choose a participant with a probability proportional to 1/count, and add one to that count in the file.

    With `show`, nobody is chosen and nothing is written. `name` and `count` are the headings of the columns, where
    they are not plain; several names are joined. The choice is random unless there is a `seed`.
    """
    if not isinstance(roster, str | os.PathLike):
        raise DataError(f"A roster is the path of a file, which keeps the counts, not a {type(roster).__name__}.")
    if seed is not None and not isinstance(seed, Integral):
        raise QuestionError(f"The seed must be a whole number, not {seed!r}.")
    return Pick(pick_from(roster, Wanted(several(name), count), show, seed))


class Pick(Result):
    """`chosen` is a name, or None under `show`. `chances` are from before the pick, and `counts` from after it."""

    def __init__(self, outcome: Outcome) -> None:
        self.chosen, self.chances = outcome.chosen, chances(outcome.roster.counts)
        self.counts = {name: count + (name == self.chosen) for name, count in outcome.roster.counts.items()}
        self.notes = list(_notes(outcome))

    def summary(self) -> Text:
        chosen, counts = self.chosen, self.counts
        shares = {name: f"{100 * chance:.3g}%" for name, chance in self.chances.items()}
        if chosen is None:
            lines = table([["Name", "count", "chance"], *([name, str(counts[name]), shares[name]] for name in counts)])
        else:
            account = f"  had a chance of {shares[chosen]} among {len(counts):,}; the count is now {counts[chosen]}"
            lines = [chosen, account]
        return Text(join(lines, note_lines(self.notes)))

    def to_dict(self) -> dict[str, Any]:
        return {"chosen": self.chosen, "chances": self.chances, "counts": self.counts, "notes": self.notes}


def _notes(outcome: Outcome) -> Iterator[str]:
    roster, written = outcome.roster, outcome.chosen is not None
    if roster.columns.bare:
        fix = "delete its line" if written else "give it with --name"
        yield f"The first line, `{next(iter(roster.counts))}`, was taken for a name. If it is a heading, {fix}."
    if roster.columns.counts is None:
        added = "has been added" if written else "will be added at the first pick"
        yield f"Every count starts at 1, and a column `count` {added}."
