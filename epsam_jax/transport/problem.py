"""The transport problem, and the one way to walk its n x m matrices: whole, or in blocks of rows."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, PyTree

from epsam_jax.transport.inputs import as_float, finite_where_unused, rescaled, shares

MEMORY_BUDGET = 2**31
"""Default bytes for n x m arrays: 16,384 x 16,384 vectors are the most that stay whole."""

_BLOCK_BYTES = 2**23  # A block of this size stays in the processor's cache.
_BLOCKS_PER_BUDGET = 128  # An accelerator's budget is larger, and it needs larger blocks to be kept busy.
_NORM_FLOOR = 1e-6

# A GPU rounds float32 products to ten bits by default, and 1 / eps multiplies that error.
EXACT = jax.lax.Precision.HIGHEST


def unit(vectors: Array) -> Array:
    """Scale the last axis to length 1. A vector shorter than 1e-6 becomes zero and has a zero gradient."""
    squared = jnp.sum(vectors**2, axis=-1, keepdims=True)
    is_zero = squared < _NORM_FLOOR**2
    return vectors * jnp.where(is_zero, 0, jax.lax.rsqrt(jnp.where(is_zero, 1, squared)))


def block_rows(n: int, m: int, memory_budget: int) -> int:
    """Return how many rows to handle at once: all `n` if two n x m arrays fit the budget."""
    bytes_per_row = 2 * 4 * m
    if n * bytes_per_row <= memory_budget:
        return n
    return max(1, min(memory_budget, max(2 * _BLOCK_BYTES, memory_budget // _BLOCKS_PER_BUDGET)) // bytes_per_row)


def fold_rows(function: Callable[..., tuple[PyTree, PyTree]], block: int, *arrays: Array) -> tuple[Any, Any]:
    """Call `function` on blocks of rows of `arrays`. Concatenate its first result and sum its second."""
    n = len(arrays[0])
    if block >= n:
        return function(*arrays)

    @jax.checkpoint  # Otherwise the backward pass would keep every block.
    def on_block(start: Array) -> tuple[PyTree, PyTree]:
        return function(*(jax.lax.dynamic_slice_in_dim(array, start, block) for array in arrays))

    head = n % block or block

    def add_block(index: Array, results: tuple[PyTree, PyTree]) -> tuple[PyTree, PyTree]:
        start = head + index * block
        rows, total = on_block(start)
        rows = jax.tree.map(lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, start, 0), results[0], rows)
        return rows, jax.tree.map(jnp.add, results[1], total)

    rows, total = function(*(array[:head] for array in arrays))
    rows = jax.tree.map(lambda part: jnp.pad(part, [(0, n - head)] + [(0, 0)] * (part.ndim - 1)), rows)
    return jax.lax.fori_loop(0, (n - head) // block, add_block, (rows, total))


@struct.dataclass
class Problem:
    """Entropic transport on the cost 1 - cos(content, style).

    `rows` is the whole cosine matrix when that fits the budget, and otherwise the content vectors, from
    which it is rebuilt block by block.
    """

    rows: Float[Array, "n _"]
    unit_style: Float[Array, "m d"]
    content_weights: Float[Array, " n"]
    style_weights: Float[Array, " m"]
    eps: Float[Array, ""]
    block: int = struct.field(pytree_node=False)

    @classmethod
    def pose(
        cls,
        content: ArrayLike,
        style: ArrayLike,
        eps: ArrayLike,
        content_weights: ArrayLike | None,
        style_weights: ArrayLike | None,
        memory_budget: int,
    ) -> "Problem":
        content, style = as_float(content), as_float(style)
        if (
            content.ndim != 2
            or style.ndim != 2
            or content.shape[1] != style.shape[1]
            or 0 in content.shape + style.shape
        ):
            raise ValueError(f"expected content [n, d] and style [m, d], got {content.shape} and {style.shape}")
        n, m, dtype = len(content), len(style), jnp.result_type(content, style)
        content_shares = shares(content_weights, n, dtype, "content_weights")
        style_shares = shares(style_weights, m, dtype, "style_weights")
        block, unit_style = block_rows(n, m, memory_budget), _directions(style, style_shares)
        return cls(
            rows=_cosines(content, content_shares, unit_style) if block == n else content,
            unit_style=unit_style,
            content_weights=content_shares,
            style_weights=style_shares,
            eps=jnp.asarray(eps, dtype),
            block=block,
        )

    @property
    def is_whole(self) -> bool:
        return self.block == len(self.rows)

    def _fold_cosines(self, function: Callable[..., tuple[PyTree, PyTree]], *arrays: Array) -> tuple[Any, Any]:
        def on_block(rows: Array, weights: Array, *rest: Array) -> tuple[PyTree, PyTree]:
            return function(rows if self.is_whole else _cosines(rows, weights, self.unit_style), *rest)

        return fold_rows(on_block, self.block, self.rows, self.content_weights, *arrays)

    def kernel(self, cosines: Array, potential: Array) -> tuple[Array, Array]:
        """Return a block of A up to a factor per row (each row's largest entry is 1), and the score of that entry."""
        used = self.style_weights > 0
        offset = potential + self.eps * jnp.log(jnp.where(used, self.style_weights * len(used), 1))
        scores = cosines + jnp.where(used, offset, -_UNREACHABLE)
        best = jax.lax.stop_gradient(jnp.max(scores, axis=1))
        return jnp.where(used, jnp.exp((scores - best[:, None]) / self.eps), 0), best

    def fold_kernel(self, potential: Array) -> Callable[..., tuple[Any, Any]]:
        """Return a `fold_rows` that hands its function a block of `kernel` first. A whole kernel is built only once."""
        if self.is_whole:
            kernel, _ = self.kernel(self.rows, potential)
            return lambda function, *arrays: function(kernel, *arrays)
        return lambda function, *arrays: self._fold_cosines(
            lambda cosines, *rest: function(self.kernel(cosines, potential)[0], *rest), *arrays
        )

    def marginals(self, potential: Array) -> tuple[Array, Array]:
        """Return the content potential that makes the rows exact, and the plan's column sums with it."""

        def on_block(cosines: Array, weights: Array) -> tuple[Array, Array]:
            kernel, best = self.kernel(cosines, potential)
            sums = row_sums(kernel)
            content_potential = 1 - best - self.eps * jnp.log(sums / len(potential))
            return content_potential, jnp.dot(weights / sums, kernel, precision=EXACT)

        return self._fold_cosines(on_block, self.content_weights)


_UNREACHABLE = 1e4  # Far below any cosine, yet finite: an infinity would put NaN into the gradient of eps.


def row_sums(kernel: Array) -> Array:
    return jnp.dot(kernel, jnp.ones(kernel.shape[1], kernel.dtype), precision=EXACT)


def _directions(vectors: Array, weights: Array) -> Array:
    return unit(rescaled(finite_where_unused(vectors, weights)))


def _cosines(content: Array, weights: Array, unit_style: Array) -> Array:
    return jnp.dot(_directions(content, weights), unit_style.T, precision=EXACT)
