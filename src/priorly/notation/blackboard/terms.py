"""Terms as they are printed: σ², βx, θ(1 - θ), e^x, c(1, 2) and (1, 2)."""

import re
import unicodedata
from collections.abc import Iterator

from priorly.algebra.operations import OPERATIONS
from priorly.errors import NotationError
from priorly.notation.blackboard.draft import Draft, split_subscript, words
from priorly.notation.blackboard.formulas import is_prior
from priorly.notation.blackboard.laws import SHORT, law_nodes
from priorly.notation.editing import Edit, after, before, between
from priorly.notation.syntax import SUMMARIES, Node, Statement

_FUNCTIONS = {*SUMMARIES, "min", "max", "center", "softmax", *(name for name, o in OPERATIONS.items() if o.spoken)}
_BY_GAMMA = {
    "Γ": "exp(gammaln({0}))",
    "gamma": "exp(gammaln({0}))",
    "factorial": "exp(gammaln({0} + 1))",
    "choose": "exp(gammaln({0} + 1) - gammaln({1} + 1) - gammaln({0} - ({1}) + 1))",
    "B": "exp(gammaln({0}) + gammaln({1}) - gammaln({0} + {1}))",
}
_MAX_REPEATS = 10_000
_VECTORS = ("Dirichlet", "MultivariateNormal")
_SYMBOL = re.compile(r"[A-Za-zΑ-ω](?:_?\d+|_[a-z]|[ᵢⱼ₀-₉]+)?²?")


def arrows(draft: Draft) -> Iterator[Edit]:
    """R's assignment, which parses as a comparison."""
    for event in (statement.value for statement in draft.statements if statement.relation == "event"):
        gap = between(event.children[0].place, event.children[-1].place) if event.words == ("<",) else None
        if gap and (arrow := re.compile(r"<-( ?)").search(draft.text, gap.start, gap.end + 2)):
            place = gap._replace(start=arrow.start(), end=arrow.start() + 2)
            if not arrow[1] and event.children[0].base in draft.laws:
                raise NotationError("Write = for a value, or < - with a space for a comparison.", place)
            yield place, "="


def from_r(draft: Draft) -> Iterator[Edit]:
    """Values that are given by data = list(x = 1, n = 2), or by rep(1, 9)."""
    for statement in draft.statements:
        if statement.relation == "=" and statement.value.callee in ("list", "data.frame"):
            positional, named = statement.value.arguments()
            if named and not positional:
                yield statement.place, "; ".join(f"{name.source} = {value.source}" for name, value in named)


def tuples(draft: Draft) -> Iterator[Edit]:
    """(a, b) = (1, 2) gives each its value."""
    for statement in (own for own in draft.statements if own.relation == "=" and len(own.targets) == 1):
        names, values = statement.targets[0], statement.value
        if names.kind == "tuple" and values.kind in ("tuple", "list") and len(names.children) == len(values.children):
            pairs = zip(names.children, values.children, strict=True)
            yield statement.place, "; ".join(f"{name.source} = {value.source}" for name, value in pairs)


def ranges(draft: Draft) -> Iterator[Edit]:
    """One that ends a density, in brackets as in 1/θ (θ > 0), or as the indicator I(θ > 0)."""
    for statement in (own for own in draft.statements if own.relation in ("=", "∝") and own.targets[0].callee):
        last, is_factor = statement.value, True
        while last.kind in ("product", "power", "signed"):
            last, is_factor = last.children[-1], is_factor and last.words[-1:] == ("*",)
        ends = last.children and statement.place.text[last.children[-1].place.end : statement.place.end].strip() == ")"
        if ends and len(last.children) == 2 and last.callee and (event := last.children[1]).kind == "comparison":
            if last.callee in ("I", "𝕀") and is_factor:
                yield last.place, f"1; {event.source}"
            elif last.callee in words(statement.targets[0]):
                yield last.place, f"{last.callee}; {event.source}"
        elif is_factor and last in statement.value.children and is_prior(statement) and _bounds(last, statement):
            yield between(statement.value.children[-2].place, after(last.place)), f"; {last.source}"


def _bounds(node: Node, prior: Statement) -> bool:
    """Whether it is a range of the prior's own name, and holds no other."""
    is_range = node.kind == "comparison" and set(node.words) <= {"<", "<=", ">", ">="}
    name = prior.targets[0].children[1].word
    return is_range and set(words(node)) - {"Inf"} == {name} and any(own.base == name for own in node.children)


def repeats(draft: Draft) -> Iterator[Edit]:
    inside = {id(child) for node in draft.nodes if node.callee == "c" for child in node.children}
    room = _MAX_REPEATS
    for node in (node for node in draft.nodes if node.callee == "rep" and not draft.knows("rep")):
        value, *counts = node.children[1:] or node.children
        count = re.fullmatch(r"(?:times *= *)?([0-9]{1,9})", counts[0].source) if len(counts) == 1 else None
        if not count or value.kind not in ("number", "signed", "text") or (room := room - int(count[1])) < 0:
            raise NotationError(
                f"Write one value and a count, as in rep(1, 9). Put more than {_MAX_REPEATS:,} values in a table.",
                node.place,
            )
        values = ", ".join([value.source] * int(count[1]))
        yield node.place, values if id(node) in inside else f"[{values}]"


def special_functions(draft: Draft) -> Iterator[Edit]:
    """Those in the constants of densities."""
    laws = {id(node) for statement in draft.statements if statement.random for node in law_nodes(statement.value)}
    laws |= {id(s.value) for s in draft.statements if s.targets[0].kind == "call"}
    for node in draft.nodes:
        template, arguments = _BY_GAMMA.get(node.callee, ""), [child.source for child in node.children[1:]]
        fits = template and len(arguments) == 1 + ("{1}" in template)
        if fits and id(node) not in laws and not _is_known(node.callee, draft):
            yield (
                node.place,
                f"({template.format(*arguments)})" if node.source[0] == "(" else template.format(*arguments),
            )


