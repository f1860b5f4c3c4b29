"""A model with all the rows that it has been given, and how more are added."""

from __future__ import annotations

import os
from collections import ChainMap
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from priorly.binding.binder import bind
from priorly.binding.roles import Header
from priorly.binding.scope import Scope
from priorly.binding.script import Origin, Script, lone_column, mentioned_names
from priorly.errors import DataError, ModelError
from priorly.inference.intake import batches_of, surveyed, take_in
from priorly.inference.parts import collapse
from priorly.model.graph import Model
from priorly.notation.blackboard import lowered
from priorly.notation.bugs import is_bugs
from priorly.notation.formulas import is_formula
from priorly.notation.parser import parse_model
from priorly.notation.syntax import Statement
from priorly.posterior.posterior import solve
from priorly.tables.data import Data
from priorly.tables.fed import FedFile, OpenFile, Use, refuse_overlaps, refuse_repeats
from priorly.tables.labels import Levels, refuse_respelt
from priorly.tables.reading import Reading
from priorly.tables.table import KeptTable, Table
from priorly.wording import listing

if TYPE_CHECKING:
    from priorly.tables.summed.ledger import Batch

_MOST_BATCHES = 8
"""Beyond these, batches in memory are replaced by their statistics."""


def open_for(
    texts: Sequence[str], data: object, reading: Reading, family: str | None = None
) -> tuple[Table | None, list[Script]]:
    """The columns that some models name, and each model beside them, made plain."""
    parsed = [parse_model(text, blackboard=True) for text in texts]
    lone = {lone_column(statements) for statements in parsed} if data is not None else set()
    wanted = {name for statements in parsed for name in mentioned_names(statements)}
    table = reading.open(data, wanted, lone.pop() if len(lone) == 1 else None)
    columns = table.names if table else ()
    formulas = [any(is_formula(own, Header(columns).has) for own in statements) for statements in parsed]
    if family is not None and not any(formulas):
        raise ModelError(
            "A family is for a formula, such as y ~ x. This model names its distributions, so leave it out."
        )
    kept, scripts = KeptTable(table) if table and any(formulas) else table, []
    for statements, has_formula in zip(parsed, formulas, strict=True):
        plain: Sequence[Statement] = statements
        origin = None
        if has_formula:
            from priorly.binding.formulas import expand

            plain, origin = expand(statements, family, table, partial(surveyed, kept, reading), reading.weights)
        scripts.append(Script(lowered(plain, Header(columns).has), columns, origin))
    return kept, scripts


