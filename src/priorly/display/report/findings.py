"""What a report says: which quantities it shows, what they rest on, how they were made, and how far they can be off."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from priorly.binding.scope import Scope
from priorly.display.bayes_box import box_section
from priorly.display.digits import counted, percent, rounded, shortened, uncertainty
from priorly.display.fit import by_name, fitted, has_spread, is_updated, notes_of
from priorly.display.layout import MOST_ROWS, Section
from priorly.display.methods import DIAGNOSTICS, WORDINGS
from priorly.display.report.sentences import (
    code,
    estimate,
    figures,
    likeliest,
    listed,
    reply,
    sentence,
    strong,
    written,
)
from priorly.display.summaries import Row, answer_value, rows_of, share_of
from priorly.inference.points import SAMPLERS
from priorly.model.graph import Quantity
from priorly.posterior.answer import Answer
from priorly.posterior.bayes_box import BayesBox
from priorly.posterior.marginal import Block, Marginal
from priorly.posterior.posterior import Posterior
from priorly.questions.solution import SIMULATION
from priorly.tables.fed import FedFile
from priorly.wording import listing

_MOST_NAMES = 24
_MOST_TOLD = 8
"""Names that get a sentence."""
_FEW = 3
"""Groups or parts that get a sentence each."""
_MOST_LISTED = 30
"""Groups or parts that all get a row in the table."""
_AT_EACH_END = 5


class Subject(NamedTuple):
    """What a report is about."""

    posterior: Posterior
    scope: Scope
    boxes: Sequence[BayesBox]
    answers: Sequence[Answer]
    level: float
    checks: Callable[[], Sequence[Section]]
    """They may take a second or two."""
    model_text: str | None
    """As it was written; None for a density given as a function."""
    has_table: bool
    files: Sequence[FedFile]
    options: Mapping[str, object]
    """The keywords of `fit` that the answer depends on, besides the posterior's seed and `is_prior`; None if unset."""
    other_files: Mapping[str, Sequence[FedFile]]
    """Of each table that was given beside the main one. One that came from Python has none."""

    @property
    def all_files(self) -> list[FedFile]:
        return [*self.files, *(file for own in self.other_files.values() for file in own)]


class Shown(NamedTuple):
    """The marginals that stand for one name."""

    name: str
    rows: Sequence[Row]
    total: int
    ranked: bool = False
    """Whether they include those with the lowest and the highest mean."""

    @property
    def remark(self) -> str:
        which = f"{_AT_EACH_END} lowest and {_AT_EACH_END} highest" if self.ranked else f"first {len(self.rows)}"
        cut = len(self.rows) < self.total
        return f"Of the {self.total:,} values of {self.name}, the table has the {which}." if cut else ""


