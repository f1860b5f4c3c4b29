"""The names in a question as books print them: θ_1, σ², X_i, ȳ and ỹ. One that the model knows is left as it is."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from priorly.binding.reductions import REDUCTIONS
from priorly.binding.scope import FUNCTIONS, Scope
from priorly.errors import PriorlyError, QuestionError
from priorly.model.graph import names_in
from priorly.model.vectors import flatten
from priorly.notation.blackboard.draft import split_subscript
from priorly.notation.equations import rate_of
from priorly.notation.syntax import Node
from priorly.posterior.forms import DENSITIES, KINDS

_SETTING = ("next", "expected", "average")
_NEW = re.compile(r"(.+?)(?:\u0303|[_.]?(?:new|next|rep|pred|tilde))(?:_[ij])?")
_MEAN = re.compile(r"(.+?)(?:\u0304|_?bar)(?:_n)?")
_SUM = re.compile(r"Σ(.+?)(?:_?i|ᵢ)?")
_OBSERVED = re.compile(r"(.+?)[_.]?obs")
_PART = re.compile(r"(.+?)(?:_(\w+)|([0-9₀-₉]+))")


def respelt(node: Node, scope: Scope) -> Node:
    """What stands after a bar may give a new observation its predictors, as in E(ỹ | x̃ = 2) or E(ỹ | x = 2)."""
    settings: list[Node] = []
    is_new = any(own.kind == "name" and _base(_NEW, own.word, scope) for own in node.within())
    return _respelt(_without_settings(node, scope, settings, is_new), scope, settings)


def knows(name: str, scope: Scope) -> bool:
    known = name in scope.bindings or name in scope.summaries or name in ("row", "pi", "π", "Inf")
    return known or scope.outline.declares(name) or scope.header.has(name)


def _base(pattern: re.Pattern[str], name: str, scope: Scope) -> str:
    """The known name on which this one is a variation, if it is."""
    found = None if knows(name, scope) else pattern.fullmatch(unicodedata.normalize("NFD", name))
    return _known_as(unicodedata.normalize("NFC", found[1]), scope) if found else ""


def _known_as(name: str, scope: Scope) -> str:
    """The model's own spelling, where μ_1, μ₁ and mu1 are alike."""
    if knows(name, scope):
        return name
    # Books write x for the values of X, and X for a new x.
    for sample in (name.swapcase(), f"{name}_i", f"{name.upper()}_i") if len(name) == 1 else ():
        if _is_drawn(sample, scope) and sample not in scope.parameters:
            return sample
    alike = {own for own in [*scope.bindings, *scope.definitions] if _letters(own) == _letters(name)}
    return alike.pop() if len(alike) == 1 else ""


def _letters(name: str) -> str:
    def spelt(letter: re.Match[str]) -> str:
        word = unicodedata.name(letter[0]).split()[-1].lower().replace("lamda", "lambda")
        return word if letter[0].islower() else word.title()

    return re.sub("[Α-ΡΣ-Ωα-ω]", spelt, unicodedata.normalize("NFKC", name.replace("²", "^2")).replace("_", ""))


def _without_settings(node: Node, scope: Scope, settings: list[Node], is_new: bool) -> Node:
    """Each is replaced by a constant, which as a condition says nothing."""
    kept, after_bar = list[Node](), False
    for child in node.children:
        if child.kind == "given":
            child, after_bar = _without_settings(child, scope, settings, is_new), True
        elif child.kind == "keyword" and (after_bar or (node.kind == "given" and kept)):
            name, value = child.children
            base = "n" if name.word in ("ñ", "n_new") and not knows(name.word, scope) else _base(_NEW, name.word, scope)
            is_column = scope.header.has(name.word) or scope.spelt_out(name).kind == "list"
            if is_new and (is_column or name.word == "n") and value.kind in ("number", "signed", "text"):
                base = name.word
            if base and not _is_drawn(base, scope):
                settings.append(child._replace(children=(name._replace(words=(base,)), value)))
                child = Node("number", ("1",), (), child.place)
        kept.append(child)
    return node._replace(children=tuple(kept))


def _is_drawn(name: str, scope: Scope) -> bool:
    return any(declaration.random and name in declaration.names for declaration in scope.outline.order)


def _is_one_more(name: Node, index: str, scope: Scope) -> bool:
    """Whether it is the y_{n+1} after observations y, or the y_6 after five."""
    with suppress(PriorlyError):
        if not _is_drawn(name.word, scope) or names_in(flatten(scope.vector(name))):
            return False
        count = Node("call", (), (name._replace(words=("n",)), name), name.place)
        return index in ("n+1", "N+1") or (index.isdecimal() and int(index[:18]) == scope.constant(count) + 1)
    return False


