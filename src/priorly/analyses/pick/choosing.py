"""One pick: the roster is locked, read, drawn from and replaced."""

import os
import random
from collections.abc import Mapping
from typing import NamedTuple

from priorly.analyses.pick.columns import Wanted
from priorly.analyses.pick.roster import Roster
from priorly.errors import DataError
from priorly.output import locked, replacement, resolved

MAX_BYTES = 10_000_000


class Outcome(NamedTuple):
    roster: Roster
    """As it was before the pick."""
    chosen: str | None


def chances(counts: Mapping[str, int]) -> dict[str, float]:
    total = sum(1 / count for count in counts.values())
    return {name: 1 / count / total for name, count in counts.items()}


def choose(counts: Mapping[str, int], seed: int | None) -> str:
    """The counts join the seed, so that a run of picks under one seed does not use the same number each time."""
    generator = random.Random(None if seed is None else f"{seed} {list(counts.values())}")
    return generator.choices(list(counts), list(chances(counts).values()))[0]


def pick_from(path: str | os.PathLike[str], wanted: Wanted, show: bool, seed: int | None) -> Outcome:
    target = resolved(path)
    try:
        if not target.is_file():
            raise DataError(
                f"There is no file {path}. A roster is a file with a name on each line, which keeps the counts."
            )
        if target.stat().st_size > MAX_BYTES:
            raise DataError(f"{path} is larger than a roster may be, {MAX_BYTES:,} bytes.")
        if show:
            return Outcome(Roster(target.read_bytes(), wanted), None)
        with locked(target):
            roster = Roster(content := target.read_bytes(), wanted)
            chosen = choose(roster.counts, seed)
            with replacement(target, roster.raised(chosen)):
                if target.read_bytes() != content:
                    raise DataError(f"{path} was changed during the pick, and is left as it is. Pick again.")
        return Outcome(roster, chosen)
    except OSError as error:
        raise DataError(
            f"{path} cannot be {'read' if show else 'updated'}: {error.strerror}. "
            "Check its permissions and its directory's, and close it in other programs."
        ) from None
