"""Plots and reports on disk."""

import os
from pathlib import Path

from priorly.errors import DataError


def write_file(what: str, path: str | os.PathLike[str], content: bytes) -> None:
    try:
        Path(os.path.expanduser(path)).write_bytes(content)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise DataError(f"The {what} cannot be written to {path}: {cause}. Choose another place.") from None
