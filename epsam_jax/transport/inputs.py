"""Bring vectors, weights and eps of any type and scale into the range that the solver works in."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike


def as_float(x: ArrayLike) -> Array:
    """Return `x` in float32, or in float64 if it already is."""
    x = jnp.asarray(x)
    return x if x.dtype == jnp.float64 else x.astype(jnp.float32)


def as_eps(eps: ArrayLike) -> Array:
    """Check eps if its value is known, and give it one type so that no value recompiles."""
    if not isinstance(eps, jax.core.Tracer) and not 0 < float(eps) < float("inf"):  # type: ignore[arg-type]
        raise ValueError(f"eps must be a positive number, got {eps}")
    return jnp.asarray(eps, jnp.result_type(float))


def rescaled(x: Any) -> Any:
    """Scale the last axis so that its largest entry is near 1. The factor is a power of two, which rounds nothing."""
    xp = x.__array_namespace__()
    largest = xp.max(xp.abs(jax.lax.stop_gradient(x) if xp is jnp else x), -1, keepdims=True, initial=0)
    # Cut off the mantissa's bits: `frexp` and `ldexp` would be a third of the solver's time to compile.
    info = xp.finfo(x.dtype)
    power = (largest.view(f"int{info.bits}") & -(1 << info.nmant)).view(x.dtype)
    return x * xp.where(largest > 0, 0.5 / xp.clip(power, info.tiny, 0.5 / info.tiny), 1)


def as_vectors(vectors: Any) -> Any:
    """Rescale NumPy's doubles while they still are doubles: `jit` would round the extreme ones to 0 or infinity."""
    is_double = isinstance(vectors, np.ndarray) and vectors.dtype == np.float64
    return rescaled(vectors) if is_double and vectors.ndim == 2 else vectors


def as_weights(weights: Any, name: str) -> Any:
    """Check and rescale weights if their values are known."""
    if weights is None or any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(weights)):
        return weights
    known = np.atleast_1d(np.asarray(weights, np.float64))
    if (bad := known[~np.isfinite(known) | (known < 0)]).size:
        raise ValueError(f"{name} must be finite and not negative, got {bad[0]:g}")
    return weights if isinstance(weights, jax.Array) else rescaled(known)


def shares(weights: ArrayLike | None, count: int, dtype: jnp.dtype, name: str) -> Array:
    """Scale weights to a sum of 1. A negative one turns them into NaN, so that no solve converges."""
    if weights is None:
        return jnp.full(count, 1 / count, dtype)
    weights = as_float(weights)
    if weights.shape != (count,):
        raise ValueError(f"{name} must have shape ({count},), got {weights.shape}")
    masses = rescaled(jnp.where(weights < 0, jnp.nan, weights)).astype(dtype)
    masses = jnp.where(jnp.sum(masses) == 0, 1, masses)
    return masses / jnp.sum(masses)


def finite_where_unused(rows: Array, weights: Array) -> Array:
    """Put 0 for NaN and infinity in the rows of weight 0, from where a product with 0 would spread them."""
    is_unused = jnp.expand_dims(weights == 0, range(1, rows.ndim))
    return jnp.where(is_unused & ~jnp.isfinite(rows), 0, rows)
