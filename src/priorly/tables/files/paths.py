"""The local files that some paths and patterns name."""

import glob
import os
import stat
from collections.abc import Iterable

from priorly.errors import DataError
from priorly.tables.labels import natural

STANDARD_INPUT = "-"


def find_files(patterns: Iterable[str]) -> list[str]:
    """Each file once, in natural order, so that it does not matter whether the shell or priorly expands a pattern."""
    found: dict[object, str] = {}
    for path in sorted(
        (path for pattern in patterns for path in _expand(pattern)), key=lambda path: (natural(path), path)
    ):
        if (identity := _identity(path)) in found:
            again = "" if found[identity] == path else f", once as {found[identity]}"
            raise DataError(f"{path} is named twice{again}, which would count its rows twice. Name it once.")
        found[identity] = path
    return list(found.values())


def _expand(pattern: str) -> list[str]:
    if pattern == STANDARD_INPUT or os.path.exists(pattern):
        return [pattern]
    if "\n" in pattern or "\0" in pattern:
        raise DataError("A table given as text is taken for a path. Save it to a file, or pass a dict of columns.")
    if "://" in pattern:
        raise DataError(f"{pattern} is an address, and only local files are read. Download it first.")
    path = os.path.expanduser(pattern)
    if glob.escape(path) == path:
        return [path]
    if matches := list(filter(os.path.isfile, glob.glob(path, recursive=True))):
        return matches
    raise DataError(f"There is no file that matches {pattern}. Check the pattern and the directory.")


def _identity(path: str) -> object:
    """What is the same for every name of a file, which must be a regular one or a pipe."""
    if path == STANDARD_INPUT:
        return path
    try:
        status = os.stat(path)
    except FileNotFoundError:
        raise DataError(f"There is no file {path}. Check the name and the directory.") from None
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    if stat.S_ISDIR(status.st_mode):
        raise DataError(f"{path} is a directory. Name a file in it, or a pattern such as {os.path.join(path, '*.csv')}")
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode)):
        raise DataError(f"{path} is a device. Name a file, or - for standard input.")
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
