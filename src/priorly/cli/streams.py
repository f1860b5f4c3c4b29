"""Standard output and error, which may be closed, full, or in an encoding that lacks signs.

On a terminal, work that takes over a second has one line of progress.
"""

import errno
import io
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from priorly import progress
from priorly.display.plain import plain
from priorly.errors import printable

PATIENCE = 1.0
_PAUSE = 0.2


class Outlet(io.TextIOBase):
    """It takes any text, and keeps the first `failure` to write it instead of raising."""

    encoding = "utf-8"

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        self.failure: OSError | None = None

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() takes text, not {type(text).__name__}")
        if self._stream is None:
            self.failure = self.failure or (OSError(errno.EBADF, os.strerror(errno.EBADF)) if text else None)
            return len(text)
        try:
            self._stream.write(plain(text, self._stream.encoding))
            self._stream.flush()
        except OSError as error:
            with suppress(OSError):
                self._stream.close()  # Python would otherwise try the rest again as it exits.
            self._stream, self.failure = None, error
        return len(text)

    def isatty(self) -> bool:
        return self._stream is not None and self._stream.isatty()

    def fileno(self) -> int:
        return super().fileno() if self._stream is None else self._stream.fileno()


def line(seconds: float) -> str:
    current = progress.stages[-1:]
    title = printable(current[0].title) if current else "working"
    share = f" {current[0].done:.0%}" if current and current[0].done is not None else ""
    return f"priorly: {seconds:.0f} s{share}, {title}"


@contextmanager
def showing_progress() -> Iterator[None]:
    stream, finished, start = sys.stderr, threading.Event(), time.monotonic()
    if not stream.isatty():
        yield
        return

    def show() -> None:
        width = 0
        while not finished.wait(_PAUSE if width else PATIENCE):
            text = line(time.monotonic() - start)[: (os.get_terminal_size(stream.fileno()).columns or 80) - 1]
            print(f"\r{text:{width}}", end="", file=stream, flush=True)
            width = len(text)
        if width:
            print(f"\r{'':{width}}\r", end="", file=stream, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
