"""Compiled programs: the latest few in memory, and their traces on disk if JAX has a compilation cache.

JAX's cache spares a new process the compiling, but not the seconds of tracing.
"""

import contextlib
import functools
import hashlib
import itertools
import operator
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flax
import jax
import numpy as np
from jax.tree_util import PyTreeDef

from epsam_jax._release import IMPORTED_DIGEST, source_digest
from epsam_jax.compiled import kept
from epsam_jax.errors import InputError
from epsam_jax.files import atomic_path, trim_cache
from epsam_jax.stylizer.rehearsal import compilers, rehearse

_MAX_STORED_BYTES = 2**27
_CHECKSUM_BYTES = 32
_TRACES_PER_CLEARING = 200

_trace_numbers = itertools.count(1)
_settings = operator.itemgetter(*jax.config.values)  # Later imports add settings, which our programs do not read.

_Trace = tuple[jax.export.Exported, PyTreeDef]
"""A program from leaves to leaves, and the structure of its result."""


class _Program:
    def __init__(self, lowered: jax.stages.Lowered, result: PyTreeDef) -> None:
        self._stage: jax.stages.Lowered | jax.stages.Compiled = lowered
        self._result = result
        # Ones, so that a solve counts as converged.
        self._placeholders = [np.broadcast_to(np.ones((), x.dtype), x.shape) for x in lowered.out_info]
        if pool := compilers.get():
            pool.submit(self._compiled)  # If that fails, the first real call fails in the same way.

    def _compiled(self) -> jax.stages.Compiled:
        stage = self._stage
        self._stage = stage = stage.compile() if isinstance(stage, jax.stages.Lowered) else stage
        return stage  # Ours to free, and not lost with JAX's caches.

    def __call__(self, *leaves: Any) -> Any:
        return self._result.unflatten(self._placeholders if compilers.get() else self._compiled()(*leaves))


def program(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `jax.jit`, for a function of this package whose name is its own. It takes and returns any pytrees."""

    def build(structure: PyTreeDef, types: tuple[Any, ...], device: Any, settings: str) -> _Program:
        # A `Stylizer` may have been put on the CPU of a machine that has an accelerator.
        platform = "cpu" if device.platform == "cpu" else jax.export.default_export_platform()
        exported, result = _stored_trace(function, (structure, types, platform), settings)

        def run(*leaves: jax.Array) -> list[jax.Array]:
            return exported.call(*leaves)

        run.__name__ = function.__name__
        sharding = jax.sharding.make_single_device_sharding(device)
        placed = (jax.ShapeDtypeStruct(*pair, sharding=sharding) for pair in types)
        return _Program(jax.jit(run).lower(*placed), result)

    def build_with_the_rest(*signature: Any) -> Callable[..., Any]:
        rehearse()
        return kept((call, signature), lambda: build(*signature))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return function(*arguments)
        types = tuple((leaf.shape, leaf.dtype) for leaf in map(jax.typeof, leaves))
        devices = (leaf.device for leaf in leaves if isinstance(leaf, jax.Array) and leaf.committed)
        device = next(devices, None) or jax.local_devices()[0]
        signature = structure, types, device, repr(_settings(jax.config.values))
        return kept((call, signature), lambda: build_with_the_rest(*signature))(*leaves)

    return call


def _trace(function: Callable[..., Any], structure: PyTreeDef, types: Sequence[Any], platform: str) -> _Trace:
    # JAX remembers the trace of each of its own functions at every shape for good: about 4 MB for one of ours.
    if next(_trace_numbers) % _TRACES_PER_CLEARING == 0:
        jax.clear_caches()
    results = []

    def on_leaves(*leaves: jax.Array) -> list[jax.Array]:
        leaves_out, result = jax.tree.flatten(function(*structure.unflatten(leaves)))
        results.append(result)
        return leaves_out

    export = jax.export.export(jax.jit(on_leaves), platforms=[platform])
    return export(*(jax.ShapeDtypeStruct(*pair) for pair in types)), results[0]


def _stored_trace(function: Callable[..., Any], signature: tuple[Any, ...], settings: str) -> _Trace:
    # JAX also takes a bucket's address, or an empty name for no cache.
    cache = str(jax.config.values["jax_compilation_cache_dir"] or "")
    if not cache or "://" in cache or not jax.config.values["jax_enable_compilation_cache"]:
        return _trace(function, *signature)

    code = function.__module__, function.__name__, IMPORTED_DIGEST, jax.__version__, flax.__version__
    path = Path(cache, "traced", hashlib.sha256(repr((code, signature, settings)).encode()).hexdigest())
    if stored := _read(path):
        return stored
    trace = _trace(function, *signature)
    with contextlib.suppress(InputError, OSError):  # It is only a cache.
        if source_digest() == IMPORTED_DIGEST:  # After an upgrade this process may hold parts of both releases.
            _write(path, trace)
            trim_cache(path.parent.iterdir(), _MAX_STORED_BYTES)
    return _read(path) or trace  # As later processes will get it: a fresh one has another key in JAX's cache.


def _read(path: Path) -> _Trace | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    checksum, body = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
    if hashlib.sha256(body).digest() != checksum:
        return None
    serialized, skeleton = pickle.loads(body)  # As trusted as the machine code that JAX keeps beside it.
    return jax.export.deserialize(serialized), jax.tree.structure(skeleton)


def _write(path: Path, trace: _Trace) -> None:
    exported, result = trace
    body = pickle.dumps((exported.serialize(), result.unflatten(range(result.num_leaves))))
    with atomic_path(path) as scratch:
        scratch.write_bytes(hashlib.sha256(body).digest() + body)
