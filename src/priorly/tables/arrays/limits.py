"""How large named arrays may be."""

from priorly.errors import DataError, Place

MAX_BYTES = 200_000_000
MAX_CELLS = 20_000_000
"""Of all the arrays of a model together; and of one relation, in all the turns of its loops."""
MAX_NESTING = 20


def too_many_cells(subject: str, place: Place | None = None) -> DataError:
    return DataError(
        f"With {subject}, there are over {MAX_CELLS:,} numbers. Check its indices, or write the model in priorly's own "
        "notation, which takes tables of any length.",
        place,
    )
