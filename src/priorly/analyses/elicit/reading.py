"""From statements to the unknown's name, its judgements and the families to try."""

from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from priorly.analyses.elicit.equations import Candidate
from priorly.analyses.elicit.judgements import Event, Judgement, Observation
from priorly.binding.roles import Header
from priorly.binding.scope import Scope
from priorly.distributions.catalogue import families, find_family
from priorly.distributions.domain import POSITIVE, PROBABILITY, REAL, Domain
from priorly.distributions.family import Family
from priorly.errors import ModelError
from priorly.notation.parser import parse_model
from priorly.notation.syntax import Node, Statement
from priorly.tables.data import Data
from priorly.wording import nearest

MAX_JUDGEMENTS = 50
_EXAMPLE = "p ~ Beta; P(p < 0.2) = 0.05; P(p < 0.6) = 0.95"
_FORMS = (
    "A judgement reads P(x < 2) = 0.1, P(1 < x < 3) = 0.5, quantile(x, 0.9) = 4, "
    "or median(x), mean(x), sd(x), mode(x) or worth(x) = a number."
)
_KINDS = {"p": "probability", "pr": "probability", "e": "mean"} | {
    kind: kind for kind in ("quantile", "median", "mean", "sd", "mode", "worth")
}
_LEVEL = Domain(0.0, 1.0, False, False, False, "above 0 and below 1")


class Beliefs(NamedTuple):
    unknown: Node
    judgements: list[Judgement]
    candidates: list[Candidate]
    """Empty if no family is named."""


def read_beliefs(text: str) -> Beliefs:
    statements = parse_model(text) if text.strip() else []
    laws, judged = ([s for s in statements if s.random == random] for random in (True, False))
    if not 1 <= len(judged) <= MAX_JUDGEMENTS:
        raise ModelError(f"Give from 1 to {MAX_JUDGEMENTS} judgements, as in: {_EXAMPLE}")
    if len(laws) > 1:
        raise ModelError(
            "Elicit one prior at a time. To try several families, write x ~ [Gamma, Weibull].", laws[1].place
        )
    unknowns = [target for law in laws for target in law.targets]
    judgements = [_judgement(statement, unknowns) for statement in judged]
    for node in unknowns:
        if node.kind != "name":
            raise ModelError(f"Judge a plain name, not {node.source}. You can define that in the model.", node.place)
        if node.word != unknowns[0].word:
            raise ModelError(f"This is about {node.word}, not {unknowns[0].word}. Judge one at a time.", node.place)
    nodes = [
        n
        for law in laws
        for n in (law.value.children if law.value.kind in ("list", "either") and law.value.children else [law.value])
    ]
    return Beliefs(unknowns[0], judgements, [_candidate(node) for node in nodes])


def _number(node: Node, domain: Domain = REAL, subject: str = "This") -> float:
    if any(name.word not in ("pi", "π") for name in node.names()):
        raise ModelError(f"A number must stand here, not {node.source}.", node.place)
    value = float(Scope(Data(None), Header(())).constant(node))
    if not domain.contains(value):
        raise ModelError(f"{subject} must be {domain.description}, not {node.source}.", node.place)
    return value


def _judgement(statement: Statement, unknowns: list[Node]) -> Judgement:
    """What it is about is added to `unknowns`."""
    (target, *others), right, place = statement.targets, statement.value, statement.place
    kind = _KINDS.get(target.callee.lower(), "")
    positional, keywords = target.arguments() if kind else ([], [])
    if kind == "probability":  # The parser takes x = 0 for a keyword.
        positional, keywords = list(target.children[1:]), []
    counts = {"quantile": (2,), "worth": (1, 2)}.get(kind, (1,))
    if (
        others
        or len(positional) not in counts
        or [key.word for key, _ in keywords] not in ([], ["sd"] * (kind == "worth"))
    ):
        raise ModelError(_FORMS, target.place)
    text = f"{target.source} = {right.source}"
    if kind == "probability":
        value = _number(right, PROBABILITY, "A probability")
        return Judgement(text, place, kind, value, _event(positional[0], unknowns), Fraction(repr(value)))
    unknowns.append(positional[0])
    value = _number(right, POSITIVE if kind in ("sd", "worth") else REAL, f"The {kind}")
    if kind in ("median", "quantile"):
        level = _number(positional[1], _LEVEL, "The probability of a quantile") if kind == "quantile" else 0.5
        return Judgement(text, place, "quantile", value, Event(upper=value), Fraction(repr(level)))
    data = _family(positional[1]).name if positional[1:] else None
    sd = _number(keywords[0][1], POSITIVE, "The sd") if keywords else None
    return Judgement(text, place, kind, value, observation=Observation(data, sd))


def _event(node: Node, unknowns: list[Node]) -> Event:
    if node.kind == "keyword":
        node = node._replace(kind="comparison", words=("==",))
    ends: dict[bool, tuple[float, bool]] = {}
    refusal = ModelError("An event is a tail or an interval, such as x < 2, x >= 2 or 1 < x < 3.", node.place)
    for part in node.children if node.kind == "both" else [node]:
        if part.kind != "comparison":
            raise refusal
        for sign, (left, right) in zip(part.words, pairwise(part.children), strict=True):
            on_left = any(left.names())
            if sign == "==" and node.kind == "comparison" and len(node.words) == 1:
                unknowns.append(left if on_left else right)
                return Event(value := _number(right if on_left else left), value, (True, True))
            is_upper = sign.startswith("<") == on_left
            if sign[0] not in "<>" or is_upper in ends:
                raise refusal
            unknowns.append(left if on_left else right)
            ends[is_upper] = _number(right if on_left else left), sign.endswith("=")
    (lower, from_lower), (upper, to_upper) = ends.get(False, (REAL.lower, False)), ends.get(True, (REAL.upper, False))
    if lower > upper:
        raise ModelError("This interval is empty. Put its lower end first.", node.place)
    return Event(lower, upper, (from_lower, to_upper))


def _family(node: Node) -> type[Family]:
    word = node.word if node.kind == "name" else node.callee
    if family := find_family(word):
        return family
    offer = nearest(word, [family.name for family in families()]) or " Name one, such as Beta or StudentT(df=4)."
    raise ModelError(f"{word or node.source} is not a family that can be elicited.{offer}", node.place)


def _candidate(node: Node) -> Candidate:
    family = _family(node)
    positional, keywords = node.arguments()
    example = f"{family.name}({next(iter(family.parameters))}=...)"
    if positional:
        raise ModelError(f"Fix a parameter by its keyword, as in {example}, and leave out the others.", node.place)
    domains = family.parameters | {keyword: other.domain for keyword, other in family.alternatives.items()}
    fixed = {}
    for keyword, value in keywords:
        if keyword.word not in domains:
            raise ModelError(f"{family.name} has no {keyword.word}. It has {', '.join(domains)}.", keyword.place)
        fixed[keyword.word] = _number(value, domains[keyword.word], f"The {keyword.word} of {family.name}")
    candidate = Candidate(family, fixed, node.place)
    if len(candidate.free) + len(keywords) > len(family.parameters):
        raise ModelError(f"A parameter of {family.name} is given twice. Keep one.", node.place)
    if not candidate.free:
        raise ModelError("Every parameter is fixed. Leave one out, or see this prior with `priorly fit`.", node.place)
    if whole := [name for name in candidate.free if family.parameters[name].integer]:
        raise ModelError(
            f"Whole-number parameters are not solved for. Fix them: {family.name}({'=..., '.join(whole)}=...).",
            node.place,
        )
    return candidate
