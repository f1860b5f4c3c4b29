"""Distributions that are given by their probabilities: p(θ) ∝ θ(1 - θ), P(θ = 0.5) = 0.3, and y | z = 1 ~ D."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from priorly.errors import NotationError
from priorly.notation.blackboard.draft import Draft, bracketed, words
from priorly.notation.blackboard.laws import family_named
from priorly.notation.editing import Edit, edited
from priorly.notation.syntax import Node, Statement

DENSITIES = ("p", "π", "pi", "f", "g", "h", "P", "Pr", "Prob", "ℙ", "prior", "ξ", "xi")
_POINT = re.compile(r"δ_([0-9]+)")


def supports(draft: Draft) -> Iterator[Edit]:
    """Beside a prior by a formula, μ = (1, 2, 3) lists what μ may be. In P(Y = y | θ), y stands for the data Y."""
    for statement in (s for s in draft.statements if s.relation in ("=", "∝") and s.targets[0].callee in DENSITIES):
        for subject in split_at_bar(statement.targets[0].children[1:])[0]:
            if _is_any_value(subject, statement.value):
                name, value = (own.source for own in subject.children)
                if draft.has_values(name) and not draft.has_values(value):
                    yield subject.children[0].place._replace(end=subject.place.end), name
                    own = (node for node in draft.nodes if node.kind == "name" and node.word == value)
                    yield from ((node.place, node.source.replace(value, name)) for node in own)
            elif is_prior(statement) and set(words(statement.value)) <= {name := subject.word}:
                seen = draft.definitions.get(name)
                is_used = any(name in words(s.value) for s in draft.statements if s is not statement)
                if is_used and seen and seen.value.kind == "list" and len(seen.value.children) > 1:
                    yield seen.place, " or ".join(f"{subject.source} == {own.source}" for own in seen.value.children)


def listed(draft: Draft) -> Iterator[Edit]:
    """A prior by a formula, on values that are listed: θ ∈ {0.1, 0.2} has become θ == 0.1 or θ == 0.2."""
    priors = {s.targets[0].children[1].source: s for s in draft.statements if is_prior(s)}
    for event in (s for s in draft.statements if s.relation == "event" and s.value.kind == "either"):
        tests = event.value.children
        names = {test.children[0].source if test.words == ("==",) else "" for test in tests}
        if len(names) > 1 or not (name := names.pop()):
            continue
        values = [test.children[1].source for test in tests]
        points = [s.targets[0] for s in draft.statements if s.targets[0].callee in DENSITIES and s.relation == "="]
        points = [own for own in points if len(own.children) == 2 and own.children[1].source in values]
        if len(points) == len(values) and name not in priors:  # As in f(0.2) = 0.1.
            yield from ((own.place, f"P({name} = {own.children[1].source})") for own in points)
            yield event.place, ""
        elif prior := priors.pop(name, None):
            own = prior.value.children if prior.value.kind == "list" else [prior.value] * len(values)
            if len(own) != len(values):
                raise NotationError(f"Give one probability for each of the {len(values)} values.", prior.value.place)
            weights = [bracketed(_at(formula, name, value)) for formula, value in zip(own, values, strict=True)]
            total = f"`total of {name}`"
            scaled = prior.relation == "∝"
            terms = [f"{w}{f' / {total}' * scaled} * Point({value})" for w, value in zip(weights, values, strict=True)]
            yield prior.place, f"{name} ~ {' + '.join(terms)}" + f"; {total} = sum([{', '.join(weights)}])" * scaled
            yield event.place, ""


def unnamed(draft: Draft) -> Iterator[Edit]:
    """ξ(1) = 0.4; ξ(2) = 0.6 is the prior of the one name that has nothing else."""
    points = [own for own, s in draft.targets if own.callee in DENSITIES and len(own.children) == 2 and not s.random]
    points = [own for own in points if own.children[1].kind != "keyword" and not words(own)]
    free = [name for name in draft.used if not draft.knows(name) and name not in ("pi", "Inf", "NA")]
    if len(free) == 1 and len({own.callee for own in points}) == 1:
        yield from ((own.place, f"P({free[0]} = {own.children[1].source})") for own in points)


def pieces(draft: Draft) -> Iterator[Edit]:
    """Several formulas for one density, each followed by its range."""
    found = defaultdict[str, list[tuple[Statement, Statement]]](list)
    for first, event in pairwise(draft.statements):
        if is_prior(first) and event.relation == "event" and event.value.kind == "comparison":
            found[first.targets[0].source + first.relation].append((first, event))
    for every in (own for own in found.values() if len(own) > 1):
        first = every[0][0]
        formula = "".join(f"where({event.value.source}, {own.value.source}, " for own, event in every)
        yield first.value.place, f"{formula}0{')' * len(every)}"
        yield from ((own.place, "") for pair in every for own in pair if own is not first)


def is_prior(statement: Statement) -> bool:
    target = statement.targets[0]
    is_density = statement.relation in ("=", "∝") and target.callee in DENSITIES
    return is_density and [child.kind for child in target.children] == ["name", "name"]


def _at(formula: Node, name: str, value: str) -> str:
    text, start, end = formula.place
    edits = [(node.place, bracketed(value)) for node in formula.names() if node.word == name]
    return edited(text[:end], edits)[start:]


def densities(draft: Draft) -> Iterator[Edit]:
    points = defaultdict[str, list[tuple[Statement, str]]](list)
    chances: dict[str, str] = {}
    tested = {node.compact for node in draft.nodes if node.kind == "keyword"}
    for statement in draft.statements:
        target = statement.targets[0]
        if statement.relation != "∝" and not (statement.relation == "=" and target.callee in DENSITIES):
            continue
        if len(statement.targets) > 1 or len(target.children) < 2 or target.kind != "call":
            raise NotationError("Write a prior by its formula as in p(θ) ∝ θ * (1 - θ), 0 < θ < 1.", target.place)
        subjects, given = split_at_bar(target.children[1:])
        subjects = [own.children[1] if _is_any_value(own, statement.value) else own for own in subjects]
        if any(subject.kind in ("keyword", "comparison") for subject in subjects):
            if len(subjects) > 1 or subjects[0].kind != "keyword" or statement.relation == "∝":
                raise NotationError(_BY_CASES, target.place)
            name, value = subjects[0].children
            subject = name.source + f" | {', '.join(node.source for node in given)}" * bool(given)
            if value.source in ("0", "1") and (given or {f"{name.source}=0", f"{name.source}=1"} <= tested):
                chance = statement.value.source
                chances[subject] = chance if value.source == "1" else f"1 - {bracketed(chance)}"
            points[subject].append((statement, f"{bracketed(statement.value.source)} * Point({value.source})"))
        else:
            yield statement.place, _density(statement, subjects, given)
    for subject, terms in points.items():
        if len(terms) > 1:
            yield from _joined(subject, terms)
        elif subject in chances:
            yield terms[0][0].place, f"{subject} ~ Bernoulli({chances[subject]})"
        else:
            raise NotationError(_BY_CASES, terms[0][0].place)


def _is_any_value(subject: Node, formula: Node) -> bool:
    """As x is in P(X = x) = p * (1 - p)^x."""
    name, value = subject.children if subject.kind == "keyword" else (subject, subject)
    return name.source != value.source == name.source.lower() and value.source in words(formula)


_BY_CASES = (
    "Give the probability of each value, as in P(θ = 0.5) = 0.3; P(θ = 0.7) = 0.7, or a distribution for each case, as "
    "in d ~ Bernoulli(0.01); t | d = 1 ~ Bernoulli(0.95); t | d = 0 ~ Bernoulli(0.1)."
)


def split_at_bar(arguments: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """Those before a bar, and those after it."""
    for at, argument in enumerate(arguments):
        if argument.kind == "given":
            return [*arguments[:at], argument.children[0]], [argument.children[1], *arguments[at + 1 :]]
    return list(arguments), []


def _density(statement: Statement, subjects: list[Node], given: list[Node]) -> str:
    value, bar = statement.value, f" | {', '.join(node.source for node in given)}" * bool(given)
    if len(subjects) == 1 and (family := family_named(value.callee)):
        first, rest = split_at_bar(value.children[1:])
        return f"{subjects[0].source}{bar} ~ {family}({', '.join(node.source for node in rest or first)})"
    last = [term.children[-1] if term.kind == "product" else term for term in value.children]
    is_mixture = value.kind == "sum" and all(family_named(own.callee) or _POINT.fullmatch(own.source) for own in last)
    if len(subjects) == 1 and is_mixture:
        names = [(own.children[0].place, family_named(own.callee)) for own in last if own.callee]
        mixture = edited(value.place.text[: value.place.end], names)[value.place.start :]
        return f"{subjects[0].source}{bar} ~ " + _POINT.sub(r"Point(\1)", mixture)
    if given and statement.relation == "∝":
        raise NotationError(
            f"With ∝, the factor that is left out may depend on {given[0].source}. Write the whole density after =, or "
            f"name its distribution after ~. If it is the whole likelihood, write L({given[0].source}) ∝ formula.",
            statement.place,
        )
    held = [subject for subject in subjects if not set(words(subject)).isdisjoint(words(value))] or subjects[:1]
    joint = held[0].source if len(held) == 1 else f"[{', '.join(subject.source for subject in held)}]"
    flat = [f"{subject.source}{bar} ~ Density(1)" for subject in subjects if subject not in held]
    return "; ".join([*flat, f"{joint}{bar} ~ Density({value.source})"])


def cases(draft: Draft) -> Iterator[Edit]:
    """A mixture whose weights are the conditions. That they cover every case once is proved as for any weights."""
    found = defaultdict[str, list[tuple[Statement, str]]](list)
    for statement in draft.statements:
        if tests := [node for node in statement.given if node.kind in ("keyword", "comparison")]:
            spelt = [t.source if t.kind == "comparison" else " == ".join(c.source for c in t.children) for t in tests]
            law = statement.value.source if statement.value.kind == "call" else f"({statement.value.source})"
            subject = ", ".join(target.source for target in statement.targets)
            found[subject].append((statement, f"({' and '.join(spelt)}) * {law}"))
    for subject, terms in found.items():
        if len(terms) == 1:
            raise NotationError(f"{subject} has a distribution in one case only. {_BY_CASES}", terms[0][0].place)
        yield from _joined(subject, terms)


def _joined(subject: str, terms: list[tuple[Statement, str]]) -> Iterator[Edit]:
    yield terms[0][0].place, f"{subject} ~ {' + '.join(term for _, term in terms)}"
    yield from ((statement.place, "") for statement, _ in terms[1:])
