"""Valid tables, chains, rosters and saved fits, damaged at random."""

import datetime
import gzip
import hashlib
import io
import json
import random
import re
import tempfile
import zipfile
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from tables.workbooks import ods, xls, xlsx

import priorly
from priorly.tables.files import part

MODEL = "m[g] ~ Normal(0, 10); x ~ Normal(m[g], 1)"
ROWS = [("ab"[at % 2], at * at % 13 / 4, datetime.date(2024, 1, 1 + at)) for at in range(12)]
NAMES = ("g", "x", "day")
SAVED = Path(__file__).parents[1] / "analyses" / "saved"

_TOKEN = re.compile(r"[\w.]+|.", re.DOTALL)
_WORDS = [
    *",;\t| \"'#[]{}:=\\-\r\n\0\x1e\x1f\x0b\x85\u2028\ufeff\u00a0é😀²",
    *["", "", "", "\n\n", "# ", '""', "```\n", "sep=;\n", "Total", "mean", "g", "x", "X", "name", "count", "chain"],
    *["0", "-1", "1,5", "1.200", "1e308", "-1e308", "1e-320", "1e999", "9" * 20, "9" * 5000, "NA", "nan", "inf"],
    *["null", "true", "[]", "{}", '"\\ud800"', '"\\u0000"', "2024-02-30", "0001-01-01T00:00+01:00", '{"ImportId":'],
]
_NUMBERS = ["0", "-1", "2", "255", "65536", "1048577", "4294967295", "9" * 20, "1e308", "0.5"]


class Case(NamedTuple):
    kind: str
    path: Path
    damage: str
    large: bool
    """Whether a table is scanned, as a large one is."""

    def __str__(self):
        return f"{self.kind}{', scanned' * self.large}: {self.damage}"

    def __call__(self):
        with patch.multiple(part, LARGE_BYTES=0, LARGE_ROWS=0) if self.large else patch.dict({}):
            shown = str(KINDS[self.kind].use(self.path).summary())
        assert "nan" not in shown.split() or b"nan" in self.path.read_bytes(), shown
        return self.kind


def _lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def _texts():
    plain = _lines([NAMES, *ROWS])
    quoted = _lines([[f'"{cell}"' for cell in row] for row in [NAMES, *ROWS]], "\t")
    return [plain, quoted, "Visits\n\n# by day\n" + plain.replace(",", ";").replace(".", ","), plain.replace(",", "  ")]


def _json():
    records = [json.dumps(dict(zip(NAMES, row, strict=True)), default=str) for row in ROWS]
    return ["\n".join(records), "[" + ",\n".join(records) + "]"]


def _sheets():
    return [book(notes=[["About"]], data=[NAMES, *ROWS]) for book in (xlsx, xls, ods)]


def _parquet():
    import pyarrow as pa
    import pyarrow.parquet as pq

    table, files = pa.table(dict(zip(NAMES, zip(*ROWS, strict=True), strict=True))), []
    for kind, compression in [("float64", "none"), ("float32", "snappy"), ("string", "none")]:
        pq.write_table(table.set_column(1, "x", table["x"].cast(kind)), file := io.BytesIO(), compression=compression)
        files.append(file.getvalue())
    return files


def _statistical():
    import pandas as pd
    import pyreadstat

    frame, files = pd.DataFrame([(1 + (g == "a"), *rest) for g, *rest in ROWS], columns=NAMES), []
    labels = {"variable_value_labels": {"g": {1: "Low", 2: "High"}}}
    forms = [("sav", labels), ("sav", {"compress": True}), ("dta", labels), ("dta", {"version": 10}), ("por", {})]
    with tempfile.TemporaryDirectory() as folder:
        for form, options in [*forms, ("xport", {})]:
            getattr(pyreadstat, f"write_{form}")(frame, path := Path(folder, "file"), **options)
            files.append(path.read_bytes())
    return files


def _saved():
    names = [
        "version-1/exposures",
        "version-1/regression",
        "version-2/two-labels",
        "version-2/censored",
        "version-2-fed",
    ]
    return [(SAVED / f"{name}.json").read_text() for name in names]


