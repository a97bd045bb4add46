"""Process-wide settings that speed the commands up. The library itself never touches them."""

import ctypes
import platform
from pathlib import Path

import jax
import platformdirs

from epsam_jax.stylizer import programs

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Have glibc reuse large buffers: faulting in fresh pages for each costs as much as the convolutions on them.

    Not for tiled pictures, whose mix of buffer sizes then doubles the peak memory.
    """
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(setting, value)


def cache_compiled_programs() -> None:
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("epsam_jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # JAX also takes a bucket's address, or an empty name for no cache.
    cache = Path(jax.config.values["jax_compilation_cache_dir"])
    programs.folder = cache / "traced" if cache.is_absolute() else None
