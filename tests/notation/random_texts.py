"""Seeded texts for the fuzz: sound models and questions, damaged or blown up in one of several ways."""

import random
import re
from typing import NamedTuple

import priorly
from priorly.distributions.catalogue import families
from priorly.notation.parser import parse_model

DATA = {"g": ["u", "v", "u", "v", "u"], "k": [0, 3, 1, 2, 5], "t": [0.5, 1.5, 2.0, 0.7, 3.1]}
MODELS = [
    "p ~ Beta(2, 3); x ~ Binomial(20, p); x = 7",
    "r ~ Gamma(2, 60); x ~ Exponential(r)^3; x = [12, 40, 95]",
    "m ~ Normal(0, 10); v ~ InverseGamma(2, 2); x ~ Normal(m, var=v); n(x) = 5; mean(x) = 1; sd(x) = 2",
    "(p, r) ~ Beta(2, 2) ⊗ Gamma(3, 1); d = p * r",
    "w ~ Dirichlet([1, 2, 3]); x ~ Multinomial(6, w); x = [1, 2, 3]",
    "m ~ MVN([0, 0], cov=[[2, 1], [1, 2]]); x ~ MVN(m, cov=[[1, 0], [0, 1]]); x = [1, 2]",
    "S ~ InverseWishart(4, [[1, 0], [0, 1]]); [k, t] ~ MVN(0, cov=S)",
    "c ~ DiscreteUniform(1, 9); x ~ Binomial(c, 0.5); x = 2",
    "r ~ Jeffreys(); k ~ Poisson(r)",
    "r[g] ~ Gamma(2, 1); k ~ Poisson(r[g] * t)",
    "r[u] ~ Gamma(2, 1); r[v] ~ Gamma(1, 1); k ~ Poisson(r[g])",
    "a, b ~ Flat(); s ~ LogFlat(); t ~ Normal(a + b * center(k), s)",
    "w ~ Dirichlet([1, 1]); g ~ Categorical(w)",
    'p ~ 0.5 * Point(0.5) + 0.5 * Beta(1, 1); (k > 1 or g == "v") ~ Bernoulli(p)',
    "r ~ Truncated(Gamma(2, 1), lower=0.1); t ~ Censored(Exponential(r), right=k == 0); d = log(r)",
    "b ~ Normal(0, 1)^⊗2; log(t) ~ Normal(dot(b, [k, 1]), 1)",
    "m ~ Cauchy(0, 1); t ~ StudentT(4, m, 1)",
    "s ~ HalfNormal(1); m[row] ~ Normal(0, s); t ~ Normal(m[row], 1)",
    "a ~ Estimated(); r[row] ~ Gamma(2, a); k ~ Poisson(r[row])",
    "S ~ LKJ(2, eta=2); [k, t] ~ MVN([1, 2], sd=[2, 1], cor=S)",
    "c ~ Ordered(Normal(0, 2)^2); x ~ OrderedLogistic(0.5, c); x = [1, 3, 2]",
    'b ~ Normal(0, 1); g ~ OrderedProbit(b * t, [0], labels=["u", "v"])',
    "b ~ Normal(0, 1); x ~ Categorical(softmax([0, b, 1])); x = [1, 3]",
    "r ~ Gamma(2, 1); t ~ Censored(Exponential(r), upper=t + k)",
    "r[u] = 1; r[g] ~ Gamma(2, 1); k ~ Poisson(r[g])",
    "m ~ Normal(0, 1); x ~ Normal(m, 1); y ~ Normal(2 * x, 1); x = [1, NA]; y = [2, 3]",
]
NUMBERS = ["0", "1", "-1", "2", "0.5", "3", "17", "1e-8", "1e8", "1e15", "1e-300", "1e-320", "1e308", "1e999", "9" * 30]
FUNCTIONS = ["log", "log10", "exp", "sqrt", "abs", "logistic", "logit", "probit", "Phi", "sum", "mean", "sd", "center"]
OPERATORS = ["+", "-", "*", "/", "^", "<", ">=", "==", "and", "or"]
SIGNS = [*"()[],;~=|⊗^`\"'#.\n", "..", "not", "row", "NA", ""]
ODD = "\0\x1b\x7f\x85\xa0\u200b\u202e\u2028\ufeff\u0301\ud800\U0010ffff²½٣Ⅷ𝛌ßİ∞∼≤−×“”😀\t\r\\%{}"
SIZES = [3, 12, 49, 199, 1_900, 1_000_000, 10**12]


class Case(NamedTuple):
    model: str
    data: dict | None
    question: str | None = None

    def __call__(self):
        fit = priorly.fit(self.model, self.data)
        shown = fit.summary(asks=[self.question] if self.question else [])
        assert "nan" not in shown.split(), shown
        return fit.method

    def __str__(self):
        return f"{self.model!a:.200} {self.question!a:.200}"


