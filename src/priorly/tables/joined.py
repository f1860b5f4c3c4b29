"""A table with others beside it: pairs of neighbours, or columns that belong to its groups."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from priorly.errors import DataError
from priorly.numerics.arrays import Integers
from priorly.tables.labels import Labels, Levels
from priorly.tables.neighbours import looked_up
from priorly.tables.table import Categories, Columns, Join, Table, TableFile
from priorly.wording import listing


class JoinedTable(Table):
    """Each row has the columns of the one row of another table that agrees with it in all that they share."""

    def __init__(self, table: Table, others: Mapping[str, Table], wanted: Collection[str], case: str | None) -> None:
        """One that is `wanted` by its name is used whole, and is not joined."""
        self._table, self._others, self._case, self.names = table, others, case, list(table.names)
        self._wanted, self._own = wanted, {name.strip().casefold(): name for name in table.names}
        self._added: dict[str, tuple[str, str]] = {}
        self._matches: dict[str, Integers] = {}
        loose = {name.strip().casefold() for name in wanted}
        for title, other in others.items():
            columns = [own for own in other.names if own.strip().casefold() not in self._own] * (title not in wanted)
            for column in columns:
                if column in self._added and column.strip().casefold() in loose:
                    raise DataError(f"Both {self._added[column][0]} and {title} have a column {column}. Rename one.")
                self._added |= dict.fromkeys([column, f"{title}.{column}"], (title, column))
        self.names += self._added

    def others(self) -> Mapping[str, Table]:
        return self._others

    def joins(self) -> Mapping[str, Join]:
        return {name: Join(title, column, self._shared(title)) for name, (title, column) in self._added.items()}

    def _shared(self, title: str) -> dict[str, str]:
        return {
            own: self._own[key] for own in self._others[title].names if (key := own.strip().casefold()) in self._own
        }

    def files(self) -> Sequence[TableFile]:
        """Those of the main table, each with the others beside it."""
        beside = self._others, self._wanted, self._case
        return [file._replace(table=JoinedTable(file.table, *beside)) for file in self._table.files()]

    def sample(self, name: str) -> Sequence[str]:
        title, column = self._added.get(name, ("", name))
        return self._others.get(title, self._table).sample(column)

    def categories(self, name: str) -> Categories | None:
        title, column = self._added.get(name, ("", name))
        return self._others.get(title, self._table).categories(column)

    def read(self, numbers: Sequence[str], labels: Sequence[str]) -> Columns:
        own = [[name for name in names if name not in self._added] for names in (numbers, labels)]
        found = self._table.read(*own) if any(own) else Columns({}, {})
        for name in set(numbers) & self._added.keys():
            title, column = self._added[name]
            found.numbers[name] = looked_up(self._others[title].read([column], []).numbers[column], self._match(title))
        for name in set(labels) & self._added.keys():
            title, column = self._added[name]
            codes, levels = self._others[title].read([], [column]).labels[column]
            used, codes = np.unique(np.append(np.append(codes, -1)[self._match(title)], -1), return_inverse=True)
            found.labels[name] = Labels(codes[:-1] - 1, Levels([levels[at] for at in used[1:].tolist()]))
        return found

    def _match(self, title: str) -> Integers:
        """For each row, its row in the other table; or -1 if it has an empty label."""
        if title in self._matches:
            return self._matches[title]
        other, shared = self._others[title], self._shared(title)
        if not shared:
            raise DataError(
                f"The table {title} shares no column with the main one, so its rows cannot be matched. It has "
                f"{listing(other.names)}. Give its column of labels the name that it has in the main table."
            )
        theirs, ours = other.read([], list(shared)).labels, self._table.read([], list(shared.values())).labels
        columns = []
        for name, own in shared.items():
            (codes, levels), (own_codes, own_levels) = theirs[name].under(self._case), ours[own]
            places = np.array([*map(Levels.of(levels).find, own_levels), -1])
            columns.append(np.concatenate([codes, places[own_codes]]))
        keys, count = np.unique(table := np.array(columns), axis=1, return_inverse=True)[1], len(codes)
        listed, empty = np.flatnonzero((table[:, :count] >= 0).all(axis=0)), (table[:, count:] == -1).any(axis=0)
        rows = np.full(keys.max(initial=0) + 1, -1)
        rows[keys[listed]] = listed

        def told(labels: Mapping[str, Labels], at: int) -> str:
            return " and ".join(f"{name} {levels[codes[at]]}" for name, (codes, levels) in labels.items())

        if (twice := listed[rows[keys[listed]] != listed]).size:
            raise DataError(f"The table {title} has two rows for {told(theirs, twice[0])}. Keep one for each.")
        if (absent := np.flatnonzero((rows[keys[count:]] < 0) & ~empty)).size:
            raise DataError(
                f"The table {title} has no row for {told(ours, absent[0])}. Rows are matched by the columns that the "
                f"tables share, {listing(list(shared))}. Add that row, spell it alike, or rename a column."
            )
        return self._matches.setdefault(title, rows[keys[count:]])