def _chains():
    draws = [(at // 20 + 1, at % 20 + 1, at * at % 17 / 3, at**3 % 11) for at in range(40)]
    stan = "# stan_version_major = 2\n# method = sample\n# save_warmup = 1\n# num_warmup = 4\n# thin = 1\n"
    return [_lines([("chain", "draw", "a", "b"), *draws]), stan + _lines([("lp__", "a"), *(row[2:] for row in draws)])]


def _coda():
    """An index and its chain, which `_of_coda` parts."""
    return ["a 1 20\nb[1] 21 40\nCHAIN\n" + _lines([(at % 20 + 1, at * at % 17 / 3) for at in range(40)], "  ")]


def _of_coda(path):
    paths = [path.with_name(name) for name in ("CODAindex.txt", "CODAchain1.txt")]
    for own, content in zip(paths, path.read_bytes().partition(b"CHAIN\n")[::2], strict=True):
        own.write_bytes(content)
    return priorly.mcse(paths[0])


def _rosters():
    return ["Ann\nBo Li\nZoë\n", 'name,count\nAnn,1\n"Li, Bo",3\nZoë,\n', "Spring\r\n\r\nid;Name\r\n1;Ann\r\n2;Bo\r\n"]


def _picked(path):
    """One count is raised, and no other changes."""
    before, pick = priorly.pick(path, show=True).counts, priorly.pick(path, seed=0)
    assert priorly.pick(path, show=True).counts == before | {pick.chosen: before[pick.chosen] + 1}
    return pick


def _updated(path):
    rows = [(*row, at % 2 + 1, at, "ab"[at % 2], at % 2, at + 0.5) for at, row in enumerate(ROWS)]
    (more := path.with_name("more.csv")).write_text(_lines([(*NAMES, "t", "k", "arm", "won", "y"), *rows]))
    return priorly.update(path, more)


class Kind(NamedTuple):
    files: object
    """Gives some valid ones, as text or as bytes."""
    use: object = lambda path: priorly.fit(MODEL, path)


KINDS = {
    "delimited": Kind(cache(_texts)),
    "JSON": Kind(cache(_json)),
    "sheet": Kind(cache(_sheets)),
    "Parquet": Kind(cache(_parquet)),
    "statistical": Kind(cache(_statistical)),
    "saved fit": Kind(cache(_saved), _updated),
    "chains": Kind(cache(_chains), priorly.mcse),
    "CODA": Kind(cache(_coda), _of_coda),
    "roster": Kind(cache(_rosters), _picked),
}


def _damaged_text(rng, text, notes, words=_WORDS):
    tokens = _TOKEN.findall(text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, length, way = rng.randrange(len(tokens)), rng.choice([1, 1, 2, 5]), rng.random()
        numbers = [at for at, token in enumerate(tokens) if token[:1].isdigit()]
        if way < 0.25 and numbers:
            at, length, new = rng.choice(numbers), 1, rng.choice(_NUMBERS)
        elif way < 0.9:
            length, new = rng.choice([0, length]), rng.choice(words)
        else:
            new = "".join(tokens[at : at + length])[:20] * rng.choice([2, 100, 20_000])
        notes.append(f"{''.join(tokens[max(at - 4, 0) : at + length])[-30:]!r} ends in {new[:20]!r} ({len(new)})")
        tokens[at : at + length] = [new]
    return "".join(tokens)


def _damaged_bytes(rng, content, notes):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4])):
        filled = [at for at, byte in enumerate(content) if byte not in b"\0\xff "] or [0]
        at, way = rng.choice(filled) + rng.choice([0, 0, 1, 3]), rng.random()
        new = rng.choice([b"\0", b"\xff", b"\x7f", b"\xff" * 4, rng.randbytes(1), rng.randbytes(1), rng.randbytes(8)])
        content[at : at + len(new) if way < 0.9 else at + 1 if way < 0.95 else None] = new
        notes.append(f"{new.hex()} at {at}")
    return bytes(content)


def _damaged_archive(rng, content, notes):
    """The XML of one member, in an archive that is whole."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        chosen = rng.choice([name for name in old.namelist() if re.search("sheet2|content|Strings|book.xml$", name)])
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(
                name,
                _damaged_text(rng, text, notes, [*_NUMBERS, "XFD1048576", "e", "d", ""]) if name == chosen else text,
            )
    return file.getvalue()


def _damaged_fit(rng, text, notes):
    """One value, under a new checksum, as a faulty program that writes the documented format would leave it."""
    content = json.loads(text)
    del content["sha256"]
    owner, path = content, [rng.choice(["statistics"] * 9 + ["files"] * 3 + [*content])]
    while isinstance(inner := owner[path[-1]], list | dict) and inner and rng.random() < 0.9:
        owner, path = inner, [*path, rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))]
    owner[path[-1]] = new = rng.choice([*map(json.loads, _NUMBERS), None, [], {}, "", "x", "nan", "inf", [1], "log"])
    notes.append(f"{path} is {new!r}")
    return json.dumps(content | {"sha256": hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()})


def random_file(seed, folder):
    rng, kind, notes = random.Random(seed), list(KINDS)[seed % len(KINDS)], []
    content = rng.choice(KINDS[kind].files())
    if kind == "saved fit" and rng.random() < 0.8:
        content = _damaged_fit(rng, content, notes).encode()
    elif isinstance(content, str):
        content = _damaged_text(rng, content, notes).encode(rng.choice(["utf-8"] * 6 + ["utf-16", "cp1252"]), "replace")
        content = gzip.compress(content, mtime=0) if rng.random() < 0.05 else content
        content = _damaged_bytes(rng, content, notes) if rng.random() < 0.1 else content
    elif content.startswith(b"PK") and rng.random() < 0.7:
        content = _damaged_archive(rng, content, notes)
    else:
        content = _damaged_bytes(rng, content, notes)
    (path := folder / "file").write_bytes(content)
    return Case(kind, path, "; ".join(notes), KINDS[kind].use is Kind._field_defaults["use"] and rng.random() < 0.15)
