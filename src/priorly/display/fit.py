"""A fit as one screen of text, and as plain data."""

import math
import re
from collections.abc import Iterator, Sequence

from priorly.display.bayes_box import box_record, box_section
from priorly.display.digits import Record, counted, estimate_record, json_number, number, rounded, uncertainty
from priorly.display.layout import (
    MOST_ROWS,
    SHOWN_ROWS,
    WIDTH,
    Section,
    join,
    left_out,
    note_lines,
    section_lines,
    table,
    wrap,
)
from priorly.display.methods import DIAGNOSTICS, WORDINGS
from priorly.display.summaries import (
    answer_lines,
    answer_records,
    block_records,
    law_lines,
    marginals_of,
    summary_table,
)
from priorly.inference.points import SAMPLERS
from priorly.model.graph import Quantity
from priorly.posterior.answer import Answer
from priorly.posterior.bayes_box import BayesBox
from priorly.posterior.marginal import Block, Marginal
from priorly.posterior.posterior import Posterior
from priorly.questions.solution import SIMULATION
from priorly.tables.neighbours import Lag, Neighbour
from priorly.wording import listing

_MOST_NAMED = 8
_MOST_SHOWN = 30
"""Rows of all quantities together, beyond which no further quantity is begun."""
_MOST_STATEMENTS = 100
_LIST = re.compile(r"[^~=]*= \[")


def by_name(posterior: Posterior) -> dict[str, list[Quantity]]:
    """A name has one quantity, or one for each of its parts."""
    found: dict[str, list[Quantity]] = {}
    for quantity in posterior.quantities:
        found.setdefault(quantity.name, []).append(quantity)
    return found


def is_updated(posterior: Posterior) -> bool:
    """If not, it is the prior. That of a series or a process has parts too, since it takes a method to integrate."""
    return bool(posterior.parts) and not posterior.is_prior


def fitted(posterior: Posterior) -> dict[str, tuple[float, float]]:
    """The value and standard error of each unknown that is `Estimated()`."""
    return {name: (value, error) for part in posterior.parts for name, value, error in part.estimates}


def notes_of(posterior: Posterior, answers: Sequence[Answer]) -> list[str]:
    return list(dict.fromkeys([*posterior.notes, *(note for answer in answers for note in answer.notes)]))


def fit_text(posterior: Posterior, boxes: Sequence[BayesBox], answers: Sequence[Answer], level: float) -> str:
    shown = list(_shown(posterior))
    marginals = marginals_of(entry for entry in shown if isinstance(entry, Block))
    title = "Posterior" if is_updated(posterior) else "Prior"
    named = [marginal for marginal in marginals if marginal.distribution]
    named = named if len(named) <= _MOST_NAMED else []
    laws = [line for marginal in named for line in law_lines(marginal, 2)]
    return join(
        [*_heading(posterior, marginals)],
        model_lines(posterior.model.echo),
        _fitted_prior(posterior),
        *(section_lines(box_section(box)) for box in boxes),
        section_lines(Section(title, [], statements=laws)) if named else [],
        summary_table(shown, level, "" if named else title, posterior.shrinkage()),
        _evidence(posterior),
        answer_lines(answers, level),
        note_lines(notes_of(posterior, answers)),
    )


def model_lines(echo: Sequence[str], title: str = "Model") -> list[str]:
    """Only lists of values are cut short, so that a model for a table can be pasted back."""
    lines = [f"{line[: WIDTH - 5]} ..." if len(line) > WIDTH and _LIST.match(line) else line for line in echo]
    more = [f"... and {len(lines) - _MOST_STATEMENTS} more statements"] if len(lines) > _MOST_STATEMENTS else []
    return section_lines(Section(title, [], statements=[*lines[:_MOST_STATEMENTS], *more]))


