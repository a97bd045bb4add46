"""The compiled programs that stay in memory, of which there is one for each shape of a function's arguments.

`jax.jit` keeps them all. On a CPU each holds up to thousands of memory mappings, and XLA aborts the process at Linux's
limit of 65,530: after some twenty sizes of picture.
"""

import collections
import functools
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import jax

MAX_PROGRAMS = 160
MAX_MAPPINGS = 40_000


_programs: collections.OrderedDict[Hashable, Callable[..., Any]] = collections.OrderedDict()
_lock = threading.Lock()


def memory_mappings() -> int:
    """Count those of this process, on Linux."""
    listing = Path("/proc/self/maps")
    return listing.read_bytes().count(b"\n") if listing.exists() else 0


def kept(key: Hashable, build: Callable[[], Callable[..., Any]]) -> Callable[..., Any]:
    """Return the program of this key, and build it if it is not among the latest."""
    with _lock:
        if key in _programs:
            _programs.move_to_end(key)
            return _programs[key]
        room = len(_programs) // 2 if memory_mappings() > MAX_MAPPINGS else MAX_PROGRAMS - 1
        while len(_programs) > room:
            _programs.popitem(last=False)
    program = build()  # Outside the lock, so that several devices compile at once.
    with _lock:
        return _programs.setdefault(key, program)


def jit[Result](*static_argnames: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Like `jax.jit`, but for the latest shapes only."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        def build() -> Callable[..., Any]:
            # JAX frees a program with the function that it was made from, so each gets a copy.
            copy = functools.wraps(function)(lambda *arguments, **options: function(*arguments, **options))
            return jax.jit(copy, static_argnames=static_argnames)

        nested = build()

        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Result:
            leaves, structure = jax.tree.flatten((arguments, options))
            shapes = tuple(getattr(leaf, "shape", ()) for leaf in leaves)
            is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
            return (nested if is_traced else kept((call, structure, shapes), build))(*arguments, **options)

        return call

    return decorate
