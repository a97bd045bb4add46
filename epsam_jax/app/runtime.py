"""Process-wide settings of the commands. The library itself never touches them."""

import contextlib
import ctypes
import platform
import re
import signal
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import platformdirs

from epsam_jax.files import trim_cache

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_MAX_CACHE_BYTES = 2**30
_UNREADABLE_ENTRY = r"Error reading persistent compilation cache entry for '([^']+)'"


def keep_freed_memory(keep: bool = True) -> None:
    """Have glibc reuse large buffers: faulting in fresh pages for each costs as much as the convolutions on them.

    Not for tiled pictures, whose mix of buffer sizes then doubles the peak memory.
    """
    if platform.libc_ver()[0] == "glibc":
        mappings, threshold = (0, -1) if keep else (2**16, 2**17)  # Never give memory back, or do as glibc does.
        for setting, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, mappings), (_M_TRIM_THRESHOLD, threshold)):
            ctypes.CDLL(None).mallopt(setting, value)


@contextlib.contextmanager
def compilation_cache() -> Iterator[None]:
    """Keep compiled programs on disk, replace damaged ones, and trim the folder afterwards if it is our own."""
    own_folder = platformdirs.user_cache_dir("epsam_jax")
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", own_folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    folder, show = Path(jax.config.values["jax_compilation_cache_dir"]), warnings.showwarning

    def heal(message: Warning | str, *details: Any, **more: Any) -> None:
        """JAX never writes over an entry, and says which program is damaged only in a warning before it compiles."""
        if not (damaged := re.match(_UNREADABLE_ENTRY, str(message))):
            return show(message, *details, **more)
        trim_cache(folder.glob(f"{damaged[1]}-*-cache"), 0)

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("always", _UNREADABLE_ENTRY)
            warnings.showwarning = heal
            yield
    finally:
        # JAX's own size limit fails for good on an entry that was written without it.
        if folder == Path(own_folder):
            trim_cache(folder.glob("*-cache"), _MAX_CACHE_BYTES)


class Stopped(KeyboardInterrupt):
    """A signal asked the command to stop. Its argument is the signal's number."""


@contextlib.contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    """Have SIGTERM and a closed terminal unwind the command as Ctrl-C does, so that it removes its scratch files."""
    named = (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP"))  # Windows has no SIGHUP.
    numbers = [number for number in named if number and signal.getsignal(number) == signal.SIG_DFL]  # Mind `nohup`.

    def handle_with(handler: Any) -> None:
        for number in numbers:
            signal.signal(number, handler)

    def stop(number: int, _: object) -> None:
        handle_with(signal.SIG_IGN)  # A closing terminal sends two, and the second would cut the cleaning short.
        raise Stopped(number)

    handle_with(stop)
    try:
        yield
    finally:
        handle_with(signal.SIG_DFL)
