"""The names and arguments that books, R and Stan give to distributions."""

import re
from collections.abc import Iterator
from functools import cache

from priorly.algebra.operations import OPERATIONS
from priorly.distributions.catalogue import families, find_family
from priorly.errors import NotationError
from priorly.notation.blackboard.draft import Draft, words
from priorly.notation.editing import Edit, after, before, between
from priorly.notation.syntax import Node, Statement

CONSTRUCTIONS = [
    *("Point", "Truncated", "Censored", "Density", "Likelihood"),
    *("Ordered", "OrderedLogistic", "OrderedProbit", "Categorical", "Multinomial", "Dirichlet"),
    *("MultivariateNormal", "LKJ", "Wishart", "InverseWishart"),
    *("Flat", "HalfFlat", "LogFlat", "Jeffreys", "Estimated"),
]
SHORT = {"MVN": "MultivariateNormal", "Dir": "Dirichlet", "Cat": "Categorical", "InvWishart": "InverseWishart"}

_OTHER_NAMES = {
    "Gamma": "γ g",
    "Beta": "β",
    "Bernoulli": "binary",
    "Poisson": "p",
    "NegativeBinomial": "neg",
    "Exponential": "expon",
    "Cauchy": "c ca",
    "Pareto": "pa par",
    "Dirichlet": "d diri",
    "ChiSquared": "χ2",
    "ScaledInverseChiSquared": "invχ2 invchi2 invchisq invchisquare inverseχ2 scaledinvχ2 scaleinvχ2 scaledinvchi2",
    "InverseGamma": "invγ iga",
    "HalfNormal": "halfn",
    "HalfCauchy": "halfc",
    "LogNormal": "ln",
    "Multinomial": "m mult multi multin multinom",
    "MultivariateNormal": "multinormal",
    "InverseWishart": "iw",
    "DiscreteUniform": "du ud",
    "Point": "δ",
}
_IN_R = {
    "dnorm": "Normal mean:mean:0 sd:sd:1",
    "dlnorm": "LogNormal meanlog:mean:0 sdlog:sd:1",
    "dbinom": "Binomial size:n prob:p",
    "dbin": "Binomial p:p n:n",
    "dbern": "Bernoulli prob:p",
    "dpois": "Poisson lambda:rate",
    "dbeta": "Beta shape1:a shape2:b",
    "dgamma": "Gamma shape:shape rate:rate:1 scale:scale",
    "dexp": "Exponential rate:rate:1",
    "dunif": "Uniform min:lower:0 max:upper:1",
    "dcauchy": "Cauchy location:location:0 scale:scale:1",
    "dlogis": "Logistic location:location:0 scale:scale:1",
    "dweibull": "Weibull shape:shape scale:scale:1",
    "dgeom": "Geometric prob:p",
    "dnbinom": "NegativeBinomial size:r prob:p mu:mean",
    "dchisq": "ChiSquared df:df",
    "dt": "StudentT df:df :location:0 :scale:1",
    "dmultinom": "Multinomial size:n prob:p",
}
"""The family, and for each argument in R's order: its name there, its name here, and any default."""
_KEYWORDS = {
    **dict.fromkeys(["Normal", "LogNormal", "HalfNormal"], "μ,mu:mean σ,sigma:sd σ²,σ^2,variance:var"),
    **dict.fromkeys(["Beta", "BetaBinomial"], "α,alpha:a β,beta:b"),
    **dict.fromkeys(["Poisson", "Exponential"], "λ,lambda:rate"),
    **dict.fromkeys(["Binomial", "Bernoulli"], "size:n prob,θ,π:p"),
    "Gamma": "α,alpha:shape λ,lambda:rate",
    "NegativeBinomial": "m,k,size:r prob,θ,π:p",
    "Uniform": "a,min:lower b,max:upper",
}
"""Those on whose meaning books agree, which they do not for the β of a Gamma."""
_REFUSED = {
    "dhyper": "counts the two kinds of ball. Write Hypergeometric(population, successes, draws)",
    "neg_binomial": "has Stan's parameters. Write NegativeBinomial(r=alpha, mean=alpha / beta)",
    "neg_binomial_2": "has Stan's parameters. Write NegativeBinomial(r=phi, mean=mu)",
    "Neg-bin": "has Gelman's parameters. Write NegativeBinomial(r=alpha, mean=alpha / beta)",
}
_SD_IN_R = {"dnorm": "sd", "dlnorm": "sdlog"}
_INVERSE_SQUARE = re.compile(r"1/\(?([\w.]+)(\^2|[*/]\1)\)?|[\w.]+\^\(?-2\)?")
_HYPHENATED = re.compile(
    r"(?<=[~∼])(\s*)((?:(?:half|inv|inverse|neg|negative|log|scaled?|beta|chi|student|discrete)-)*"
    r"(?:(?:χ|chi)(?:\^2|²)|(?<=-)\w+|t(?=_)))(?:_(\w+?)\b)?(\s*\()?",
    re.IGNORECASE,
)


