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
TABLE = {
    "g": [*"uvw"] * 4,
    "t": [*range(1, 13)],
    "k": [0, 3, 1, 2, 5, 4, 1, 0, 2, 6, 3, 2],
    "y": [0.5, 1.5, 2.0, 0.7, 3.1, 2.4, None, 1.1, 1.9, 3.6, 2.2, 1.4],
}
KINDS = {
    "formulas": {
        "y ~ t": "b_t sigma",
        "y ~ g * t - 1": "b_gu b_t",
        "log(y) ~ poly(t, 2) + offset(k / 9)": "b_Intercept",
        "y ~ I(t^2) + scale(k):relevel(g, ref='v')": "sigma expected(y,t=1,k=2,g='u')",
        "y | se(t / 9) ~ 1 + (1 | g)": "sd_g_Intercept r_g_Intercept[u]",
        "k ~ 1; family = poisson(link='log')": "b_Intercept next(k)",
        "k | trials(t + 5) ~ 1; family = binomial": "b_Intercept",
        "y | cens(k > 4) + trunc(lb=0) ~ 1; family = exponential; b_Intercept ~ Normal(0, 1)": "b_Intercept",
        "y ~ . - g": "b_k next(y,t=1,k=2)",
    },
    "series": {
        "b ~ Normal(0, 1); y ~ Normal(b * y[t - 1] + k[t - 2], 1)": "b next(y,t=14)",
        "m[1] ~ Normal(0, 3); m[t] ~ Normal(0.9 * m[t - 1], 1); y ~ Normal(m[t], 1)": "m[3] m[12] next(y,t=14)",
        "m[g, 1] ~ Normal(0, 3); m[g, t] ~ Normal(m[g, t - 1], 1); y ~ Normal(m[g, t], 1)": "m[u,3]",
        "a ~ Beta(2, 2); s[1] = 0; s[t] = a * s[t - 1] + k[t - 1]; y ~ Normal(s[t], 2)": "a s[4] next(y,t=14)",
        "z[1] ~ Bernoulli(0.5); z[row] ~ Bernoulli(0.2 + 0.6 * z[row - 1]); k ~ Poisson(1 + 3 * z[row])": "z[2]",
        "b ~ Normal(0, 1); y ~ Normal(b * cumsum(k) + k[1], 1)": "b",
    },
    "curves": {
        "r ~ Gamma(20, 100); f = r * u; du/dt = -f; u(0) = 3; y ~ Normal(u(t), 1)": "r u(2)",
        "b ~ Normal(0, 1); du/dt = v * (t < 3); dv/dt = -u; u(0) = 1; v(0) = 0; y ~ Normal(b * u(t), 1)": "b v(1)",
        "f[t] ~ GP(0, SquaredExponential(2, 3)); y ~ Normal(f[t], 1)": "f[2] f[2.5]",
        "f[t, k] ~ GP(1, Matern52(2, [3, 1]) + Matern32(1, 2) * Periodic(1, 1, 4)); y ~ Normal(f[t, k], 1)": "f[1,0]",
        "f[t] ~ Spline(2, k=5); y ~ Normal(f[t], 1)": "f[2] next(y,t=3)",
    },
    "books": {
        "θ ~ Be(2, 3); Y | θ ~ Bin(10, θ); y = 3": "θ next(Y)",
        r"\theta \sim \mathrm{Ga}(2, \frac{1}{2}); X_1, \ldots, X_n \sim Po(\theta); n = 3; \sum x_i = 4": "θ",
        "p(θ) ∝ θ(1 - θ), 0 < θ < 1; y ~ B(10, θ); y < 3": "θ",
        "P(θ = 0.5) = 0.3; P(θ = 0.7) = 0.7; x ~ Bern(θ); x = (1, 0, 1)": "θ",
        "θ ∈ {0.1, 0.2, ..., 0.9}; p(θ) ∝ θ; L(θ) ∝ θ^3 (1 - θ)": "θ",
        "σ² ~ Inv-χ^2(4, 2); μ | σ² ~ N(0, σ²); x_i ~ N(μ, σ²) iid; n = 5, x̄ = 1, s = 2": "μ σ",
        "d ~ Bernoulli(0.01); s | d = 1 ~ Bernoulli(0.95); s | d = 0 ~ Bernoulli(0.1); s = 1": "d",
        "alist(w ~ dbinom(size=9, prob=p), logit(p) <- a, a ~ dnorm(0, 1), w <- c(6, 2))": "a p",
        "λ_i ~ Ga(2, 1); k_i | λ_i ~ Po(λ_i t_i), i = 1, ..., 12": "λ[2]",
    },
}
"""Beyond plain statements: models of `TABLE`, and what can be asked of each."""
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
    return _damaged(rng, model, DATA, _subjects(model), MODELS)


def random_of_kind(seed, kind):
    rng = random.Random(seed)
    model, subjects = rng.choice(list(KINDS[kind].items()))
    return _damaged(rng, model, TABLE, subjects.split(), KINDS[kind])


def _damaged(rng, model, table, subjects, others):
    data = table if re.search(r"\b[gkt](_i)?\b", model) else None
    names = sorted(set(re.findall(r"\b[a-zSα-ω]\b", model)))
    match rng.choice(["branch"] * 4 + ["question"] * 2 + ["token", "character"]):
        case "branch":
            return Case(_grafted(rng, model, names), data)
        case "question":
            return Case(model, data, _question(rng, subjects))
        case "token":
            return Case(_shuffled(rng, model, others), data)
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
        for child in node.operands:
            yield from branches(child)

    statement = rng.choice(parse_model(model, blackboard=True))
    node = rng.choice(list(branches(statement.value)))
    model = node.place.text
    # Most grafts keep what the branch held, since a name that falls out of use is refused at once.
    own = [node.source] * 6 + [name.word for name in statement.value.names()] + [rng.choice(names)]
    graft = _distribution(rng, own[6:]) if node.callee[:1].isupper() else _expression(rng, own)
    return model[: node.place.start] + graft + model[node.place.end :]


def _shuffled(rng, model, others):
    pattern = r'[\w.]+|==|"\w"|\S'
    words, spare = re.findall(pattern, model), [*re.findall(pattern, " ".join(others)), *NUMBERS, *SIGNS]
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(words))
        words[at] = rng.choice([word for word in spare if word[:1].isalnum() == words[at][:1].isalnum()])
    return " ".join(words)


def _subjects(model):
    declared = re.findall(r"\b([a-zS])(\[\w+\])?(?=[^;~]*~)", model)
    return [
        f"next({name})" if name in "xgkt" else name + ("[u]" if index in ("[g]", "[u]", "[v]") else "[1]" * part)
        for name, index in declared
        for part in [bool(index) or name == "w" or "MVN([" in model or "^⊗" in model]
    ]


def _question(rng, names):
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
