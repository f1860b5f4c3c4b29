"""A fit as a file: the model and its mergeable statistics, from which it can go on without the rows."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from priorly.algebra.expression import head
from priorly.algebra.operations import TESTS
from priorly.errors import DataError, ModelError, PriorlyError
from priorly.model.graph import Model, data_in
from priorly.output import replacement
from priorly.tables.fed import FedFile
from priorly.tables.summed import storage
from priorly.tables.summed.data import SummedData
from priorly.tables.summed.ledger import Batch
from priorly.tables.symbols import Column, Level
from priorly.wording import listing

FORMAT, VERSION = "priorly fit", 1
MAX_BYTES = 2_000_000_000


class Saved(NamedTuple):
    model: str
    columns: Sequence[str]
    weights: str | None
    decimal: str | None
    files: Sequence[FedFile]
    statistics: Batch
    checksum: str | None = None
    """Of the file that it was read from."""


def refuse_unmergeable(model: Model, data: SummedData) -> None:
    """Once the model has been collapsed on these data, it has asked for all that it needs."""
    if data.reduced:
        raise ModelError(
            "This fit cannot be saved: the model uses mean, sd, center or another reduction of a column, which new "
            "rows would change. Write a number in its place, as in x - 100."
        )
    counts = [
        expr
        for factor in model.factors
        for expr in [*factor.targets * factor.law.discrete, *(c.value for c in factor.requirements if c.domain.integer)]
    ]
    levels = [datum for factor in model.factors for datum in factor.data if isinstance(datum, Level)]
    allowed = {*data_in(counts), *(key for level in levels for key in data.keys_for(level))}
    keys = [
        key for request in data.ledger.asked for key in request.keys if key not in allowed and head(key) not in TESTS
    ]
    if raw := [s.name for key in keys for s in key.symbols if isinstance(s, Column) and s not in allowed]:
        raise ModelError(
            f"This fit cannot be saved: the model has no sufficient statistics, and needs every value of "
            f"{listing(list(dict.fromkeys(raw)))}. Keep the rows, and fit all the files together."
        )


def _checksum(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def write(saved: Saved, path: str | os.PathLike[str], replacing: str | None = None) -> None:
    """The file is either as it was or complete, whatever happens. `replacing` is the checksum that it must have."""
    content = {"format": FORMAT, "version": VERSION, **saved._asdict()}
    del content["checksum"]
    content["statistics"] = [storage.encode(tally) for tally in saved.statistics.tallies]
    text = json.dumps({**content, "sha256": _checksum(content)}, allow_nan=False) + "\n"
    if len(text) > MAX_BYTES:
        raise DataError(f"This fit cannot be saved: its statistics take over {MAX_BYTES:,} bytes. Use fewer groups.")
    target = Path(os.path.realpath(os.path.expanduser(path)))
    try:
        if target.exists() and not (target.is_file() and _is_replaceable(target)):
            raise DataError(f"{path} is there already, and is no saved fit. Choose another name, or remove it first.")
        with replacement(target, text.encode("ascii")):
            if replacing and replacing.encode() not in target.read_bytes():
                raise DataError(
                    f"{path} has changed since this update began, and is left as it is. Run the update again."
                )
    except OSError as error:
        raise DataError(f"The fit cannot be saved to {path}: {error.strerror}.") from None


def _is_replaceable(target: Path) -> bool:
    with target.open("rb") as file:
        start = file.read(200)
    return not start or FORMAT.encode() in start


def read(path: str | os.PathLike[str]) -> Saved:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            if FORMAT.encode() not in (start := file.read(200)):
                raise DataError(f"{path} is no saved fit. Make one with `priorly fit MODEL TABLE --save FILE`.")
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise DataError(f"{path} is larger than a saved fit may be, {MAX_BYTES:,} bytes.")
            text = start + file.read()
    except OSError as error:
        raise DataError(f"The saved fit {path} cannot be read: {error.strerror}.") from None
    try:
        content = json.loads(text)
        if (version := content["version"]) <= VERSION:
            return _unpack(content)
    except (ArithmeticError, LookupError, TypeError, ValueError, RecursionError, PriorlyError):
        raise DataError(f"{path} is damaged, or has been edited. Restore it, or fit the rows again.") from None
    raise DataError(f"{path} has format version {version}, and this priorly reads up to {VERSION}. Upgrade priorly.")


def _unpack(content: dict[str, Any]) -> Saved:
    if (checksum := content.pop("sha256")) != _checksum(content):
        raise ValueError
    columns = list(map(str, content["columns"]))
    files = [FedFile(str(name), int(size), str(digest)) for name, size, digest in content["files"]]
    statistics = Batch(map(storage.decode, content["statistics"]))
    weights, decimal = (content[field] and str(content[field]) for field in ("weights", "decimal"))
    return Saved(str(content["model"]), columns, weights, decimal, files, statistics, checksum)
