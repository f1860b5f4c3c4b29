"""A fit as a file: the model and its mergeable statistics, from which it can go on without the rows."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from priorly.algebra.expression import head
from priorly.algebra.operations import TESTS
from priorly.errors import DataError, ModelError, PriorlyError
from priorly.model.graph import Model, data_in
from priorly.notation.parser import parse_model
from priorly.notation.syntax import Node
from priorly.output import locked, replacement, resolved
from priorly.saved.version_1 import from_version_1
from priorly.tables.fed import FedFile
from priorly.tables.fingerprints import Fingerprint
from priorly.tables.summed import storage
from priorly.tables.summed.data import SummedData
from priorly.tables.summed.ledger import Batch
from priorly.tables.symbols import Column, Level
from priorly.wording import listing

FORMAT, VERSION = "priorly fit", 2
MAX_BYTES = 2_000_000_000


class Saved(NamedTuple):
    model: str
    columns: Sequence[str]
    weights: str | None
    decimal: str | None
    case: str | None
    files: Sequence[FedFile]
    updated: bool
    """Whether rows have been added since the first fit, so that no one command would make it again."""
    statistics: Batch
    levels: Mapping[str, Sequence[str]]
    """Those that a formula knows, by column."""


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


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """No one else writes this fit until the block ends."""
    try:
        with locked(path):
            yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"The fit cannot be saved to {path}: {error.strerror}.") from None


def write(saved: Saved, path: str | os.PathLike[str], includes: Container[str], force: bool) -> str:
    """Its checksum. `includes` has those of the saved fits that this one has gone on from, and so may replace."""
    content = {"format": FORMAT, "version": VERSION, **saved._asdict()}
    content["files"] = [[file.name, file.size, file.sha256, file.fingerprint] for file in saved.files]
    content["statistics"] = [storage.encode(statistics) for statistics in saved.statistics.stored]
    text = json.dumps({**content, "sha256": (checksum := _checksum(content))}, allow_nan=False) + "\n"
    if len(text) > MAX_BYTES:
        raise DataError(f"This fit cannot be saved: its statistics take over {MAX_BYTES:,} bytes. Use fewer groups.")
    with writing(path):
        if (target := resolved(path)).exists() and not (target.is_file() and target.stat().st_size == 0):
            if not (target.is_file() and _is_saved_fit(target)):
                raise DataError(f"{path} is there already, and is no saved fit. Choose another name, or remove it.")
            if not force and (loss := _loss(path, saved, lambda old: old == checksum or old in includes)):
                raise DataError(
                    f"{path} {loss}, and is left as it is. Choose another name, or give --force (force=True in Python)."
                )
        with replacement(target, text.encode("ascii")):
            return checksum


def _loss(path: str | os.PathLike[str], new: Saved, is_included: Callable[[str], bool]) -> str | None:
    """What a replacement would destroy."""
    try:
        old, checksum = read(path)
    except DataError:
        return "holds a fit that cannot be read"
    if is_included(checksum):
        return None
    if _statements(old.model) != _statements(new.model):
        return "holds a fit of another model"
    return "holds a fit that has been updated, perhaps with rows that this one lacks" if old.updated else None


def _statements(model: str) -> set[object]:
    """Whatever their order, spacing and comments."""

    def shape(node: Node) -> object:
        return node.kind, node.words, *map(shape, node.children)

    return {(s.random, *map(shape, (*s.targets, s.value))) for s in parse_model(model)}


def _is_saved_fit(path: Path) -> bool:
    with path.open("rb") as file:
        return FORMAT.encode() in file.read(200)


def read(path: str | os.PathLike[str]) -> tuple[Saved, str]:
    """The fit, and the file's checksum."""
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
            if (checksum := content.pop("sha256")) != _checksum(content):
                raise ValueError
            return _unpack(from_version_1(content) if version == 1 else content), checksum
    except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError, RecursionError, PriorlyError):
        raise DataError(f"{path} is damaged, or has been edited. Restore it, or fit the rows again.") from None
    raise DataError(f"{path} has format version {version}, and this priorly reads up to {VERSION}. Upgrade priorly.")


def _unpack(content: Mapping[str, Any]) -> Saved:
    weights, decimal, case = (content[field] and str(content[field]) for field in ("weights", "decimal", "case"))
    files = [
        FedFile(str(name), int(size), str(digest), Fingerprint.read(rows) if rows else None)
        for name, size, digest, rows in content["files"]
    ]
    statistics = Batch(storage.decode(record, case) for record in content["statistics"])
    labels = {(name, *own) for record in statistics.stored for name, own in record.levels.items()}
    if len(labels) > len({name for name, *_ in labels}):
        raise ValueError("Every set of statistics has the same labels for a column.")
    columns = list(map(str, content["columns"]))
    levels = {name: list(map(str, own)) for name, own in content.get("levels", {}).items()}
    return Saved(
        str(content["model"]), columns, weights, decimal, case, files, bool(content["updated"]), statistics, levels
    )