def _heading(posterior: Posterior, marginals: Sequence[Marginal]) -> Iterator[str]:
    observed = []
    for factor in posterior.observations:
        count, skipped = int(factor.rows.count), factor.rows.skipped
        lags = " or lags" * any(isinstance(datum, Lag | Neighbour) and datum.steps != 0 for datum in factor.data)
        gaps = f", {skipped:,} skipped for empty cells{lags}" if skipped else ""
        observed.append(f"{factor.name} ({counted(count, 'row')}{gaps})")
    yield from wrap("Observed  ", listing(observed) or ("nothing yet" if posterior.is_prior else "nothing"))
    yield from wrap("Unknown   ", listing(posterior.model.unknown_names()) or "nothing")
    relative = max((m.error / m.sd for m in marginals if has_spread(m) and m.method != SIMULATION), default=0)
    errors = "Monte Carlo errors" if posterior.method in SAMPLERS else "errors"
    accuracy = f"; {errors} below {uncertainty(relative)} sd" if relative > 0 else ""
    yield from wrap("Method    ", f"{posterior.method} ({_ways(posterior) or 'closed form'}{accuracy})")
    checks = [DIAGNOSTICS[name].briefly(value) for name, value in posterior.diagnostics.items()]
    yield from wrap("Checks    ", ", ".join(checks))


def has_spread(marginal: Marginal) -> bool:
    """Whether its sd can serve as the unit of its error. That of a value which is all but certain cannot."""
    certain = marginal.sd < 1e-6 * abs(marginal.mean) and len(set(marginal.interval(1 - 1e-9))) == 1
    return 0 < marginal.sd < math.inf and not certain


def _ways(posterior: Posterior) -> str:
    """What became of the unknowns that were not integrated out."""
    estimated = sorted(fitted(posterior))
    ways = {"fitted": estimated, **{wording.verb: [] for wording in WORDINGS.values()}}
    for part in posterior.parts:
        continuous = part.points.continuous
        ways["summed over"] += [name for name in part.collapsed.staying if name not in (*continuous, *estimated)]
        ways[WORDINGS[part.method].verb] += continuous
    return ", ".join(f"{verb} {listing(names, 4)}" for verb, names in ways.items() if names)


def _shown(posterior: Posterior) -> Iterator[Block | str]:
    """The marginals that fit on the screen, and remarks on those that do not. The others are never computed."""
    named, rows = by_name(posterior), 0
    for position, (name, quantities) in enumerate(named.items()):
        if rows >= _MOST_SHOWN:
            yield left_out(listing([*named][position:], 4))
            return
        total = sum(quantity.size for quantity in quantities)
        room = total if total <= MOST_ROWS else SHOWN_ROWS
        rows += room
        for quantity in quantities[:room]:
            for block in posterior.blocks(quantity, max(room // len(quantities), 1)):
                yield block
                total -= block.size
        if total:
            yield left_out(f"{total:,} more of {name}")


def _fitted_prior(posterior: Posterior) -> list[str]:
    rows = [
        [name, number(value, 1e-6 * error, error), number(error, 1e-3 * error, useful=3)]
        for name, (value, error) in fitted(posterior).items()
    ]
    return table([["Fitted prior", "estimate", "standard error"], *rows]) if rows else []


def _evidence(posterior: Posterior) -> list[str]:
    if not is_updated(posterior):
        return []
    if evidence := posterior.log_evidence:
        return wrap("Log evidence  ", f"{rounded(evidence, 0.1)}  (±{uncertainty(evidence.error)})")
    return wrap("Log evidence  ", f"undefined: {posterior.no_evidence}")


def row_records(posterior: Posterior) -> Record:
    used, skipped = (0, 0) if posterior.is_prior else posterior.model.row_counts()
    observed = {f.name: {"used": int(f.rows.count), "skipped": f.rows.skipped} for f in posterior.observations}
    return {"rows": {"used": used, "skipped": skipped}, "observed": observed}


def fit_record(
    posterior: Posterior, blocks: Sequence[Block], boxes: Sequence[BayesBox], answers: Sequence[Answer], level: float
) -> Record:
    model = posterior.model
    estimates = fitted(posterior).items()
    return {
        "model": "\n".join(model.echo),
        "method": posterior.method,
        **row_records(posterior),
        "unknown": model.unknown_names(),
        "diagnostics": {name: json_number(value) for name, value in posterior.diagnostics.items()},
        "level": level,
        "log_evidence": posterior.log_evidence and estimate_record(posterior.log_evidence),
        "parameters": {label: record for block in blocks for label, record in block_records(block, level).items()},
        "estimates": {name: value for name, (value, _) in estimates},
        "standard_errors": {name: json_number(error) for name, (_, error) in estimates},
        "shrinkage": posterior.shrinkage(),
        "bayes_boxes": {box.name: box_record(box) for box in boxes},
        "asks": answer_records(answers, level),
        "notes": notes_of(posterior, answers),
    }
