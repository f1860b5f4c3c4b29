"""Typeset mathematics as the characters of the notation: LaTeX, braces, dots, and the ranges of subscripts."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from priorly.errors import NotationError

_MAX_BRACES = 50
_KEPT = re.compile(r"""(`[^`\n]+`|"[^"\n]*"|'[^'\n]*'|“[^”\n]*”|#[^\n]*)""")
_TOKENS = re.compile(r"\\(?:begin|end)\{[^{}]*\}|\\[A-Za-z]+|\\.|[_^]?\{|\}|[^\\{}_^]+|.", re.DOTALL)
_SPELT = {
    "~": "sim",
    "|": "mid vert",
    "∝": "propto",
    "∞": "infty",
    "⊗": "otimes",
    " and ": "cap land wedge",
    " or ": "cup lor vee",
    "*": "cdot times",
    "<=": "le leq",
    ">=": "ge geq",
    "!=": "ne neq",
    "<": "lt",
    ">": "gt",
    " in ": "in",
    " for all ": "forall",
    "...": "dots ldots cdots",
    "∑": "sum",
    "[": "{",
    "]": "}",
    "_": "_",
    "\n": "\\ newline",
    " ": ", ; : ! quad qquad",
    "": "left right big Big bigl bigr rm cal bf displaystyle limits ( ) [ ]",
}
_SYMBOLS = {word: symbol for symbol, words in _SPELT.items() for word in words.split()}
_SYMBOLS |= {" ": " "} | {name: f" {name}" for name in ("log", "ln", "exp", "min", "max", "Pr")}
_FONTS = "text textrm textit textsf mathrm mathit mathsf mathcal mathbb mathbf boldsymbol bm mbox operatorname"
_TEMPLATES = {
    **dict.fromkeys(_FONTS.split(), "{0}"),
    **dict.fromkeys(["frac", "dfrac", "tfrac"], "({0} / {1})"),
    **dict.fromkeys(["overset", "stackrel", "underset"], "{1} "),
    **dict.fromkeys(["bar", "overline"], "{0}\u0304"),
    "hat": "{0}\u0302",
    "tilde": "{0}\u0303",
    "sqrt": " sqrt({0})",
}
_DOTS = r"(?:\.\.\.?|…|⋯)"
_SYMBOL = r"[^\W\d][\w\u0300-\u036f]*"
_REWRITES = [
    (r"\$+([^$]+)\$+", r"\1"),
    (r"(?<!&)&(?= *[~∼=∝])|(?<=[~∼=∝]) *&|^ *&", " "),
    (r"(?i)\b(?:prior|likelihood|data|model) ?:", ""),
    (r"\bi\.i\.d\b\.?", "iid"),
    (r"(?<=[~∼])\^\(?(?:iid|ind)\b\)?", " "),
    (r"\b(χ|[Cc]hi)\^2 ?", r"\1²"),
    (r"(?<=\w)\^(\d) ?(_\w+)", r"\2^\1"),
    (r"(?<=[\w)])⁻¹", "^-1"),
    (r"\blogit\^\(?-1\)? ?(?=\()", "logistic"),
    (r"(?<=\))([²³])", lambda found: f"^{unicodedata.digit(found[1])}"),
    (r"(?<![\w.])([\d.]+)([²³])", lambda found: f"{found[1]}^{unicodedata.digit(found[2])}"),
    (r"\b([A-Z]\w*?)(?:\^?\+|\^\(\+\)|⁺|_\+) ?(?=\(0,)", r"Half\1"),
    ("∞", "Inf"),
    ("½", "(1 / 2)"),
    ("√", " sqrt "),
    (rf"\b(log|ln|logit|exp|sqrt) +((?:{_SYMBOL}|\d+)(?:\^\d+)?)(?![\w(\[.^])", r"\1(\2)"),
    (rf"(?:∑|Σ(?=[ _]))(?:_i|\[i ?= ?1\])?(?:\^\(?\w+\)?)? *({_SYMBOL}(?:\^\d+)?)", r"sum(\1)"),
    (r"∑(?:_i|\[i ?= ?1\])?(?:\^\(?\w+\)?)? *(?=\()", "sum"),
    (
        rf"(?:\bfor +(?:all +|each +)?|∀ ?)?\b([ij]) *(?:in\b|=|∈) *[(\[]? *1 *"
        rf"(?:\.\.\.?|:|, *(?:2 *, *)?{_DOTS} *,?) *(\w+)(?: *[)\]])?:?",
        r"; for \1 in 1..\2;",
    ),
    (r"\( *(; for [ij] in 1\.\.\w+;)", r"\1"),
    (r",? *(?:\bfor +(?:all|each) +|∀ ?)[ij]\b", ""),
    (r"(?<=\)) *\.(?= *$)", ""),
]
_IN_QUESTIONS = [
    ("[∩∧]", " and "),
    (r"(?<=\w)(?:\^\(\*\)|\^?\*)(?= *(?:[|)\]<>=≤≥,]|$))", "_new"),
    ("[∪∨]", " or "),
    (r"(?<=\w)(?:\[1 ?: ?[nN]\]|_1:[nN]\b)", ""),
    (r"(^|[(\[<>≤≥]) *\|([^|]+)\|", r"\1abs(\2)"),
    (
        rf"({_SYMBOL}(?:\[\w+\])?) *(?:∈| in ) *([(\[])([^,()]+),([^,()\]]+)([)\]])",
        lambda found: f"{found[3]} <{'=' * (found[2] == '[')} {found[1]} <{'=' * (found[5] == ']')} {found[4]}",
    ),
]
_SAMPLE = re.compile(rf"\b([^\W\d_]+)(?:_?1|₁) *, *(?:\1(?:_?2|₂) *, *)?{_DOTS} *,? *\1_?(\w+)")


def typed(text: str, is_question: bool = False) -> str:
    """Quoted text and comments stay as they are."""
    pieces = _KEPT.split(text)
    pieces[::2] = [_rewritten(piece, is_question) for piece in pieces[::2]]
    return "".join(pieces)


def _rewritten(text: str, is_question: bool) -> str:
    text = _group(iter(_TOKENS.findall(text)), 0)
    text = re.sub(r"[^\S\n]{2,}", " ", text)
    for pattern, new in _REWRITES + _IN_QUESTIONS * is_question:
        text = re.sub(pattern, new, text, flags=re.MULTILINE)  # type: ignore[call-overload]
    return _with_subscripts(text)


def _with_subscripts(text: str) -> str:
    """X_1, ..., X_n ~ D as X_i ~ D; for i in 1..n. The subscript is j if the name has that elsewhere."""
    with_j = set(re.findall(r"\b([^\W\d_]+)(?:_j\b|ⱼ)", text))

    def of_statement(statement: re.Match[str]) -> str:
        first, own = _SAMPLE.match(statement[0].lstrip()), statement[0]
        plain = _SAMPLE.sub(lambda run: f"{run[1]}_{'ij'[run[1] in with_j]}", own)
        if not first or not re.search("[~∼]", own):
            return plain
        return f"{plain}; for {'ij'[first[1] in with_j]} in 1..{unicodedata.normalize('NFKC', first[2])}"

    return re.sub(r"[^;\n]+", of_statement, text)


def _group(tokens: Iterator[str], depth: int) -> str:
    """Up to the brace that closes it."""
    if depth > _MAX_BRACES:
        raise NotationError(f"This is nested more than {_MAX_BRACES} deep. Name parts in definitions.")
    pieces = []
    for token in tokens:
        if token == "}" and depth:
            break
        pieces.append(_item(token, tokens, depth))
    return "".join(pieces)


def _item(token: str, tokens: Iterator[str], depth: int) -> str:
    if token.endswith("{") and token != "\\{":
        inner = _group(tokens, depth + 1).strip()
        if token == "_{":
            joined = re.sub("[ ,]", "", inner)
            return f"_{joined}" if joined.isalnum() else f"[{inner}]"
        if token == "^{":
            return f"^{inner} " if inner.isdigit() or inner.startswith("⊗") else f"^({inner}) "
        return inner if inner.isalpha() else f"({inner})"
    name = token[1:]
    if token[0] != "\\" or not name:
        return token
    if name.startswith(("begin{", "end{")):
        return ""
    if name in _TEMPLATES:
        parts = [_argument(name, tokens, depth) for _ in range(1 + ("{1}" in _TEMPLATES[name]))]
        parts = [part if "frac" not in name or part.isalnum() else f"({part})" for part in parts]
        return unicodedata.normalize("NFC", _TEMPLATES[name].format(*parts))
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    with suppress(KeyError):
        letter = name.upper().removeprefix("VAR").replace("LAMBDA", "LAMDA")
        return unicodedata.lookup(f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {letter}")
    raise NotationError(f"The LaTeX command {token} is not read. Type it in plain characters.")


def _argument(command: str, tokens: Iterator[str], depth: int) -> str:
    token = next((token for token in tokens if not token.isspace()), "")
    if token == "{":
        return _group(tokens, depth + 1)
    if token[:1] == "\\" and token[1:] not in _TEMPLATES:
        return _item(token, tokens, depth)
    raise NotationError(f"Put braces around what \\{command} applies to, as in \\{command}{{x}}.")