def random_case(seed):
    rng = random.Random(seed)
    model = rng.choice(MODELS)
    data = DATA if re.search(r"\b[gkt]\b", model) else None
    names = sorted(set(re.findall(r"\b[a-zS]\b", model)))
    match rng.choice(["branch"] * 4 + ["question"] * 2 + ["token", "character"]):
        case "branch":
            return Case(_grafted(rng, model, names), data)
        case "question":
            return Case(model, data, _question(rng, model))
        case "token":
            return Case(_shuffled(rng, model), data)
    at, odd, name = rng.randrange(len(model)), rng.choice(ODD), rng.choice(names)
    spelling = rng.choice([f"`{odd}`", name + odd])
    return Case(rng.choice([model[:at] + odd + model[at:], re.sub(rf"\b{name}\b", lambda _: spelling, model)]), data)


def _expression(rng, names, depth=2):
    def inner():
        return _expression(rng, names, depth - 1)

    match rng.randrange(10 if depth else 4):
        case 0 | 1:
            return rng.choice(NUMBERS)
        case 2 | 3:
            return rng.choice(names)
        case 4 | 5 | 6:
            return f"({inner()} {rng.choice(OPERATORS)} {inner()})"
        case 7 | 8:
            return f"{rng.choice(FUNCTIONS)}({inner()})"
    form = rng.choice(["[{}, {}]", "{}[{}]", "min({}, {})", "where({}, {}, {})", "dot({}, {})", "-{}", '"u"', "[]"])
    return form.format(inner(), inner(), inner())


def _distribution(rng, names):
    family = rng.choice(families())
    arguments = [_expression(rng, names, 1) if rng.random() < 0.3 else rng.choice("123") for _ in family.parameters]
    law = f"{family.name}({', '.join(map('{}={}'.format, family.parameters, arguments))})"
    forms = ["{0}"] * 5 + [
        "Truncated({0}, upper={1})",
        "0.5 * {0} + 0.5 * Point({1})",
        "{0}^{1}",
        "Point({1})",
        "Flat()",
    ]
    return rng.choice(forms).format(law, _expression(rng, names, 0))


def _grafted(rng, model, names):
    """With one branch of the syntax tree replaced, so that the text gets past the grammar."""

    def branches(node):
        if node.kind != "keyword":
            yield node
        for child in node.children[1:] if node.kind in ("call", "keyword") else node.children:
            yield from branches(child)

    statement = rng.choice(parse_model(model))
    node = rng.choice(list(branches(statement.value)))
    # Most grafts keep what the branch held, since a name that falls out of use is refused at once.
    own = [node.source] * 6 + [name.word for name in statement.value.names()] + [rng.choice(names)]
    graft = _distribution(rng, own[6:]) if node.callee[:1].isupper() else _expression(rng, own)
    return model[: node.place.start] + graft + model[node.place.end :]


def _shuffled(rng, model):
    pattern = r'[\w.]+|==|"\w"|\S'
    words, spare = re.findall(pattern, model), [*re.findall(pattern, " ".join(MODELS)), *NUMBERS, *SIGNS]
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(words))
        words[at] = rng.choice([word for word in spare if word[:1].isalnum() == words[at][:1].isalnum()])
    return " ".join(words)


def _question(rng, model):
    declared = re.findall(r"\b([a-zS])(\[\w+\])?(?=[^;~]*~)", model)
    names = [
        f"next({name})" if name in "xgkt" else name + ("[u]" if index in ("[g]", "[u]", "[v]") else "[1]" * part)
        for name, index in declared
        for part in [bool(index) or name == "w" or "MVN([" in model or "^⊗" in model]
    ]
    forms = [
        "{0}",
        "P({0} > {1})",
        "E({0})",
        "SD({0})",
        "P({0} < {1} | {2} > 0.5)",
        "quantile({0}, {3})",
        "pdf({0}, {3})",
    ]
    return rng.choice(forms).format(*(_expression(rng, names * 2) for _ in range(3)), rng.choice(NUMBERS))