class Findings:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._posterior, self._level = subject, subject.posterior, subject.level
        named = by_name(self._posterior)
        self._shown = [_choose(self._posterior, named[name], self._level) for name in [*named][:_MOST_NAMES]]
        self._others = [*named][_MOST_NAMES:]
        self._shrinkage = self._posterior.shrinkage()
        self.boxes = list(map(box_section, subject.boxes))
        self.word = "posterior" if is_updated(self._posterior) else "prior"

    @property
    def marginals(self) -> list[Marginal]:
        return [row.marginal for shown in self._shown for row in shown.rows]

    @property
    def title(self) -> str:
        names = listing([shown.name for shown in self._shown] + self._others, 5) or "the model"
        return f"What the {'data say' if is_updated(self._posterior) else 'prior says'} about {names}"

    def basis(self) -> Iterator[Markup]:
        posterior, subject = self._posterior, self._subject
        observed = posterior.observations
        if subject.model_text is None:
            yield sentence("These results describe a density that was given as a Python function.")
        elif not is_updated(posterior):
            left_out = posterior.is_prior and any(factor.observed for factor in posterior.model.factors)
            why = "The observations were left out" if left_out else "No observation bears on the unknowns"
            yield sentence("{}, so these results describe only what was assumed beforehand: the prior.", why)
        else:
            counts = [sentence("{} of {}", counted(int(f.rows.count), "observation"), code(f.name)) for f in observed]
            yield sentence("These results rest on {}, and on the model below.", listed(counts) or "the values typed in")
        for factor in (factor for factor in observed if factor.rows.skipped):
            rows = strong(counted(factor.rows.skipped, "row"))
            yield sentence("For {}, empty cells caused {} to be skipped.", code(factor.name), rows)

    def results(self) -> Iterator[Markup]:
        yield from (reply(answer, self._level) for answer in self._subject.answers)
        boxes = {box.name: box for box in self._subject.boxes}
        for shown in sorted(self._shown, key=lambda shown: shown.total > 1)[:_MOST_TOLD]:
            if shown.name in boxes:
                yield likeliest(boxes[shown.name])
            elif shown.total <= _FEW:
                yield from map(self._estimate, shown.rows)
            else:
                yield self._span(shown)

    def _span(self, shown: Shown) -> Markup:
        opening = sentence("{} has {} values.", code(shown.name), f"{shown.total:,}")
        if not shown.ranked:
            return sentence("{} For the first, {}", opening, self._estimate(shown.rows[0]))
        ends = [self._estimate(end(shown.rows, key=lambda row: row.mean.value)) for end in (max, min)]
        return sentence("{} At the top, {} At the bottom, {}", opening, *ends)

    def _estimate(self, row: Row) -> Markup:
        return estimate(code(row.marginal.name), row, self._level)

    def caveats(self) -> Iterator[Markup]:
        posterior = self._posterior
        values = [
            sentence("{} at {} (standard error {})", code(name), written(value, 1e-6 * sd, sd), written(sd, 1e-3 * sd))
            for name, (value, sd) in fitted(posterior).items()
        ]
        if values:
            yield sentence("Fitting the prior puts {}.", listed(values))
        estimated = set(fitted(posterior))
        factors = [factor for factor in posterior.model.factors if estimated.isdisjoint(factor.defines)]
        if improper := [code(f.name) for f in factors if not (f.law.proper or f.law.has_evidence)]:
            yield sentence(
                "The prior of {} is improper: it gives relative weights, which do not add up to a probability.",
                listed(improper),
            )
        yield from (sentence("{}", note) for note in notes_of(posterior, self._subject.answers))

    def table(self) -> list[list[str]]:
        shrinkage, level = self._shrinkage, self._level
        asked = [rows_of(answer.marginal.block, level)[0] for answer in self._subject.answers if answer.marginal]
        labelled = {box.name for box in self._subject.boxes if isinstance(box.rows[0].value, str)}
        rows = [*(row for shown in self._shown if shown.name not in labelled for row in shown.rows), *asked]
        lines = [["", "mean", "sd", "median", f"{percent(level)} interval", *["shrinkage"] * bool(shrinkage)]]
        for row in rows:
            name, (*middle, lower, upper) = row.marginal.name, figures(row)
            interval = lower if lower == upper else f"{lower} to {upper}"
            lines.append([name, *middle, interval, *[share_of(name, shrinkage)] * bool(shrinkage)])
        return lines if rows else []

    def remarks(self) -> list[str]:
        """On the table."""
        left_out = [shown.remark for shown in self._shown if shown.remark]
        left_out += [f"The table leaves out {listing(self._others)}."] if self._others else []
        shrunk = "Shrinkage is the weight of the fitted prior's mean in that of a group."
        return left_out + ["The option --json gives them all."] * bool(left_out) + [shrunk] * bool(self._shrinkage)

    def laws(self) -> list[str]:
        """By name. Of many, those that belong to no group."""
        single = [row.marginal for shown in self._shown if shown.total == 1 for row in shown.rows]
        named = [marginal for marginal in self.marginals if marginal.distribution]
        chosen = named if len(named) <= MOST_ROWS else single
        return [f"{m.name} ~ {shortened(law, m.median, m.sd)}" for m in chosen if (law := m.distribution)]


