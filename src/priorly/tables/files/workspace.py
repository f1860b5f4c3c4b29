"""Temporary files, and a DuckDB connection that is bounded in memory and loads no extension."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import NDArray

from priorly.errors import DataError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MEMORY_LIMIT = "640MB"
MAX_THREADS = 8
"""As many as can work within the limit on memory."""


class Workspace:
    """Everything is made when it is first needed, and goes on `close`, with the last reference, or at exit."""

    def __init__(self, spills: bool = False) -> None:
        """Only queries of a whole table need room to spill, so the others make no folder."""
        self._spills = spills
        self._stack = ExitStack()
        self._serial = count()
        self.close = weakref.finalize(self, self._stack.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _directory(self) -> str:
        with _writing():
            directory = os.path.abspath(tempfile.mkdtemp(prefix="priorly-"))
        self._stack.callback(shutil.rmtree, directory, ignore_errors=True)
        return directory

    def new_path(self) -> str:
        return os.path.join(self._directory, str(next(self._serial)))

    def save(self, blocks: Iterable[bytes]) -> str:
        """The path of a new file that holds these bytes."""
        with _writing(), open(path := self.new_path(), "wb") as file:
            file.writelines(blocks)
        return path

    @cached_property
    def database(self) -> "DuckDBPyConnection":
        import duckdb

        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": self.new_path() if self._spills else "",
        }
        database = self._stack.enter_context(duckdb.connect(config=config))
        self._stack.callback(database.interrupt)  # after Ctrl-C its threads go on, and closing would wait for them
        return database.execute(
            "SET enable_progress_bar = false; SET max_expression_depth = 100000;"
            f"SET threads = least(current_setting('threads'), {MAX_THREADS})"
        )

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        with refusing():
            return self.database.execute(sql).fetchall()

    def arrays(self, columns: Sequence[str], source: str) -> list[NDArray[Any]]:
        """Each is masked where it is null."""
        selected = ", ".join(f"{column} AS v{at}" for at, column in enumerate(columns))
        with refusing():
            return list(self.database.execute(f"SELECT {selected} FROM {source}").fetchnumpy().values())


@contextmanager
def refusing() -> Iterator[None]:
    """Turn DuckDB's failures into refusals, and its report of an interrupt back into one."""
    import duckdb

    try:
        yield
    except (duckdb.Error, RuntimeError) as error:
        if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        cause = str(error).partition("\n")[0].rstrip(".")
        raise DataError(f"The file cannot be read: {cause}. Check that it is whole, and TMPDIR has room.") from None


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(
            f"A working copy of the table cannot be made: {error}. Set TMPDIR to a directory with room."
        ) from None
