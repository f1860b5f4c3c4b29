"""Typeset mathematics as the characters of the notation: LaTeX, braces, dots, and the ranges of subscripts."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise

from priorly.errors import NotationError

_MAX_BRACES = 50
_MAX_MEMBERS = 200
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
    "...": "dots ldots cdots dotsc",
    "∑": "sum",
    "[": "{",
    "]": "}",
    "_": "_",
    "\n": "\\ newline",
    " ": ", ; : ! quad qquad",
    "": "left right big Big bigg bigl bigr Bigl Bigr nonumber rm cal bf displaystyle limits ( ) [ ]",
}
_SYMBOLS = {word: symbol for symbol, words in _SPELT.items() for word in words.split()}
_SYMBOLS |= {" ": " "} | {name: f" {name}" for name in ("log", "ln", "exp", "min", "max", "Pr")}
_FONTS = "text textrm textit textsf mathrm mathit mathsf mathcal mathbb mathbf boldsymbol bm mbox operatorname"
_FONTS += " mathscr textbf texttt pmb vec underline"
_TEMPLATES = {
    **dict.fromkeys(_FONTS.split(), "{0}"),
    **dict.fromkeys(["frac", "dfrac", "tfrac"], "({0} / {1})"),
    **dict.fromkeys(["overset", "stackrel", "underset"], "{1} "),
    **dict.fromkeys(["bar", "overline"], "{0}\u0304"),
    **dict.fromkeys(["hat", "widehat"], "{0}\u0302"),
    **dict.fromkeys(["tilde", "widetilde"], "{0}\u0303"),
    "binom": " choose({0}, {1})",
    "sqrt": " sqrt({0})",
}
_DOTS = r"(?:\.\.\.?|…|⋯)"
_NUMBER = r"[-−]?(?:\d{1,15}(?:\.\d{1,15})?|\.\d{1,15})"
_MEMBERS = rf"{_NUMBER}(?:/\d+)?(?: *, *(?:{_NUMBER}(?:/\d+)?|{_DOTS}|\\[lc]?dots))*"
_INTERVAL = r"([(\[])([^,()]{1,200}),([^,()\]]{1,200})([)\]])"
_SAMPLED = r"(?i:iid|independent(?:ly)?|a random sample from)"
_SYMBOL = r"[^\W\d][\w\u0300-\u036f]*"
# Patterns and their replacements, in order. Each comment shows what the next ones read.
_REWRITES = [
    # What is left out: LaTeX's $ and &, labels such as Prior: and H_1:, and 0 otherwise
    (r"\$+([^$]+)\$+", r"\1"),
    (r"(?<!&)&(?= *[~∼=∝])|(?<=[~∼=∝]) *&|^ *&", " "),
    (r"(?i)\b(?:prior|likelihood|data|model(?: \d)?) ?:", ""),
    (r"\A *[HM](?:_?[\dAa]|[₀-₉]) ?:", ""),
    (r"(?:[,;]| and|^) *(?:and +)?(?:= *)?(?:0|zero),? +(?:otherwise|elsewhere)\b", ""),
    # p(x | N) = 1/N, x = 1, ..., N
    (
        rf"\b[pfP]\((\w+) ?\| ?(\w+)\) *= *1 ?/ ?\2,? +(?:for +)?\1 *= *1, *(?:2, *)?{_DOTS},? *\2\b",
        r"\1 ~ DiscreteUniform(1, \2)",
    ),
    # X_1, ..., X_n are i.i.d. N(0, 1)
    (r"(?i)\bi\.i\.d\b\.?|\biid\b", "iid"),
    (rf"(^|;)([^;~∼=\n]{{1,80}}?[^\s;~∼=,]) +(?:(?:(?:are|is|be) +)?{_SAMPLED}|are|is) +(?=[\w-]+\()", r"\1\2 ~ "),
    # x̄_n
    (r"(?<=\u0304)_[nN]\b|(?<=[ȳȲ])_[nN]\b", ""),
    # σ² ~ S χ_ν^(-2)
    (r"(?<=[~∼]) *(\w+)[ *]*χ(?:_(\w+)\^\([-−]2\)|\^\([-−]2\) ?_(\w+))", r" InverseGamma(\2\3 / 2, \1 / 2)"),
    # k ~ U(1, 2, ..., N)
    (
        rf"(?<=[~∼]) *(?:U|[Uu]nif(?:orm)?) ?[(\[]{{1,2}} *(\d+), *(?:(\d+), *)?{_DOTS} *,? *(\w+) *[)\]]{{1,2}}",
        lambda found: (
            f" DiscreteUniform({found[1]}, {found[3]})"
            if not found[2] or float(found[2]) == float(found[1]) + 1
            else found[0]
        ),
    ),
    # f(x | θ) = ..., x = 0, 1, 2, ...
    (
        rf"(\([^;\n()]{{0,40}}\|[^;\n]{{1,300}}?),? +(?:for +)?(?![ij]\b)(\w) *= *([01]), *(?:[12], *){{1,2}}{_DOTS}"
        r"(?:,? *(\w+))?(?= *(?:;|$))",
        lambda found: f"{found[1]}; {found[3]} <= {found[2]}" + f" <= {found[4]}" * bool(found[4]),
    ),
    # Square brackets that only group, as in exp[-x / 2]
    (r"(?:(?<=[/*)] )|(?<=[/*])|(?<=exp)|(?<=exp )|(?<=[=∝\w] )(?=\[[^\[\],]+\]\^))\[([^\[\],]+)\]", r"(\1)"),
    # x! and (n - x)!
    (r"(?:(?<![\w)])(\w+)|(?<!\w)\(([^()]+)\))!(?!=)", r" factorial(\1\2)"),
    # ~^iid
    (r"(?<=[~∼])\^\(?(?:iid|ind)\b\)?", " "),
    # Superscripts: χ^2, σ^2_0, S⁻¹, S^-1 χ²_ν, logit^-1(a), (a)², 10² and N⁺(0, 1)
    (r"\b(χ|[Cc]hi)\^2 ?", r"\1²"),
    (r"(?<=\w)\^(\d) ?(_\w+)", r"\2^\1"),
    (r"(?<=[\w)])⁻¹", "^-1"),
    (r"(?<=[~∼]) *(\w+)\^\(?[-−]1\)?[ *]*χ²_(\w+)", r" Gamma(\2 / 2, \1 / 2)"),
    (r"\blogit\^\(?-1\)? ?(?=\()", "logistic"),
    (r"(?<=\))([²³])", lambda found: f"^{unicodedata.digit(found[1])}"),
    (r"(?<![\w.])([\d.]+)([²³])", lambda found: f"{found[1]}^{unicodedata.digit(found[2])}"),
    (r"\b([A-Z]\w*?)(?:\^?\+|\^\(\+\)|⁺|_\+) ?(?=\(0,)", r"Half\1"),
    # a = b = 1
    (
        rf"(^|[;,]) *((?:{_SYMBOL}(?:\([^();\n]*\))? *= *){{2,20}})([^;,=~∼\n]+)(?=;|, *[^\W\d]|$)",
        lambda found: found[1] + "; ".join(own + found[3] for own in re.findall(r"(?:[^=(]|\([^()]*\))+= *", found[2])),
    ),
    ("∞", "Inf"),
    ("⩽", "<="),
    ("⩾", ">="),
    # |x|
    (r"(^|[-−+*/(\[<>≤≥]) *\|([^|;~∼\n]+)\|", r"\1abs(\2)"),
    # Let θ ~ ..., and (y | θ) ~ ...
    (r"(^|;) *(?i:let|suppose|assume)(?: that)? +(?=[^\W\d])", r"\1"),
    (r"(^|;) *[(\[]([^()\[\];\n]*\|[^()\[\];\n]*)[)\]](?= *[~∼])", r"\1\2"),
    # The indicator I_(0, 1)(θ)
    (rf"\b[I𝕀𝟙1]_?{_INTERVAL} ?\((\w+)\)", lambda found: f" I({_within(found[5], *found.groups()[:4])})"),
    ("½", "(1 / 2)"),
    ("√", " sqrt "),
    # log θ
    (rf"\b(log|ln|logit|exp|sqrt) +((?:{_SYMBOL}|\d+)(?:\^\d+)?)(?![\w(\[.^])", r"\1(\2)"),
    # ∑_i x_i, ∑(x_i - 1) and Y = ∑ x_i = 5
    (rf"(?:∑|Σ(?=[ _]))(?:_i|\[i ?= ?1\])?(?:\^\(?\w+\)?)? *({_SYMBOL}(?:\^\d+)?)", r"sum(\1)"),
    (r"∑(?:_i|\[i ?= ?1\])?(?:\^\(?\w+\)?)? *(?=\()", "sum"),
    (r"(^|;) *\w+ *= *(?=sum\([^()]*\) *=)", r"\1"),
    # for i = 1, ..., n, in brackets or not, and for all i
    (
        rf"(?:\bfor +(?:all +|each +)?|∀ ?)?\b([ij]) *(?:in\b|=|∈) *[(\[]? *1 *"
        rf"(?:\.\.\.?|:|, *(?:2 *, *)?{_DOTS} *,?) *(\w+)(?: *[)\]])?:?",
        r"; for \1 in 1..\2;",
    ),
    (r"\( *(; for [ij] in 1\.\.\w+;)", r"\1"),
    (r",? *(?:\bfor +(?:all|each) +|∀ ?)[ij]\b", ""),
    # A full stop
    (r"(?<=\)) *\.(?= *$)", ""),
    # θ ∈ (0, 1]
    (
        rf"(?<![\w\u0300-\u036f])({_SYMBOL}(?:\[\w+\])?) *(?:∈| in ) *{_INTERVAL}",
        lambda found: _within(*found.groups()),
    ),
]
_IN_WORDS = {"expectation": "E", "mean": "E", "standard deviation": "SD", "probability": "P"}
_IN_QUESTIONS = [
    ("[∩∧]", " and "),
    # y* for a new y
    (r"(?<=\w)(?:\^\(\*\)|\^?\*)(?= *(?:[|)\]<>=≤≥,]|$))", "_new"),
    ("[∪∨]", " or "),
    # x_1:n and E^π
    (r"(?<=\w)(?:\[1 ?: ?[nN]\]|_1:[nN]\b)", ""),
    (r"(?<=[EP])\^\(π\) *", ""),
    # Questions in words: the posterior of θ, the mean of θ, and a 90% credible interval for θ
    (r"(?i)^ *(?:the +)?(?:posterior +)?(?:distribution|density) +(?:of|for) +", ""),
    (
        r"(?i)^ *(?:the +)?(?:posterior +)?(mean|expectation|median|mode|variance|sd|standard deviation|probability) +"
        r"(?:of|for|that) +(.+)",
        lambda found: f"{_IN_WORDS.get(found[1].lower(), found[1].lower())}({found[2]})",
    ),
    (
        r"(?i)^ *(?:(?:the|an?|central|equal-tail(?:ed)?) +){0,2}(?:(\d{1,2}(?:\.\d+)?) ?% *)?"
        r"(?:(?:central|equal-tail(?:ed)?|posterior|credible|"
        r"Bayesian|highest|density|probability|HPD|quantile-based) +){0,4}(?:interval|region|set|HP?DI|HPD|HDR|CI|PI) +"
        r"(?:of|for) +(.+)",
        lambda found: f"interval({found[2]}, {Decimal(found[1]) / 100})" if found[1] else found[2],
    ),
]
_SET = re.compile(rf"(?<![\w\u0300-\u036f])(?![ij]\b)(\\?{_SYMBOL}) *(?:(?:∈|\\in\b) *\\?\{{ *({_MEMBERS}) *\\?\}})")
_SUPPORT = re.compile(
    rf"(\b(?:[pπgfξ]|pi)\((\\?\w+)\) *(?:=|∝|\\propto)[^;\n=]{{1,300}}?),? +(?:for +)?\2 *= *({_MEMBERS})(?= *(?:;|$))",
    re.MULTILINE,
)
_ALIST = re.compile(r"^\s*(?:[\w.]+ *(?:<-|=) *)?((?:quap|ulam|map) *\(\s*)?alist *\(")
_SETTINGS = re.compile(r",\s*(?:chains|cores|iter|warmup|log_lik) *= *\w+\s*")
_BUGS = re.compile(r"""(?m)(?:^[ \t]*|["'])model\s*\{|\bfor ?\(\w+ in [^\n{]{1,80}\)\s*\{|\bfunction ?\(\)\s*\{""")
_SAMPLE = re.compile(rf"\b([^\W\d_]+)(?:_?1|₁) *, *(?:\1(?:_?2|₂) *, *)?{_DOTS} *,? *\1_?(\w+)")


def typed(text: str, is_question: bool = False) -> str:
    """Quoted text and comments stay as they are."""
    if _BUGS.search(text):
        raise NotationError(
            "This looks like BUGS, which has to begin with model { and end with its }. Leave out any R code around "
            "it, and put # before any other line above it."
        )
    if is_question:
        text = re.sub("(?<=[A-Za-z])[′']" if text.count("'") == 1 else "(?<=[A-Za-z])′", "_new", text)
    pieces = _KEPT.split(_without_alist(text))
    pieces[::2] = [_rewritten(piece, is_question) for piece in pieces[::2]]
    return "".join(pieces)


def _without_alist(text: str) -> str:
    """The statements within the alist(...) of R's rethinking package."""
    depth, opening = 1, _ALIST.match(text)
    for token in re.compile(rf"{_KEPT.pattern}|[()]").finditer(text, opening.end()) if opening else ():
        depth += (token[0] == "(") - (token[0] == ")")
        if opening and not depth:
            rest = text[token.end() :]
            if opening[1]:
                rest = re.sub(r"^\s*,", ";", "".join(_SETTINGS.sub("", rest).rsplit(")", 1)))
            return text[opening.end() : token.start()].replace("<- ", "= ") + rest
    return text


def _within(name: str, opening: str, lower: str, upper: str, closing: str) -> str:
    return f"{lower} <{'=' * (opening == '[')} {name} <{'=' * (closing == ']')} {upper}"


def _with_support(found: re.Match[str]) -> str:
    """Values without an end can only be a bound, which will do for a name whose use makes it a whole number."""
    prior, name, members = found.groups()
    counts = rf"\b(?i:bin\w*|b)\( *{re.escape(name)} *,|(?:\.\.\.|…|dots) *,? *{re.escape(name)} *(?:\\?\}}|[;\n]|$)"
    if re.fullmatch(r"(0, *1(, *2)?|1, *2(, *3)?), *\D+", members) and re.search(counts, found.string):
        return f"{prior}; {name} >= {members[0]}"
    return f"{prior}; {_among(name, members)}"


def _among(name: str, members: str) -> str:
    """The event that a name is one of these numbers, where dots continue an even run."""
    values = re.split(" *, *", members.replace("−", "-"))
    if dots := [at for at, value in enumerate(values) if not value[-1].isdigit()]:
        run = [Decimal(value) for value in values if value[-1].isdigit() and "/" not in value]
        at, step = dots[0], run[1] - run[0] if dots[0] > 1 and len(run) > 1 else Decimal(1)
        steps = [(high - low) / step for low, high in pairwise(run)] if step else []
        gap = steps.pop(at - 1) if len(run) == len(values) - 1 and at <= len(steps) else Decimal(0)
        if gap % 1 or not 0 < gap < _MAX_MEMBERS or set(steps) - {1}:
            raise NotationError(
                f"Write the values of {name} as in {{0, 0.1, ..., 1}}: evenly spaced, and at most {_MAX_MEMBERS}. For "
                f"more, write {name} ~ DiscreteUniform(1, 1000), or give another distribution."
            )
        values[at : at + 1] = [str(run[at - 1] + step * k) for k in range(1, int(gap))]
    return f"({' or '.join(f'{name} == {value}' for value in values)})"


def _rewritten(text: str, is_question: bool) -> str:
    text = re.sub(r"\. \. \.|· ?· ?·", "...", text)
    text = _SET.sub(lambda found: _among(found[1], found[2]), text)
    text = _SUPPORT.sub(_with_support, text)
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
        if token == "_{" and re.fullmatch(rf"{_INTERVAL}|\[.*\]", inner):
            return inner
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
