"""The `priorly` command."""

import errno
import sys
from contextlib import redirect_stderr, redirect_stdout

from priorly.cli.streams import Outlet

UNWRITTEN = 1
PIPE_CLOSED = 141
"""As a shell reports a program that SIGPIPE ended."""


def run() -> None:
    """The entry point."""
    from priorly.cli.commands import priorly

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