def parts(draft: Draft) -> Iterator[Edit]:
    """θ_1 and θ₁ are θ[1], where they are nothing else and θ is an unknown; and counts (y_1, y_2) are y."""
    for target, statement in draft.targets:
        if target.kind == "tuple" and statement.value.callee == "Multinomial":
            names = [unicodedata.normalize("NFKC", child.source) for child in target.children]
            base = names[0].removesuffix("1").removesuffix("_")
            is_run = [name.replace("_", "") for name in names] == [f"{base}{k + 1}" for k in range(len(names))]
            values = [draft.definitions.get(child.source) for child in target.children]
            is_typed = all(own and own.value.kind == "number" for own in values) or base in draft.definitions
            if is_run and is_typed and draft.used.isdisjoint(words(target)):
                yield target.place, base
    for node in (node for node in draft.nodes if node.kind == "name" and not draft.knows(node.word)):
        found = re.fullmatch(r"(.+?)(?:_([0-9]+)|([₀-₉]+))", node.word)
        if found and draft.is_unknown(found[1]) and "`" not in node.source:
            law = draft.laws[found[1]].value
            if law.kind in ("copies", "power", "tensor") or SHORT.get(law.callee, law.callee) in _VECTORS:
                index = unicodedata.normalize("NFKC", found[2] or found[3])
                yield node.place, node.source.replace(node.word, f"{found[1]}[{index}]")


def products(draft: Draft) -> Iterator[Edit]:
    heads = {id(target) for statement in draft.statements for target in statement.targets}
    laws = {id(node) for statement in draft.statements if statement.random for node in law_nodes(statement.value)}
    for node in draft.nodes:
        if node.kind == "name":
            yield from _unglued(node, draft)
        elif node.kind == "power" and node.children[0].source == "e" and not draft.knows("e"):
            exponent = node.children[1].place
            opening, closing = ("", "") if re.fullmatch(r"\([^()]*\)", exponent.quote) else "()"
            yield from (
                (between(before(node.children[0].place), exponent), f"exp{opening}"),
                (after(exponent), closing),
            )
        elif id(node) in heads or id(node) in laws:
            continue
        elif node.kind == "tuple" or (node.callee == "c" and (len(node.children) > 2 or not draft.knows("c"))):
            items = node.operands or node.children
            yield between(before(node.place), items[0].place), "["
            yield between(items[-1].place, after(node.place)), "]"
        elif len(node.children) == 2 and node.callee and node.callee not in _FUNCTIONS:
            factor = node.children[0]
            is_exponent = len(factor.word) == 1 and draft.text[: factor.place.start].endswith("^")
            if edits := list(_unglued(factor, draft)) or _is_known(factor.word, draft) or is_exponent:
                _refuse_ambiguous(factor, node, "/")
                yield from [*(edits if isinstance(edits, list) else []), (after(factor.place), " * ")]


def _is_known(name: str, draft: Draft) -> bool:
    return draft.knows(name) or draft.knows(split_subscript(name)[0])


def _unglued(node: Node, draft: Draft) -> Iterator[Edit]:
    """A name that means nothing, but whose symbols do. One must be Greek, since a word is more likely a slip."""
    name = node.word
    if name.isascii() or "`" in node.source:
        return
    letters = unicodedata.normalize("NFKD", name)
    if re.fullmatch(r"\d⁄\d", letters):
        yield node.place, f"({letters.replace('⁄', ' / ')})"
        return
    power = re.fullmatch("([^⁰¹²³⁴-⁹]+)([⁰¹²³⁴-⁹]+)", name)
    if power and power[2] != "²" and not draft.knows(name) and _is_known(power[1], draft):
        yield node.place, node.source.replace(name, f"({power[1]}^{unicodedata.normalize('NFKC', power[2])})")
        return
    if letters.endswith("\u0304") and not draft.knows(name) and draft.has_values(letters[:-1]):
        yield node.place, node.source.replace(name, f"mean({letters[:-1]})")
        return
    if name[0] == "Σ" and not draft.knows(name) and draft.has_values(summed := split_subscript(name[1:])[0]):
        yield node.place, node.source.replace(name, f"sum({summed})")
        return
    if name.endswith("²") and _is_square(name, draft):
        factors = [name]
    elif not _is_known(name, draft) and "".join(factors := _SYMBOL.findall(name)) == name and len(factors) > 1:
        if not all(_is_known(own, draft) or _is_square(own, draft) for own in factors):
            return
        _refuse_ambiguous(node, node, "/^")
    else:
        return
    plain = " * ".join(f"{own[:-1]}^2" if _is_square(own, draft) else own for own in factors)
    yield node.place, node.source.replace(name, plain)


def _is_square(name: str, draft: Draft) -> bool:
    """Of something else in the model. Otherwise it is a name like any other."""
    whole = split_subscript(name)[0]
    if not name.endswith("²") or any(draft.declares(own) or draft.is_column(own) for own in (name, whole)):
        return False
    return name in draft.on_the_left or _is_known(name[:-1], draft)


def _refuse_ambiguous(first: Node, node: Node, operators: str) -> None:
    preceding = node.place.text[max(first.place.start - 9, 0) : first.place.start].rstrip()
    if not first.source.startswith("(") and preceding.removesuffix("-").endswith(tuple(operators)):
        raise NotationError(
            f"It is not clear how much of {node.source} belongs to the operator before it. Write * and brackets, as in "
            "1 / (a * b) or (1 / a) * b.",
            node.place,
        )
