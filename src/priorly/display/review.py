"""The checks of a model, as sections of text and as plain data."""

import math
from collections.abc import Sequence

from priorly.analyses.review import Findings
from priorly.analyses.review.influence import Influence
from priorly.analyses.review.leave_one_out import Loo
from priorly.analyses.review.residuals import Check
from priorly.analyses.review.sensitivity import Move, Sensitivity
from priorly.display.digits import Record, json_number, number
from priorly.display.layout import MOST_ROWS, Section, cut_name, left_out
from priorly.wording import listing

_MOST_LISTED = 2 * MOST_ROWS
_ASPECTS = {
    "centre": "centre, in sds from the model's",
    "spread": "spread, over the model's",
    "lowest": "lowest for its row",
    "highest": "highest for its row",
    "zeros": "zeros",
    "neighbours": "correlation of neighbours",
    "drift": "drift along the rows",
}


def review_sections(findings: Findings) -> list[Section]:
    return [
        _fit(findings.checks, findings.unchecked, findings.is_ordered),
        _prediction(findings.loo, findings.is_ordered),
        _sensitivity(findings.sensitivity),
        *([_priors(findings.priors)] if findings.priors else []),
    ]


def _rest(total: int) -> list[list[str]]:
    """A last row, for a table that was cut."""
    return [[left_out(f"{total - _MOST_LISTED:,} more")]] if total > _MOST_LISTED else []


def _p(value: float) -> str:
    return "< 1e-6" if value < 1e-6 else f"{value:.1g}"


def _complaint(check: Check, is_ordered: bool) -> str:
    name, more = check.name, check.observed > check.expected
    if check.aspect == "centre":
        return (
            f"{name} lies {'above' if more else 'below'} where the model can put it. Look at the priors and the units."
        )
    if check.aspect == "spread":
        return f"{name} varies {'more' if more else 'less'} than the model allows."
    if check.aspect == "zeros":
        return f"{name} has {check.observed:,.0f} zeros, where the model expects about {check.expected:,.0f}."
    if check.row:
        side = "low" if check.aspect == "lowest" else "high"
        return f"{name} = {check.observed:.6g} in row {check.row} is a {side} outlier; try heavier tails."
    if is_ordered:
        return f"{name} depends on its past in a way that the model leaves out. Try another lag, a trend or a season."
    return f"The order of the rows says something about {name}: unless they were sorted, they are not exchangeable."


def _fit(checks: Sequence[Check], remarks: Sequence[str], is_ordered: bool) -> Section:
    # Data that are off centre fail the other checks too, for no further reason.
    astray = {check.name for check in checks if check.complains and check.aspect == "centre"}
    causes = [check for check in checks if check.complains and (check.aspect == "centre" or check.name not in astray)]
    complaints = list(dict.fromkeys(_complaint(check, is_ordered) for check in causes))
    verdict = ["No check finds a fault in the model."] * bool(checks)
    rows = [
        [
            f"{cut_name(check.name)}: {_ASPECTS[check.aspect]}",
            f"{check.observed:.6g} (row {check.row})" if check.row else _rough(check.observed),
            _rough(check.expected),
            _p(check.p_value) + " !" * check.complains,
        ]
        for check in checks
    ]
    heading = [["", "observed", "expected", "p-value"]] * bool(rows)
    return Section("Does the model fit?", [*(complaints or verdict), *remarks], heading + rows, bool(complaints))


def _rough(value: float) -> str:
    if 0.1 <= abs(value) < 1e6:
        return f"{value:.2f}".rstrip("0").removesuffix(".")
    return f"{value:.6g}" if abs(value) > 1 else f"{value:.1g}"


def loo_cell(value: float, error: float) -> str:
    return f"{value:.1f}" + (f" (se {error:.1f})" if math.isfinite(error) else "")


def score_name(is_ordered: bool) -> str:
    return "one-step-ahead" if is_ordered else "leave-one-out"


