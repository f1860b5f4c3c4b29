"""The `priorly` command."""

import errno
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout

from priorly.cli.streams import Outlet

UNWRITTEN = 1
PIPE_CLOSED = 141
"""As a shell reports a program that SIGPIPE ended."""


def run() -> None:
    """The entry point."""
    from priorly.cli.commands import priorly

    # As an exit, these signals let working copies of a table be removed. One that is ignored, as by nohup, stays so.
    for number in (own for own in signal.Signals if own.name in ("SIGTERM", "SIGHUP")):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    with redirect_stdout(output := Outlet(sys.stdout)), redirect_stderr(Outlet(sys.stderr)):
        try:
            priorly(prog_name="priorly")
        except SystemExit:
            if (failure := output.failure) is None:
                raise
            if failure.errno in (errno.EPIPE, errno.EINVAL):  # Windows reports a closed pipe as the second.
                sys.exit(PIPE_CLOSED)
            print(
                f"priorly: The answer cannot be written to standard output: {failure.strerror}. "
                "The work is done, and any files are written.",
                file=sys.stderr,
            )
            sys.exit(UNWRITTEN)