class Study:
    def __init__(self, script: Script, data: Data, reading: Reading, files: Sequence[FedFile]) -> None:
        self.text, self.script, self.data, self.reading, self.files = script.text, script, data, reading, files
        self._updated = False
        self._includes: ChainMap[str, None] = ChainMap()
        """The checksums of the files that this study, or one that it has gone on from, was read from or written to."""
        self.other_files: dict[str, list[FedFile]] = {}
        """Of each table that was given beside the main one. One that came from Python has none."""

    @classmethod
    def several(
        cls, texts: Sequence[str], data: object, reading: Reading, family: str | None = None
    ) -> list[Study | BugsStudy]:
        """Models of the same data."""
        own = [text for text in texts if not is_bugs(text)]
        if family is not None and not own:
            raise ModelError("A family is for a formula, such as y ~ x. A BUGS model names its distributions.")
        table, scripts = open_for(own, data, reading, family) if own else (None, [])
        studies = (cls._of(script, table, reading) for script in scripts)
        return [next(studies) if text in own else BugsStudy(text, data, reading) for text in texts]

    @property
    def has_data(self) -> bool:
        return bool(self.data.names)

    def bound(self) -> tuple[Model, Scope]:
        return bind(self.script, self.data)

    @classmethod
    def _of(cls, script: Script, table: Table | None, reading: Reading, again: bool | None = None) -> Study:
        """`again` is None outside an update."""
        data = take_in(script, table, reading)
        _refuse_split_labels(table, script, data)
        files = _files(table, script, data.weights, data)
        if not again:
            refuse_overlaps(files, again is not None)
        study = cls(script, data, reading, files)
        for title, other in table.others().items() if table else ():
            study.other_files[title] = list(map(FedFile.by_bytes, other.files()))
        return study

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Study:
        from priorly.saved.files import read
        from priorly.tables.summed.data import SummedData
        from priorly.tables.summed.ledger import Ledger

        saved, checksum = read(path)
        columns, weights, case = saved.columns, saved.weights, saved.case
        data = SummedData(columns, Ledger([saved.statistics]), weights, case) if columns else Data(None, case=case)
        script = Script(parse_model(saved.model), columns, Origin(levels=saved.levels))
        study = cls(script, data, Reading(saved.decimal, None, weights, case), saved.files)
        study._updated, study._includes[checksum] = saved.updated, None
        return study

    def write(self, path: str | os.PathLike[str], force: bool) -> None:
        from priorly.saved.files import Saved, write

        data, decimal = self.data, self.reading.decimal
        columns = self.script.columns and [*self.script.columns, *_overridden(self.script, data.names)]
        saved = Saved(
            self.text,
            columns,
            data.weights,
            decimal,
            data.case,
            self.files,
            self._updated,
            self._sums(),
            self.script.origin.levels,
        )
        self._includes[write(saved, path, self._includes, force)] = None

    def _sums(self) -> Batch:
        """Solve and explain the model once more, and keep what that asks of the rows."""
        from priorly.display.explanation import explain
        from priorly.display.fit import row_records
        from priorly.saved.files import refuse_unmergeable
        from priorly.tables.summed.data import SummedData
        from priorly.tables.summed.ledger import Ledger

        ledger = Ledger(batches_of(self.script, self.data))
        if ledger.batches:
            model, _ = bind(self.script, data := SummedData(self.data.names, ledger, self.data.weights, self.data.case))
            collapse(model)
            refuse_unmergeable(model, data)
            explain(posterior := solve(model), False)
            row_records(posterior)
        return ledger.summary()

    def updated(self, rows: object, reading: Reading, again: bool) -> Study:
        """The decimal mark, the weights and the choice about case hold until others are given."""
        if rows is None:
            raise DataError("An update needs a table of new rows.")
        if self.data.case and reading.case not in (None, self.data.case):
            raise DataError(
                f"The fit's rows were taken with --case {self.data.case}, which cannot change. Leave the option out, "
                "or fit all the rows afresh."
            )
        reading = reading._replace(decimal=reading.decimal or self.reading.decimal, case=reading.case or self.data.case)
        study = self._with_more(rows, reading, again) if self.data.names else self._with_first(rows, reading, again)
        study._updated, study._includes = True, self._includes.new_child()
        return study

    def _with_first(self, rows: object, reading: Reading, again: bool) -> Study:
        """Where there was no table. Observations that were typed become the first rows."""
        from priorly.binding.typed_rows import typed_observations, untyped

        statements, typed = parse_model(self.text), typed_observations(self.script)
        lone = lone_column(statements) or (typed[0] if len(typed) == 1 else None)
        table = reading.open(rows, mentioned_names(statements), lone)
        assert table is not None
        text, columns = untyped(self.text, Header(table.names)) if typed else (self.text, {})
        statements = parse_model(text)
        if not columns:
            # A model with no data had no rows for its subscripts to stand for.
            plain = statements if typed else lowered(statements, Header(table.names).has)
            return Study._of(Script(plain, table.names), table, reading, again)
        own = Reading(case=reading.case)
        first = Study._of(Script(statements, list(columns), self.script.origin), own.open(columns, ()), own)
        return first._adding(table, reading, again)

    def _with_more(self, rows: object, reading: Reading, again: bool) -> Study:
        reading = reading._replace(weights=self.data.weights if reading.weights is None else reading.weights)
        columns = self.script.columns
        table = reading.open(rows, columns, columns[0] if len(columns) == 1 else None)
        assert table is not None
        return self._adding(table, reading, again)

    def _adding(self, table: Table, reading: Reading, again: bool) -> Study:
        from priorly.binding.typed_rows import typed_observations
        from priorly.tables.table import RenamedTable

        typed = {*typed_observations(self.script), *self.script.constants}
        for name in sorted(typed.intersection(table.names).difference(self.data.names)):
            raise DataError(
                f"The new rows have a column {name}, but this fit has {name} typed into its model beside a table. "
                "Leave the column out, or fit afresh with all its values in the table."
            )
        columns, header, own = self.script.columns, Header(table.names), {}
        for name in [*columns, *([reading.weights] if reading.weights else [])]:
            if (found := header.find(name)) is None:
                advice = "" if name in columns else ' If each new row occurs once, give --weights "".'
                raise DataError(f"The new rows have no column {name}.{header.offer(name)}{advice}")
            own[name] = found
        earlier = batches_of(self.script, self.data)
        if len(earlier) > _MOST_BATCHES or any(batch.may_change for batch in earlier):
            with suppress(ModelError):  # Without sufficient statistics, the rows have to stay.
                earlier = [self._sums()]
        script = Script(
            parse_model(self.text),
            [*own, *_overridden(self.script, [*self.data.names, *table.names])],
            self.script.origin,
        )
        data = take_in(script, RenamedTable(table, own), reading, earlier)
        _refuse_respelt(script, data)
        _refuse_split_labels(table, script, data)
        files = _files(table, script, data.weights)
        if not again:
            refuse_repeats(files, self.files)
            refuse_overlaps(files, True)
        return Study(script, data, reading, [*self.files, *files])


