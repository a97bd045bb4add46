"""Traced programs on disk. JAX's own cache spares a new process the compiling, but not the seconds of tracing."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax
import jax

from epsam_jax.errors import InputError
from epsam_jax.files import atomic_path
from epsam_jax.model.passages import Draw, Passages
from epsam_jax.model.transfer import Plan, Style
from epsam_jax.nn.moments import Moments
from epsam_jax.transport import Transport

folder: Path | None = None
"""Where to keep them. The commands set it; the library by itself writes nothing."""

for _result in (Draw, Moments, Passages, Plan, Style, Transport):
    jax.export.register_namedtuple_serialization(_result, serialized_name=f"epsam_jax.{_result.__name__}")


@functools.cache
def _source_digest() -> str:
    files = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def program(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `jax.jit`, for a function of this package whose name is its own."""

    @functools.cache
    def load(folder: Path, structure: Any, types: tuple[jax.ShapeDtypeStruct, ...]) -> Callable[..., Any]:
        setting = _source_digest(), jax.__version__, flax.__version__, jax.default_backend(), jax.config.values
        key = repr((function.__module__, function.__name__, structure, types, setting))
        path = folder / hashlib.sha256(key.encode()).hexdigest()
        with contextlib.suppress(Exception):  # Missing, or cut short by a crash: it is only a cache.
            return jax.jit(jax.export.deserialize(bytearray(path.read_bytes())).call)
        exported = jax.export.export(jax.jit(lambda *leaves: function(*structure.unflatten(leaves))))(*types)
        with contextlib.suppress(InputError), atomic_path(path) as scratch:
            scratch.write_bytes(exported.serialize())
        return jax.jit(exported.call)

    jitted = jax.jit(function)

    def call(*arguments: Any) -> Any:
        if folder is None:
            return jitted(*arguments)
        leaves, structure = jax.tree.flatten(arguments)
        return load(folder, structure, tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in leaves))(*leaves)

    return call