def _choose(posterior: Posterior, quantities: Sequence[Quantity], level: float) -> Shown:
    """All of a short list. Of a long one, both ends, which need only the means of the rest; or else the first few."""
    first, total = quantities[0], sum(quantity.size for quantity in quantities)
    if total > _MOST_LISTED and len(quantities) == len(posterior.blocks(first, 2)) == 1:
        whole, *split = posterior.blocks(first)
        if not split and _can_rank(means := whole.moments[0]):
            order = np.argsort(means, kind="stable")
            ends = np.concatenate([order[:_AT_EACH_END], order[-_AT_EACH_END:]])
            block = Block(partial(list, [whole.labels[at] for at in ends]), posterior.solve(first, ends), len(ends))
            return Shown(first.name, rows_of(block, level), total, True)
    groups = None if total <= _MOST_LISTED else max(MOST_ROWS // len(quantities), 1)
    blocks = [block for quantity in quantities[:_MOST_LISTED] for block in posterior.blocks(quantity, groups)]
    rows = [row for block in blocks for row in rows_of(block, level)]
    return Shown(first.name, rows, total, len(rows) == total and _can_rank([row.mean.value for row in rows]))


def _can_rank(means: ArrayLike) -> bool:
    return bool(np.isfinite(means).all() and np.ptp(means) > 1e-12 * np.abs(means).max())


def method_sections(subject: Subject, marginals: Sequence[Marginal]) -> list[Section]:
    posterior = subject.posterior
    left = [name for part in posterior.parts for name in part.points.continuous]
    sentences = [f"The method is {WORDINGS[posterior.method].plainly.format(listing(left, 6))}"]
    if names := list(fitted(posterior)):
        sentences.append(f"That holds for the values of {listing(names)} under which the data are most probable.")
    sentences += [*_accuracy(marginals), *_evidence(posterior)]
    found = posterior.diagnostics
    diagnostics = [[own.title, format(found[name], own.digits)] for name, own in DIAGNOSTICS.items() if name in found]
    sections = [Section("", sentences, [["The sampler", "value"], *diagnostics] if diagnostics else ())]
    if subject.answers:
        rows = [["Question", "value", "error", "method"], *map(_answer_row, subject.answers)]
        sections.append(Section("", [], rows))
    return sections


def _accuracy(marginals: Sequence[Marginal]) -> list[str]:
    """The largest error of a mean, apart for those that were computed and those that were simulated."""
    worst = {False: 0.0, True: 0.0}
    for marginal in (marginal for marginal in marginals if has_spread(marginal)):
        drawn = marginal.method in (*SAMPLERS, SIMULATION)
        worst[drawn] = max(worst[drawn], marginal.error / marginal.sd)
    patterns = {
        False: "The computed means in the table are off by less than {} of a standard deviation.",
        True: "The simulated means in the table have Monte Carlo errors below {} of a standard deviation, so another "
        "seed may change their last digit.",
    }
    return [patterns[drawn].format(uncertainty(error)) for drawn, error in worst.items() if error]


def _evidence(posterior: Posterior) -> list[str]:
    if not is_updated(posterior):
        return []
    if (evidence := posterior.log_evidence) is None:
        return [f"The evidence, by which models are compared, is undefined: {posterior.no_evidence}."]
    value = rounded(evidence, 0.1)
    return [f"The log evidence, by which models are compared, is {value} (±{uncertainty(evidence.error)})."]


def _answer_row(answer: Answer) -> list[str]:
    label = f"mean of {answer.question}" if answer.marginal else answer.question
    return [label, answer_value(answer), f"±{uncertainty(answer.error)}", answer.method]