class BugsStudy:
    """A BUGS model with its arrays, which have no rows to add to."""

    def __init__(self, text: str, data: object, reading: Reading) -> None:
        from priorly.notation.bugs.parser import parse_bugs
        from priorly.tables.arrays import read_arrays

        self.text, self.reading, self.has_data, self._program = text, reading, data is not None, parse_bugs(text)
        self._arrays = read_arrays(data, self._program.names, reading, self._program.indexed)
        self.files, self.other_files = self._arrays.files, dict[str, list[FedFile]]()

    def bound(self) -> tuple[Model, Scope]:
        from priorly.binding.bugs.binder import bind_bugs

        return bind_bugs(self._program, self._arrays)

    def write(self, path: str | os.PathLike[str], force: bool) -> NoReturn:
        raise ModelError("A BUGS model cannot be saved, since its arrays have no rows to add to. Use --draws.")

    def updated(self, rows: object, reading: Reading, again: bool) -> NoReturn:
        raise ModelError("A BUGS model cannot be updated, since its arrays have no rows to add to. Fit it afresh.")


def _overridden(script: Script, columns: Sequence[str]) -> list[str]:
    """The columns that go unread because the model gives their names a value."""
    constants = Header(script.constants)
    return [name for name in dict.fromkeys(columns) if constants.has(name) and name not in script.columns]


def _refuse_respelt(script: Script, data: Data) -> None:
    """The labels of the last batch, against those before it."""
    from priorly.tables.summed.data import SummedData
    from priorly.tables.summed.requests import Label, Request

    if not isinstance(data, SummedData):
        return
    *earlier, last = data.ledger.batches
    for name in dict.fromkeys(script.labels):
        request = Request(frozenset(), (Label(name),))
        if levels := script.origin.levels.get(name):
            for label in (own for own in last.answer(request).levels[name] if Levels(levels, data.case).find(own) < 0):
                raise DataError(
                    f"In the new rows, `{name}` has the label {label}, but the formula was fitted with only "
                    f"{listing(levels)}. Spell it as one of those, or fit all the rows afresh."
                )
        try:
            known = list(dict.fromkeys(level for batch in earlier for level in batch.answer(request).levels[name]))
        except DataError:
            continue  # They were not saved, because the model itself names them.
        refuse_respelt(name, known, last.answer(request).levels[name], "the new rows", data.case)


def _refuse_split_labels(table: Table | None, script: Script, data: Data) -> None:
    """The labels of each file, against those before it. Files are read apart only if all their labels leave a doubt."""
    if not table or len(files := table.files()) < 2:
        return
    data.fetch(script.numbers, script.labels)
    for name in dict.fromkeys(script.labels):
        levels, known = Levels.of(data.labels((name,)).levels), dict[str, None]()
        for file in files if levels.may_be_split else ():
            if len(known) < len(levels) and (own := Header(file.table.names).find(name)):
                new = file.table.read([], [own]).labels[own].levels
                refuse_respelt(name, list(known), new, file.path, data.case)
                known |= dict.fromkeys(new)


def _files(table: Table | None, script: Script, weights: str | None, data: Data | None = None) -> list[OpenFile]:
    if not (files := table.files() if table and script.columns else []):
        return []
    observed = [*filter(script.header.has, script.observed_names)]
    extra = [weights] if weights else []
    use = Use(*(list(dict.fromkeys(names)) for names in ([*script.numbers, *extra], script.labels, observed + extra)))
    return [OpenFile(file, use, data if data and data.table and len(files) == 1 else None) for file in files]
