"""Spreadsheets in each format, from the rows of each sheet by its title."""

import datetime
import io
import struct
import zipfile

import openpyxl


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def ods(repeats=1, **sheets):
    """OpenDocument, with every row and every cell repeated so many times."""

    def cell(value):
        kind, held = {
            str: ("string", ""),
            bool: ("boolean", f'office:boolean-value="{value}"'.lower()),
            datetime.date: ("date", f'office:date-value="{value}"'),
        }.get(type(value), ("float", f'office:value="{value}"'))
        filled = f'office:value-type="{kind}" {held}><text:p>{value}</text:p>' if value is not None else ">"
        return f'<table:table-cell table:number-columns-repeated="{repeats}" {filled}</table:table-cell>'

    def row(cells):
        return f'<table:table-row table:number-rows-repeated="{repeats}">{"".join(map(cell, cells))}</table:table-row>'

    tables = [f'<table:table table:name="{t}">{"".join(map(row, rows))}</table:table>' for t, rows in sheets.items()]
    spaces = [
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    ]
    body = f"<office:body><office:spreadsheet>{''.join(tables)}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:document-content {' '.join(spaces)}>{body}</office:document-content>")
    return file.getvalue()


def xls(**sheets):
    """Excel 97: BIFF8 records, of which there may be 4,096 bytes."""

    def record(code, form, *fields, text=""):
        body = struct.pack(f"<{form}", *fields) + text.encode("utf-16-le")
        return struct.pack("<HH", code, len(body)) + body

    def stream(kind, records):
        return record(0x809, "HH12x", 0x600, kind) + b"".join(records) + record(0xA, "")

    def cell(i, j, value):
        if isinstance(value, str):
            return record(0x204, "HHHHB", i, j, 0, len(value), 1, text=value)
        if isinstance(value, bool):
            return record(0x205, "HHHBB", i, j, 0, value, 0)
        dated = isinstance(value, datetime.date)
        return record(0x203, "HHHd", i, j, dated, (value - datetime.date(1899, 12, 30)).days if dated else value)

    bodies = [
        stream(0x10, (cell(i, j, v) for i, row in enumerate(rows) for j, v in enumerate(row) if v is not None))
        for rows in sheets.values()
    ]

    def index(start):
        general_and_date = [record(0xE0, "HH16x", 0, number_format) for number_format in (0, 14)]
        places = [start + sum(map(len, bodies[:at])) for at in range(len(bodies))]
        titles = [record(0x85, "IHBB", at, 0, len(t), 1, text=t) for at, t in zip(places, sheets, strict=True)]
        return stream(0x5, general_and_date + titles)

    return _compound_file(index(len(index(0))) + b"".join(bodies))


def _compound_file(workbook):
    """A header, then sectors of 512 bytes: one that links them, one for the directory, and eight for the stream."""

    def entry(name, kind, child, start, size):
        return struct.pack(
            "<64sHBBiii36xiQ", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, -1, -1, child, start, size
        )

    header = struct.pack(
        "<8s16x5H10x2i4xi5i", bytes.fromhex("d0cf11e0a1b11ae1"), 62, 3, 0xFFFE, 9, 6, 1, 1, 4096, -2, 0, -2, 0, 0
    )
    links = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    return (
        header.ljust(512, b"\xff")
        + links.ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + workbook.ljust(4096, b"\0")
    )
