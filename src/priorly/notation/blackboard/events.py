"""Bare comparisons: the range of a distribution, as in 0 < θ < 1, or data known by an event, as y < 3."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, product
from typing import NamedTuple

from priorly.distributions.catalogue import find_family
from priorly.errors import NotationError
from priorly.notation.blackboard.draft import Draft, bracketed, words
from priorly.notation.editing import Edit, after, before, between
from priorly.notation.syntax import Node, Statement

_SIDES = ("lower", "upper")
_STRICT = {"lower": "above", "upper": "below"}
"""For a law that may turn out to be on the whole numbers, where it matters whether an end is left out."""
_MIRRORED = str.maketrans("<>", "><")


class _End(NamedTuple):
    text: str
    strict: bool


def bounds(draft: Draft) -> Iterator[Edit]:
    """Those of one name at a time, which its distribution takes in."""
    events = [statement for statement in draft.statements if statement.relation == "event"]
    parts = {
        part.compact: (part, statement)
        for target, statement in (draft.targets if events else ())
        for part in (target.children if target.kind == "list" else [target])
        if statement.random and len(statement.targets) == 1
    }
    found = defaultdict[Statement, dict[str, dict[str, _End]]](dict)
    for event in events:
        if (read := _interval(event.value, parts)) is None:
            continue
        subject, ends = read
        part, statement = parts[subject]
        known = found[statement].setdefault(subject, {})
        if any(known.get(side, end) != end for side, end in ends.items()):
            raise NotationError(f"{part.source} is bounded twice on one side. Remove one bound.", event.place)
        known |= ends
        yield event.place, ""
    for statement, by_part in found.items():
        if statement.value.callee == "Density":
            yield from _of_density(statement, by_part)
        else:
            yield from _of_law(draft, statement, *by_part.values())


def _interval(node: Node, parts: dict[str, tuple[Node, Statement]]) -> tuple[str, dict[str, _End]] | None:
    """What a comparison bounds, and its finite ends. The middle of a chain comes first, and then the left."""
    if node.kind != "comparison" or len(node.children) > 3 or not set(node.words) <= {"<", "<=", ">", ">="}:
        return None
    for subject in node.children[1:2] if len(node.children) == 3 else node.children:
        part, statement = parts.get(subject.compact, (None, None))
        if not part or not statement or (part is not statement.targets[0] and statement.value.callee != "Density"):
            continue
        ends = {}
        for word, (left, right) in zip(node.words, pairwise(node.children), strict=True):
            sign, other = (word, right) if left is subject else (word.translate(_MIRRORED), left)
            ends[_SIDES[sign[0] == "<"]] = _End(other.source.replace("−", "-"), "=" not in sign)
        others = {word for child in node.children if child is not subject for word in words(child)} - {"Inf"}
        declared = {word for own, _ in parts.values() for word in words(own)}
        if len(ends) == len(node.words) and (others & declared) <= set(words(statement.value)) - set(words(part)):
            return subject.compact, {side: end for side, end in ends.items() if end.text.lstrip("+-") != "Inf"}
    return None


def _of_density(statement: Statement, by_part: dict[str, dict[str, _End]]) -> Iterator[Edit]:
    target, law = statement.targets[0], statement.value
    keywords = ""
    for (side, widest), strict in product(zip(_SIDES, ("-Inf", "Inf"), strict=True), (False, True)):
        own = [
            by_part.get(part.compact, {}).get(side) for part in (target.children if target.kind == "list" else [target])
        ]
        own = [end if end and end.strict == strict else None for end in own]
        if any(own):
            texts = ", ".join(end.text if end else widest for end in own)
            keywords += f", {_STRICT[side] if strict else side}={texts if len(own) == 1 else f'[{texts}]'}"
    yield between(law.children[-1].place, after(law.place)), f"{keywords})"


def _of_law(draft: Draft, statement: Statement, ends: dict[str, _End]) -> Iterator[Edit]:
    target, law = statement.targets[0], statement.value
    single = law.children[0] if law.kind in ("copies", "power") else law
    family = find_family(single.callee) if single.callee else None
    if (
        family is None
        and any(end.strict for end in ends.values())
        and single.callee not in ("Flat", "HalfFlat", "LogFlat", "Jeffreys")
    ):
        raise NotationError(f"With {single.source}, write the bounds of {target.source} with <= or >=.", target.place)
    limits = {side: _included(end, side) if family and family.discrete else end.text for side, end in ends.items()}
    if family:
        positional, named = single.arguments()
        given = dict(zip(family.parameters, positional, strict=False)) | {key.word: value for key, value in named}
        support = family.bounds(*(given[name].source if name in given else "" for name in family.parameters))
        limits = {side: text for side, text in limits.items() if not _same(text, support[side == "upper"])}
    if single.callee in ("Flat", "HalfFlat", "LogFlat"):
        limits = {_STRICT[side] if ends[side].strict else side: text for side, text in limits.items()}
    if not limits:
        return
    truncated = f"Truncated({single.source}, {', '.join(f'{side}={text}' for side, text in limits.items())})"
    observed = all(map(draft.has_values, [target.base] if target.base else words(target)))
    if not observed and not draft.unknowns_in(law):
        yield single.place, truncated
    elif observed or target.kind != "name" or target.word in draft.used or single is not law:
        raise NotationError(
            f"If the distribution of {target.source} is cut off there, write {target.source} ~ {truncated}. If that "
            f"was seen to happen, write it as data, as in seen ~ Bernoulli({target.source} > 0); seen = 1.",
            statement.place,
        )
    else:
        lower, upper = limits.get("lower"), limits.get("upper")
        known = f"upper={upper}" if lower and upper else "right=1" if lower else "left=1"
        if lower and upper and family and family.discrete:
            lower = _included(_End(lower, True), "upper")
        yield before(law.place), "Censored("
        yield after(law.place), f", {known}); {target.source} = {lower or upper}"


def _included(end: _End, side: str) -> str:
    """The last whole number within a bound."""
    inwards = 1 if side == "lower" else -1
    with suppress(ValueError, OverflowError):
        value = inwards * float(end.text)
        return str(inwards * (math.floor(value) + 1 if end.strict else math.ceil(value)))
    return f"{bracketed(end.text)} {'+' if inwards > 0 else '-'} 1" if end.strict else end.text


def _same(text: str, end: object) -> bool:
    with suppress(ValueError):
        return float(text) == float(str(end))
    return text == end


def observations(draft: Draft) -> Iterator[Edit]:
    """Any other event is an observed outcome, whose probability is 1 where the event holds and else 0."""
    for event in (statement.value for statement in draft.statements if statement.relation == "event"):
        left, right = event.children[0], event.children[-1]
        if event.words == ("==",) and left.kind == "name" and not words(right) and left.word not in draft.used:
            yield event.place, f"{left.source} = {right.source}"
        elif event.words == (">",) and right.source == "0" and _is_root(draft.definitions.get(left.base)):
            yield event.place, ""
        elif draft.unknowns_in(event):
            name = f"`{event.source.replace('`', '')}`"
            yield event.place, f"{name} ~ Bernoulli({event.source}); {name} = 1"
        else:
            raise NotationError(
                "An event is data about something that has a distribution and no values, as in y ~ Binomial(10, θ); "
                "y < 3. This holds nothing of the kind. To give a value, write =; and for a prior on a range, "
                "θ ~ Uniform(0, 1).",
                event.place,
            )


def _is_root(definition: Statement | None) -> bool:
    return definition is not None and definition.value.callee in ("sqrt", "exp")
