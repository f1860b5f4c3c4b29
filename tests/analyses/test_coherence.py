"""Every verdict is checked from the JSON alone, by enumerating outcomes; bounds are held to known results."""

import itertools
import json
import operator
from fractions import Fraction

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import priorly
from priorly.analyses.coherence import simplex
from priorly.cli import commands

OUTCOMES = [dict(zip("abc", values, strict=True)) for values in itertools.product([True, False], repeat=3)]
HOLDS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ELLSBERG = "ball = [red, black, yellow]; P(red) = 1/3; P(red) {0} P(black); P(black or yellow) {0} P(red or yellow)"

literals = st.sampled_from(["a", "b", "c", "not a", "not b", "not c"])
events = literals | st.builds("({} {} {})".format, literals, st.sampled_from(["and", "or"]), literals)
conditions = st.just("1") | events.filter(lambda event: any(happens(event, outcome) for outcome in OUTCOMES))
tiny = Fraction(1, 10**18)
values = st.sampled_from([0, 1, tiny, 1 - tiny, Fraction(1, 2) + tiny]) | st.fractions(0, 1, max_denominator=5)
assessments = st.lists(st.tuples(events, conditions, st.sampled_from(["=", *HOLDS]), values), min_size=1, max_size=6)


def happens(event, outcome):
    return bool(eval(event, {}, outcome))


def text_of(prices):
    return "all = a and b and c; " + "; ".join("P({} | {}) {} {}".format(*price) for price in prices)


def verify(prices):
    """Whether the prices are coherent, once the proof of that has been checked."""
    record = priorly.coherence(text_of(prices)).to_dict()
    (verify_layers if record["coherent"] else verify_book)(prices, record)
    return record


def verify_layers(prices, record):
    layers = [[(row["outcome"], Fraction(row["exact"])) for row in layer] for layer in record["layers"]]
    assert all(sum(p for _, p in layer) == 1 and min(p for _, p in layer) > 0 for layer in layers)
    for event, condition, relation, value in prices:
        held = next(filter(None, ([(o, p) for o, p in layer if happens(condition, o)] for layer in layers)))
        assert HOLDS[relation](sum(p for o, p in held if happens(event, o)) / sum(p for _, p in held), value)


def verify_book(prices, record):
    stakes, fee = [Fraction(stake["exact"]) for stake in record["book"]["stakes"]], Fraction(str(record["book"]["fee"]))
    losses = []
    for outcome in OUTCOMES:
        bets = [(p, stake) for p, stake in zip(prices, stakes, strict=True) if stake and happens(p[1], outcome)]
        loss = 0
        for (event, _, relation, value), stake in bets:
            assert ("<" if stake > 0 else ">") not in relation
            loss += stake * (value - happens(event, outcome)) + abs(stake) * fee * (relation in "<>")
        losses += [(outcome, loss)] if bets else []
    assert min(loss for _, loss in losses) > 0
    assert losses == [(row["outcome"], Fraction(row["exact"])) for row in record["book"]["losses"]]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(assessments)
def test_every_verdict_is_proved_and_the_nearest_prices_are_coherent(prices):
    nearest = [Fraction(price["exact"]) for price in verify(prices)["prices"]]
    ties = {"<": "<=", ">": ">="}
    assert verify([(e, c, ties.get(r, r), v) for (e, c, r, _), v in zip(prices, nearest, strict=True)])["coherent"]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(assessments, events, conditions)
def test_a_further_price_is_coherent_just_within_its_bounds(prices, event, condition):
    while not (result := priorly.coherence(text_of(prices or [("a", "1", "<=", 1)]))).coherent:
        prices = prices[:-1]
    lower, upper = result.ask(f"P({event} | {condition})").exact
    step = (upper - lower) * tiny
    for relation, value, coherent in [("<", lower, 0), (">", upper, 0), ("=", lower + step, 1), ("=", upper - step, 1)]:
        assert verify([*prices, (event, condition, relation, value)])["coherent"] == coherent


@pytest.mark.parametrize(
    ("prices", "question", "lower", "upper"),
    [
        ("P(a) = 0.7; P(b) = 0.6", "P(a and b)", "0.3", "0.6"),  # Fréchet
        ("P(a) = 0.2; P(b) = 0.3; P(c) = 0.1", "P(a or b or c)", "0.3", "0.6"),  # Boole
        ("P(a) = 1e-9; P(b) = 3e-9", "P(a | b)", "0", "1/3"),
        ("P(ill) = 1e-30; P(sign | ill) = 1; P(sign | not ill) = 1e-30", "P(ill and not sign)", "0", "0"),
        ("P(ill) = 0.01; P(sign | ill) = 0.9; P(sign | not ill) = 0.1", "P(ill | sign)", "1/12", "1/12"),  # Bayes
        ("die = [0, 1, 2, 3, 4, 5]; E(die) = 1", "P(die >= 4)", "0", "1/4"),  # Markov
        ("x = [-2, -1, 0, 1, 2]; E(x) = 0; E(x^2) = 1", "P(x^2 >= 4)", "0", "1/4"),  # Chebyshev
        ("P(b) = 0; P(a | b) = 0.3", "P(not a | b)", "0.7", "0.7"),
        ("P(b) = 0; P(a) = 0.3", "P(a | b)", "0", "1"),
        ("0.2 <= P(a) <= 0.4; P(b) = P(a) / 2", "P(a) - P(b)", "0.1", "0.2"),
        ("exclusive(a, b); either = a or b; P(a) = P(b) = 0.3", "P(either)", "0.6", "0.6"),
        ("a + b + c = 1; P(a) >= 2 * P(b)", "P(b)", "0", "1/3"),
        ('sky = ["blue", "grey"]; P(sky = "blue") = 0.2', 'P(sky != "blue")', "0.8", "0.8"),
        ("P(a | b) > 0.5; P(a and b) <= P(b) / 2", "P(b)", "0", "0"),
    ],
)
@pytest.mark.parametrize("proposals", [True, False])
def test_bounds(prices, question, lower, upper, proposals, monkeypatch):
    if proposals:
        monkeypatch.setattr(simplex, "_SMALL", 0)
    assert priorly.coherence(prices).ask(question).exact == (Fraction(lower), Fraction(upper))


