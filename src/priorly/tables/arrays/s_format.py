"""Arrays in the syntax of S: BUGS lists, R dumps, and beside them BUGS's rectangles. They are parsed, never run."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from lark import Token, Tree, UnexpectedCharacters, UnexpectedToken

from priorly.errors import DataError, Place
from priorly.notation.parser import parser_of
from priorly.numerics.arrays import Floats
from priorly.tables.arrays.limits import MAX_CELLS, MAX_NESTING, too_many_cells

Syntax = Tree[Token] | Token

_WORDS = {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0, "NA": math.nan, "NA_real_": math.nan, "NA_integer_": math.nan}
_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|`[^`\n]*`)|#[^\n]*""")
_HEADING = re.compile(r"\s*([\w.]+)\s*\[([\s\d,]*)\]")
_UNCHANGED = ("as.integer", "as.numeric", "as.double", "as.vector")
_MOST_TOKENS = 2_000_000


def arrays_in(text: str, path: str, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, Floats]]:
    text = _COMMENT.sub(lambda found: found[1] or " " * len(found[0]), text.replace("−", "-"))
    reader = _Reader(text, path)
    if sum(map(text.count, "(=<\"'")) > _MOST_TOKENS:
        raise reader.refusal("it has too many parts. Leave out names and labels, or give a table")
    try:
        tree = parser_of(Path(__file__).with_name("grammar.lark"), "contextual", ("file",), False).parse(text)
    except UnexpectedCharacters as error:
        at = error.pos_in_stream or 0
        raise reader.refusal("only numbers may stand here, and nothing is computed", Place(text, at, at + 1)) from None
    except UnexpectedToken as error:
        cause = "a bracket is still open" if error.token.type == "$END" else "a comma or a bracket may be missing"
        raise reader.refusal(cause, reader.place(error.token)) from None
    for item in tree.children:
        for name, value, by_rows in reader.named(item):
            if is_wanted(name):
                yield name, value if isinstance(value, np.ndarray) else reader.array(value, by_rows)


