"""Models as books print them, rewritten as plain statements. A model that is plain already keeps its text.

Each pass reads the statements and edits their text, which is then parsed again. So what follows sees one notation, a
refusal points at the statement as it was read, and a saved fit holds the plain form.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

from priorly.notation.blackboard import bars, events, formulas, functions, laws, likelihoods, samples, subscripts, terms
from priorly.notation.blackboard.draft import Draft
from priorly.notation.editing import after, between, edited
from priorly.notation.parser import parse_model
from priorly.notation.syntax import Statement

_PASSES = (
    terms.arrows,
    terms.from_r,
    terms.tuples,
    terms.repeats,
    terms.ranges,
    laws.hyphens,
    terms.special_functions,
    terms.products,
    laws.spellings,
    terms.parts,
    formulas.supports,
    samples.named_statistics,
    samples.values,
    samples.trials,
    subscripts.groups,
    subscripts.rows,
    formulas.listed,
    formulas.unnamed,
    formulas.pieces,
    likelihoods.likelihoods,
    formulas.densities,
    formulas.cases,
    events.bounds,
    functions.inverses,
    functions.roots,
    bars.conditions,
    events.observations,
)


def lowered(statements: Sequence[Statement], is_column: Callable[[str], bool]) -> Sequence[Statement]:
    draft = Draft(statements, is_column)
    for edits_of in _PASSES:
        if edits := list(edits_of(draft)):
            draft = Draft(parse_model(edited(draft.text, edits), blackboard=True), is_column)
    if draft.statements is statements:
        return statements
    gaps = [between(first.place, second.place) for first, second in pairwise(draft.statements)]
    gaps += [after(last := draft.statements[-1].place)._replace(end=len(last.text))]
    return parse_model(edited(draft.text, [(gap, _tidied(gap.quote)) for gap in gaps]).rstrip("; "))


def _tidied(gap: str) -> str:
    """Without the semicolons of statements that have gone."""
    return gap if "#" in gap else "\n" * gap.count("\n") or "; "
