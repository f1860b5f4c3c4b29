"""A mistake is refused, with its place and what to do. No text ends in anything but an answer or a refusal."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import priorly
from priorly.errors import DataError, ModelError, NotationError, PriorlyError
from priorly.notation.parser import MAX_CHARACTERS, MAX_NESTING, MAX_SPAN, MAX_STATEMENTS

TABLE = {"minutes": [3, 5, 2.5], "b": [1, 2, 3], "Rate": [1, 1, 1], "g": ["u", "v", "u"], "k": [1, -2, 0]}


def refusal(model, data=None, kind=PriorlyError):
    with pytest.raises(kind) as caught:
        priorly.fit(model, data)
    return caught.value


@pytest.mark.parametrize(
    ("model", "advice", "place"),
    [
        ("p ~ Beta(1, 1", "close it with )", ""),
        ("p ~ Beta(1, 1))", "Remove a )", ")"),
        ("p ~ Beta(1, 1); q = p > 0 & p < 1", "the words and, or, not", "&"),
        ("p ~ Beta(1 1)", "comma", "1"),
        ("p ~ Beta(1, $)", "cannot stand here", "$"),
        ('p ~ Beta(1, "a)', "never closed", '"'),
        ("p ~ Beta(1, *)", "should come first", "*"),
        ("p ~ Beta(1, 1)\nx ~ Binomail(9, p)", "Did you mean Binomial?", "Binomail(9, p)"),
        ("p ~ Betta(1, 1)", "Did you mean Beta?", "Betta(1, 1)"),
        ("p ~ Beta", "needs brackets", "Beta"),
        ("p ~ 3", "use =", "3"),
        ("p = Beta(1, 1); x ~ Bernoulli(p); x = 1", "~", "Beta(1, 1)"),
        ("p ~ Beta(1)", "needs b=", "Beta(1)"),
        ("p ~ Beta(1, 2, 3)", "Too many", "3"),
        ("p ~ Beta(1, c=2)", "no keyword c", "c"),
        ("p ~ Beta(1, a=2)", "twice", "a"),
        ("r ~ Gamma(1, rate=2, scale=3)", "only one of", "Gamma(1, rate=2, scale=3)"),
        ("m ~ N(0, 4)", "N(0, sd=4) or N(0, var=4)", "N(0, 4)"),
        ("m ~ Pareto(2, 10)", "shape=", "Pareto(2, 10)"),
        ("s = 2; m ~ Normal(0, 2 * s^2)", "var=2 * s^2", "2 * s^2"),
        ("m ~ Normal(0, -1)", "positive", "-1"),
        ("m ~ Normal(0, 1/0)", "positive", "1/0"),
        ("m ~ Normal(log(-1), 1)", "must be", "log(-1)"),
        ("m ~ Normal(1e999, 1)", "too large", "1e999"),
        ("m ~ Normal(lgo(2), 1)", "Did you mean log?", "lgo(2)"),
        ("m ~ Normal(log(2, 3), 1)", "takes 1 argument", "log(2, 3)"),
        ("mu ~ Normal(0, 1); x ~ Normal(mu2, 1)", "Did you mean mu?", "mu2"),
        ("m ~ Uniform(3, 1)", "above", "Uniform(3, 1)"),
        ("m ~ Normal(0, 1); m ~ Normal(1, 1)", "twice", "m"),
        ("a ~ Normal(b, 1); b ~ Normal(a, 1)", "circular", "a ~ Normal(b, 1)"),
        ("p ~ Normal(0, 1); x ~ Bernoulli(p); x = 1", "Truncated(prior, lower=0, upper=1)", "p"),
        ("n ~ Gamma(2, 1); x ~ Binomial(n, 0.5); x = 1", "discrete prior", "n"),
        ("p ~ Beta(1, 1); hits ~ Bernoulli(p); hist = 1", "Did you mean hist?", "hits"),
        ("p ~ Beta(1, 1); x ~ Bernoulli(p); x = 1; z = 2", "nothing uses", "z"),
        ("p ~ 0.5 * Beta(1, 1) + 0.4 * Beta(2, 2)", "sum to 1", "0.5 * Beta(1, 1) + 0.4 * Beta(2, 2)"),
        ("p ~ 0.5 * Beta(1, 1) + 0.5 * Flat()", "proper", "Flat()"),
        ("p ~ 0.5 * Beta(1, 1) + 0.5 * Poisson(1)", "counts and continuous", "0.5 * Beta(1, 1) + 0.5 * Poisson(1)"),
        ("p ~ 2 * Beta(1, 1)", "definition", "2 * Beta(1, 1)"),
        ("p ~ Truncated(Beta(1, 1), lower=2)", "room", "Truncated(Beta(1, 1), lower=2)"),
        ("p ~ Truncated(Beta(1, 1))", "lower= or upper=", "Truncated(Beta(1, 1))"),
        ("(a, b, c) ~ Beta(1, 1) ⊗ Beta(1, 1)", "one name for each", "(a, b, c)"),
        ("p ~ Dirichlet([1])", "2 to 2,000 parts", "[1]"),
        ("m ~ MVN([0, 0], cov=[[1, 2], [3, 1]])", "symmetric", "[[1, 2], [3, 1]]"),
        ("m ~ MVN(0, cov=[[1, 2], [2, 1]])", "positive definite", "[[1, 2], [2, 1]]"),
        ("p ~ Dirichlet([1, 1]); q = p[3]", "has no 3", "3"),
        ("z ~ Bernoulli(0.5); m ~ Normal([1, 2][z], 1)", "from 1 to 2, but z has values from 0 to 1", "z"),
        ("z ~ Uniform(1, 2); m ~ Normal([1, 2][z], 1)", "whole number", "z"),
        ("k = [0, 2]; x = [1, 1]; x ~ Normal([1, 2][k + 1], 1)", "from 1 to 3", "k + 1"),
        ("x ~ Exp(1); median(x) = 3", "n(x), sum(x), sum(x^2), mean(x), sd(x) and var(x)", "median(x)"),
    ],
)
def test_a_refusal_points_at_the_place(model, advice, place):
    error = refusal(model)
    assert advice in error.message
    assert error.place.quote == place
    line, carets = str(error).split("\n")[-2:]
    assert line[carets.index("^") :].startswith(place)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("r ~ Exp(1); minuets ~ Exp(r)", ["minuets", "Did you mean minutes?"]),
        ("b ~ Normal(0, 1); minutes ~ Normal(b, 1)", ["looks like an unknown", "column b"]),
        ("rate ~ Exp(1); minutes ~ Exp(rate)", ["looks like an unknown", "column Rate"]),
        ("r ~ Exp(1); minutes ~ Poisson(r)", ["minutes is 2.5", "row 3"]),
        ("r ~ Exp(1); k ~ Poisson(r)", ["k is -2", "row 2"]),
        ("r ~ Exp(1); minutes ~ Exp(r * k)", ["k is -2", "row 2"]),
        ("m ~ Normal(0, 1); log(k) ~ Normal(m, 1)", ["k is -2", "row 2"]),
        ("r ~ Exp(1); minutes ~ Exp(r)^4", ["4 values", "has 3"]),
        ("r ~ Exp(1); g ~ Exp(r)", ["g", "u"]),
        ("r[g] ~ Exp(1); minutes ~ Exp(r)", ["r[g]"]),
        ("r[g] ~ Exp(b); minutes ~ Exp(r[g])", ["b varies within g u"]),
        ("r ~ Exp(b); minutes ~ Exp(r)", ["r[row]"]),
        ("r[gg] ~ Exp(1); minutes ~ Exp(r[gg])", ["no column gg", "Did you mean g?"]),
        ('r ~ Exp(1); minutes ~ Exp(r + (g == "w"))', ["no w", "u, v"]),
        ("r ~ Exp(1); minutes ~ Exp(r); minutes = 3", ["two sources"]),
        ("r ~ Exp(1); x ~ Exp(r); x = 3", ["no column of the table"]),
        ("minutes ~ Flat()", ["proper"]),
        ("r ~ Exp(1); minutes - r ~ Exp(1)", ["holds an unknown"]),
    ],
)
def test_mistakes_beside_a_table(model, words):
    error = refusal(model, TABLE)
    assert [word for word in words if word not in error.message] == []


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("p ~ Beta(1, 1); x ~ Binomial(n, p); x = [1, 2]; n = [3, 4, 5]", "x has 2, n has 3"),
        ("p ~ Beta(1, 1); x ~ Binomial(5, p); x = 7", "at most 5"),
        ("p ~ Beta(1, 1); x ~ Bernoulli(p); n(x) = 5; sum(x) = 7", "at most 1"),
        ("r ~ Exp(1); x ~ Poisson(r); n(x) = 5; sum(x) = 7.5", "7.5"),
        ("r ~ Exp(1); x ~ Poisson(r); sum(x) = 7", "n(x)"),
        ("r ~ Exp(1); x ~ Poisson(r); n(x) = 2; sum(x) = 7; mean(x) = 3", "only one"),
        ("v ~ InvGamma(2, 2); x ~ Normal(0, var=v); n(x) = 5; mean(x) = 1", "sd(x)"),
        ("m ~ Normal(0, 1); x ~ Cauchy(m, 1); n(x) = 5; mean(x) = 1; sd(x) = 1", "no summaries"),
        ("m ~ Normal(0, 1); x ~ Laplace(m, 1); n(x) = 5; mean(x) = 1", "no summaries"),
        ("t ~ Exp(1); x ~ 0.5 * Exp(t) + 0.5 * Exp(1); n(x) = 5; mean(x) = 1", "no summaries"),
        ("t ~ Exp(1); x ~ Uniform(0, t); n(x) = 5; mean(x) = 1", "no summaries"),
        ("t ~ Uniform(0, 1); x ~ Uniform(0, t); x = 2", "No value of t"),
        ("p ~ Dirichlet([1, 1]); x ~ Multinomial(5, p); x = [1, 2]", "sum to 5"),
        ("p ~ Beta(1, 1); x ~ Bernoulli(p); x = []", "no values"),
        ("r ~ Exp(1); x ~ Poisson(r); n(x) = 1; mean(x) = 2.5", "2.5"),
        ("S ~ InvWishart(3, [[1, 0], [0, 1]]); x ~ MVN(0, cov=-S); x = [1, 2]", "impossible"),
        ("a = 1", "nothing uses"),
        ("  # nothing\n", "empty"),
        ("missing.txt", "Cannot read"),
    ],
)
def test_mistakes_in_typed_values(model, words):
    assert words in refusal(model).message


def test_two_loose_matches_are_ambiguous():
    assert "Ab, aB" in refusal("r ~ Exp(1); ab ~ Exp(r)", {"Ab": [1], "aB": [2]}, ModelError).message


def test_a_column_of_empty_cells():
    assert "empty" in refusal("r ~ Exp(1); x ~ Exp(r * z)", {"x": [1, None], "z": [None, 1]}, DataError).message


def test_a_model_is_not_run_as_code(tmp_path):
    refusal(f"p ~ Beta(open('{tmp_path / 'made'}', 'w'), 1)")
    assert not list(tmp_path.iterdir())


def chained(step, count):
    return "a0 ~ Normal(0, 1); " + "; ".join(f"a{k + 1} = {step.replace('@', f'a{k}')}" for k in range(count))


LIMITS = {
    "characters": ("p ~ Beta(1, 1) #" + " " * MAX_CHARACTERS, NotationError),
    "statements": (";".join(f"p{k} ~ Exp(1)" for k in range(MAX_STATEMENTS + 1)), NotationError),
    "brackets": ("p ~ Exp(" + "(" * 3000 + "1" + ")" * 3000 + ")", NotationError),
    "signs": ("p ~ Exp(" + "-" * 3000 + "1)", NotationError),
    "powers": ("p ~ Exp(" + "1^" * 3000 + "1)", NotationError),
    "span": (f"p ~ Exp(sum(x1..x{MAX_SPAN + 1}))", NotationError),
    "depth of definitions": (chained("exp(@) + 1", 400), ModelError),
    "size of definitions": (chained("@ * @", 40), ModelError),
    "long product": ("a ~ Exp(1); b = " + "*".join("a" * 3000), ModelError),
    "copies": ("p ~ Exp(1)^1e15", ModelError),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_limits(limit):
    model, kind = LIMITS[limit]
    error = refusal(model, kind=kind)
    assert any(word in error.message for word in ("limit", "nested", "at most"))
    assert len(str(error)) < 600


def test_models_within_the_limits_are_answered():
    depth = MAX_NESTING - 5
    assert priorly.fit("m ~ Normal(" + "abs(" * depth + "2" + ")" * depth + ", 1)")["m"].mean == 2
    assert priorly.fit("m ~ Normal(" + "+".join("1" * 3000) + ", 1)")["m"].mean == 3000
    assert priorly.fit(chained("@", 600))["a600"].sd == 1


SEEDS = [
    "p ~ Beta ( 2 , 3 ) ; x ~ Binomial ( 20 , p ) ; x = [ 7 , 2 ]",
    "r [ g ] ~ Gamma ( 2 , scale = 1 ) ; x ~ Poisson ( r [ g ] * 2 ) ; x = [ 1 , 2 ] ; g = [ 'a' , 'b' ]",
    "p ~ 0.5 * Point ( 0.5 ) + 0.5 * Beta ( 1 , 1 ) ; x ~ Bernoulli ( p ) ^ 3 ; sum ( x ) = 2",
    "p ~ Dirichlet ( [ 1 , 2 ] ) ; x ~ Categorical ( p , labels = [ 'a' , 'b' ] ) ; x = [ 'a' , 'b' ]",
    "( p , r ) ~ Flat ( ) ⊗ LogFlat ( ) ; x ~ Normal ( p , r ) ; x = [ 1 , 2 , 4 ]",
    "r ~ Truncated ( Exp ( 1 ) , upper = 2 ) ; x ~ Censored ( Exp ( r ) , right = x > 1 ) ; x = [ 1 , 2 ]",
    "p ~ MVN ( [ 0 , 0 ] , cov = [ [ 2 , 1 ] , [ 1 , 2 ] ] ) ; r = dot ( p , [ 1 , 2 ] ) + p [ 1 ]",
]
OPERANDS = [
    "0",
    "-1",
    "1e300",
    "1e-300",
    "0.5",
    "[]",
    "[1, 2]",
    "[[1]]",
    "'a'",
    "NA",
    "row",
    "p",
    "r",
    "x",
    "g",
    "p[1]",
]
OPERANDS += ["Exp(1)", "Jeffreys", "Point", "Uniform", "sd(x)", "(x, p)", "x1..x2", "(1 | 2)", "center(x)", "sum", "n"]


@st.composite
def slips(draw):
    """A sound model with a word or two replaced, or dropped."""
    words = draw(st.sampled_from(SEEDS)).split()
    operands = [at for at, word in enumerate(words) if word[0].isalnum() or word[0] == "'"]
    for _ in range(draw(st.integers(1, 2))):
        if draw(st.integers(0, 4)):
            words[draw(st.sampled_from(operands))] = draw(st.sampled_from(OPERANDS))
        else:
            words[draw(st.integers(0, len(words) - 1))] = draw(st.sampled_from(["", *"~=;,^*-<⊗", "and"]))
    return " ".join(words)


@settings(max_examples=250, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
@given(slips() | st.text(max_size=20).map("p ~ {}".format))
def test_any_text_is_answered_or_refused(text):
    try:
        fit = priorly.fit(text, method="exact")
        output = json.dumps(fit.to_dict(), allow_nan=False) + fit.explain()
    except PriorlyError as error:
        output = str(error)
    assert output.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        ("m ~ Flat(); minutes[z] ~ Normal(m, 1)", "columns take no index"),
        ("a ~ Flat(); abs(m) = a; minutes ~ Normal(m, 1)", "as in m = exp(a)"),
        ("c ~ Flat(); minutes ~ Normal(c * g, 1)", "as in b[g]"),
    ],
)
def test_habits_from_other_programs_are_translated(model, advice):
    assert advice in str(refusal(model, TABLE))


def test_the_advice_to_name_a_group_can_be_followed():
    fit = priorly.fit("m[g] ~ Normal(0, 1); y ~ Normal(m[g], 1)", {"g": ["Adams 1998", "B"], "y": [1, 2]})
    with pytest.raises(PriorlyError, match="write ") as caught:
        fit.ask("m")
    assert fit.ask(caught.value.message.split("write ")[1].rstrip(".")).value == pytest.approx(0.5)


def test_a_staircase_of_too_many_steps_is_refused():
    steps = " + ".join(f"(m > {k})" for k in range(201))
    assert "compares m 201 times" in str(refusal(f"m ~ Normal(0, 1); x ~ Normal({steps}, 1); x = 1"))
