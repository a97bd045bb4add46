"""The Sinkhorn style assignment (Eqs. 12 to 14) as pure functions of two sets of vectors."""

from typing import NamedTuple, TypedDict, Unpack

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from epsam_jax import compiled
from epsam_jax.transport.inputs import as_eps, as_float, as_vectors, as_weights, finite_where_unused
from epsam_jax.transport.problem import EXACT, MEMORY_BUDGET, Problem, row_sums
from epsam_jax.transport.solver import solve

DEFAULT_EPS = 1e-2
SWEEP_EPS = (1.0, 1e-1, 1e-2, 1e-3, 1e-4)
DEFAULT_TOL = 5e-3
DEFAULT_MAX_ITERS = 3000


class Transport(NamedTuple):
    """A solved problem. With potentials f, g and weights a, b the plan is a_i b_j exp((f_i + g_j - cost_ij) / eps)."""

    content_potential: Float[Array, " n"]
    style_potential: Float[Array, " m"]
    style_weights: Float[Array, " m"]
    eps: Float[Array, ""]
    error: Float[Array, ""]
    """Mean absolute relative error of the column sums, measured on the plan that these potentials give."""
    num_iters: Int[Array, ""]
    converged: Bool[Array, ""]


class SolverOptions(TypedDict, total=False):
    """Keyword arguments of every function that solves an assignment."""

    content_weights: ArrayLike | None
    """[n] non-negative masses at any scale. A vector of weight 0 is assigned but does not influence the others."""
    style_weights: ArrayLike | None
    """[m] non-negative masses at any scale. A vector of weight 0 is never used."""
    warm_start: ArrayLike | None
    """[m], the `style_potential` of a similar problem."""
    tol: ArrayLike
    max_iters: ArrayLike
    memory_budget: int
    """Bytes for n x m arrays. Past it the work is done in blocks of rows."""


def _apply(problem: Problem, potential: Array, values: Array, dtype: DTypeLike | None = None) -> Array:
    if values.shape[:1] != potential.shape:
        raise ValueError(f"values must have a row for each of the {len(potential)} style vectors, got {values.shape}")
    columns = finite_where_unused(values, problem.style_weights).reshape(len(values), -1)

    def on_block(kernel: Array) -> tuple[Array, tuple[()]]:
        if dtype:
            products = jnp.dot(kernel.astype(dtype), columns.astype(dtype), preferred_element_type=kernel.dtype)
        else:
            products = jnp.dot(kernel, columns, precision=EXACT)
        return products / row_sums(kernel)[:, None], ()

    return problem.fold_kernel(potential)(on_block)[0].reshape(len(problem.rows), *values.shape[1:])


@compiled.jit("memory_budget")
def _solve_and_apply(
    content: Array,
    style: Array,
    eps: Array,
    values: Array | None,
    content_weights: Array | None = None,
    style_weights: Array | None = None,
    warm_start: Array | None = None,
    tol: ArrayLike = DEFAULT_TOL,
    max_iters: ArrayLike = DEFAULT_MAX_ITERS,
    memory_budget: int = MEMORY_BUDGET,
) -> tuple[Array, Transport]:
    problem = Problem.pose(content, style, eps, content_weights, style_weights, memory_budget)
    dtype = problem.eps.dtype
    start = None if warm_start is None else finite_where_unused(warm_start.astype(dtype), problem.style_weights)
    potential, num_iters = solve(problem, start, jnp.asarray(tol, dtype), jnp.asarray(max_iters, jnp.int32))
    content_potential, column_sums = problem.marginals(potential)
    error = jax.lax.stop_gradient(jnp.sum(jnp.abs(column_sums - problem.style_weights)))
    transport = Transport(
        content_potential, potential, problem.style_weights, problem.eps, error, num_iters, converged=error <= tol
    )
    return jnp.empty(0) if values is None else _apply(problem, potential, as_float(values)), transport


