"""A page in HTML with MathML. Browsers do not break a formula into lines, so it is handed over in pieces.

A formula is built as a mixture of elements and bare numbers and signs, because `Style` looks at how a term begins.
Users' text enters only inside elements, escaped. What is bare is marked up when the formula is shown.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from html import escape, unescape

from priorly.algebra.expression import ONE, Expr, Number
from priorly.display.digits import shortened
from priorly.display.layout import cut_name
from priorly.display.typesetting.page import GREEK, TypesetPage
from priorly.errors import printable

_UNBROKEN = 30
"""Characters that fit on a phone's line. A longer fraction, bracket or root is set in a form that can be broken."""
_TIMES = '<mo form="infix" lspace="0.17em" rspace="0">\u2062</mo>'
_SIGNS = {"<=": "≤", ">=": "≥", "==": "=", "!=": "≠", "and": "∧", "or": "∨", "~": "∼", "-": "−"}
_TOKEN = re.compile(
    r"(?P<element><(mi|mo|mtext)\b[^>]*>[^<]*</\2>|<[^>]+>)"
    r"|(?P<digits>\d+(\.\d+)?)(e\+?(?P<sign>-?)0*(?P<exponent>\d+))?"
    r"| (?P<infix>[-+=]) |(?P<word>[A-Za-z]+|∞)|(?P<mark>\.\.\.|\S)"
)
_BEFORE_DIGIT = re.compile(re.escape(_TIMES) + r"(?=(<m(row|sup|frac)>)*\d)")
_AFTER_WORD = re.compile(r"(<mi>[^<]{2,}</mi>)" + re.escape(_TIMES))
_LAST_BRACKET = re.compile(r"(\)|<mo [^>]*>\)</mo>)$")
_NESTING = re.compile(r"<(/?)m(row|sub|sup|subsup|frac|sqrt|table|over)[ >]")