@pytest.mark.parametrize(
    ("prices", "coherent"),
    [
        (ELLSBERG.format(">"), False),
        (ELLSBERG.format(">="), True),
        ("P(a | b) = 0.3; P(not a | b) = 0.3", False),
        ("P(a) = 1e-9; P(a and b) = 1.000000001e-9", False),
        ("0.5 < P(a) < 0.5 + 1e-30", True),
        ("P(a | b) > 0.5; P(a and b) <= P(b) / 2; P(b) = 0.3", False),
        ("P(a) = 60", False),
    ],
)
def test_verdicts(prices, coherent):
    assert priorly.coherence(prices).coherent is coherent


@pytest.mark.parametrize(
    ("prices", "nearest"),
    [
        ("P(a) = 0.9; P(not a) = 0.9; P(b) = 0.5; P(not b) = 0.52; P(c) = 0.1", [0.5, 0.5, 0.49, 0.51, 0.1]),
        ("P(a) >= 0.6; P(a) <= 0.4; P(a) <= 0.9", [0.5, 0.5, 0.9]),
        ("P(a | b) = 1; P(b) = 1; P(a) = 0", [0.618034, 0.618034, 0.381966]),  # x^2 = 1 - x
    ],
)
def test_nearest_prices(prices, nearest):
    found = [price["nearest"] for price in priorly.coherence(prices).to_dict()["prices"]]
    assert found == pytest.approx(nearest, abs=1e-3)


def test_a_search_for_the_nearest_prices_that_is_too_long_still_leaves_the_book(monkeypatch):
    monkeypatch.setattr("priorly.analyses.coherence.nearest.MOST_WORK", 10)
    result = priorly.coherence("P(a) = 0.9; P(not a) = 0.9")
    assert [price["nearest"] for price in result.to_dict()["prices"]] == [None, None]
    assert "too many" in result.summary()


@pytest.mark.parametrize(
    ("prices", "words", "place"),
    [
        ("P(a) = 60%", "0.6 or 3/5", "%"),
        ("P(a); P(b) = 1", "states no price", "P(a)"),
        ("P(a) * P(b) = 0.2", "multiplied by numbers", "P(a) * P(b)"),
        ("P(a | b) > P(a)", "different conditions", "P(a | b) > P(a)"),
        ("P(a) != 0.5", "No bet", "P(a) != 0.5"),
        ("P(a | b and not b) = 1", "impossible", "b and not b"),
        ("a; not a; P(a) = 1", "No outcome fits", "not a"),
        ('c = ["red", "blue"]; P(c == "rde") = 0.2', "one of red, blue", '"rde"'),
        ("x = [1, 2]; P(x) = 0.5", "not an event", "x"),
        ("x = [0, 1]; P(x = 1 or a) = 0.5", "compare with ==", "1 or a"),
        ("a = not a; P(a) = 1", "in terms of itself", "not a"),
        ("P(a) = 1 / 0", "divides by zero", "1 / 0"),
        ("P(a) = 1e-999999999", "Round it", "1e-999999999"),
        (f"x = {[10**90 + k for k in range(500)]}; E(x^1000) = 1", "Round it", "x^1000"),
        ("x ~ Normal(0, 1)", "priorly fit", "x ~ Normal(0, 1)"),
        ("; ".join(f"P(e{n}) = 0.5" for n in range(200)), "limit is 12 events", None),
        ("P(a) = 0.5;" * 100, "limit is 60 prices", "P(a) = 0.5"),
        ("absent.txt", "Cannot read", None),
    ],
)
def test_refusals(prices, words, place):
    with pytest.raises(priorly.PriorlyError, match=words) as refusal:
        priorly.coherence(prices)
    assert (refusal.value.place and refusal.value.place.quote) == place


@pytest.mark.parametrize(("question", "words"), [("P(rian)", "Did you mean rain"), ("rain", "Ask for a price")])
def test_refused_questions(question, words):
    with pytest.raises(priorly.QuestionError, match=words):
        priorly.coherence("P(rain) = 0.5").ask(question)


def test_incoherent_prices_give_a_question_no_bounds():
    result = priorly.coherence("P(a) = 2")
    with pytest.raises(priorly.QuestionError, match="incoherent"):
        result.ask("P(a)")
    assert result.to_dict("P(a)")["asks"]["P(a)"]["value"] is None
    assert "P(a) has no coherent price" in result.summary("P(a)")


def test_the_command_reads_a_file_and_keeps_names_from_steering_the_terminal(tmp_path):
    (path := tmp_path / "prices.txt").write_text("# odds\nP(`a\x1b[2J`) > P(b)\nP(b) >= 0.25\n")
    arguments = ["coherence", str(path), "--ask", "P(b)"]
    assert "a\\x1b[2J" in CliRunner().invoke(commands.priorly, arguments).output
    record = json.loads(CliRunner().invoke(commands.priorly, [*arguments, "--json"]).output)
    assert record["asks"]["P(b)"]["value"] == [0.25, 1]
