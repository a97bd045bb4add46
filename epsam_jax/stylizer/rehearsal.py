"""Compile a picture's programs side by side: XLA compiles each on one core, and a first picture needs over a dozen.

A rehearsal goes through the work only to meet its programs. They are sent to be compiled, and give placeholders.
"""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import ContextVar

_THREADS = 4  # Tracing cannot keep more of them busy.

_script: ContextVar[Callable[[], object] | None] = ContextVar("script", default=None)
compilers: ContextVar[Executor | None] = ContextVar("compilers", default=None)
"""Set during a rehearsal."""


@contextlib.contextmanager
def rehearsing_if_needed(script: Callable[[], object]) -> Iterator[None]:
    """Rehearse `script` when the block first lacks a program. The script must keep none of its results."""
    token = _script.set(script)
    try:
        yield
    finally:
        _script.reset(token)


def rehearse() -> None:
    if not (script := _script.get()):
        return
    _script.set(None)
    pool = ThreadPoolExecutor(_THREADS)
    token = compilers.set(pool)
    try:
        script()
        pool.shutdown()
    finally:
        compilers.reset(token)
        pool.shutdown(cancel_futures=True)