def law_nodes(node: Node) -> Iterator[Node]:
    """The places right of ~ where a distribution stands."""
    if node.kind == "call" or (node.kind == "index" and node.base in ("U", "Unif", "Uniform")):
        yield node
    if node.kind in ("sum", "tensor"):
        inner = node.children
    elif node.kind == "product":
        inner = node.children[-1:]
    elif node.callee in ("Truncated", "Censored", "Ordered"):
        inner = node.children[1:2]
    else:
        inner = node.children[:1] if node.kind in ("copies", "power") else ()
    for child in inner:
        yield from law_nodes(child)


def hyphens(draft: Draft) -> Iterator[Edit]:
    """Names that parse as arithmetic, such as Inv-χ^2, and degrees of freedom that are written as a subscript."""
    for statement in (statement for statement in draft.statements if statement.random):
        start = len(draft.text[: statement.value.place.start].rstrip())
        if found := _HYPHENATED.match(draft.text, start, statement.place.end):
            space, name, df, opening = found.groups()
            place = statement.place._replace(start=start, end=found.end())
            if name in _REFUSED:
                raise NotationError(f"{name} {_REFUSED[name]}.", place)
            if (plain := _plain_name(name)) and (df or opening):
                plain = "InvChi2" if plain.startswith("Scaled") and name[0] in "Ii" else plain  # It may be unscaled.
                yield place, f"{space}{plain}({df or ''}{', ' * bool(df and opening)}{')' * (not opening)}"


def spellings(draft: Draft) -> Iterator[Edit]:
    for statement in (statement for statement in draft.statements if statement.random):
        for node in law_nodes(statement.value):
            if node.kind == "index":
                yield from (
                    (between(*(own.place for own in node.children[:2])), "("),
                    (between(node.children[-1].place, after(node.place)), ")"),
                )
                continue
            bar = node.children[1] if node.children[1:] else node
            if bar.kind == "given" and bar.children[0].source == statement.targets[0].source:  # θ ~ Beta(θ | 1, 1)
                yield between(before(bar.place), bar.children[1].place), ""
            if node.callee in _REFUSED:
                raise NotationError(f"{node.callee} {_REFUSED[node.callee]}.", node.place)
            if node.callee in _IN_R:
                _refuse_precision(node, draft)
                yield from _from_r(node)
                continue
            name = SHORT.get(node.callee, node.callee)
            if name not in CONSTRUCTIONS and not find_family(name) and (name := _by_use(node, statement, draft)):
                yield node.children[0].place, name
            yield from _arguments(node, family.name if name and (family := find_family(name)) else name)


def _by_use(node: Node, statement: Statement, draft: Draft) -> str:
    """A letter that has other meanings is told by its arguments."""
    arguments = node.children[1:]
    if node.callee == "n" and len(arguments) == 2:
        return "N"
    if node.callee not in ("B", "b"):
        return _plain_name(node.callee)
    if len(arguments) == 2:
        n, p = (float(own.word) if own.kind == "number" else None for own in arguments)
        if n is not None and p is not None and (p >= 1 or n % 1):
            return "Beta"
        is_last = draft.used.isdisjoint(word for target in statement.targets for word in words(target))
        on_the_left = [
            not draft.on_the_left.isdisjoint(set(words(own)) - draft.definitions.keys()) for own in arguments
        ]
        seen = draft.definitions.get(statement.targets[0].base)
        is_count = seen is not None and re.fullmatch(r"[\d\[\], ]+", seen.value.source)
        if is_count or (is_last and on_the_left == [False, True]):
            return "Binomial"
    raise NotationError(f"{node.callee} may be a Beta or a Binomial. Write one of those.", node.place)


def family_named(name: str) -> str:
    """Empty for a name that may be a function, as exp or p."""
    plain = name if find_family(name) else _plain_name(name) if len(name) > 1 else ""
    return plain if plain and find_family(plain) else ""


def is_law(name: str) -> bool:
    """Spelt in full, or with its degrees of freedom as in t_4, and so unlike a column."""
    if (found := _HYPHENATED.fullmatch(f"~{name}", 1)) and found[3] and _plain_name(found[2]):
        return True
    return name in CONSTRUCTIONS or bool((family := find_family(name)) and family.name == name)