class _Reader:
    def __init__(self, text: str, path: str) -> None:
        self._text, self._path = text, path

    def place(self, syntax: Syntax) -> Place:
        while isinstance(syntax, Tree):
            syntax = syntax.children[0]
        return Place(self._text, start := syntax.start_pos or 0, min(syntax.end_pos or 0, start + 40))

    def refusal(self, cause: str, where: Syntax | Place | None = None) -> DataError:
        place = where if where is None or isinstance(where, Place) else self.place(where)
        return DataError(f"{self._path} cannot be read: {cause}.", place)

    def named(self, item: Syntax) -> Iterator[tuple[str, Syntax | Floats, bool | None]]:
        """Each value, and whether it stands in a BUGS list; None if that list has been given a name, as in R."""
        if isinstance(item, Token):
            yield from ((name, array, True) for name, array in self._rectangle(item).items())
            return
        value = item.children[1] if item.data == "assignment" else item
        inner = next(iter(_arguments(value)[0]), value) if _callee(value) == "structure" else value
        if _callee(inner) != "list":
            if value is item:
                raise self.refusal("it holds neither list(...) nor assignments such as x <- c(1, 2)", item)
            yield _word(item.children[0]), value, False
            return
        positional, named = _arguments(inner)
        if positional:
            raise self.refusal("each entry of the list needs a name, as in list(N = 3)", positional[0])
        yield from ((name, own, True if value is item else None) for name, own in named)

    def array(self, syntax: Syntax, by_rows: bool | None, depth: int = 0) -> Floats:
        if depth > MAX_NESTING:
            raise self.refusal(f"it is nested more than {MAX_NESTING} deep", syntax)
        if isinstance(syntax, Token):
            if syntax.type != "NUMBERS":
                return self._numbers([syntax.replace(" ", "")], syntax).reshape(())
            inside = syntax[syntax.index("(") + 1 : -1].strip().removesuffix(",")
            return self._numbers(inside.split(",") if inside else [], syntax)
        if syntax.data == "range":
            first, last = (float(self.array(end, by_rows)) for end in syntax.children)
            if not abs(last - first) < MAX_CELLS:
                raise too_many_cells("this range", self.place(syntax))
            return np.asarray(first + np.arange(int(abs(last - first)) + 1) * (1 if last >= first else -1))
        callee, (positional, named) = _callee(syntax), _arguments(syntax)
        if callee == "c" or (callee in _UNCHANGED and len(syntax.children) == 2):
            parts, size = [np.empty(0)], 0
            for own in syntax.children[1:]:
                value = own.children[1] if isinstance(own, Tree) and _is_keyword(own) else own
                parts.append(self.array(value, by_rows, depth + 1).ravel("F"))
                if (size := size + parts[-1].size) > MAX_CELLS:
                    raise too_many_cells("this vector", self.place(syntax))
            return np.concatenate(parts)
        if callee in ("integer", "numeric") and positional == ["0"]:
            return np.empty(0)
        if callee != "structure":
            raise self.refusal(f"{callee}(...) would have to be run. Save the values themselves, with dump()", syntax)
        given = dict(named)
        if len(contents := [*positional, *([given[".Data"]] if ".Data" in given else [])]) != 1:
            raise self.refusal("a structure reads structure(.Data = c(...), .Dim = c(...))", syntax)
        values, dims = self.array(contents[0], by_rows, depth + 1), given.get(".Dim", given.get("dim"))
        if dims is None:
            return values
        shape = self.array(dims, by_rows, depth + 1).ravel()
        is_whole = (shape >= 0).all() and (shape <= MAX_CELLS).all() and not (shape % 1).any()
        if not (is_whole and len(shape) <= MAX_NESTING and np.prod(shape) == values.size):
            told = " by ".join(f"{own:g}" for own in shape[:MAX_NESTING])
            raise self.refusal(f"an array of {told} has {values.size:,} values", dims)
        is_by_r = ".Data" not in given and ("dim" in given or isinstance(dims, Tree) or "L" in dims)
        if by_rows is None and ".Data" in given and (shape > 1).sum() > 1:
            raise self.refusal(
                "BUGS would fill this array by rows, and R by columns. For rows, take away the name and the arrow "
                "before list; for columns, .Data =",
                syntax,
            )
        return values.reshape(shape.astype(int), order="C" if by_rows and not is_by_r else "F")

    def _numbers(self, words: Sequence[str], where: Token) -> Floats:
        if len(words) > MAX_CELLS:
            raise too_many_cells("this vector", self.place(where))
        bare = [word.strip().removesuffix("L") for word in words]
        try:
            return np.array([_WORDS.get(word, word) for word in bare], dtype=float)
        except ValueError:
            word = next(word for word in bare if word not in _WORDS and not _is_float(word))
            cause = f"{word[:40]} is neither a number nor NA" if word else "a value is lacking between two commas"
            raise self.refusal(f"{cause}. Write NA for one that is missing, and number labels from 1", where) from None

    def _rectangle(self, token: Token) -> dict[str, Floats]:
        """Under headings such as x[] and Y[,2], a row of numbers for each first index."""
        headings, at = list[tuple[str, tuple[int, ...]]](), 0
        while heading := _HEADING.match(token, at):
            first, *others = (own.strip() for own in heading[2].split(","))
            if first or not all(own.isdecimal() and 0 < int(own[:9]) <= MAX_CELLS for own in others):
                raise self.refusal(f"{heading[0].strip()} should read like x[] or Y[,2]", token)
            headings.append((heading[1], tuple(int(own[:9]) - 1 for own in others)))
            at = heading.end()
        lines = [words for line in token[at:].removesuffix("END").splitlines() if (words := line.split())]
        numbers = self._numbers([word for line in lines for word in line], token)
        short = next((number for number, line in enumerate(lines, 1) if len(line) != len(headings)), None)
        if short and (
            len(numbers) % len(headings) or 2 * sum(len(line) == len(headings) for line in lines) > len(lines)
        ):
            raise self.refusal(f"row {short} has {len(lines[short - 1])} values under {len(headings)} headings", token)
        rows, arrays = numbers.reshape(-1, len(headings)), dict[str, Floats]()
        by_name: dict[str, dict[tuple[int, ...], int]] = {}
        for column, (name, index) in enumerate(headings):
            own = by_name.setdefault(name, {})
            if index in own or len(index) != len(next(iter(own), index)) or len(index) >= MAX_NESTING:
                raise self.refusal(f"the headings of {name} repeat, or have unlike indices", token)
            own[index] = column
        for name, own in by_name.items():
            shape = (len(rows), *(max(ends) + 1 for ends in zip(*own, strict=True)))
            if math.prod(shape[1:]) * max(len(rows), 1) + sum(a.size for a in arrays.values()) > MAX_CELLS:
                raise too_many_cells(name, self.place(token))
            arrays[name] = np.full(shape, np.nan)
            for index, column in own.items():
                np.moveaxis(arrays[name], 0, -1)[index] = rows[:, column]
        return arrays


def _is_float(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _word(syntax: Syntax) -> str:
    return str(syntax)[1:-1] if getattr(syntax, "type", "") == "TEXT" else "".join(str(syntax).split())


def _callee(syntax: Syntax) -> str:
    return str(syntax.children[0]) if isinstance(syntax, Tree) and syntax.data == "call" else ""


def _is_keyword(syntax: Syntax) -> bool:
    return isinstance(syntax, Tree) and syntax.data == "keyword"


def _arguments(syntax: Syntax) -> tuple[list[Syntax], list[tuple[str, Syntax]]]:
    given = syntax.children[1:] if isinstance(syntax, Tree) else []
    named = [(_word(own.children[0]), own.children[1]) for own in given if isinstance(own, Tree) and _is_keyword(own)]
    return [own for own in given if not _is_keyword(own)], named
