"""Standard output and error, which may be closed, full, or in an encoding that lacks signs."""

import errno
import io
import os
from contextlib import suppress
from typing import TextIO

from priorly.display.plain import plain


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