def _plain_name(name: str) -> str:
    """In any letter case, and with or without hyphens. Empty if there is none, or if it is a function."""
    if (name in OPERATIONS and OPERATIONS[name].spoken) or name in ("n", "g", "γ", "β"):
        return ""
    return _plain_names().get(re.sub(r"[-_.^]", "", name.lower().replace("²", "2")), "")


@cache
def _plain_names() -> dict[str, str]:
    known = {key: plain for plain, keys in _OTHER_NAMES.items() for key in keys.split()}
    known |= {own.lower(): own for family in families() for own in (*family.aliases, family.name)}
    return known | {own.lower(): own for own in (*CONSTRUCTIONS, *SHORT)}


def _our_keywords(name: str, key: str) -> list[str]:
    pairs = (pair.split(":") for pair in _KEYWORDS.get(name, "").split())
    return [own for theirs, own in pairs if key in theirs.split(",")]


def _arguments(node: Node, name: str) -> Iterator[Edit]:
    positional, named = node.arguments()
    for argument in (child for child in node.children[1:] if child.kind == "keyword" or child.words == ("==",)):
        key = argument.children[0]
        yield from [(key.place, keyword) for keyword in _our_keywords(name, key.source) if "==" not in argument.source]
    yield from _keywords_in_place(node, name)
    given = [argument.compact for argument in positional]
    if named or not given:
        return
    whole = between(before(positional[0].place), after(positional[-1].place))
    if name in ("Dirichlet", "Categorical") and len(given) > 1:
        yield from ((before(whole), "["), (after(whole), "]"))
    elif name == "Multinomial" and len(given) > 2:
        yield from ((before(positional[1].place), "["), (after(whole), "]"))
    elif name in ("HalfNormal", "HalfCauchy") and len(given) == 2 and given[0] == "0":
        yield between(before(whole), positional[1].place), ""
    elif name == "ScaledInverseChiSquared" and len(given) == 1 and not node.callee.lower().startswith("scale"):
        yield after(whole), f", 1 / ({positional[0].source})"
    elif name == "StudentT" and len(given) == 1:
        yield after(whole), ", 0, 1"
    elif name == "Uniform" and len(given) == 2 and given[1].lstrip("+") == "Inf" and given[0] in ("0", "-Inf", "−Inf"):
        yield node.place, "HalfFlat()" if given[0] == "0" else "Flat()"


def _keywords_in_place(node: Node, name: str) -> Iterator[Edit]:
    """In Binomial(n = 10, p), the keyword only names its place."""
    family, arguments = find_family(name), node.children[1:]
    for parameter, argument in zip(family.parameters if family else (), arguments[:-1], strict=False):
        key = argument.children[0].word if argument.kind == "keyword" else ""
        if parameter != "sd" and parameter in (key, *_our_keywords(name, key)):
            if arguments[-1].kind == "keyword" or arguments[-1].words == ("==",):
                return
            yield between(before(argument.place), argument.children[1].place), ""
        elif argument.kind == "keyword":
            return


def _refuse_precision(node: Node, draft: Draft) -> None:
    """Relations of BUGS without their `model {` would pass for R's, whose dnorm takes an sd."""
    spread = node.children[-1]
    if node.callee not in _SD_IN_R or len(node.children) != 3 or not spread.base:
        return
    law, definition = draft.laws.get(spread.base), draft.definitions.get(spread.base)
    if (law and law.value.callee == "dgamma") or (definition and _INVERSE_SQUARE.fullmatch(definition.value.compact)):
        raise NotationError(
            f"{spread.source} looks like a precision, which {node.callee} takes in BUGS. For BUGS, put the model "
            f"within model {{ ... }}. For R's {node.callee}, write {_SD_IN_R[node.callee]}={spread.source}.",
            spread.place,
        )


def _from_r(node: Node) -> Iterator[Edit]:
    """With keywords, so that dnorm(0, 10^2) has an sd of 100, as in R."""
    family, *specifications = _IN_R[node.callee].split()
    arguments = [specification.split(":") for specification in specifications]
    ours = {theirs: own for theirs, own, *_ in arguments if theirs}
    positional, named = node.arguments()
    given = {keyword.word: value for keyword, value in named}
    given |= zip([name for name in ours if name not in given], positional, strict=False)
    if len(given) < len(positional) + len(named) or not given.keys() <= ours.keys():
        raise NotationError(f"In a model, R's {node.callee} takes {', '.join(ours)}, and no x.", node.place)
    values = {own: default[0] for _, own, *default in arguments if default and (own != "rate" or "scale" not in given)}
    values |= {ours[name]: value.source for name, value in given.items()}
    order = [own for _, own, *_ in arguments if own in values]
    yield node.place, f"{family}({', '.join(f'{own}={values[own]}' for own in order)})"
