"""Sinkhorn iterations for the style potential, and its derivative by the implicit function theorem."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from epsam_jax.transport.problem import EXACT, Problem, row_sums

_FIRST_EPS = 0.03  # Much smaller eps are reached in stages, each starting from the last one's potential.
_EPS_FACTOR = 4
_MIN_STAGE_TOL = 1e-4
_WARM_START_ERROR = 0.3  # A start that is further off than this is quicker through the stages.
_RELAX_BELOW_EPS = 0.05
_RELAXATION = 1.7
_MAX_OVERSHOOT = 0.5  # With this cap every over-relaxed step still raises the dual objective.
_MAX_LOG_SCALING = 20.0  # Beyond it the kernel is rebuilt, long before float32 overflows.
_TOL_MARGIN = 0.95  # Folding the scaling into the potential rounds it.


class _Stage(NamedTuple):
    potential: Array
    eps: Array
    num_iters: Array
    done: Array


class _Scaling(NamedTuple):
    log_rows: Array
    log_columns: Array
    log_column_step: Array
    error: Array
    num_iters: Array


def _relax(step: Array, relaxation: Array) -> Array:
    return step + jnp.clip((relaxation - 1) * step, -_MAX_OVERSHOOT, _MAX_OVERSHOOT)


def _scale(problem: Problem, potential: Array, tol: Array, max_iters: Array) -> _Scaling:
    """Scale the rows and columns of one kernel, with matrix-vector products only."""
    fold = problem.fold_kernel(potential)
    targets = problem.style_weights
    relaxation = jnp.where(problem.eps < _RELAX_BELOW_EPS, _RELAXATION, 1)

    def iterate(state: _Scaling) -> _Scaling:
        log_columns = state.log_columns + state.log_column_step
        columns = jnp.exp(log_columns)

        def on_block(kernel: Array, log_rows: Array, weights: Array) -> tuple[Array, Array]:
            exact = -jnp.log(jnp.dot(kernel, columns, precision=EXACT))
            relaxed = jnp.where(state.num_iters < 0, exact, log_rows + _relax(exact - log_rows, relaxation))
            # The step comes from the relaxed rows, the error from the exact ones, as the caller will see them.
            return relaxed, jnp.dot(weights * jnp.exp(jnp.stack([relaxed, exact])), kernel, precision=EXACT)

        log_rows, sums = fold(on_block, state.log_rows, problem.content_weights)
        relaxed_sums, exact_sums = sums * columns
        step = jnp.where(targets > 0, jnp.log(targets / relaxed_sums), 0)
        step = _relax(jnp.clip(step, -_MAX_LOG_SCALING, _MAX_LOG_SCALING), relaxation)
        return _Scaling(log_rows, log_columns, step, jnp.sum(jnp.abs(exact_sums - targets)), state.num_iters + 1)

    def unfinished(state: _Scaling) -> Array:
        in_range = jnp.max(jnp.abs(state.log_columns)) < _MAX_LOG_SCALING
        return (state.error > tol) & (state.num_iters < max_iters) & in_range

    # The first pass only measures the start, so it is not counted.
    zeros = jnp.zeros_like(targets)
    start = _Scaling(
        jnp.zeros_like(problem.content_weights), zeros, zeros, jnp.full_like(problem.eps, jnp.inf), jnp.int32(-1)
    )
    return jax.lax.while_loop(unfinished, iterate, start)


@jax.custom_jvp
def solve(problem: Problem, start: Array | None, tol: Array, max_iters: Array) -> tuple[Array, Array]:
    """Return the style potential and the number of iterations spent on it."""
    # A stage so near to the last would cost more iterations than it saves.
    first_eps = jnp.where(problem.eps * _EPS_FACTOR > _FIRST_EPS, problem.eps, _FIRST_EPS)
    if start is None:
        start = jnp.zeros_like(problem.style_weights)
    else:
        error = jnp.sum(jnp.abs(problem.marginals(start)[1] - problem.style_weights))
        first_eps = jnp.where(error < _WARM_START_ERROR, problem.eps, first_eps)

    def run_stage(stage: _Stage) -> _Stage:
        is_last = ~(stage.eps > problem.eps)
        # Early stages are solved as well as the last: mass that is left on the wrong side of a gap between
        # clusters needs about gap / eps iterations to cross it. But none may use up the iterations.
        stage_tol, left = (
            _TOL_MARGIN * jnp.where(is_last, tol, jnp.maximum(tol, _MIN_STAGE_TOL)),
            max_iters - stage.num_iters,
        )
        allowed = jnp.where(is_last, left, left // 3)
        scaling = _scale(dataclasses.replace(problem, eps=stage.eps), stage.potential, stage_tol, allowed)
        potential = stage.potential + stage.eps * scaling.log_columns
        # Otherwise the scaling left its range, and the stage goes on with a new kernel. NaN must end the loop.
        finished = ~(scaling.error > stage_tol) | (scaling.num_iters >= allowed)
        return _Stage(
            potential=potential - jnp.dot(potential, problem.style_weights, precision=EXACT),
            eps=jnp.where(finished, jnp.maximum(problem.eps, stage.eps / _EPS_FACTOR), stage.eps),
            num_iters=stage.num_iters + scaling.num_iters,
            done=finished & is_last,
        )

    first = _Stage(start, first_eps, jnp.int32(0), ~(problem.eps >= jnp.finfo(problem.eps.dtype).tiny))
    last = jax.lax.while_loop(lambda stage: ~stage.done, run_stage, first)
    return last.potential, last.num_iters


@solve.defjvp
def _solve_jvp(primals: tuple, tangents: tuple) -> tuple[tuple, tuple]:
    """Move the potential so that the column sums stay right: one linear solve, however many iterations ran."""
    problem, _, tol, max_iters = primals
    potential, num_iters = solve(*primals)
    targets = problem.style_weights
    used = targets > 0

    def imbalance(moved: Problem) -> tuple[Array, Array]:
        sums = moved.marginals(potential)[1]
        return moved.style_weights - sums, sums

    _, drift, sums = jax.jvp(imbalance, (problem,), (tangents[0],), has_aux=True)
    fold = problem.fold_kernel(potential)
    row_weights, _ = fold(lambda kernel, weights: (weights / row_sums(kernel) ** 2, ()), problem.content_weights)
    scale = jnp.where(used, jax.lax.rsqrt(jnp.where(used, targets, 1)), 0)
    # A nearly one-to-one plan makes the system singular up to rounding.
    ridge = 100 * jnp.finfo(targets.dtype).eps

    def response(shift: Array) -> Array:
        """The change of the column sums per change of potential / eps, scaled to eigenvalues in 0..1."""
        scaled = scale * shift

        def on_block(kernel: Array, weights: Array) -> tuple[tuple[()], Array]:
            return (), jnp.dot(weights * jnp.dot(kernel, scaled, precision=EXACT), kernel, precision=EXACT)

        return scale * (sums * scaled - fold(on_block, row_weights)[1]) + ridge * shift

    def centred(shift: Array) -> Array:
        return shift - jnp.dot(shift, targets, precision=EXACT)

    def conjugate_gradients(operator: Callable[[Array], Array], target: Array) -> Array:
        # A one-to-one plan barely responds, and the squares of so small a target would underflow to 0 / 0.
        size = jnp.maximum(jnp.max(jnp.abs(target)), jnp.finfo(target.dtype).tiny)
        return size * jax.scipy.sparse.linalg.cg(operator, target / size, tol=tol, maxiter=max_iters)[0]

    # `cg` alone cannot be transposed, because its stopping rule closes over the right-hand side.
    shift = jax.lax.custom_linear_solve(response, scale * drift, conjugate_gradients, symmetric=True)
    return (potential, num_iters), (problem.eps * centred(scale * shift), np.zeros((), jax.dtypes.float0))
