"""Seeded requests for the fuzz of the commands that have a small language of their own: sound ones, damaged."""

import json
import random
import re
from typing import NamedTuple

from notation.random_texts import NUMBERS, ODD, SIGNS

import priorly

TABLE = {"g": ["u", "v", "u", "v", "u", "v"], "k": [0, 3, 1, 2, 5, 1], "t": [0.5, 1.5, 2.0, 0.7, 3.1, None]}
COIN = "p ~ Beta(2, 3); x ~ Binomial(20, p); x = 7"
RATES = "r[g] ~ Gamma(2, 1); k ~ Poisson(r[g])"
SOUND = {
    "elicit": [
        ("p ~ Beta; P(p < 0.2) = 0.05; P(p < 0.6) = 0.95", "P(p > 0.5)"),
        ("x ~ Gamma; mode(x) = 4; worth(x, Poisson) = 5", "E(x)"),
        ("x ~ Normal; median(x) = 1; worth(x, sd=3) = 12", "SD(x)"),
        ("x ~ StudentT(df=4); quantile(x, 0.9) = 4; P(1 < x < 3) = 0.3; mean(x) = 2", "x"),
        ("x ~ [LogNormal, Weibull]; mean(x) = 10; sd(x) = 4; P(x > 0) = 1", "median(x)"),
        ("x ~ Poisson; P(x == 0) = 0.2", "P(x > 2)"),
        ("x ~ Binomial(n=20); quantile(x, 0.9) = 15", "E(x)"),
        ("x ~ Uniform; P(2 > x) = 0.2; P(x > 2 and x <= 5) = 0.3", "E(x)"),
    ],
    "coherence": [
        ("P(a) = 0.6; P(b | a) = 0.5", "P(a | b)"),
        ("P(a) = 0.6; P(b) = 0.5; P(a and b) = 0.04", "P(a or not b)"),
        ("c = [a, b, d]; P(a) > P(b); 0.2 <= P(not d) <= 1 / 3", "P(a) - 2 * P(b)"),
        ("x = [1, 2, 3]; E(x) = 2.5; E(x^2 | x > 1) < 8", "P(x >= 2)"),
        ('c = ["u", "v"]; d = a and c == "u"; exclusive(d, b); P(d) = P(b) = 0.3', 'P(c != "u")'),
        ("x ~ Exchangeable([1 / 3, 1 / 3, 1 / 3])", "P(next(x) | x == 2)"),
        ("x ~ Exchangeable([0.1, 0.8, 0.1, 0])", "E(x)"),
    ],
    "bootstrap": [
        ("mean(t); median(k)", "P(median(k) > 1)"),
        ("c = sd(t) / mean(t); z = log(t); var(z)", "quantile(c, 0.1)"),
        ('d = mean(k | g == "u") - mean(k | g == "v")', "P(d > 0 | mean(t) > 1)"),
        ("slope(k, t); intercept(k, t, row); cor(k, t)", "Cor(mean(k), mean(t))"),
        ("m = mean(k > 1); q = quantile(t, 0.8); m * 2 + 1", "E(m | q > 1)"),
        ("m = mean(k); m[u] - m[v]; cov(k, t)", "SD(m[u])", "g"),
    ],
    "decide": [
        (COIN, "go = 10 * p - 4; stop = 0", ""),
        (COIN, "go = min(next(x), 8) - 6; stop = 0; half = p / 2", ""),
        (COIN, "; ".join(f"a{k} = -abs(p - 0.{k})" for k in range(1, 7)), ""),
        (RATES, "a = r[u]; b = 2 * r[v] - 1; c = 2", ""),
        (COIN, "go = p - 0.4; stop = 0", "next(x, n=3)"),
    ],
    "estimate": [
        (COIN, "p", "3:1"),
        (COIN, "next(x)", "0-1"),
        (COIN, "p", "(p - a)^2 / p"),
        (RATES, "1 / r[u]", "squared"),
    ],
    "derive": [
        ("p ~ Beta(a, b); x | p ~ Bin(n, p)",),
        ("r ~ Gamma(2, b); x_i ~ Poisson(r * t_i)",),
        ("m ~ N(0, t^2); v ~ IG(a, 2); y_i ~ N(m, var=v)",),
        ("m ~ Flat(); s ~ LogFlat(); y ~ Normal(m, s); n(y) = 5; mean(y) = 1; sd(y) = 2",),
        ("a ~ Exp(1); r[g] ~ Gamma(a, b); x ~ Poisson(r[g])",),
        ("p ~ w * Point(0.5) + (1 - w) * Beta(1, 1); x ~ Bin(9, p); x = 7",),
        ("p ~ Dirichlet([1, a, 2]); x ~ Multinomial(n, p)",),
        ("m ~ MVN([0, u], cov=C); x ~ MVN(m, precision=Q)",),
        ("N ~ Poisson(r); x ~ Bin(N, 0.3)",),
        ("t ~ Pareto(shape=a, scale=1); x ~ Uniform(0, t); x = [1, 3]",),
        ("p(t) ∝ t^(a - 1) * exp(-2 * t); x ~ Censored(Exp(t), right=c)",),
        ("z ~ Categorical([0.2, 0.8]); x ~ Normal(where(z == 1, a, 2), 1)",),
    ],
    "compare": [
        ("x ~ Binomial(20, 0.5); x = 7", COIN),
        ("k ~ Poisson(2)", "r ~ Gamma(2, 1); k ~ Poisson(r)"),
        ("k ~ Geometric(0.3)", RATES, "k ~ Poisson(2)"),
        ("t ~ Normal(1, 2)", "m ~ Normal(1, 3); t ~ Normal(m, 2)"),
        ("s ~ LogFlat(); t ~ Normal(0, s)", "s ~ LogFlat(); m ~ Normal(0, s); t ~ Normal(m, s)"),
        ("t ~ Censored(Exp(1), right=k == 0)", "r ~ Exp(1); t ~ Censored(Exp(r), right=k == 0)"),
    ],
}
_WORD = r'\d[\d.]*|\w+|[<>=!]=|"\w"|\S'
_OPERATORS = ["+", "-", "*", "/", "^", "<", ">=", "==", "!=", "=", "~", "|", ",", "and", "or"]
_WRAPPINGS = ["-{0}", "log({0})", "exp({0})", "sqrt({0})", "abs({0})", "(not {0})", "[{0}]", "[{0}, {1}]", "{0}[{1}]"]
_WRAPPINGS += [
    "mean({0})",
    "P({0})",
    "next({0})",
    "max({0}, {1})",
    "where({0} > {1}, {1}, {0})",
    '"{0}"',
    "[]",
    "{0}()",
]


