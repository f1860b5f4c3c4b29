"""Observations that were typed into a model, taken out of its text so that a table can bring more of them."""

from collections.abc import Sequence
from typing import NamedTuple

from priorly.binding.binder import bind
from priorly.binding.roles import Header
from priorly.binding.script import Script
from priorly.errors import DataError, Place
from priorly.model.graph import data_in
from priorly.notation.editing import edited
from priorly.notation.parser import parse_model
from priorly.notation.syntax import Statement
from priorly.tables.data import Data
from priorly.tables.symbols import Column


class Untyped(NamedTuple):
    text: str
    columns: dict[str, list[object]]
    """What has been taken out, as a table."""


def typed_observations(script: Script) -> list[str]:
    return [name for name in script.observed_names if name in script.constants or name in script.outline.summaries]


def untyped(text: str, new: Header) -> Untyped:
    """Without the values of the names that the new rows have, and of the lists that are paired with those."""
    statements = parse_model(text)
    script, data = Script(statements, ()), Data(None, case="keep")
    model, scope = bind(script, data)
    values = {d.title: d for d in script.outline.declarations if not d.random and d.title not in script.roles.uncertain}
    observed, listed = typed_observations(script), [name for name, d in values.items() if d.value.kind == "list"]
    # A single number gives way only to a column that is spelt just like it: S is seldom meant for s.
    moved = [n for n in script.constants if n in new.names or (new.has(n) and n in (*observed, *listed))]
    summarised = [name for name in script.outline.summaries if new.has(name)]
    growing, by_row = set(summarised), set[str]()
    for factor in (factor for factor in model.factors if factor.observed):
        paired = [name for datum in data_in([*factor.targets, *factor.law.expressions]) for name in datum.columns]
        if not set(moved).isdisjoint([*paired, factor.name]):
            moved += [name for name in paired if name in values and name not in moved]
            growing.add(factor.name)
        by_row.update(paired)
    if any(name.endswith("[1]") for name in data.typed):
        for name in sorted(set(moved).intersection(observed, listed) - by_row):
            raise DataError(
                f"The list {name} is typed into the model as a vector, and a row holds one number of each name. Fit "
                f"afresh with a name for each part, as in [{name}1, {name}2] ~ ...; {name}1 = 2; {name}2 = 3, and give "
                "the new rows those columns."
            )
    columns: dict[str, list[object]] = {}
    for name in moved:
        node = values[name].value
        if node.kind == "text" or (node.kind == "list" and any(item.kind == "text" for item in node.children)):
            columns[name] = [item.word if item.kind == "text" else None for item in node.children or [node]]
        else:
            columns[name] = (
                data.numbers(name).tolist() if isinstance(scope.scalar(node), Column) else [scope.constant(node)]
            )
    size = max((len(column) for name, column in columns.items() if name in observed), default=0)
    columns = columns if size else {}
    for name, column in columns.items():
        if values[name].value.kind != "list" and name not in observed:
            columns[name] = column * size
    gone = [s for s in statements if not s.random and any(t.kind == "name" and t.word in columns for t in s.targets)]
    if any(target.source not in columns for statement in gone for target in statement.targets):
        raise DataError("The new rows have only some of the names that one statement gives a value. Define them apart.")
    # A number of copies, as in Poisson(r)^2, counts the old observations alone.
    counted = [d for d in script.roles.observed if d.title in growing and d.law is not d.value]
    edits = [(statement.place, "") for statement in gone] + [(d.value.place, d.law.place.quote) for d in counted]
    for statement in statements:
        edits += _apart(statement, summarised)
    return Untyped(edited(text, set(edits)), columns)


def _apart(statement: Statement, summarised: Sequence[str]) -> list[tuple[Place, str]]:
    """Summaries are no rows, so they keep a statement of their own, under another name."""
    nodes = [node for part in (*statement.targets, statement.value) for node in part.names() if node.word in summarised]
    edits, (text, start, end) = [(node.place, f"`earlier {node.word}`") for node in nodes], statement.place
    if edits and statement.random:
        return [(Place(text, start, start), f"{edited(text[:end], edits)[start:]}\n")]
    return edits
