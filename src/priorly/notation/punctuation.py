"""What a book leaves to the reader: products without a sign, commas between statements, and words such as iid."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence

from lark import Token

from priorly.notation.editing import Edit, after, before, place_of

_RELATIONS = ("TILDE", "EQUALS", "PROPORTIONAL")
_INDEPENDENT = ("iid", "ind", "indep", "independent", "independently")
_JOINING = ("with", "where", "for")
_CLOSING = ("NAME", "QUOTED", "NUMBER", "RPAR", "RSQB")
_BRACKETED = "/()"
"""A divisor in brackets, which a space ends."""
_LETTER = re.compile(r"[A-Za-z](_\w|\d*)[²ᵢⱼ₀-₉]*|[^\x00-\x7f].*")
"""A name that is a mathematical symbol. Two words side by side are more likely the name of one column."""


def punctuation(text: str, tokens: Sequence[Token]) -> Iterator[Edit]:
    """Each edit is made only where the grammar would refuse the text."""
    statement: list[tuple[Token, int]] = []
    depth, balanced = 0, text.count("(") == text.count(")")
    for token in tokens:
        if token == ";" and depth > 0 and balanced:
            yield place_of(token, text), ","
            statement.append((token.update("COMMA", ","), depth))
        elif token.type == "_END":
            yield from _in_statement(text, statement)
            statement, depth = [], 0
        else:
            depth -= token.type in ("RPAR", "RSQB")
            statement.append((token, depth))
            depth += token.type in ("LPAR", "LSQB")


def _in_statement(text: str, statement: list[tuple[Token, int]]) -> Iterator[Edit]:
    tokens = [token for token, _ in statement]
    places = [place_of(token, text) for token in tokens]
    kinds = ["", *(token.type for token in tokens), ""]
    outer = [at for at, (token, depth) in enumerate(statement) if not depth]
    relations = [at for at in outer if tokens[at].type in _RELATIONS]
    marks = [at for at in outer if tokens[at].type in (*_RELATIONS, "COMMA")]
    last_claim = max((at for at in outer if tokens[at].type in (*_RELATIONS, "COMPARE")), default=-1)
    relation, listing, brackets, dropped, products = -1, False, [""], set(), [""]
    start = compared = 0
    for at, (token, depth) in enumerate(statement):
        previous, following, place = kinds[at], kinds[at + 2], places[at]
        compared = at if not depth and token.type == "COMPARE" and relations else compared
        if not depth and token.type in _RELATIONS:
            relation = at
        elif not depth and token == "," and relation >= 0 and following and tokens[at + 1] in _INDEPENDENT:
            yield place, ""
        elif not depth and token in _INDEPENDENT and _is_remark(previous, following, relation >= 0):
            dropped.add(at)
            yield place, ""
        elif not depth and relation >= 0 and _joins(token, previous, at < last_claim, at < relations[-1]):
            is_value = following in ("NUMBER", "MINUS", "TEXT") or (following and tokens[at + 1] == "NA")
            bound = kinds[at + 3 : at + 4] == ["COMPARE"] or kinds[at + 2 : at + 5 : 2] == ["MINUS", "COMPARE"]
            if token == "," and tokens[relation] == "=" and is_value and not bound:
                yield from [(before(places[relation + 1]), "[")] * (not listing)
                listing = True
                continue
            yield place, "]" * listing + ";"
            relation, listing, start = -1, False, at
            dropped.add(at)
        elif not depth and token == "," and relation < 0 and start < compared < at < last_claim:
            yield place, ";"  # Between two ranges.
            start = at
        elif previous in _CLOSING and at - 1 not in dropped and brackets[-1] != "[":
            # At the top, a second relation shows that a semicolon is missing.
            inside = depth > 0 or not relations or (relation == relations[-1] and tokens[relation].type != "TILDE")
            ends_first = (ahead := bisect(marks, at)) < len(marks) and tokens[marks[ahead]] == ","
            inside |= relation >= 0 and tokens[relation].type != "TILDE" and ends_first
            inside |= relation < 0 and (previous != "NAME" or bool(_LETTER.fullmatch(tokens[at - 1])))
            if inside and _is_product(tokens[at - 1], token, products[-1]):
                yield after(places[at - 1])._replace(end=place.start), " * "
                products[-1] = "*"
        if token.type in ("LPAR", "LSQB"):
            if at and tokens[at - 1] == "/":
                products[-1] = _BRACKETED
            brackets, products = [*brackets, str(token)], [*products, ""]
        elif token.type in ("RPAR", "RSQB"):
            brackets, products = brackets[:-1] or [""], products[:-1] or [""]
        elif token.type not in _CLOSING and not (token.type == "MINUS" and previous == "_POWER"):
            products[-1] = "/" if token.type == "_POWER" and products[-1] in ("/", _BRACKETED) else str(token)
    if listing:
        yield after(places[-1]), "]"


def _is_remark(previous: str, following: str, on_the_right: bool) -> bool:
    return previous in _CLOSING or (on_the_right and (previous == "COMMA" or following == "NAME"))


def _joins(token: Token, previous: str, claim_follows: bool, relation_follows: bool) -> bool:
    """Whether it ends a statement, or a value in a list without brackets."""
    if token in _JOINING or token == "and":
        return claim_follows and previous in _CLOSING and (token != "and" or relation_follows)
    return token.type == "COMMA"


def _is_product(left: Token, right: Token, operator: str) -> bool:
    """After a slash, as in 1/2σ, or within an exponent, as in e^-2λ, readers differ on what belongs together."""
    if operator == _BRACKETED and left.end_pos == right.start_pos:
        return False
    if operator == "/" or right.type not in ("NAME", "LPAR"):
        return False
    if right.type == "LPAR":
        return left.type not in ("NAME", "QUOTED")
    if operator in ("^", "**") and left.end_pos == right.start_pos and left.type == "NUMBER":
        return False
    return left.type != "NAME" or bool(_LETTER.fullmatch(left) or _LETTER.fullmatch(right))
