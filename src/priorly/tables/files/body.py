"""The rows beneath a header, checked for shape and rid of comments and empty rows.

Regular rows are passed a thousand or so at a time, so Python sees only the lines that are something else.
"""

import re
from collections.abc import Iterator
from operator import itemgetter

from priorly.errors import DataError
from priorly.tables.files.header import Layout
from priorly.tables.files.records import BLANKS, COMMENT, MAX_LINE, QUOTED, Record, head, padding, quoted, record_at
from priorly.tables.numerals import excerpt

LOOKAHEAD = MAX_LINE
"""How much text is in view beyond the start of a record, for a quoted cell with line breaks to end in."""
_STRETCH = 30_000


def plain_separator(layout: Layout) -> str:
    """The separator of the text that `plain_rows` gives."""
    return "\t" if layout.separator == BLANKS else layout.separator


def plain_rows(stretches: Iterator[str], layout: Layout) -> Iterator[str]:
    """Stretches of strict CSV, in which a line is blank or has exactly `layout.width` cells.

    `stretches` are whole lines of the file, of which only a few are held at a time.
    """
    separator, width = layout.separator, layout.width
    may_be_strict = separator != BLANKS and width <= len(layout.header.cells)
    regular, empty = _patterns(layout)
    text = head(stretches, layout.header.end)
    before = text.count("\n", 0, layout.header.end)
    text = text[layout.header.end :]
    found, more = False, True
    while more:
        added = head(stretches, LOOKAHEAD)
        text, more = text + added, bool(added)
        start, tried, stop = 0, 0, len(text) - LOOKAHEAD * more
        while start < stop:
            if may_be_strict and tried <= start:
                tried = text.find("\n", start + _STRETCH) + 1 or len(text)
                if _is_strict(text[start:tried], separator, width):
                    yield text[start:tried]
                    start, found = tried, True
            elif match := empty.match(text, start):
                start = match.end()
            elif match := regular.match(text, start):
                yield _unpadded(match[0], separator)
                start, found = match.end(), True
            else:
                record = record_at(text, start, separator)
                if is_row(text, record, layout, before):
                    cells = (record.cells + [""] * width)[:width]
                    yield plain_separator(layout).join(map(quoted, cells)) + "\n"
                    found = True
                start = record.end
        text, before = text[start:], before + text.count("\n", 0, start)
    if not found:
        raise DataError("The file has a header, but no rows beneath it.")


def _is_strict(rows: str, separator: str, width: int) -> bool:
    """A sufficient test, several times quicker than the pattern: each line begins with a value, and has the right
    separators and no mark of a comment; and quotes come in pairs that enclose a cell."""
    if re.search(f'\n(?:[\\s{separator}]|"")', "\n" + rows):
        return False
    marks = rows.encode().translate(None, bytes(range(256)).translate(None, f'{separator}\n"#`'.encode()))
    if marks.replace(b'""', b"") != (separator * (width - 1) + "\n").encode() * marks.count(b"\n"):
        return False
    if not (quotes := marks.count(b'"')):
        return True
    cells = separator + rows.replace("\n", separator)
    return 2 * cells.count(f'{separator}"') == 2 * cells.count(f'"{separator}') == quotes


def _patterns(layout: Layout) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The patterns of a stretch of regular rows, and of a stretch of empty ones."""
    separator, width = layout.separator, layout.width
    named = min(width, len(layout.header.cells))
    pad = padding(separator)
    if separator == BLANKS:
        cell = f'(?:[^ \t\n"][^ \t\n]*+|{QUOTED})'
        row = f"{cell}(?:[ \t]++{cell}){{{named - 1}}}{pad}"
    else:
        cell = f'(?:[^{separator}\n"]*+|{pad}{QUOTED}{pad})'
        row = f"{cell}(?:[{separator}]{cell}){{{named - 1}}}" + f'(?:[{separator}]{pad}(?:"")?){{{width - named}}}'
    # In a file with one column, "" is how pandas and the csv module write a missing value.
    nothing = "[ \t\u00a0]*+\n" if width == 1 else f'(?:[ \t\u00a0{separator}]|"")*\n'
    indent = pad if separator == BLANKS else ""
    regular = f"(?:(?!{nothing}|{COMMENT}){indent}{row}\n\n*+){{1,1000}}"
    return re.compile(regular), re.compile(f"(?:{nothing}){{1,1000}}")


def _unpadded(rows: str, separator: str) -> str:
    """The rows with no space outside their quotes, and with tabs for runs of spaces."""
    if separator == BLANKS:
        return "\t".join(re.findall(f"{QUOTED}|[^ \t\n]+|\n", rows)).replace("\t\n", "\n").replace("\n\t", "\n")
    pad = padding(separator)
    if '"' in rows and (' "' in rows or '" ' in rows or (separator != "\t" and "\t" in rows)):
        return re.sub(f"(?<![^{separator}\n]){pad}({QUOTED}){pad}", itemgetter(1), rows)
    return rows


def is_row(text: str, record: Record, layout: Layout, before: int) -> bool:
    """Whether an irregular line holds data rather than nothing or a comment. A faulty row is refused."""
    cells, names = record.cells, layout.header.cells
    line = text[record.start : record.end]
    shaped = len(cells) in (layout.width, len(names)) and not any(cells[len(names) :])
    if not record.filled:
        return False
    if re.match(COMMENT, line):
        if shaped and layout.separator != BLANKS and record._replace(cells=cells[1:]).has_number:
            fix = "Delete it if it is a comment, or put its first cell in quotes if it is a row."
            raise _refusal(text, before, record, "could be a comment or a row", fix)
        return False
    if not shaped and re.match(r"\s*#[^0-9]", line) and not record._replace(cells=cells[1:]).has_number:
        return False
    if _has_open_quote(line, layout.separator):
        fix = 'Close the quote at the end of the cell, and write a quote inside it as "".'
        raise _refusal(text, before, record, "has a quote that does not enclose its cell", fix)
    if not shaped:
        count = f"has {len(cells)} cell{'s' * (len(cells) != 1)} where the header has {len(names)}"
        if len(names) == 1 and layout.separator == ",":
            fix = "If the comma belongs to the number, give the decimal mark: `--decimal ,` or `--decimal .`."
            raise _refusal(text, before, record, count, fix)
        if len(cells) > len(names):
            raise _refusal(
                text, before, record, count, "Put quotes round a cell that holds the separator, or remove a cell."
            )
        raise _refusal(
            text, before, record, count, "Write NA for a missing value, or begin the line with '# ' if it is a note."
        )
    return True


def _has_open_quote(line: str, separator: str) -> bool:
    ends = " \t\n" if separator == BLANKS else f"{separator}\n"
    pad = "" if separator == BLANKS else padding(separator)
    opening = f"(?<![^{ends}]){pad}"
    return re.search(f'{opening}"', re.sub(f"{opening}{QUOTED}{pad}(?=[{ends}])", "", line)) is not None


def _refusal(text: str, before: int, record: Record, problem: str, fix: str) -> DataError:
    """The refusal of a record, in text that has `before` lines of the file above it."""
    number = before + text.count("\n", 0, record.start) + 1
    return DataError(f"Line {number} of the file {problem}: `{excerpt(text[record.start : record.end])}`. {fix}")
