"""The `priorly` command."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from types import ModuleType


def run() -> None:
    """The entry point. A run is mostly imports, so it does without the cycle collector's scans and the teardown."""
    gc.set_threshold(500_000)
    # Idle BLAS threads otherwise spin for a tenth of a second, on the cores that the imports need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    from priorly.cli.commands import priorly

    try:
        priorly(prog_name="priorly")
    except SystemExit as ending:
        sys.stdout.flush()
        sys.stderr.flush()
        atexit._run_exitfuncs()  # They remove the working copies of large files.
        os._exit(ending.code if isinstance(ending.code, int) else 0)


def put_off(name: str) -> None:
    """Import this part of NumPy only if something in it is used.

    SciPy copies every name in NumPy's namespace, which loads the Fortran wrapper and the test tools. That takes longer
    than a small fit.
    """
    stand_in = ModuleType(f"numpy.{name}")
    vars(stand_in)["__getattr__"] = lambda attribute: getattr(import_module(f"numpy.{name}"), attribute)
    vars(import_module("numpy")).setdefault(name, stand_in)