def _check_and_solve(
    content: ArrayLike, style: ArrayLike, eps: ArrayLike, values: ArrayLike | None, options: SolverOptions
) -> tuple[Array, Transport]:
    weights = {name: as_weights(options.get(name), name) for name in ("content_weights", "style_weights")}
    return _solve_and_apply(as_vectors(content), as_vectors(style), as_eps(eps), values, **{**options, **weights})


def sinkhorn(
    content: Float[ArrayLike, "n d"],
    style: Float[ArrayLike, "m d"],
    eps: ArrayLike = DEFAULT_EPS,
    **options: Unpack[SolverOptions],
) -> Transport:
    """Solve Eq. 14, min <P, 1 - cos(content, style)> - eps h(P), over plans P with the given marginals.

    Iterates until the column error is at most `tol`, or `max_iters` times. The rows are exact either way.

    >>> vectors = jnp.eye(3)
    >>> bool(sinkhorn(vectors, vectors, 1e-2).converged)
    True
    """
    return _check_and_solve(content, style, eps, None, options)[1]


def assign(
    content: Float[ArrayLike, "n d"],
    style: Float[ArrayLike, "m d"],
    eps: ArrayLike = DEFAULT_EPS,
    *,
    values: Float[ArrayLike, "m ..."] | None = None,
    **options: Unpack[SolverOptions],
) -> tuple[Float[Array, "n ..."], Transport]:
    """Rebuild each content vector from style vectors: A @ style (Eq. 12), or A @ values.

    >>> assigned, _ = assign(jnp.eye(2), jnp.array([[0.0, 5.0], [3.0, 0.0]]), 1e-3)
    >>> assigned.tolist()
    [[3.0, 0.0], [0.0, 5.0]]
    """
    return _check_and_solve(content, style, eps, style if values is None else values, options)


@compiled.jit("memory_budget", "dtype")
def _apply_solved(
    content: Array, style: Array, transport: Transport, values: Array, memory_budget: int, dtype: DTypeLike | None
) -> Array:
    problem = Problem.pose(content, style, transport.eps, None, transport.style_weights, memory_budget)
    return _apply(problem, transport.style_potential, as_float(values), dtype)


def apply_transport(
    content: Float[ArrayLike, "k d"],
    style: Float[ArrayLike, "m d"],
    transport: Transport,
    values: Float[ArrayLike, "m ..."],
    *,
    memory_budget: int = MEMORY_BUDGET,
    dtype: DTypeLike | None = None,
) -> Float[Array, "k ..."]:
    """Return A @ values without solving again. `content` may be some of the solved vectors, or new ones.

    A `dtype` such as bfloat16 rounds both factors of that product, and nothing else.
    """
    return _apply_solved(as_vectors(content), as_vectors(style), transport, values, memory_budget, dtype)


@compiled.jit()
def _matrix(content: Array, style: Array, transport: Transport) -> Array:
    problem = Problem.pose(content, style, transport.eps, None, transport.style_weights, memory_budget=2**62)
    kernel, _ = problem.kernel(problem.rows, transport.style_potential)
    return kernel / row_sums(kernel)[:, None]


def assignment_matrix(
    content: Float[ArrayLike, "n d"], style: Float[ArrayLike, "m d"], transport: Transport
) -> Float[Array, "n m"]:
    """Return A, the plan with every row scaled to sum to 1.

    >>> vectors = jnp.eye(2)
    >>> assignment_matrix(vectors, vectors, sinkhorn(vectors, vectors, 1e-3)).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    return _matrix(as_vectors(content), as_vectors(style), transport)


def entropy(assignment: Float[ArrayLike, "n m"]) -> Float[Array, ""]:
    """Return h(A / n) in nats (Eq. 10): ln n for a one-to-one A, ln nm for a flat one.

    >>> round(float(entropy(jnp.eye(4))), 3)
    1.386
    """
    matrix = as_float(assignment)
    row_entropies = -jnp.sum(matrix * jnp.log(jnp.where(matrix > 0, matrix, 1)), axis=1)
    return jnp.mean(row_entropies) + jnp.log(len(matrix))
