"""Which names are observed and which unknown, with a refusal wherever a slip could pass for a different model."""

from collections import Counter
from collections.abc import Iterable, Sequence

from priorly.binding.outline import Declaration, Outline
from priorly.errors import ModelError, Place
from priorly.wording import listing, nearest


class Header:
    """The columns of the table. A name finds its column exactly, else ignoring case and outer spaces."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._exact = set(names)
        self._loose: dict[str, list[str]] = {}
        for name in names:
            self._loose.setdefault(name.strip().casefold(), []).append(name)

    def has(self, name: str) -> bool:
        return name.strip().casefold() in self._loose

    def find(self, name: str, place: Place | None = None) -> str | None:
        if name in self._exact:
            return name
        matches = self._loose.get(name.strip().casefold(), [])
        if len(matches) > 1:
            raise ModelError(f"{name} could be any of the columns {listing(matches)}. Spell one exactly.", place)
        return matches[0] if matches else None

    def offer(self, name: str, others: Iterable[str] = ()) -> str:
        columns = f" The table's columns are {listing(self.names)}." if self.names else ""
        return nearest(name, [*self.names, *others]) + columns


class Roles:
    def __init__(self, outline: Outline, header: Header) -> None:
        self._outline, self._header = outline, header
        self.uncertain: set[str] = set()
        """Unknowns, and definitions that hold one."""
        self.columns: dict[str, str] = {}
        """The table's column for each observed name that has one."""
        self.observed: list[Declaration] = []
        for block, declaration in ((own, member) for own in outline.blocks for member in own):
            is_series = outline.looks_back(block) and any(own.random for own in block)
            holds_unknown = is_series or any(not self.uncertain.isdisjoint(own.needs) for own in block)
            if declaration.random and self._is_observed(declaration, holds_unknown):
                self.observed.append(declaration)
            elif declaration.random or holds_unknown:
                self.uncertain |= {*declaration.names, *(name.partition("[")[0] for name in declaration.names)}
        self._refuse_leftovers()
        self._refuse_lone_labels()

    def _is_observed(self, declaration: Declaration, holds_unknown: bool) -> bool:
        found = [self._has_values(name, declaration, holds_unknown) for name in declaration.names]
        if any(found) and not all(found):
            name = declaration.names[found.index(False)]
            raise ModelError(
                f"{name} has no values, but its neighbours do.{self._header.offer(name)}", declaration.place
            )
        return all(found)

    def _has_values(self, name: str, declaration: Declaration, holds_unknown: bool) -> bool:
        outline, place = self._outline, declaration.target.place
        if (
            name in self.uncertain
            and "[" not in name
            and (name in outline.defined or not outline.overrides(declaration))
        ):
            raise ModelError(f"{name} is defined from unknowns, so it cannot also have a distribution.", place)
        if name in outline.defined or name in outline.summaries:
            if name in self._header.names or (name in outline.defined and name in outline.summaries):
                raise ModelError(f"{name} has two sources of values. Remove those typed in, or rename them.", place)
            column = None
        else:
            column = self._header.find(name, place)
            if column is None or (column != name and (column in outline.used or outline.declares(column))):
                return False
            is_lagged = all(name in own.lags for own in outline.declarations if name in own.needs)
            if name in outline.used and ((column != name and not is_lagged) or not holds_unknown or declaration.groups):
                raise ModelError(
                    f"{name} looks like an unknown, but the table has a column {column}. Rename the unknown; "
                    f"or, if the column is meant, {'spell it exactly' if column != name else 'remove this statement'}.",
                    place,
                )
            self.columns[name] = column
        if declaration.groups:
            raise ModelError(f"{name} has values, so it needs no index: write {name} ~ for all its rows.", place)
        return True

    def _refuse_lone_labels(self) -> None:
        """A misspelt column in theta[school] would read as a label, and pool all the groups."""
        parts = [d for d in self._outline.declarations if d.target.kind == "index" and d.names and not d.groups]
        counts = Counter(name.partition("[")[0] for d in self._outline.declarations for name in d.names)
        for base, *index in (d.target.children for d in parts) if self.observed else ():
            for label in index:
                if counts[base.word] == 1 and label.kind == "name" and not self._outline.is_grouping(label):
                    raise ModelError(
                        f"There is no column {label.word} to give {base.word} its groups."
                        f"{self._header.offer(label.word, self._outline.defined)} A single label needs quotes, and "
                        "the index of a data frame is no column until reset_index() makes it one.",
                        label.place,
                    )

    def _refuse_leftovers(self) -> None:
        outline, header = self._outline, self._header
        random = {name for d in outline.declarations if d.random for name in d.names}
        unused = [
            d
            for d in outline.declarations
            if d not in self.observed and outline.used.isdisjoint([*d.names, d.names[0].partition("[")[0]])
        ]
        typed = [
            d.title for d in unused if not d.random and d.title not in {*self.uncertain, *random, *outline.running}
        ]
        typed += [name for name in outline.summaries if name not in random]
        for declaration in unused:
            name, place = declaration.title, declaration.target.place
            if declaration.random and declaration.target.kind == "index" and header.has(base := name.partition("[")[0]):
                raise ModelError(
                    f"{base} is a column, and columns take no index: each statement holds in every row. Write {base} "
                    "alone, and theta[row] for an unknown that each row has to itself.",
                    place,
                )
            if declaration.random and (header.names or self.observed or typed):
                raise ModelError(
                    f"{name} is neither observed nor used by another statement.{header.offer(name, typed)}"
                    f"{'' if header.names or typed else ' Give it values, or remove it.'}",
                    place,
                )
        for name in typed:
            given = [d.target for d in unused if d.title == name] or list(outline.summaries[name].values())
            raise ModelError(
                f"{name} is given a value that nothing uses.{nearest(name, [*random, *outline.used])} "
                "Give it a distribution, use it or remove it.",
                given[0].place,
            )
