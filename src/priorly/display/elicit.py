"""An elicited prior as text and as plain data: its line, how it meets each judgement, and the other families."""

from collections.abc import Iterator, Sequence

from priorly.analyses.elicit.judgements import Judgement
from priorly.analyses.elicit.solving import Ranking, Solution, spelling
from priorly.display.digits import Record, json_number, number, percent, probability, shortened
from priorly.display.layout import join, left_out, note_lines, table, wrap
from priorly.display.summaries import answer_lines, summary_table
from priorly.distributions.family import Family
from priorly.posterior.answer import Answer
from priorly.posterior.marginal import Marginal

_MOST_FAMILIES = 8
_POOR = 0.25


def elicitation_text(ranking: Ranking, prior: Marginal, answers: Sequence[Answer], level: float) -> str:
    best = ranking.solutions[0]
    rows = [["Judgement", "implied", "misfit" * bool(best.misfit)]]
    for judgement, implied, misfit in _compared(ranking):
        shown = probability(implied, 0) if judgement.kind == "probability" else number(implied, 0, _width(best.law))
        rows.append([f"  {judgement.text}", shown, f"{misfit:+.3f}" * bool(best.misfit)])
    return join(
        ranking.line,
        table(rows),
        summary_table([prior.block], level, "Prior"),
        _families(ranking, level),
        answer_lines(answers, level),
        note_lines([*notes(ranking), *(note for answer in answers for note in answer.notes)]),
    )


def elicitation_record(ranking: Ranking) -> Record:
    return {
        "line": ranking.line,
        "misfit": ranking.solutions[0].misfit,
        "judgements": [
            {"judgement": judgement.text, "judged": judgement.value, "implied": json_number(implied), "misfit": misfit}
            for judgement, implied, misfit in _compared(ranking)
        ],
        "families": [
            {"distribution": spelling(s.law), "misfit": s.misfit, "also": list(map(spelling, s.rivals))}
            for s in ranking.solutions
        ],
        "declined": ranking.declined,
    }


def notes(ranking: Ranking) -> Iterator[str]:
    best, *others = ranking.solutions
    for rival in best.rivals:
        yield f"A different prior meets the judgements too: {spelling(rival)}. Add a judgement to choose."
    if others and abs(others[0].misfit - best.misfit) < 1e-7:
        yield "Several families fit equally well. Add a judgement about a tail to choose, or name the family."
    if best.misfit > _POOR:
        yield "The prior is far from the judgements. Think again about the largest misfit, or try another family."


def _compared(ranking: Ranking) -> Iterator[tuple[Judgement, float, float]]:
    best = ranking.solutions[0]
    misfits = iter(best.misfits.tolist())
    for judgement in ranking.judgements:
        yield judgement, float(judgement.implied(best.law)), 0.0 if judgement.is_certain else next(misfits)


def _width(law: Family) -> float:
    lower, upper = law.interval(0.68)
    return float(upper - lower) / 2


def _families(ranking: Ranking, level: float) -> list[str]:
    def row(solution: Solution) -> list[str]:
        law, width = solution.law, _width(solution.law)
        ends = ", ".join(number(float(end), 0, width) for end in law.interval(level))
        return [f"  {shortened(spelling(law), float(law.median), width)}", f"{solution.misfit:.3f}", f"[{ends}]"]

    if len(ranking.solutions) + len(ranking.declined) == 1:
        return []
    lines = table([["Family", "misfit", f"{percent(level)} interval"], *map(row, ranking.solutions[:_MOST_FAMILIES])])
    if (more := len(ranking.solutions) - _MOST_FAMILIES) > 0:
        lines.append("  " + left_out(f"{more} more"))
    return lines + (
        wrap("  ", f"Left out (--json says why): {', '.join(ranking.declined)}") if ranking.declined else []
    )
