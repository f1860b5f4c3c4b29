"""Text for a stream whose encoding lacks some of its characters, such as a redirected output on Windows."""

import re
from collections import defaultdict

from priorly.display.layout import width
from priorly.wording import latin

_BARS = str.maketrans("▁▂▃▄▅▆▇█", "_.:-=+*#")
_SIGNS = {
    "±": "+/-",
    "×": "*",
    "·": "*",
    "⊗": "x",
    "−": "-",
    "–": "-",
    "—": "--",
    "‘": "'",
    "’": "'",
    "“": '"',
    "”": '"',
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "≈": "~=",
    "∼": "~",
    "→": "->",
    "∝": "propto",
    "∈": "in",
    "∪": "U",
    "∞": "inf",
    "√": "sqrt",
    "∑": "sum",
    "∏": "prod",
    "∫": "integral",
    "²": "^2",
    "³": "^3",
}
_CELL = re.compile(r"[^ ]+(?: [^ ]+)*")


def plain(text: str, encoding: str | None) -> str:
    """With a stand-in for each character that the encoding lacks. What was aligned stays so."""
    if encoding is None or _fits(text, encoding):
        return text
    if not _fits("▁", encoding):
        text = text.translate(_BARS)
    if not (_fits("Σ", encoding) or re.search(r"Σ( ~| =|\[)", text)):  # There it is a name.
        text = text.replace("Σ", "∑")
    stand_ins = {ord(c): _stand_in(c, encoding) for c in set(text) if not _fits(c, encoding)}
    return "\n\n".join("\n".join(_realigned(block.split("\n"), stand_ins)) for block in text.split("\n\n"))


def _fits(text: str, encoding: str) -> bool:
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return False
    return True


def _stand_in(character: str, encoding: str) -> str:
    spelt = _SIGNS.get(character) or latin(character)
    return spelt if _fits(spelt, encoding) else ascii(character)[1:-1]


def _realigned(lines: list[str], stand_ins: dict[int, str]) -> list[str]:
    """Cells are two spaces or more apart. Those that began in one column move right together, as far as any must."""
    columns: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for row, line in enumerate(lines):
        for cell in _CELL.finditer(line):
            columns[width(line[: cell.start()])].append((row, cell[0]))
    done, shift = [""] * len(lines), 0
    for column, cells in sorted(columns.items()):
        ends = [width(done[row]) for row, _ in cells if done[row]]
        shift = max([shift, *(end + 2 - column for end in ends)])
        for row, text in cells:
            # An indent that is no column of a table points at a place in the line above.
            above = lines[row - 1][:column] if row else ""
            start = column + (shift if ends else width(above.translate(stand_ins)) - width(above))
            done[row] += " " * (start - width(done[row])) + text.translate(stand_ins)
    return done