def _joined(pattern, size, separator=", "):
    """Numbered copies, cut off just within the limit on characters."""
    parts = [pattern.format(k, k + 1) for k in range(min(size, 450_000 // (len(pattern) + len(separator) + 6)))]
    return separator.join(parts)


def _identity(size):
    size = min(size, 210)
    return str([[int(i == j) for j in range(size)] for i in range(size)])


_SEEN = "m ~ Normal(0, 1); x ~ Normal({}, 1); x = 1"
_ASKED = "m ~ Normal(0, 1); r ~ Gamma(2, 1); x ~ Poisson(r); y ~ Normal(m, 1); x = 3; y = 1"
GROWTHS = {
    "brackets": lambda n: _SEEN.format(_joined("(", n, "") + "m" + _joined(")", n, "")),
    "calls": lambda n: _SEEN.format(_joined("abs(", n, "") + "m" + ")" * _joined("abs(", n, "").count("(")),
    "signs": lambda n: _SEEN.format(_joined("-", n, "") + "m"),
    "sum": lambda n: _SEEN.format(_joined("{1} * m", n, " + ")),
    "product": lambda n: _SEEN.format(_joined("(m + {0})", n, " * ")),
    "tower": lambda n: _SEEN.format("m * " + _joined("1.1", n, "^")),
    "power": lambda n: _SEEN.format(f"(m + 1)^{n}"),
    "fractions": lambda n: _SEEN.format("m + " + _joined("1 / {1}.1", n, " + ")),
    "comparisons": lambda n: _SEEN.format(_joined("(m > {0})", n, " + ")),
    "chained comparisons": lambda n: _SEEN.format("m < " + _joined("{0}", n, " < ")),
    "digits": lambda n: _SEEN.format("m + 0." + _joined("7", n, "")),
    "long name": lambda n: _SEEN.format(_joined("ab", n, "")),
    "definitions": lambda n: f"{_joined('d{1} = d{0} + 1', n, '; ')}; d0 ~ Normal(0, 1)",
    "doubling": lambda n: f"{_joined('d{1} = d{0} * d{0}', n, '; ')}; d0 ~ Beta(2, 2)",
    "squared numbers": lambda n: f"{_joined('d{1} = d{0} * d{0}', n, '; ')}; d0 = 1.1; m ~ Normal(d{n}, 1)",
    "nested vectors": lambda n: f"{_joined('d{1} = [d{0}, d{0}]', n, '; ')}; d0 ~ Normal(0, 1)",
    "vector definitions": lambda n: f"{_joined('d{1} = -d{0}', n, '; ')}; d0 = [1, 2]; w ~ Dirichlet(abs(d{n}))",
    "unknowns": lambda n: _joined("m{0}", n) + " ~ Normal(0, 1)",
    "parts": lambda n: _joined("p[{0}] ~ Beta(1, 1)", n, "; "),
    "tensor": lambda n: "p ~ " + _joined("Beta(1, 1)", n, " ⊗ "),
    "chain": lambda n: f"m0 ~ Normal(0, 1); {_joined('m{1} ~ Normal(m{0}, 1)', n, '; ')}; m{n} = 1",
    "observations": lambda n: "r ~ Gamma(1, 1); " + _joined("x{0} ~ Poisson(r); x{0} = {0}", n, "; "),
    "values": lambda n: f"r ~ Gamma(1, 1); x ~ Poisson(r); x = [{_joined('{0}', n)}]",
    "labels": lambda n: f"r[g] ~ Gamma(1, 1); x ~ Poisson(r[g]); x = [{_joined('{0}', n)}]; g = [{_joined('{0}', n)}]",
    "copies": lambda n: f"b ~ Normal(0, 1)^{n}",
    "copies of vectors": lambda n: f"w ~ Dirichlet([{_joined('1', min(n, 12))}])^{n}",
    "many copies": lambda n: f"{_joined('b{0}', n)} ~ Normal(0, 1)^1000000",
    "summed copies": lambda n: f"b ~ Normal(0, 1)^{n}; x ~ Normal(sum(b), 1); x = 1",
    "spread of copies": lambda n: f"b ~ Normal(0, 1)^{n}; d = sd(b)",
    "span": lambda n: f"x1..x{n} ~ MVN(0, cov=[[1, 0], [0, 1]])",
    "spans": lambda n: _SEEN.format(_joined("sum(x1..x2000)", n, " + ")),
    "count": lambda n: f"r ~ Gamma(1, 1); x ~ Poisson(r); n(x) = {n}; sum(x) = {n}",
    "whole numbers": lambda n: f"c ~ DiscreteUniform(1, {n}); x ~ Binomial(c, 0.5); x = 1",
    "mixture": lambda n: "p ~ " + _joined(f"1 / {n} * Beta({{1}}, 2)", n, " + ") + "; x ~ Bernoulli(p); x = 1",
    "truncations": lambda n: "m ~ " + "Truncated(" * min(n, 60) + "Normal(0, 1)" + ", lower=0)" * min(n, 60),
    "categories": lambda n: f"w ~ Dirichlet([{_joined('1', n)}]); x ~ Categorical(w); x = 1",
    "covariance": lambda n: f"m ~ MVN(0, cov={_identity(n)})",
    "wishart": lambda n: f"S ~ InverseWishart(300, {_identity(n)})",
    "correlations": lambda n: f"R ~ LKJ({n})",
    "cutpoints": lambda n: f"c ~ Ordered(Normal(0, 1)^{n})",
    "softmax": lambda n: f"b ~ Normal(0, 1); x ~ Categorical(softmax([{_joined('{0} * b', n)}])); x = 1",
    "asked draws": lambda n: (_ASKED, f"P(max(next(y, n={n})) > mean(next(y, n={n})))"),
    "asked total": lambda n: (_ASKED, f"sum(next(x, n={n}))"),
    "asked events": lambda n: (_ASKED, f"P({_joined('m + r > {0}', n, ' or ')})"),
    "asked sum": lambda n: (_ASKED, f"E({_joined('logistic(m + {0} * r)', n, ' + ')})"),
    "asked power": lambda n: (_ASKED, f"E((m + r)^{n})"),
}


def blown_up(growth, size):
    grown = GROWTHS[growth](size)
    return Case(grown, None) if isinstance(grown, str) else Case(grown[0], None, grown[1])


GROWN = [(growth, size) for growth in GROWTHS for size in SIZES]
