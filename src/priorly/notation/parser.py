"""Text to syntax trees."""

import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from priorly.errors import NotationError, Place
from priorly.notation.editing import after, edited, place_of
from priorly.notation.equations import with_equations
from priorly.notation.syntax import Node, Statement

MAX_CHARACTERS = 500_000
MAX_QUESTION = 10_000
MAX_STATEMENTS = 2_000
MAX_NESTING = 50
MAX_SPAN = 2_000
MAX_SPANS = 100

_SHORTEN = "Put the data in a table, and write one statement for all groups, as in theta[group]."
_FORMS = "A statement reads `name ~ Distribution(...)` or `name = value`; a question reads like P(x > 0)."
_FOR_CHARACTERS = {
    **dict.fromkeys("`\"'", "It is never closed."),
    **dict.fromkeys("&!|", "Write events with the words and, or, not."),
    **dict.fromkeys(
        "∈{}", "Give a range as in θ ~ Uniform(0, 1), and a few values as in P(θ = 1) = 0.5; P(θ = 2) = 0.5."
    ),
    ":": "Leave out any label, and write only the statements.",
    "≈": "Write = for a value, and ~ for a distribution.",
    "±": "Write the mean and the sd, as in Normal(10, 2).",
    "%": "Write 5% as 0.05; or, in the name of a table's column, put that in `backticks`.",
}
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "–": "-", "×": "*", "·": "*", "∼": "~"}
_FUNCTIONS = {
    **dict.fromkeys(["expit", "invlogit", "inv_logit", "ilogit", "plogis", "sigmoid"], "logistic"),
    "ln": "log",
    "lgamma": "gammaln",
    "qlogis": "logit",
    "Φ": "Phi",
    "pnorm": "Phi",
    "qnorm": "probit",
    "ifelse": "where",
    "length": "n",
}
_OPERATORS = {"TILDE", "EQUALS", "PROPORTIONAL", "PLUS", "MINUS", "TIMES", "COMPARE"}
_WORDS = {"NAME", "QUOTED", "TEXT", "NUMBER", "LOOP", "BAR", *_OPERATORS}
"""The tokens that a node keeps. The others only give it its place."""
_CONTINUING = {*_OPERATORS, "COMMA", "AND", "OR"}


class _Lines(PostLex):
    """Lets a statement go on after a newline within brackets or after an operator, and ends the last one."""

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        depth, last = 0, Token("_END", "", 0, end_pos=0)
        for token in stream:
            depth += (token.type in ("LPAR", "LSQB")) - (token.type in ("RPAR", "RSQB"))
            if token.value != "\n" or not (depth > 0 or last.type in _CONTINUING):
                last = token
                yield token
        if last.type != "_END":
            yield Token("_END", "", last.end_pos, end_pos=last.end_pos)


@cache
def parser_of(
    grammar: Path, lexer: str, start: tuple[str, ...], all_tokens: bool = True, postlex: PostLex | None = None
) -> Lark:
    """Building the tables takes longer than most fits, so Lark keeps them beside the bytecode, where it can."""
    return Lark(
        grammar.read_text(encoding="utf-8"),
        parser="lalr",
        lexer=lexer,
        postlex=postlex,
        start=list(start),
        keep_all_tokens=all_tokens,
        cache=str(grammar.with_name("__pycache__") / f"grammar.{sys.implementation.cache_tag}.lark"),
    )


@cache
def _parser() -> Lark:
    start = ("model", "question", "assessment")
    return parser_of(Path(__file__).with_name("grammar.lark"), "basic", start, postlex=_Lines())


def parse_model(text: str, blackboard: bool = False) -> list[Statement]:
    """With `blackboard`, the statements need not be plain. Their places may be in a text that has been repaired."""
    statements = with_equations(list(map(_statement, _parse(text, "model"))))
    if not statements:
        raise NotationError("The model is empty. Write statements such as: p ~ Beta(1, 1); x ~ Binomial(20, p); x = 7")
    for statement in statements:
        if not blackboard and (statement.given or statement.relation not in ("~", "=")):
            raise NotationError("Here a statement reads `name ~ Distribution(...)` or `name = value`.", statement.place)
    if (count := sum(map(_count, statements))) > MAX_STATEMENTS:
        raise NotationError(f"The model has {count:,} statements; the limit is {MAX_STATEMENTS:,}. {_SHORTEN}")
    if sum(len(s.targets) * _length(s.value) for s in statements if len(s.targets) > 1) > MAX_CHARACTERS:
        raise NotationError(f"With a statement for each name, this has over {MAX_CHARACTERS:,} characters. {_SHORTEN}")
    return statements


