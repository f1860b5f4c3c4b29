"""Programs that hold no data, and the cache from which they are loaded when a model is fitted again."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental.compilation_cache.compilation_cache import reset_cache
from jax.extend import core
from platformdirs import user_cache_path

from priorly.numerics.arrays import Value

MAX_CACHE_BYTES = 100_000_000
"""Some hundreds of models. The one that was used longest ago makes room."""
_SIMPLIFIED = (0.0, 0.5, 1.0, 2.0, np.inf)
"""Of either sign, the numbers that stay in a program. The compiler has quicker forms for them, as for x^0.5."""
_SETTINGS = threading.Lock()


def lift_data(function: Callable[..., Value], *example: Any) -> tuple[Callable[..., Value], list[Value]]:
    """The function with every array and number that it closes over as a first argument, and that argument."""
    closed = jax.make_jaxpr(function)(*example)
    constants = dict(zip(closed.jaxpr.constvars, closed.consts, strict=True))
    arguments: dict[object, tuple[core.Var, Value]] = {}

    def lifted(atom: Any) -> Any:
        """Equal values are one argument, so that the compiler still sees what is computed twice."""
        known = atom.val if isinstance(atom, core.Literal) else constants.get(atom)
        if known is None:
            return atom
        value = np.asarray(known, atom.aval.dtype)
        if isinstance(atom, core.Literal) and value.ndim == 0 and (value.dtype != float or abs(value) in _SIMPLIFIED):
            return atom
        return arguments.setdefault((atom.aval, value.tobytes()), (core.Var(atom.aval), value))[0]

    equations = [own.replace(invars=list(map(lifted, own.invars))) for own in closed.jaxpr.eqns]
    program = closed.jaxpr.replace(constvars=[variable for variable, _ in arguments.values()], eqns=equations)

    def run(given: list[Value], *others: Any) -> Value:
        return jax.core.eval_jaxpr(program, given, *jax.tree.leaves(others))[0]

    return run, jax.device_put([value for _, value in arguments.values()])


def _private_directory() -> str | None:
    """What it holds is run as code, so nobody else may be able to write there."""
    try:
        path = user_cache_path("priorly", appauthor=False)
        path.mkdir(0o700, parents=True, exist_ok=True)
        status = path.stat()
    except (OSError, RuntimeError):  # The second if there is no home directory.
        return None
    return str(path) if os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o077) else None


@contextmanager
def caching() -> Iterator[None]:
    """JAX's persistent cache, for this block alone. A program that has its own, or has turned it off, is obeyed."""
    with _SETTINGS, warnings.catch_warnings():
        before = dict(jax.config.values)
        wanted = before["jax_enable_compilation_cache"] and not before["jax_compilation_cache_dir"]
        if not wanted or not (directory := _private_directory()):
            yield
            return
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
        settings = {
            "jax_compilation_cache_dir": directory,
            "jax_compilation_cache_max_size": MAX_CACHE_BYTES,
            "jax_persistent_cache_min_compile_time_secs": 0.0,
        }
        try:
            _configure(settings)
            yield
        finally:
            _configure({name: before[name] for name in settings})


def _configure(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    reset_cache()
