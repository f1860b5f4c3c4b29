"""Work shared among the cores. NumPy and JAX let other threads run while they compute."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

A = TypeVar("A")
B = TypeVar("B")


@lru_cache(maxsize=1)
def _controller(modules: int) -> ThreadpoolController:
    """Finding the loaded libraries takes a millisecond, so it is done again only when more modules are imported."""
    return ThreadpoolController()


@contextmanager
def sharing_the_cores() -> Iterator[None]:
    """For work that uses `in_threads`, or many thin products: BLAS's threads would spin, waiting for a free core."""
    with _controller(len(sys.modules)).limit(limits=1, user_api="blas"):
        yield


def in_threads(function: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """The results in order, which must not depend on the number of cores."""
    if len(items) <= 1:
        return list(map(function, items))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(min(cores or 1, len(items)))
    try:
        with sharing_the_cores():
            return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
