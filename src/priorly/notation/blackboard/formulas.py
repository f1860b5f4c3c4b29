"""Distributions that are given by their probabilities: p(θ) ∝ θ(1 - θ), P(θ = 0.5) = 0.3, and y | z = 1 ~ D."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from priorly.errors import NotationError
from priorly.notation.blackboard.draft import Draft, bracketed, words
from priorly.notation.blackboard.laws import family_named
from priorly.notation.editing import Edit, edited
from priorly.notation.syntax import Node, Statement

_DENSITIES = ("p", "π", "pi", "f", "g", "h", "P", "Pr", "prior")
_LIKELIHOODS = ("L", "l", "ℓ", "lik", "likelihood")


def listed(draft: Draft) -> Iterator[Edit]:
    """A prior by a formula, on values that are listed: θ ∈ {0.1, 0.2} has become θ == 0.1 or θ == 0.2."""
    priors = {s.targets[0].children[1].source: s for s in draft.statements if _is_prior(s)}
    for event in (s for s in draft.statements if s.relation == "event" and s.value.kind == "either"):
        tests = event.value.children
        names = {test.children[0].source if test.words == ("==",) else "" for test in tests}
        if len(names) > 1 or not (name := names.pop()):
            continue
        values = [test.children[1].source for test in tests]
        points = [s.targets[0] for s in draft.statements if s.targets[0].callee in _DENSITIES and s.relation == "="]
        points = [own for own in points if len(own.children) == 2 and own.children[1].source in values]
        if len(points) == len(values) and name not in priors:  # As in f(0.2) = 0.1.
            yield from ((own.place, f"P({name} = {own.children[1].source})") for own in points)
            yield event.place, ""
        elif prior := priors.pop(name, None):
            weights = [bracketed(_at(prior.value, name, value)) for value in values]
            total = f"`total of {name}`"
            scaled = prior.relation == "∝"
            terms = [f"{w}{f' / {total}' * scaled} * Point({value})" for w, value in zip(weights, values, strict=True)]
            yield prior.place, f"{name} ~ {' + '.join(terms)}" + f"; {total} = sum([{', '.join(weights)}])" * scaled
            yield event.place, ""


def _is_prior(statement: Statement) -> bool:
    target = statement.targets[0]
    is_density = statement.relation in ("=", "∝") and target.callee in _DENSITIES
    return is_density and [child.kind for child in target.children] == ["name", "name"]


def _at(formula: Node, name: str, value: str) -> str:
    text, start, end = formula.place
    edits = [(node.place, bracketed(value)) for node in formula.names() if node.word == name]
    return edited(text[:end], edits)[start:]


def densities(draft: Draft) -> Iterator[Edit]:
    points = defaultdict[str, list[tuple[Statement, str]]](list)
    chances: dict[str, str] = {}
    for statement in draft.statements:
        target = statement.targets[0]
        if statement.relation in ("=", "∝") and target.callee in _LIKELIHOODS and not draft.is_column(target.callee):
            raise NotationError(
                "Give the likelihood as the distribution of the data. For p^s * (1 - p)^f, write s ~ Binomial(n, p) "
                "with values for s and n; for any other, x ~ Density(formula) with values for x.",
                statement.place,
            )
        if statement.relation != "∝" and not (statement.relation == "=" and target.callee in _DENSITIES):
            continue
        if len(statement.targets) > 1 or len(target.children) < 2 or target.kind != "call":
            raise NotationError("Write a prior by its formula as in p(θ) ∝ θ * (1 - θ), 0 < θ < 1.", target.place)
        subjects, given = _split(target.children[1:])
        subjects = [own.children[1] if _is_any_value(own, statement.value) else own for own in subjects]
        if any(subject.kind in ("keyword", "comparison") for subject in subjects):
            if len(subjects) > 1 or subjects[0].kind != "keyword" or statement.relation == "∝":
                raise NotationError(_BY_CASES, target.place)
            name, value = subjects[0].children
            subject = name.source + f" | {', '.join(node.source for node in given)}" * bool(given)
            if given and value.source in ("0", "1"):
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


def _split(arguments: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """Those before a bar, and those after it."""
    for at, argument in enumerate(arguments):
        if argument.kind == "given":
            return [*arguments[:at], argument.children[0]], [argument.children[1], *arguments[at + 1 :]]
    return list(arguments), []


def _density(statement: Statement, subjects: list[Node], given: list[Node]) -> str:
    value, bar = statement.value, f" | {', '.join(node.source for node in given)}" * bool(given)
    if len(subjects) == 1 and (family := family_named(value.callee)):
        first, rest = _split(value.children[1:])
        return f"{subjects[0].source}{bar} ~ {family}({', '.join(node.source for node in rest or first)})"
    if given and statement.relation == "∝":
        raise NotationError(
            f"With ∝, the factor that is left out may depend on {given[0].source}. Write the whole density after =, or "
            "name its distribution after ~.",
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