def _respelt(node: Node, scope: Scope, settings: Sequence[Node]) -> Node:
    def name(word: str) -> Node:
        return Node("name", (word,), (), node.place)

    def made(kind: str, *children: Node) -> Node:
        return Node(kind, (), children, node.place)

    if node.kind != "name":
        node = _without_idioms(node, scope)
        first, *rest = node.children or (node,)
        if node.kind == "index" and first.kind == "name" and knows(first.word, scope) and len(rest) == 1:
            if rest[0].kind == "sum" and _is_one_more(first, rest[0].source.replace(" ", ""), scope):
                return made("call", name("next"), first, *settings)
            if rest[0].kind == "name":  # A label.
                return node
        if len(rest) == 1 and node.callee and _is_factor(first, scope):
            return Node("product", ("*",), tuple(_respelt(own, scope, settings) for own in node.children), node.place)
        # The names of functions stay, and so do those of keywords.
        kept = int(node.kind == "call")
        children = (
            child if node.callee in _SETTING and child.kind == "keyword" else _respelt(child, scope, settings)
            for child in node.children[kept:]
        )
        found = node._replace(children=(*node.children[:kept], *children))
        inner = found.children[-1] if len(found.children) == 2 else found
        if node.callee == "next":
            return inner if inner is not found and inner.callee == "next" else made("call", *found.children, *settings)
        return _as_comparison(found)
    word = node.word
    if own := _known_as(word, scope) or _base(_OBSERVED, word, scope):
        return name(own)
    if base := _base(_NEW, word, scope):
        if base in scope.parameters and scope.parameters[base].plate is None:
            raise QuestionError(
                f"{base} is one unknown, with no new one. Write {base}, or next({base}) for a draw from its prior.",
                node.place,
            )
        return made("call", name("next"), name(base), *settings)
    for statistic, pattern in (("mean", _MEAN), ("sum", _SUM)):
        if base := _base(pattern, word, scope):
            return made("call", name(statistic), name(base))
    if "²" in word:
        root = _respelt(name(word.replace("²", "", 1)), scope, settings)
        known = root.kind != "name" or knows(root.word, scope)
        return made("power", root, Node("number", ("2",), (), node.place)) if known else node
    if base := _known_as(split_subscript(word)[0], scope):
        return name(base)
    part = None if knows(word, scope) else _PART.fullmatch(word)
    if part and (base := _base(_PART, word, scope) or (_base(_NEW, part[1], scope) and part[1])):
        label = unicodedata.normalize("NFKC", part[2] or part[3])
        if _is_one_more(name(base), label, scope):
            return made("call", name("next"), name(base), *settings)
        whole = _respelt(name(base), scope, settings)
        return made("index", whole, Node("number" if label.isdecimal() else "text", (label,), (), node.place))
    return node


def _without_idioms(node: Node, scope: Scope) -> Node:
    """E^π[θ], with the name of the prior above it; and sum(θ < 0.5) / length(θ), as a share of draws is taken in R."""
    if len(node.children) != 2:
        return node
    first, last = node.children
    is_raised = node.kind == "power" and first.source in KINDS and not knows(first.source, scope)
    if is_raised and last.kind in ("call", "index") and last.children[0].source == "π":
        return last._replace(children=(first, *last.children[1:]), place=node.place)
    if node.words == ("/",) and (first.callee, last.callee) == ("sum", "n") and len(last.children) == 2:
        parameter = scope.parameters.get(last.children[1].source)
        if parameter and parameter.plate is None:
            return first._replace(children=(first.children[0]._replace(words=("E",)), *first.children[1:]))
    return node


def _is_factor(name: Node, scope: Scope) -> bool:
    """As θ is in θ(1 - θ). After a slash or within an exponent, readers differ on what belongs together."""
    is_function = name.word in (*KINDS, *FUNCTIONS, *REDUCTIONS, *_SETTING, "center", "softmax")
    is_function = is_function or rate_of(name.word) in scope.definitions
    clear = not name.place.text[: name.place.start].rstrip(" -").endswith(("/", "^"))
    is_density = name.place.start == 0 and name.word in DENSITIES and not re.match(r".\( *1 *[-−]", name.place.text)
    return clear and not is_function and not is_density and name.word in scope.bindings


def _as_comparison(node: Node) -> Node:
    """Only a name can be a keyword."""
    is_test = node.kind == "keyword" and node.children[0].kind != "name"
    return node._replace(kind="comparison", words=("==",)) if is_test else node
