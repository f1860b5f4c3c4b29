"""A pick, or the chances of the next one, as text."""

from collections.abc import Iterator, Mapping, Sequence

from priorly.analyses.pick.choosing import Outcome
from priorly.display.layout import join, note_lines, table


def pick_text(
    chosen: str | None, counts: Mapping[str, int], chances: Mapping[str, float], remarks: Sequence[str]
) -> str:
    if chosen is None:
        rows = ([name, str(count), _percent(chances[name])] for name, count in counts.items())
        lines = table([["Name", "count", "chance"], *rows])
    else:
        lines = [
            chosen,
            f"  had a chance of {_percent(chances[chosen])} among {len(counts):,}; the count is now {counts[chosen]}",
        ]
    return join(lines, note_lines(remarks))


def notes(outcome: Outcome) -> Iterator[str]:
    roster, written = outcome.roster, outcome.chosen is not None
    if roster.columns.bare:
        fix = "delete its line" if written else "give it with --name"
        yield f"The first line, `{next(iter(roster.counts))}`, was taken for a name. If it is a heading, {fix}."
    if roster.columns.counts is None:
        added = "has been added" if written else "will be added at the first pick"
        yield f"Every count starts at 1, and a column `count` {added}."


def _percent(chance: float) -> str:
    return f"{100 * chance:.3g}%"
