"""What is taken from a result, for a notebook: an answer, or the posteriors of one name."""

from itertools import islice

from priorly.display.layout import join, note_lines
from priorly.display.report import sections_html
from priorly.display.summaries import Row, answer_lines, law_lines, rows_of, summary_table
from priorly.posterior.answer import Answer
from priorly.posterior.marginal import Marginal, Marginals

_MOST_SHOWN = 30
_MOST_SUMMARISED = 1_000
"""A block is summarised whole, and a notebook asks unbidden."""


def part_html(part: Answer | Marginal | Marginals, level: float = 0.95) -> str | None:
    if isinstance(part, Answer):
        return sections_html(join(answer_lines([part], level), note_lines(part.notes)).sections)
    marginals = [part] if isinstance(part, Marginal) else list(islice(part.values(), _MOST_SHOWN))
    blocks = list(dict.fromkeys(marginal.block for marginal in marginals))
    if sum(block.size for block in blocks) > _MOST_SUMMARISED:
        return None
    rows = {row.marginal.name: row for block in blocks for row in rows_of(block, level)}
    entries: list[Row | str] = [rows[marginal.name] for marginal in marginals]
    if isinstance(part, Marginals) and len(part) > len(entries):
        entries.append(f"... and {len(part) - len(entries):,} more")
    law = "\n".join(law_lines(part)) if isinstance(part, Marginal) else ""
    return sections_html(join(law, summary_table(entries, level)).sections)
