"""Expressions and laws as a derivation writes them: in letters, with their numbers put in, and worked out."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from priorly.algebra.expression import INFINITY, Expr, Number, Symbol, call, evaluate, head, substitute, walk
from priorly.algebra.letters import computed, with_numerals
from priorly.algebra.printing import Aggregate, Numeral, Style
from priorly.analyses.derive.lines import LONGEST
from priorly.analyses.derive.working import Formula, expressions_of, whole
from priorly.display.typesetting.page import Page
from priorly.model.graph import Unknown
from priorly.model.vectors import Nested, flatten
from priorly.tables.neighbours import Neighbour, Timeline
from priorly.tables.symbols import Level, Match, Missing

MOST_SHOWN = 8
"""The most like items that a derivation lists."""
_PI = Symbol("π")
_CONSTANTS = {
    math.pi: _PI,
    math.log(2): call("log", Numeral(2)),
    math.log(math.pi): call("log", _PI),
    math.log(math.pi / 2): call("log", _PI / 2),
    math.log(2 * math.pi) / 2: call("log", call("sqrt", 2 * _PI)),
    math.log(math.pi / 2) / 2: call("log", call("sqrt", _PI / 2)),
}
"""Those that the families' formulas hold as numbers."""

Stage = Callable[[Expr], Expr]


def name_of(symbol: Symbol, labels: Mapping[str, str] | None = None) -> str:
    """`labels` has the names of the parts of vectors, where those are not numbered."""
    if isinstance(symbol, Match):
        return f'({symbol.name} is "{symbol.label}")'
    if isinstance(symbol, Missing):
        return f"({symbol.name} is empty)"
    name = (labels or {}).get(symbol.name, symbol.name)
    if not isinstance(symbol, Unknown) or symbol.index is None:
        return name
    index = _stepped(symbol.index) or format(evaluate(symbol.index + 1, {}), "g")
    return name.replace("[", f"[{index},", 1) if name.endswith("]") else f"{name}[{index}]"


def _stepped(index: Expr) -> str:
    """Its name, with any step in time."""
    if isinstance(index, Neighbour) and index.source:
        return _stepped(index.source)
    if isinstance(index, Neighbour) and isinstance(plate := index.plate, Timeline) and index.steps:
        step = f" {'+' if index.steps > 0 else '-'} {abs(index.steps)}"
        return ", ".join(own + step * (at == plate.axis) for at, own in enumerate(index.columns))
    return getattr(index, "name", "")


def labelled(expr: Expr) -> Expr:
    """With each test of a label's number as a test of the label."""

    def replace(node: Expr) -> Expr | None:
        if isinstance(node, Aggregate):
            return node.of(labelled(node.body))
        if head(node) == "==" and head(node.args[0]) == "+" and isinstance(number := node.args[1], Number):
            level = node.args[0].args[0]
            if isinstance(level, Level):
                return Match(level.name, level.plate.levels[int(number.value) - 1])
        return None

    return substitute(expr, replace)


def readable(log_density: Expr) -> Expr:
    def replace(node: Expr) -> Expr | None:
        if isinstance(node, Number):
            found = [own for value, own in _CONSTANTS.items() if math.isclose(abs(node.value), value, rel_tol=1e-14)]
            return found[0] if found and node.value > 0 else -found[0] if found else None
        return None

    return substitute(log_density, replace)


def with_arguments(log: Expr) -> Expr:
    """With the arguments of its logarithms and their multipliers worked out, and nothing else."""

    def replace(node: Expr) -> Expr | None:
        if any(head(inner) in ("gammaln", "log") for inner in walk(node)):
            return None
        value = computed(node)
        return Numeral(value.value) if isinstance(value, Number) and node.symbols else value

    return substitute(log, replace)


def conditioned(page: Page, subject: Expr, condition: str = "data") -> str:
    return page.given(page(subject), condition)


def spell_law(style: Style, law: Sequence[Formula], stage: Stage) -> str:
    def nested(value: Nested) -> str:
        if isinstance(value, Expr):
            return style(labelled(stage(value)))
        one = whole([stage(entry) for entry in flatten(value)]) if isinstance(value[0], Expr) else None
        return style(one) if one else style.vector(list(map(nested, value)))

    def keywords(arguments: Mapping[str, Nested]) -> list[str]:
        return [style.keyword(key, nested(value)) for key, value in arguments.items()]

    terms = []
    for own in law:
        text = style.function(own.name, keywords(own.arguments))
        if own.is_cut:
            ends = {
                key: end
                for key, end in (("lower", own.lower), ("upper", own.upper))
                if end not in (-INFINITY, INFINITY)
            }
            text = style.function("Truncated", [text, *keywords(ends)])
        terms.append(text if len(law) == 1 else f"{style.factor(labelled(stage(own.weight)))}{style.times}{text}")
    return " + ".join(terms)


def lettered(law: Sequence[Formula]) -> list[Formula]:
    """With w[1], w[2], ... for the weights of a mixture, unless they are numbers."""
    has_letters = len(law) > 1 and any(own.weight.symbols for own in law)
    return [own._replace(weight=Symbol(f"w[{k}]")) if has_letters else own for k, own in enumerate(law, 1)]


def between(sign: str, texts: Iterable[str]) -> list[str]:
    return [part for text in texts for part in (sign, text)][1:]


def _stages(spell: Callable[[Stage], str], size: int) -> list[str]:
    """A formula, then with its numbers put in, and then worked out, with = between those that differ."""
    stages: list[Stage] = [lambda expr: expr, with_numerals, computed]
    return between("=", dict.fromkeys(spell(stage) for stage in stages[0 if size <= LONGEST else 2 :]))


def worked(page: Page, expr: Expr) -> list[str]:
    if with_numerals(expr) == expr and not any(isinstance(symbol, Numeral) for symbol in expr.symbols):
        return [page(labelled(expr))]
    return _stages(lambda stage: page(labelled(stage(expr))), expr.size)


def show_law(page: Page, subject: str, law: Sequence[Formula]) -> None:
    parts = expressions_of(law)
    if sum(computed(part).size for part in parts) > 4 * LONGEST:
        page.say(f"It is a {law[0].name} law, whose arguments are too long to write out.")
        return
    stages = _stages(lambda stage: spell_law(page, law, stage), sum(part.size for part in parts))
    values = [computed(part) for part in parts]
    if len(law) == 1 and law[0].name == "Normal" and not law[0].is_cut and not any(v.symbols for v in values):
        sd = values[1] ** (-0.5 if "precision" in law[0].arguments else 0.5)
        stages += ["=", spell_law(page, [Formula("Normal", {"mean": values[0], "sd": sd})], computed)]
    page.show(subject, "~", *stages)