class MathPage(TypesetPage):
    times = _TIMES

    def labelled(self, name: str, label: str) -> str:
        tag = "mi" if len(label) == 1 and label.islower() else "mtext"
        return f"<msub>{name}<{tag}>{escape(cut_name(label))}</{tag}></msub>"

    def letters(self, text: str) -> str:
        if text in GREEK.split():
            text = unicodedata.lookup(f"GREEK SMALL LETTER {text.replace('lambda', 'lamda')}")
        upright = ' mathvariant="normal"' * (text == "Γ")
        return f"<mi{upright}>{escape(cut_name(text))}</mi>"

    def brackets(self, text: str, ends: str = "()") -> str:
        if "<mfrac>" not in text:
            return f"{ends[0]}{text}{ends[1]}"
        if _length(text) > _UNBROKEN:
            return text.join(f'<mo lspace="0" rspace="0" stretchy="true" minsize="2em">{end}</mo>' for end in ends)
        return f"<mrow><mo>{ends[0]}</mo>{text}<mo>{ends[1]}</mo></mrow>"

    def function(self, name: str, arguments: Sequence[str]) -> str:
        inside = ", ".join(arguments)
        if name == "sqrt" and _length(inside) <= _UNBROKEN:
            return f"<msqrt>{inside}</msqrt>"
        return self.brackets(inside, "||") if name == "abs" else self.word(name) + self.brackets(inside)

    def relation(self, sign: str) -> str:
        if sign == "∫":
            return '<mo form="prefix" lspace="0">∫</mo>'
        return f'<mo form="infix" stretchy="false">{escape(_SIGNS.get(sign, sign))}</mo>'

    def quotient(self, upper: Expr, lower: Expr) -> str:
        above, below = self(upper), self(lower)
        if _length(below) > _UNBROKEN:
            return f"{self.factor(upper)}{self.times}" * (upper != ONE) + self.power(lower, Number(-1))
        if _length(above) > _UNBROKEN:
            return f"{self.quotient(ONE, lower)}{self.times}{self.factor(upper)}"
        return f"<mfrac><mrow>{above}</mrow><mrow>{below}</mrow></mfrac>"

    def power(self, base: Expr, exponent: Expr) -> str:
        raised, by = self.atom(base), self(exponent)
        if _length(by) > _UNBROKEN:
            return f"{raised}^({by})"
        if raised.startswith("<msub>") and raised.endswith("</msub>"):
            return f"<msubsup>{raised[len('<msub>') : -len('</msub>')]}<mrow>{by}</mrow></msubsup>"
        bracket = _LAST_BRACKET.search(raised)
        cut = bracket.start() if bracket and _length(raised) > _UNBROKEN else 0
        return f"{raised[:cut]}<msup><mrow>{raised[cut:]}</mrow><mrow>{by}</mrow></msup>"

    def law(self, description: str) -> str:
        terms = [term.split(", ") for term in printable(shortened(description)).split(" + ")]
        return " + ".join(", ".join(f"<mtext>{escape(part)}</mtext>" for part in term) for term in terms)

    def operator(self, sign: str) -> str:
        return f'<mo form="prefix" lspace="0">{sign.replace("Σ", "∑")}</mo>'

    def barred(self, name: str) -> str:
        return f'<mover accent="true">{name}<mo>¯</mo></mover>'

    def keyword(self, name: str, value: str) -> str:
        return f"<mtext>{name}</mtext>{self.relation('=')}{value}"

    def matrix(self, rows: Sequence[Sequence[float]]) -> str:
        if len(rows) == 1:
            return super().matrix(rows)
        body = "".join(f"<mtr>{''.join(f'<mtd>{self.number(x)}</mtd>' for x in row)}</mtr>" for row in rows)
        return f"<mrow><mo>[</mo><mtable>{body}</mtable><mo>]</mo></mrow>"

    def heading(self, text: str) -> None:
        self.lines.append(f"<h3>{escape(printable(text))}</h3>")

    def say(self, text: str) -> None:
        self.lines.append(f"<p>{escape(printable(text))}</p>")

    def show(self, *parts: str) -> None:
        """A line breaks first between the links of a chain of relations, and then within a link."""
        links = [parts[0]]
        for sign, part in zip(parts[1::2], parts[2::2], strict=True):
            if sign == ",":
                links[-1:] = [f'{links[-1]},<mspace width="1em"></mspace>', part]
            elif sign in "=∝≈" and "," not in parts:
                links.append(self.relation(sign) + part)
            else:
                links[-1] += self.relation(sign) + part
        spans = "".join(f"<span>{''.join(self._pieces(link))}</span>" for link in links)
        self.lines.append(f'<div class="formula">{spans}</div>')

    def _pieces(self, link: str) -> Iterator[str]:
        """If it is long, it is cut before each sign and after each comma that no other element encloses."""
        pieces, depth, long = [""], 0, _length(link) > _UNBROKEN * 2 // 3
        link = _AFTER_WORD.sub(rf"\1{self.relation('⋅')}", _BEFORE_DIGIT.sub(self.relation("×"), link))
        for token in map(self._marked_up, _TOKEN.finditer(link)):
            after_comma = pieces[-1].endswith(">,</mo>")
            if long and not depth and pieces[-1] and (after_comma or token.startswith('<mo form="infix"')):
                pieces.append("")
            pieces[-1] += token
            depth += sum(-1 if tag[1] else 1 for tag in _NESTING.finditer(token))
        return (f'<math displaystyle="true">{piece}</math>' for piece in pieces)

    def _marked_up(self, token: re.Match[str]) -> str:
        if token["exponent"]:
            power = f"<msup><mn>10</mn><mn>{'−' * bool(token['sign'])}{token['exponent']}</mn></msup>"
            return f"<mrow><mn>{token['digits']}</mn><mo>×</mo>{power}</mrow>"
        if token["digits"]:
            return f"<mn>{token['digits']}</mn>"
        if token["infix"]:
            return self.relation(token["infix"])
        if token["word"]:
            return f'<mi mathvariant="normal">{token["word"]}</mi><mspace width="0.1em"></mspace>'
        if mark := token["mark"]:
            spacing = 'lspace="0" rspace="0.25em"' if mark == "," else 'lspace="0" rspace="0" stretchy="false"'
            return f"<mo {spacing}>{escape(_SIGNS.get(mark, mark))}</mo>"
        return token["element"]


def _length(formula: str) -> int:
    return len(unescape(re.sub(r"<[^>]*>|[ \u2062]", "", formula)))
