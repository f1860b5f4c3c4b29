"""Marginals and answers to questions, as text and as plain data, for every command that has them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.display.digits import (
    Record,
    estimate_record,
    json_number,
    percent,
    probability,
    rounded,
    rounding,
    shortened,
    uncertainty,
)
from priorly.display.layout import WIDTH, cut_name, table, wrap
from priorly.inference.points import SAMPLERS
from priorly.numerics.elementwise import quiet
from priorly.posterior.answer import Answer
from priorly.posterior.marginal import Block, Estimate, Marginal
from priorly.questions.solution import SIMULATION
from priorly.wording import listing

_LOPSIDED = 100
"""An sd this many times as long as the interval says little of where the mass lies."""
_THIN_TAIL = "A far, thin tail decides the sd of {}, and perhaps the mean. Go by the median and interval."
_BARS = " ▁▂▃▄▅▆▇█"
_BINS = 11


class Row(NamedTuple):
    """The summaries of a marginal, each with its own error."""

    marginal: Marginal
    mean: Estimate
    sd: Estimate
    median: Estimate
    lower: Estimate
    upper: Estimate

    @property
    def scale(self) -> float:
        """A spread that exists even where the sd does not."""
        return (self.upper.value - self.lower.value) / 4

    @property
    def rests_on_a_tail(self) -> bool:
        """Whether the sd is huge."""
        return 0 < 4 * _LOPSIDED * self.scale < self.sd.value < math.inf


def marginals_of(blocks: Iterable[Block]) -> list[Marginal]:
    return [Marginal(block, at) for block in blocks for at in range(block.size)]


@quiet
def rows_of(block: Block, level: float) -> list[Row]:
    found = block.moments
    tails = (0.5, False), ((1 - level) / 2, False), ((1 - level) / 2, True)
    quantiles = zip(block.quantiles(*tails), block.quantile_errors(*tails), strict=True)
    columns = [(found.mean, found.mean_error), (found.sd, found.sd_error), *quantiles]
    return [
        Row(Marginal(block, at), *(Estimate(float(x[at]), float(errors[at]), block.method) for x, errors in columns))
        for at in range(block.size)
    ]


def summary_table(
    entries: Sequence[Block | Row | str], level: float, title: str = "", shrinkage: Mapping[str, float] | None = None
) -> list[str]:
    """An entry that is text is a remark between the rows."""
    solved = [entry.marginal if isinstance(entry, Row) else entry for entry in entries if not isinstance(entry, str)]
    sampled = any(own.method in SAMPLERS for own in solved)
    regions = f"{percent(level)} interval", f"{percent(level)} HPD region"
    lines = [[title, "mean", "sd", "median", *regions, "sketch", *["shrinkage"] * bool(shrinkage), "error" * sampled]]
    remarks: dict[str, list[str]] = {}
    for entry in entries:
        rows = [] if isinstance(entry, str) else [entry] if isinstance(entry, Row) else rows_of(entry, level)
        lines += [[entry]] if isinstance(entry, str) else [_cells(row, level, shrinkage) for row in rows]
        for row in rows:
            reason = row.marginal.reason
            if remark := _THIN_TAIL if row.rests_on_a_tail else reason and "{}: " + reason:
                remarks.setdefault(remark, []).append(cut_name(row.marginal.name))
    lines += [[line] for remark, names in remarks.items() for line in wrap("", remark.format(listing(names, 3)))]
    return table(lines) if entries else []


def _cells(row: Row, level: float, shrinkage: Mapping[str, float] | None) -> list[str]:
    marginal, mean, sd, median, lower, upper = row

    def end(x: float) -> str:
        return rounded((upper if x > median.value else lower)._replace(value=x), row.scale)

    region = [(end(start), end(stop)) for start, stop in marginal.hpd(level)]
    stretches = [f"{{{start}}}" if start == stop else f"[{start}, {stop}]" for start, stop in region]
    stretches = stretches if len(stretches) <= 4 else [*stretches[:3], f"{len(stretches) - 3} more"]
    return [
        cut_name(marginal.name),
        _moment(mean, math.nan if row.rests_on_a_tail else row.scale),
        _moment(sd),
        rounded(median, row.scale),
        f"[{rounded(lower, row.scale)}, {rounded(upper, row.scale)}]" if region else "undefined",
        " ∪ ".join(stretches) or "undefined",
        _sketch(marginal, lower.value, upper.value),
        *([share_of(marginal.name, shrinkage)] if shrinkage else []),
        _noise(row),
    ]


def is_unsettled(moment: Estimate) -> bool:
    return math.isnan(moment.value) and math.isnan(moment.error)


def _moment(estimate: Estimate, scale: float = math.nan) -> str:
    return "unsettled" if is_unsettled(estimate) else rounded(estimate, scale)


def share_of(name: str, shrinkage: Mapping[str, float]) -> str:
    return f"{shrinkage[name]:.1%}" if name in shrinkage else ""


def _noise(row: Row) -> str:
    """The Monte Carlo error, where there is one."""
    if row.mean.method == SIMULATION:
        errors = [own.error for own in (row.mean, row.lower, row.upper) if math.isfinite(own.error)]
        return f"simulated, ±{uncertainty(max(errors, default=math.nan))}"
    return f"±{uncertainty(row.mean.error)}" if row.mean.method in SAMPLERS and 0 < row.mean.error < math.inf else ""


def law_lines(marginal: Marginal, indent: int = 0) -> list[str]:
    """The law by name, if it has one. A long mixture has a line for each component, to fit beside the indent."""
    if not marginal.distribution:
        return []
    start, law = f"{cut_name(marginal.name)} ~ ", shortened(marginal.distribution, marginal.median, marginal.sd)
    first, *others = law.split(" + ") if indent + len(start + law) > WIDTH else [law]
    return [start + first, *(f"{'+ ':>{len(start)}}{term}" for term in others)]


def answer_lines(answers: Sequence[Answer], level: float) -> list[str]:
    lines = []
    for answer in answers:
        if answer.marginal:
            lines += [*law_lines(answer.marginal), *summary_table([answer.marginal.block], answer.asked.level or level)]
        else:
            lines.append(f"{answer.question} = {answer_value(answer)}  ({accuracy(answer.method, answer.error)})")
            lines += wrap("  ", answer.reason) if answer.reason else []
    return lines


def answer_value(answer: Answer) -> str:
    if answer.asked.kind == "P":
        return probability(answer.value, rounding(answer.error, answer.method))
    return _moment(Estimate(answer.value, answer.error, answer.method), answer.scale)


def accuracy(method: str, error: float) -> str:
    return f"{method}, ±{uncertainty(error)}" if error > 0 else method


def block_records(block: Block, level: float) -> dict[str, Record]:
    columns = [map(json_number, column.tolist()) for column in block.summary(level)]
    records = {}
    for at, (label, name, region, *numbers) in enumerate(
        zip(block.labels, block.names(), block.hpd(level).tolist(), *columns, strict=True)
    ):
        mean, sd, median, lower, upper, error, quantile_error = numbers
        records[label] = {
            "distribution": name,
            "mean": mean,
            "sd": sd,
            "median": median,
            "interval": None if lower is None else [lower, upper],
            "hpd": [[json_number(start), json_number(end)] for start, end in region if not math.isnan(start)] or None,
            "error": error,
            "interval_error": quantile_error,
            "method": block.method,
        }
        if not (isinstance(mean, float) and isinstance(sd, float)):
            records[label]["reason"] = block.reason(at)
    return records


def answer_records(answers: Sequence[Answer], level: float) -> Record:
    asks = {}
    for answer in answers:
        whole: Record = {"level": answer.asked.level} if answer.asked.level else {}
        if answer.marginal:
            whole |= block_records(answer.marginal.block, answer.asked.level or level)[answer.marginal.name]
        asks[answer.question] = whole | estimate_record(answer) | ({"reason": answer.reason} if answer.reason else {})
    return asks


def _sketch(marginal: Marginal, lower: float, upper: float) -> str:
    """As block characters, the probabilities of equal steps across an interval. A count's steps are whole numbers."""
    if not math.isfinite(upper - lower):
        return ""
    law = marginal.block.solved.spread.law
    if upper == lower:
        return _BARS[-1]
    if law.discrete and lower.is_integer() and upper.is_integer():
        step = math.ceil((upper - lower + 1) / _BINS)
        edges = lower - 0.5 + step * np.arange(math.ceil((upper - lower + 1) / step) + 1.0)
    else:
        edges = np.linspace(np.nextafter(lower, -math.inf), upper, _BINS + 1)
    masses = np.maximum(np.nan_to_num(np.diff(marginal.cdf(edges))), 0)
    heights = np.where(masses > 1e-9, np.maximum(np.round(8 * masses / max(masses.max(), 1e-9)), 1), 0)
    return "".join(_BARS[int(height)] for height in heights)
