"""A verdict on coherence, as text and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from priorly.analyses.coherence.exchangeable import Exchangeable
from priorly.analyses.coherence.prices import FEE, Book, Interval, placed
from priorly.analyses.coherence.simplex import Exact
from priorly.analyses.coherence.verdict import Bounds, Verdict
from priorly.display.digits import Record, number, uncertainty
from priorly.display.layout import join, left_out, table, wrap

_MOST_OUTCOMES = 16


def coherence_text(verdict: Verdict, answers: Mapping[str, Bounds | None]) -> str:
    if verdict.book:
        sections = [*_book(verdict, verdict.book), _nearest(verdict)]
    elif verdict.exchangeable:
        sections = [*_exchangeable(verdict.exchangeable)]
    else:
        sections = [["Coherent: this probability agrees with every price. Others may too."]]
        for depth, layer in enumerate(verdict.layers):
            sections.append(_by_outcome(verdict, layer, "probability", "Given what had no chance" if depth else ""))
    sections.append([line for question, answer in answers.items() for line in _answer(question, answer)])
    if any(answers.values()) and any(price.strict for price in verdict.prices):
        sections.append(["Note: a strict inequality may exclude the ends of an interval."])
    return join(*sections)


def _figure(value: Fraction) -> str:
    """Exactly if that is short, as a decimal or a fraction. Else six digits, or enough to tell it from 1."""
    decimal = f"{float(value):.15g}"
    if Fraction(decimal) == value:
        return decimal
    if value.denominator < 1000:
        return str(value)
    return number(float(value), scale=float(1 - abs(value)), useful=6)


def _interval(ends: Interval) -> str:
    return _figure(ends[0]) if ends[0] == ends[1] else f"[{_figure(ends[0])}, {_figure(ends[1])}]"


def _answer(question: str, answer: Bounds | None) -> Iterator[str]:
    if not answer:
        yield f"{question} has no coherent price until these are corrected."
        return
    yield f"{question} {'=' if answer.exact[0] == answer.exact[1] else 'in'} {_interval(answer.exact)}  (exact)"
    if answer.infinite and answer.infinite != answer.exact:
        yield f"  if endlessly many can follow: {_interval(answer.infinite)}"


def _by_outcome(verdict: Verdict, values: Exact, heading: str, title: str = "") -> list[str]:
    held = np.flatnonzero(values).tolist()
    rows = [[verdict.outcomes.describe(at), _figure(values[at])] for at in held[:_MOST_OUTCOMES]]
    more = [[left_out(f"{len(held) - len(rows):,} more")]] if len(held) > len(rows) else []
    return table([[title or "Outcome", heading], *rows, *more])


def _book(verdict: Verdict, book: Book) -> Iterator[list[str]]:
    bets = placed(verdict.prices, book.stakes)
    where = "whatever happens" if book.losses.all() else "unless all are called off"
    least = _figure(book.losses[book.losses > 0].min())
    yield wrap("", f"Incoherent: at these prices, the bets below lose at least {least}, {where}.")
    rows = [
        [
            f"{'buy' if stake > 0 else 'sell'} {_figure(abs(stake))}",
            p.subject,
            _figure(p.value + p.side * p.strict * FEE),
        ]
        for p, stake in bets
    ]
    terms = "A unit of P(a) pays 1 if a happens."
    if not all(price.condition.all() for price, _ in bets):
        terms += " A bet is called off, and its price returned, if its condition fails."
    if any(price.strict for price, _ in bets):
        terms += f" A strict inequality is worth a fee, here {_figure(FEE)}; any smaller fee allows a book too."
    yield [*table([["You", "of", "at"], *rows]), *wrap("", terms)]
    yield _by_outcome(verdict, book.losses, "your loss")


def _nearest(verdict: Verdict) -> list[str]:
    if verdict.nearest is None:
        return ["These are too many prices to find the nearest coherent ones. Try those of the bets alone."]
    rows = [
        [
            f"{price.subject} {price.relation} {_figure(price.value)}",
            _figure(value),
            f"{float(value - price.value):+.4g}",
        ]
        for price, value in zip(verdict.prices, verdict.nearest, strict=True)
        if value != price.value
    ]
    ties = ["The prices are coherent once < and > allow ties."]
    return table([["Stated", "nearest coherent", "change"], *rows]) if rows else ties


def _exchangeable(events: Exchangeable) -> Iterator[list[str]]:
    columns = {"probability": [_figure(p) for p in events.probabilities]}
    if witness := events.witness:
        yield wrap(
            "",
            "Coherent, but no mixing distribution exists. Independent events expect 0 or more from the payoff below, "
            f"whatever their chance, and these probabilities expect {_figure(witness.expectation)}.",
        )
        columns["payoff"] = [_figure(payoff) for payoff in witness.payoffs]
    else:
        error = uncertainty(max(events.mixing_error, 1e-16))
        yield [f"Coherent, and a mixture of independent events. One mixing distribution (±{error}):"]
        yield table([["Chance", "weight"], *([number(x, 1e-15, useful=6) for x in row] for row in events.mixing or ())])
    for title, moment in (("one more can follow", events.one_more), ("endlessly many can", events.infinite)):
        if predictions := events.predictions(moment):
            columns[f"next, if {title}"] = [_interval(ends) if ends else "any" for ends in predictions]
    yield table(
        [[events.name, *columns], *([str(k), *row] for k, row in enumerate(zip(*columns.values(), strict=True)))]
    )
    if not events.one_more:
        yield ["No further event can be exchangeable with these, as when an urn has been emptied."]


def coherence_record(verdict: Verdict, answers: Mapping[str, Bounds | None]) -> Record:
    book, near = verdict.book, verdict.nearest
    return {
        "coherent": not book,
        "method": "exact",
        "prices": [
            {"of": price.subject, "relation": price.relation, "value": float(price.value)}
            | ({"nearest": float(near[at]), "exact": str(near[at])} if near else {"nearest": None, "exact": None})
            for at, price in enumerate(verdict.prices)
        ],
        "layers": [_listed(verdict, layer, "probability") for layer in verdict.layers] or None,
        "book": book
        and {
            "stakes": [{"stake": float(stake), "exact": str(stake)} for stake in book.stakes],
            "fee": float(FEE),
            "losses": _listed(verdict, book.losses, "loss"),
        },
        "exchangeable": verdict.exchangeable and _exchangeable_record(verdict.exchangeable),
        "asks": {question: _answer_record(answer) for question, answer in answers.items()},
    }


def _answer_record(answer: Bounds | None) -> Record:
    return {
        "value": answer and list(answer.value),
        "error": answer and answer.error,
        "method": "exact",
        "exact": answer and list(map(str, answer.exact)),
        "infinite": answer and _floats(answer.infinite),
    }


def _floats(values: Sequence[Fraction] | None) -> list[float] | None:
    return None if values is None else list(map(float, values))


def _listed(verdict: Verdict, values: Exact, field: str) -> list[Record]:
    outcomes = verdict.outcomes
    return [
        {
            "outcome": {
                name: float(value) if isinstance(value, Fraction) else value
                for name, value in zip(outcomes.variables, row, strict=True)
            },
            field: float(amount),
            "exact": str(amount),
        }
        for row, amount in zip(outcomes.rows, values, strict=True)
        if amount
    ]


def _exchangeable_record(events: Exchangeable) -> Record:
    witness, mixing = events.witness, events.mixing
    one_more, infinite = events.predictions(events.one_more), events.predictions(events.infinite)
    return {
        "mixing": mixing and [{"chance": chance, "weight": weight} for chance, weight in mixing],
        "error": mixing and events.mixing_error,
        "witness": witness and {"payoffs": _floats(witness.payoffs), "expectation": float(witness.expectation)},
        "one_more": one_more and list(map(_floats, one_more)),
        "infinite": infinite and list(map(_floats, infinite)),
    }
