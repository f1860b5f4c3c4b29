"""Cases of the fuzz, run in a child process under caps on memory and on processor time.

A case is any callable without arguments that pickles, such as a `functools.partial` of a module's function, and its
`str` describes it. To return is to answer, and to raise a `PriorlyError` is to refuse. Any other exception, a failed
assertion included, and any warning is a crash.
"""

import faulthandler
import math
import multiprocessing
import resource
import signal
import time
import traceback
import warnings
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import NamedTuple

import priorly

MEMORY = 2 * 2**30
SECONDS = 60


class Outcome(NamedTuple):
    kind: str
    """Answered, refused, crashed, over memory, or killed: by the cap on time, or a fault in compiled code."""
    seconds: float
    detail: str = ""
    """What the case returned, the refusal or the traceback."""


def _cap(limit, value):
    resource.setrlimit(limit, (value, resource.getrlimit(limit)[1]))


def _prepare():
    _cap(resource.RLIMIT_DATA, MEMORY)
    _cap(resource.RLIMIT_CORE, 0)
    faulthandler.register(signal.SIGXCPU, all_threads=False, chain=True)
    warnings.simplefilter("error")


def _attempt(case, seconds):
    start = time.process_time()
    _cap(resource.RLIMIT_CPU, math.ceil(start + seconds))
    try:
        kind, detail = "answered", str(case())
    except priorly.PriorlyError as refusal:
        kind, detail = "refused", str(refusal)
    except Exception as error:
        kind, detail = "over memory" if isinstance(error, MemoryError) else "crashed", traceback.format_exc()
    return Outcome(kind, time.process_time() - start, detail)


def outcomes(cases, seconds=SECONDS):
    """Each case with its outcome. A child that is killed shows where it was on standard error, and is replaced."""
    cases = iter(cases)
    while True:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare) as child:
            try:
                for case in cases:
                    yield case, child.submit(_attempt, case, seconds).result()
                return
            except BrokenProcessPool:
                yield case, Outcome("killed", seconds)
