"""The `priorly` command."""

import io
import sys


def run() -> None:
    """The entry point."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    from priorly.cli.commands import priorly

    priorly(prog_name="priorly")