class Request(NamedTuple):
    command: str
    texts: tuple[str, ...]

    def __call__(self):
        """Every form of the answer is made. The JSON must hold no NaN."""
        result, options = self._result()
        json.dumps(result.to_dict(**options), allow_nan=False)
        assert "nan" not in (shown := result.summary(**options)).split(), shown
        if self.command == "derive":
            result.latex()
            result._repr_html_()
        return self.command

    def _result(self):
        first, *others = self.texts
        data = TABLE if re.search(r"\b[gkt]\b", first) else None
        match self.command:
            case "elicit" | "coherence":
                return getattr(priorly, self.command)(first), {"asks": others}
            case "bootstrap":
                return priorly.bootstrap(first, TABLE, by=others[1:], replicates=1000), {"asks": others[:1]}
            case "decide":
                return priorly.decide(first, data, actions=others[0], more=others[1] or ()), {}
            case "estimate":
                return priorly.decide(first, data, estimate=others[0], loss=others[1]), {}
            case "compare":
                return priorly.compare(*self.texts, data=data), {}
        return priorly.derive(first), {}


def random_request(seed, _folder=None):
    rng = random.Random(seed)
    (command,) = rng.choices(list(SOUND), [len(own) for own in SOUND.values()])
    texts = list(rng.choice(SOUND[command]))
    # The fuzz of models covers the model behind a decision.
    own = [at for at in range(command in ("decide", "estimate"), len(texts)) if texts[at]]
    for _ in range(rng.choice([1, 1, 2])):
        (at,) = rng.choices(own, [len(texts[at]) for at in own])
        texts[at] = _damaged(rng, texts[at], " ".join(text for case in SOUND[command] for text in case))
    return Request(command, tuple(texts))


def _damaged(rng, text, language):
    """Most changes put like for like, so that the text gets past the grammar."""
    words = list(re.finditer(_WORD, text))
    atoms = [word for word in words if word[0][0].isalnum() and text[word.end() : word.end() + 1] != "("]
    spare = rng.choice([rng.choice(NUMBERS), rng.choice(atoms or words)[0]])
    match rng.choice(["number"] * 4 + ["branch"] * 4 + ["word", "word", "operator", "statement", "character"]):
        case "number":
            old, new = rng.choice([word for word in words if word[0][0].isdigit()] or words), rng.choice(NUMBERS)
        case "branch":
            old, form = rng.choice(atoms or words), f"({{0}} {rng.choice(_OPERATORS[:9])} {{1}})"
            new = rng.choice([form, rng.choice(_WRAPPINGS)]).format(old[0], spare)
        case "word":
            old = rng.choice([word for word in words if word[0][0].isalpha()] or words)
            new = rng.choice(re.findall(r"[A-Za-z]\w*" + r"(?=\()" * (old not in atoms), language))
        case "operator":
            old, new = rng.choice([word for word in words if word[0] in _OPERATORS] or words), rng.choice(_OPERATORS)
            new = f" {new} "
        case "statement":
            statements = text.split("; ")
            return "; ".join(rng.choices(statements, k=len(statements) + rng.randrange(2)))
        case _:
            old, odd = rng.choice(words), rng.choice([*ODD, *SIGNS])
            new = rng.choice([old[0] + odd, f"`{odd}`"])
    return text[: old.start()] + new + text[old.end() :]
