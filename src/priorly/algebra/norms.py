"""The length of a vector after a dense linear map, as one atom."""

from dataclasses import dataclass

from priorly.algebra.operations import Operation


@dataclass(frozen=True, slots=True, eq=False)
class Norm(Operation):
    """|W u|, of some arguments and then the entries of u. `root` takes the arguments to W's lower triangle, by rows."""

    root: Operation | None = None
    count: int = 0
    """Of the entries."""
