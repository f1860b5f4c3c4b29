"""From the spelling of a distribution to its law and its echo."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from priorly.algebra.expression import INFINITY, ONE, SYMBOLIC, ZERO, Expr, Number, call, lift, substitute
from priorly.algebra.separation import CONSTANT, assemble, separate
from priorly.binding.arguments import arguments_of
from priorly.binding.implied_priors import BY_USE
from priorly.binding.outline import SMOOTHS, Declaration
from priorly.binding.requirements import Requirements
from priorly.binding.scope import FUNCTIONS, Scope, refuse_infinite
from priorly.binding.spelling.ordered import read_ordered
from priorly.binding.spelling.vectors import read_vector_law
from priorly.binding.spreads import doubt, is_variance, positional_spread
from priorly.binding.written import KEYWORDS, read_density
from priorly.distributions.catalogue import families, find_family
from priorly.distributions.domain import NON_NEGATIVE, POSITIVE
from priorly.distributions.family import Family
from priorly.errors import ModelError, Place
from priorly.model.built_laws import Bounded, Censored, Mixed
from priorly.model.graph import data_in, is_known, unknowns_in
from priorly.model.laws import Categorical, Condition, Improper, Law, Named, PointMass, X
from priorly.model.likelihood import Likelihood
from priorly.model.ordered import LINKS
from priorly.model.vectors import fold
from priorly.notation.blackboard.laws import SHORT
from priorly.notation.syntax import Node
from priorly.tables.symbols import Column, Filled, Missing
from priorly.wording import nearest

IMPROPER = {
    "Flat": Improper("Flat", ZERO),
    "HalfFlat": Improper("HalfFlat", ZERO, lower=0),
    "LogFlat": Improper("LogFlat", -call("log", X), lower=0),
    **{name: Improper(name, ZERO) for name in BY_USE},
}
IMPROPER_AT_ZERO = ("Beta", "Gamma", "InverseGamma")
MAX_LAYERS = 6
"""Of distributions within distributions. Each layer multiplies the cost of a tail area."""

# The keywords of each construction that is not a family, and how many may be given by position.
_FORMS = {
    "Point": (["value"], 1),
    "Truncated": (["distribution", "lower", "upper"], 3),
    "Censored": (["distribution", "right", "left", "upper"], 1),
    "Ordered": (["parts"], 1),
    **{name: (["eta", "cutpoints", "labels"], 2) for name in LINKS},
    "Categorical": (["p", "labels"], 1),
    "Multinomial": (["n", "p"], 2),
    "Dirichlet": (["concentration"], 1),
    "MultivariateNormal": (["mean", "cov", "precision", "sd", "cor"], 2),
    "LKJ": (["order", "eta"], 2),
    "Wishart": (["df", "scale"], 2),
    "InverseWishart": (["df", "scale"], 2),
    **{name: ([], 0) for name in IMPROPER},
}
_OPTIONAL = ("lower", "upper", "right", "left", "labels", "cov", "precision", "sd", "cor")


class LawReader:
    """Reads one right-hand side, and collects what its arguments must satisfy."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.required = Requirements(scope)
        self.remarks: list[str] = []

    @property
    def comment(self) -> str:
        return "".join(f"  # {remark}" for remark in dict.fromkeys(self.remarks))

    def read(self, node: Node, layer: int = 1) -> tuple[Law, str]:
        """The law, and its spelling with every keyword written out."""
        if layer > MAX_LAYERS:
            raise ModelError(
                f"Distributions may be nested {MAX_LAYERS} deep. Merge some bounds or mixtures.", node.place
            )
        if node.kind in ("sum", "product"):
            return self._mixture(node, layer)
        name = SHORT.get(node.callee, node.callee)
        if name == "Density":
            raise ModelError(
                "Density must stand alone right of ~. Put weights in its formula, and bounds in lower= and upper=.",
                node.place,
            )
        if name == "ICAR":
            raise ModelError("ICAR stands alone, for an unknown in each area: u[area] ~ ICAR(s, borders).", node.place)
        if name in SMOOTHS:
            raise ModelError(f"{name} stands alone, for a function of a column: f[x] ~ {name}(...).", node.place)
        if name == "Likelihood":
            if layer > 1 or len(node.children) != 2:
                raise ModelError("A Likelihood stands alone, with one formula. Write L(θ) ∝ formula.", node.place)
            formula = self.scope.scalar(node.children[1])
            self.required.within(formula, NON_NEGATIVE, "the likelihood", node)
            return Likelihood(call("log", formula)), node.source
        if name == "Truncated" and {keyword.word for keyword, _ in node.arguments()[1]} & {"above", "below"}:
            return self._strictly_within(node, layer)
        if name in _FORMS:
            return self._construction(name, arguments_of(node, *_FORMS[name]), node, layer)
        if node.kind == "call" and (family := find_family(name)):
            return self._family(family, node)
        word = node.callee or (node.word if node.kind == "name" else "")
        if node.kind == "name" and (word in _FORMS or find_family(word)):
            raise ModelError(f"{word} needs brackets, with its arguments: {word}(...).", node.place)
        if node.kind == "call" and word not in FUNCTIONS:
            offer = nearest(word, [*(family.name for family in families()), *_FORMS, "ICAR", *SMOOTHS])
            raise ModelError(f"There is no distribution {word}.{offer}", node.place)
        raise ModelError("A distribution must stand here, as in Normal(0, 1). To define a value, use =.", node.place)

    def read_for(self, declaration: Declaration) -> tuple[Sequence[Law], str]:
        """One law or, for a Density of several names, one for each."""
        if (node := declaration.law).callee != "Density":
            law, text = self.read(node)
            return [law], text
        given = arguments_of(node, KEYWORDS, 3)
        return read_density(declaration, given, self.scope), _echo("Density", given).replace("formula=", "", 1)

    def _family(self, family: type[Family], node: Node) -> tuple[Law, str]:
        moments = ["mean", "sd", "var"] if family.from_moments else []
        given = arguments_of(node, [*family.parameters, *family.alternatives, *moments], len(family.parameters))
        if not given.keys().isdisjoint(moments):
            return self._by_moments(family, given, node), _echo(family.name, given)
        spread = positional_spread(family, node)
        if spread and "var" in family.alternatives and "var" not in given and is_variance(spread):
            given["var"] = given.pop("sd")
        else:
            self._refuse_ambiguity(family, node, spread)
        chosen: dict[str, str] = {}
        for parameter in family.parameters:
            spellings = [parameter, *(k for k, other in family.alternatives.items() if other.replaces == parameter)]
            present = [keyword for keyword in spellings if keyword in given]
            if len(present) != 1:
                wanted = f"{'only one of ' * bool(present)}{' or '.join(f'{word}=' for word in spellings)}"
                raise ModelError(f"{family.name}({', '.join(family.parameters)}) needs {wanted}.", node.place)
            chosen[parameter] = present[0]
        values = {parameter: self.scope.scalar(given[keyword]) for parameter, keyword in chosen.items()}
        improper = family.name in IMPROPER_AT_ZERO and any(values[p] == ZERO for p in values if p in given)
        for parameter, keyword in chosen.items():
            domain = family.parameters[keyword] if keyword == parameter else family.alternatives[keyword].domain
            if not (improper and values[parameter] == ZERO):
                self.required.within(values[parameter], domain, f"the {keyword} of {family.name}", given[keyword])
        for parameter, keyword in chosen.items():
            if keyword != parameter:
                others = {name: value for name, value in values.items() if name != parameter}
                values[parameter] = lift(family.alternatives[keyword].convert(SYMBOLIC, values[parameter], others))
        names = {value: name for name, value in values.items()}
        for smaller, larger in family.ordered(*values.values()):
            strict = not family.discrete
            demand = f"the {names[larger]} of {family.name} must be {'above' if strict else 'at least'} its other bound"
            gap = assemble(separate(larger - smaller, set(unknowns_in([smaller, larger])), lambda _: None))
            self.required.add(Condition(gap, POSITIVE if strict else NON_NEGATIVE, demand), node)
        if family.remark:
            self.remarks.append(family.remark)
        law, text = Named(family, *values.values()), _echo(family.name, {k: given[k] for k in chosen.values()})
        return (_without_normaliser(law, text, node) if improper else law), text

    def _by_moments(self, family: type[Family], given: dict[str, Node], node: Node) -> Law:
        if list(given) not in (["mean", "sd"], ["mean", "var"]) or not family.from_moments:
            own = " and ".join(family.parameters)
            raise ModelError(f"{family.name} needs either its {own}, or mean= with one of sd= and var=.", node.place)
        mean, spread = values = [self.scope.scalar(value) for value in given.values()]
        for keyword, value, domain in zip(given, values, (family.support, POSITIVE), strict=True):
            self.required.within(value, domain, f"the {keyword} of {family.name}", given[keyword])
        variance = spread * spread if "sd" in given else spread
        if family.support.upper == 1:
            demand = f"the variance of {family.name} must be below mean * (1 - mean)"
            self.required.add(Condition(mean * (1 - mean) - variance, POSITIVE, demand), node)
        return Named(family, *family.from_moments(mean, variance))

    def _refuse_ambiguity(self, family: type[Family], node: Node, spread: Node | None) -> None:
        positional, _ = node.arguments()
        has_variance = "var" in family.alternatives
        is_one = has_variance and spread is not None and spread.kind == "number" and float(spread.word) == 1
        if node.callee in family.ambiguous and len(positional) > has_variance and not is_one:
            first, last = positional[0].source, positional[-1].source
            ways = [f"{first}, {keyword}={last}" for keyword in ("sd", "var")] if has_variance else []
            ways = ways or [", ".join(f"{keyword}=..." for keyword in family.parameters)]
            advice = " or ".join(f"{node.callee}({way})" for way in ways)
            raise ModelError(f"Books disagree on what {node.source} means. Write {advice}.", node.place)
        unknowns = {name.partition("[")[0] for name in self.scope.parameters} if spread else ()
        if spread and (reason := doubt(family, spread, self.scope.outline, unknowns)):
            text = spread.source
            taken = "an sd" if has_variance else "a scale"
            advice = f"var={text} or sd={text}" if has_variance else f"scale=sqrt({text}) or scale={text}"
            raise ModelError(
                f"By position, {family.name} takes {taken}, but this looks like a variance: it {reason}. "
                f"Write {advice}.",
                spread.place,
            )

    def _mixture(self, node: Node, layer: int) -> tuple[Law, str]:
        """A mixture within it gives up its components."""
        weights, texts = [], []
        shares: list[Expr] = []
        components: list[Law] = []
        added = node.kind == "sum" and "-" not in node.words
        for term in node.children if node.kind == "sum" else [node]:
            if not added or term.kind != "product" or term.words[-1] != "*":
                raise ModelError(
                    "A distribution must stand here, or a mixture such as 0.8 * Beta(20, 70) + 0.2 * Beta(1, 1). "
                    "To shift or scale an unknown, use a definition with =.",
                    term.place,
                )
            *factors, last = term.children
            spelt = Node("product", term.words[:-1], tuple(factors), term.place._replace(end=factors[-1].place.end))
            component, text = self.read(last, layer + 1)
            if not component.proper or not isinstance(component, Named | PointMass | Bounded | Categorical | Mixed):
                raise ModelError(
                    f"{last.source} cannot be part of a mixture: each must be a proper law of one number.", last.place
                )
            weights.append(weight := self.scope.scalar(spelt))
            self.required.share(weight, "a weight of a mixture", spelt)
            inner = component if isinstance(component, Mixed) else Mixed([ONE], [component])
            shares += [weight * share for share in inner.weights]
            components += inner.components
            texts.append(f"{spelt.source} * {f'({text})' if inner is component else text}")
        if len({component.discrete for component in components if not isinstance(component, PointMass)}) > 1:
            raise ModelError(
                "A mixture cannot join counts and continuous values. Use Point(...) for single values.", node.place
            )
        self.required.sum_to_one(weights, "weights of a mixture", node)
        return Mixed(shares, components), " + ".join(texts)

    def _construction(self, name: str, given: dict[str, Node], node: Node, layer: int) -> tuple[Law, str]:
        if name == "LKJ":
            given.setdefault("eta", Node("number", ("1",), (), Place("1", 0, 1)))
        for keyword in _FORMS[name][0]:
            if keyword not in given and keyword not in _OPTIONAL:
                raise ModelError(f"{name} needs its {keyword}.", node.place)
        if name in IMPROPER:
            return IMPROPER[name], f"{name}()"
        if name == "Point":
            refuse_infinite([value := self.scope.scalar(given["value"])], given["value"])
            return PointMass(value), f"Point({given['value'].source})"
        if name in ("Truncated", "Censored"):
            return self._limited(name, given, node, layer)
        if name == "Ordered":
            return read_ordered(given["parts"], partial(self.read, layer=layer + 1), self.scope)
        return read_vector_law(name, given, node, self.scope, self.required), _echo(name, given)

    def _strictly_within(self, node: Node, layer: int) -> tuple[Law, str]:
        """An improper prior without its ends, which matters if its unknown turns out to be a count."""
        given = arguments_of(node, [*_FORMS["Truncated"][0], "above", "below"], 3)
        closed = {{"above": "lower", "below": "upper"}.get(keyword, keyword): own for keyword, own in given.items()}
        law = self._construction("Truncated", dict(closed), node, layer)[0]
        if not isinstance(law, Improper) or len(closed) < len(given):
            raise ModelError(
                "Give Truncated one lower= or upper=. Only an improper prior takes above= or below=.", node.place
            )
        ends = zip(("above", "below"), law.bounds(), strict=True)
        law.strict = [keyword in given and self.scope.scalar(given[keyword]) == end for keyword, end in ends]
        return law, _echo("Truncated", given).replace("distribution=", "", 1)

    def _limited(self, name: str, given: dict[str, Node], node: Node, layer: int) -> tuple[Law, str]:
        base, text = self.read(given.pop("distribution"), layer + 1)
        limits = {keyword: self.scope.scalar(value) for keyword, value in given.items()}
        if not limits:
            raise ModelError(f"{name} needs {' or '.join(f'{k}=' for k in _FORMS[name][0][1:])}.", node.place)
        text = f"{name}({text}, {_echo('', given)[1:]}"
        if not isinstance(base, Named | Bounded | Mixed | Improper) or base.name in BY_USE:
            raise ModelError(f"{name} cannot be applied to {base.name}.", node.place)
        if name == "Censored":
            if not base.proper or not all(map(is_known, limits.values())):
                raise ModelError("Censored needs a proper distribution, and conditions on the data alone.", node.place)
            if (upper := limits.get("upper")) is None:
                return Censored(base, limits.get("right", ZERO), limits.get("left", ZERO)), text
            if len(limits) > 1:
                raise ModelError(
                    "Censored takes upper= alone. Leave the upper end empty in a row that is censored on the right, "
                    "and the lower end in one that is censored on the left.",
                    node.place,
                )
            columns = [column for column in data_in([upper]) if isinstance(column, Column)]
            right = fold("or", [Missing(column.name) for column in columns] or [ZERO])
            return Censored(base, right, ZERO, substitute(upper, {c: Filled(c.name) for c in columns})), text
        lower, upper = limits.get("lower", -INFINITY), limits.get("upper", INFINITY)
        law = Bounded(base, lower, upper)
        least, most = law.bounds()
        if len(limits) == 2 or not (least.symbols or most.symbols):
            width = call("min", most - least, 1) if not (least.symbols or most.symbols) else upper - lower
            demand = f"the bounds of Truncated must leave some room for {base.name}"
            self.required.add(Condition(width, NON_NEGATIVE if base.discrete else POSITIVE, demand), node)
        if not isinstance(base, Improper):
            return law, text
        if not isinstance(least, Number) or not isinstance(most, Number):
            raise ModelError("The bounds of an improper prior must be plain numbers.", node.place)
        return Improper(base.name, base.kernel, least.value, most.value), text


def _echo(name: str, given: Mapping[str, Node]) -> str:
    return f"{name}({', '.join(f'{keyword}={node.source}' for keyword, node in given.items())})"


def _without_normaliser(law: Named, text: str, node: Node) -> Law:
    lower, upper = law.bounds()
    if any(argument.symbols for argument in law.expressions):
        raise ModelError(f"{text} is improper, so its arguments must be plain numbers.", node.place)
    assert isinstance(lower, Number)
    assert isinstance(upper, Number)
    terms = separate(law.log_density(X), {X}, lambda _: (lower.value, upper.value))
    terms.pop(CONSTANT, None)
    return Improper(text, assemble(terms), lower.value, upper.value)