def _prediction(loo: Loo | str, is_ordered: bool) -> Section:
    title = "How well does it predict?"
    if isinstance(loo, str):
        return Section(title, [f"There are no {score_name(is_ordered)} scores. {loo}"])
    sentences = [
        f"The {score_name(is_ordered)} log score is {loo_cell(loo.value, loo.standard_error)}, {loo.method}. "
        "Among models of the same rows, higher is better."
    ]
    if is_ordered:
        count = loo.scores[0].times.sum()
        sentences.append(f"Each of the last {count:,.0f} values is predicted from those of an earlier {loo.ahead_in}.")
    if loo.doubtful:
        weighs, was = ("weighs", "was") if loo.doubtful == 1 else ("weigh", "were")
        rows = f"{loo.doubtful:,} of the rows"
        sentences.append(f"{rows} {weighs} too much for reweighting alone, and {was} integrated or fitted again.")
    return Section(title, sentences)


def _sensitivity(found: Sensitivity) -> Section:
    title = "Does the prior matter?"
    if not found.moves:
        return Section(title, found.remarks or ["No prior here has a strength to vary."], (), bool(found.remarks))
    change = f"Halving or doubling the weight of the prior of {listing(list(found.varied), 6)}"
    moved = [move.name for move in found.moves if move.matters]
    verdict = f"moves {listing(moved, 6)} by over" if moved else "moves nothing by as much as"
    shown = sorted(found.moves, key=lambda move: not move.matters)[:_MOST_LISTED]
    rows = [
        [
            cut_name(move.name),
            *(number(value, move.error / 5, useful=3, scale=_scale(move)) for value in move[1:4]),
            f"{move.shift:.2f}{' !' * move.matters}" if math.isfinite(move.shift) else "",
        ]
        for move in found.moves
        if move in shown
    ]
    heading = ["", "as given", "weaker", "stronger", "move in sds"]
    rows = [heading, *rows, *_rest(len(found.moves))]
    return Section(title, [f"{change} {verdict} a quarter of an sd."], rows, bool(moved))


def _scale(move: Move) -> float:
    """The sd that its shift is measured in."""
    return max(abs(move.weaker - move.value), abs(move.stronger - move.value)) / move.shift if move.shift else math.nan


def _priors(priors: Sequence[Influence]) -> Section:
    names = [prior.name for prior in priors if prior.conflicts]
    verdict = (
        f"The data lie far from the prior of {listing(names, 6)}. Check its units, or widen it."
        if names
        else "No posterior lies far in the tail of its prior."
    )
    rows = [
        [
            cut_name(prior.name),
            _p(prior.p_value) + " !" * prior.conflicts,
            (f"{prior.worth:.4g}" if prior.exact else f"about {float(f'{prior.worth:.1g}'):g}")
            if math.isfinite(prior.worth)
            else "more than the data",
        ]
        for prior in sorted(priors, key=lambda prior: not prior.conflicts)[:_MOST_LISTED]
    ]
    heading = ["", "p-value of conflict", "worth in observations"]
    return Section("Do prior and data agree?", [verdict], [heading, *rows, *_rest(len(priors))], bool(names))


def loo_record(loo: Loo) -> Record:
    value, error = json_number(loo.value), json_number(loo.standard_error)
    record = {"value": value, "standard_error": error, "method": loo.method, "doubtful_rows": loo.doubtful}
    return record | ({"one_step_ahead_in": loo.ahead_in} if loo.ahead_in else {})


def review_record(findings: Findings) -> Record:
    def fields(item: Check | Move | Influence, flag: bool) -> Record:
        own = {name: json_number(float(x)) if isinstance(x, float) else x for name, x in item._asdict().items()}
        return own | {"alarming": bool(flag)}

    reasons = [*findings.unchecked, *([findings.loo] if isinstance(findings.loo, str) else [])]
    return {
        "checks": [fields(check, check.complains) for check in findings.checks],
        "loo": None if isinstance(findings.loo, str) else loo_record(findings.loo),
        "sensitivity": [fields(move, move.matters) for move in findings.sensitivity.moves],
        "priors": [fields(prior, prior.conflicts) for prior in findings.priors],
        "unchecked": list(dict.fromkeys([*reasons, *findings.sensitivity.remarks])),
    }