def _statement(node: Node) -> Statement:
    if node.kind == "loop":
        _, subscript, _, last = node.word.replace("1..", "", 1).split()
        return Statement(
            (Node("name", (subscript,), (), node.place),), "for", node._replace(kind="name", words=(last,)), node.place
        )
    if node.kind == "event":
        if (event := node.children[0]).kind not in ("comparison", "both", "either", "not"):
            raise NotationError(f"Did not expect the end of the statement here. {_FORMS}", after(node.place))
        return Statement((event,), "event", event, node.place)
    targets, *conditions, value = node.children
    return Statement(targets.children, node.word, value, node.place, conditions[0].children if conditions else ())


def _count(statement: Statement) -> int:
    """How many it stands for: one for each name on the left, and for each factor of a product."""
    targets, value = statement.targets, statement.value
    if value.kind == "tensor":
        return len(targets) * len(value.children)
    copied = value.kind in ("copies", "power")
    return sum(len(own.children) if copied and own.kind in ("tuple", "list") else 1 for own in targets)


def _length(node: Node) -> int:
    return sum(map(len, node.words)) + sum(map(_length, node.children))


def parse_question(text: str) -> Node:
    if not text.strip():
        raise NotationError("The question is empty. Ask something such as P(rate < 0.01) or E(1 / rate).")
    if len(text) > MAX_QUESTION:
        raise NotationError(f"The question has {len(text):,} characters; the limit is {MAX_QUESTION:,}. Shorten it.")
    subject, *bar = _parse(text, "question")
    place = subject.place._replace(end=bar[0].place.end) if bar else subject.place
    return Node("given", (), (subject, *bar[0].children), place) if bar else subject


def parse_assessment(text: str) -> list[Node]:
    """Statements that may be bare comparisons. Each is a `claim`: its sides, with any `=` or `~` between as words."""
    return _nodes(text, "assessment")


def _parse(text: str, start: str) -> list[Node]:
    """Only a text that the grammar refuses is taken for typeset mathematics."""
    if MAX_QUESTION < len(text) <= MAX_CHARACTERS:
        _refuse_deep_brackets(text)
    try:
        return _nodes(text, start)
    except NotationError:
        if len(text) > MAX_CHARACTERS:
            raise
    from priorly.notation.punctuation import punctuation
    from priorly.notation.typography import typed

    text = typed(text, start == "question")
    with suppress(UnexpectedCharacters):
        text = edited(text, list(punctuation(text, list(_parser().lex(text)))))
    return _nodes(text, start)


def _refuse_deep_brackets(text: str) -> None:
    """A long text is spared the parser, which would take many seconds to find the same."""
    depth = 0
    for found in re.finditer(r"""#.*|"[^"\n]*"|'[^'\n]*'|`[^`\n]*`|[][()]""", text):
        depth += (found[0] in ("(", "[")) - (found[0] in (")", "]"))
        if depth > 2 * MAX_NESTING:
            raise _too_deep(Place(text, *found.span()))


def _too_deep(place: Place) -> NotationError:
    return NotationError(f"This is nested more than {MAX_NESTING} deep. Name parts in definitions.", place)


def _nodes(text: str, start: str) -> list[Node]:
    if len(text) > MAX_CHARACTERS:
        raise NotationError(
            f"The {start} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}. Put the data in a table."
        )
    try:
        tree = _parser().parse(text, start=start)
    except UnexpectedCharacters as error:
        at = error.pos_in_stream or 0
        raise _out_of_place(error.char, Place(text, at, at + 1), start) from None
    except UnexpectedToken as error:
        token = error.token
        place = place_of(token, text)
        found = f"the end of the {start if start == 'question' else 'statement'}" if token.type == "_END" else token
        raise NotationError(f"Did not expect {found} here. {_advice(error, text[: place.end])}", place) from None
    if re.search(r":|\|\||(?<![\w.])\.(?![\w.])", text):
        _refuse_outside_formulas(tree, text)
    if text.count("..") > MAX_SPANS and len(list(tree.find_data("span"))) > MAX_SPANS:
        raise NotationError(f"The {start} has over {MAX_SPANS} runs such as x1..x24. Give them names in definitions.")
    return [_node(child, text, -(start != "question")) for child in tree.children if isinstance(child, Tree)]


