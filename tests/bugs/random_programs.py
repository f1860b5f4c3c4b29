"""Valid BUGS models and data files, damaged at random."""

import random
import re

from notation.random_texts import NUMBERS, ODD, Case

from priorly.notation.bugs.names import DISTRIBUTIONS, FUNCTIONS

FILES = [
    "list(N = 4, y = c(1, 0, NA, 3), g = c(1, 2, 2, 1), X = structure(.Data = c(2, 1, 1, 3), .Dim = c(2, 2)))",
    '"N" <- 4L\n`y` <- c(1, 0, NA, 3)\ng <- c(1:2, 2:1)\nX <- structure(c(2, 1, 1, 3), dim = c(2L, 2L))',
    "list(N = 4)\ny[] g[]\n1 1\n0 2\nNA 2\n3 1\nEND\nX[,1] X[,2]\n2 1\n1 3\nEND",
    '{"N": 4, "y": [1, 0, null, 3], "g": [1, 2, 2, 1], "X": [[2, 1], [1, 3]]}',
]
MODELS = [
    "for (i in 1:N) { y[i] ~ dpois(r[g[i]]) } for (k in 1:2) { r[k] ~ dgamma(2, 1) } d <- r[2] - r[1]",
    "for (i in 1:N) { y[i] ~ dnorm(m[i], 1) m[i] <- inprod(X[g[i], ], b[]) } b[1:2] ~ dmnorm(X[1, ], X[, ])",
    "for (i in 1:N) { y[i] ~ dbin(p[i], 3) logit(p[i]) <- a * sum(g[1:i]) } a ~ dnorm(0, 1) T(-2, 2)",
    "m[1] ~ dnorm(0, 1) for (t in 2:N) { m[t] ~ dnorm(m[t - 1], 1); y[t] ~ dnorm(m[t], 2) C(g[t], ) }",
    "p[1:2] ~ ddirch(X[1, ]) for (i in 1:N) { g[i] ~ dcat(p[]) } k ~ dcat(p[]) y[1] ~ dpois(X[k, 2])",
    "s[1] <- a for (t in 2:N) { s[t] <- s[t - 1] / 2 + g[t] } a ~ dnorm(0, 1) y[4] ~ dnorm(s[N], 1)",
]
_TOKEN = re.compile(r"[\w.]+|<-|\s+|.")
_WORDS = [
    *NUMBERS,
    *'()[]{},:;~=-*^#"`',
    "<-",
    "",
    "",
    "NA",
    "END",
    "c",
    "list",
    "structure",
    "N",
    "y",
    "X",
    "i",
    "%*%",
]
_CALLS = [*FUNCTIONS, *(f"d{name}" for name in DISTRIBUTIONS), "sum", "sort", "inverse", "c", "rep", "t", "rank", "dim"]


def _damaged(rng, text):
    tokens = _TOKEN.findall(text)
    for _ in range(rng.choice([1, 1, 2, 3])):
        at, choice = rng.choice([k for k, own in enumerate(tokens) if own.strip()]), rng.random()
        if choice < 0.65:  # Another of its kind, which usually still parses.
            at = rng.choice([k for k, own in enumerate(tokens) if own[:1].isalnum() and own not in ("for", "in")])
            atoms = [own for own in tokens if own[:1].isalnum() and len(own) == 1]
            tokens[at] = rng.choice(
                _CALLS if tokens[at + 1 : at + 2] == ["("] else [*atoms, *NUMBERS[:8], "1:2", "1:0", ""]
            )
        else:
            tokens[at] = rng.choice(ODD if choice > 0.95 else _WORDS) + tokens[at] * (choice < 0.8)
    return "".join(tokens)


def random_program(seed, folder):
    """Either the model or the file is damaged."""
    rng = random.Random(seed)
    model, data = rng.choice(MODELS), rng.choice(FILES)
    model, data = (_damaged(rng, model), data) if seed % 3 else (model, _damaged(rng, data))
    (path := folder / f"{seed}.txt").write_bytes(data.encode(errors="replace"))
    return Case(f"model {{ {model} }}", str(path))
