"""The answer of a Bayesian bootstrap, as text and as plain data."""

import math
from collections.abc import Iterator, Sequence

from priorly.analyses.bootstrap.analysis import Analysis
from priorly.analyses.bootstrap.folding import Usage
from priorly.analyses.bootstrap.solution import EXACT
from priorly.display.digits import Record, counted
from priorly.display.layout import MOST_ROWS, SHOWN_ROWS, cut_name, join, left_out, note_lines, wrap
from priorly.display.summaries import answer_lines, answer_records, block_records, summary_table
from priorly.errors import printable
from priorly.posterior.answer import Answer
from priorly.posterior.marginal import Block
from priorly.questions.solution import SIMULATION
from priorly.wording import listing

_FEW_ROWS = 20


def bootstrap_text(analysis: Analysis, answers: Sequence[Answer], level: float) -> str:
    entries: list[Block | str] = []
    for name, quantity in analysis.quantities.items():
        shown = quantity.size if quantity.size <= MOST_ROWS else SHOWN_ROWS
        entries += quantity.blocks(shown)
        if shown < quantity.size:
            entries.append(left_out(f"{quantity.size - shown:,} more of {name}"))
    blocks = [entry for entry in entries if isinstance(entry, Block)]
    return join(
        [*_heading(analysis, blocks)],
        [*_long_names(blocks)],
        summary_table(entries, level, "Posterior"),
        answer_lines(answers, level),
        note_lines(_notes(analysis, _unsettled(blocks))),
    )


def _heading(analysis: Analysis, blocks: Sequence[Block]) -> Iterator[str]:
    sample = analysis.sample
    if set(sample.usages.values()) == {sample.usage}:
        yield from wrap("Rows      ", _rows(sample.usage))
    else:
        yield from wrap("Rows      ", listing([f"{name} ({_rows(own)})" for name, own in sample.usages.items()]))
    if analysis.by:
        yield from wrap("Groups    ", f"{len(sample.levels):,}, by {listing(analysis.by)}")
    way = EXACT
    if simulated := [block for block in blocks if block.method == SIMULATION]:
        known = all(block.solved.moments(with_sd=True).method == EXACT for block in simulated)
        way = f"{sample.replicates:,} draws of the weights{'; means and sds are exact' * known}"
    yield from wrap("Method    ", f"Bayesian bootstrap ({way})")


def _rows(usage: Usage) -> str:
    return f"{usage.used:,}" + (f", {usage.skipped:,} skipped for empty cells" if usage.skipped else "")


def _long_names(blocks: Sequence[Block]) -> Iterator[str]:
    """The table cuts a long name, so the first of each block is written out."""
    for name in (block.labels[0] for block in blocks):
        if cut_name(name) != printable(name):
            yield from wrap(f"{cut_name(name)}  is  ", name)


def _unsettled(blocks: Sequence[Block]) -> list[str]:
    return [name for b in blocks for name, mean in zip(b.labels, b.moments.mean, strict=True) if math.isnan(mean)]


def _notes(analysis: Analysis, unsettled: Sequence[str]) -> Iterator[str]:
    if unsettled:
        yield f"A divisor comes too near 0 for a mean or sd of {listing(unsettled, 4)}. Use the median and interval."
    if (fewest := analysis.sample.fewest) < _FEW_ROWS:
        yield (
            f"The bootstrap allows only values that were seen. From {counted(round(fewest), 'row')}, "
            "its intervals tend to be too narrow."
        )


def bootstrap_record(analysis: Analysis, answers: Sequence[Answer], level: float) -> Record:
    parameters: Record = {}
    for block in (block for quantity in analysis.quantities.values() for block in quantity.blocks()):
        known = {"moments_method": block.solved.moments(with_sd=True).method}
        parameters |= {name: record | known for name, record in block_records(block, level).items()}
    sample, simulated = analysis.sample, any(record["method"] == SIMULATION for record in parameters.values())
    return {
        "method": SIMULATION if simulated else EXACT,
        "replicates": sample.replicates * simulated,
        "rows": sample.usage._asdict(),
        "observed": {name: usage._asdict() for name, usage in sample.usages.items()},
        "by": list(analysis.by),
        "level": level,
        "parameters": parameters,
        "asks": answer_records(answers, level),
        "notes": [*_notes(analysis, [name for name, record in parameters.items() if record["mean"] is None])],
    }