def _advice(error: UnexpectedToken, before: str) -> str:
    if error.token.type in ("NAME", "LPAR") and re.search(r"[/^]-?[\d.]+ ?[^\d\s]\w*$", before[-1000:]):
        return "Write * and brackets, as in 1 / (2 * a) or (1 / 2) * a."
    if error.token.type in ("NAME", "NUMBER", "LPAR"):
        spaced = error.token.type != "LPAR" and re.search(r"[A-Za-z]{2} +\w+$", before)
        column = "; the name of a table's column needs `backticks` if it has spaces" * bool(spaced)
        return f"An operator such as *, a comma or a semicolon may be missing{column}."
    if error.token.type in ("TILDE", "EQUALS") and re.search("[~=∼][^;\n]*.$", before[-1000:]):
        return "A semicolon may be missing between two statements."
    if "NUMBER" in error.expected:
        return "A number, a name or a distribution should come first."
    for opening, closing in ("()", "[]"):
        if excess := before.count(opening) - before.count(closing):
            return f"A {opening} is still open: close it with {closing}." if excess > 0 else f"Remove a {closing}."
    return _FORMS


def _refuse_outside_formulas(tree: Tree[Token], text: str) -> None:
    """A colon, a lone dot and a double bar have a meaning only right of ~."""
    for statement in (child for child in tree.children if isinstance(child, Tree)):
        random = any(isinstance(child, Token) and child.type == "TILDE" for child in statement.children)
        for part in statement.children[:-2] if random and statement.data == "statement" else [statement]:
            for token in part.scan_values(lambda token: token in (":", ".", "||")) if isinstance(part, Tree) else ():
                raise _out_of_place(token[0], place_of(token, text), str(tree.data))


def _out_of_place(character: str, place: Place, start: str) -> NotationError:
    advice = _FOR_CHARACTERS.get(
        character, "Leave it out; or, in the name of a table's column, put that in `backticks`."
    )
    if start == "assessment" and character not in "`\"'":
        advice = "Write a price as 0.6 or 3/5, join events with and, or, not, and put awkward names in `backticks`."
    return NotationError(f"The character {character} cannot stand here. {advice}", place)


def _node(tree: Tree[Token], text: str, depth: int = -1) -> Node:
    kind, words, nodes = str(tree.data), [], []
    ends: list[int] = []
    for child in tree.children:
        if isinstance(child, Tree):
            if depth >= MAX_NESTING:
                while isinstance(child, Tree):
                    child = child.children[0]
                raise _too_deep(place_of(child, text))
            nodes.append(_node(child, text, depth + 1))
            ends += nodes[-1].place[1:]
        elif child.type != "_END":
            words += [_word(child)] if child.type in _WORDS else []
            ends += place_of(child, text)[1:]
    children, place = tuple(nodes), Place(text, ends[0], ends[-1])
    if kind == "tuple" and len(children) == 1:
        return children[0]._replace(place=place)
    if kind == "call" and children[0].word in _FUNCTIONS:
        children = (children[0]._replace(words=(_FUNCTIONS[children[0].word],)), *children[1:])
    if kind == "span":
        return Node("list", (), _span(children[0].word, children[1].word, place), place)
    if kind == "keyword" and children[0].kind != "name":
        kind, words = "comparison", ["=="]
    if kind == "comparison" and words in (["=="], ["!="]):
        children = tuple(map(_as_identifier, children))
    return Node(kind, tuple(words), children, place)


def _as_identifier(node: Node) -> Node:
    """A whole number with more digits than a double holds can only be compared as a label."""
    long = node.kind == "number" and node.word.isdigit() and float(node.word) >= 2.0**53
    return node._replace(kind="text") if long else node


def _word(token: Token) -> str:
    if token.type == "TEXT":
        return unicodedata.normalize("NFC", token[1:-1])
    return str(token[1:-1]) if token.type == "QUOTED" else _SPELLINGS.get(token, str(token))


def _span(first: str, last: str, place: Place) -> tuple[Node, ...]:
    """The names that `x1..x24` stands for."""
    start, end = (re.fullmatch(r"(.*\D)([0-9]{1,9})", name) for name in (first, last))
    if not start or not end or start[1] != end[1] or not 0 <= int(end[2]) - int(start[2]) < MAX_SPAN:
        raise NotationError(f"Write a run of at most {MAX_SPAN:,} numbered columns as x1..x24.", place)
    numbers = range(int(start[2]), int(end[2]) + 1)
    return tuple(Node("name", (f"{start[1]}{number:0{len(start[2])}}",), (), place) for number in numbers)
