"""Entropic optimal transport on a cosine cost. Knows nothing of images."""

from epsam_jax.transport.assignment import (
    DEFAULT_EPS,
    SWEEP_EPS,
    SolverOptions,
    Transport,
    apply_transport,
    assign,
    assignment_matrix,
    entropy,
    sinkhorn,
)
from epsam_jax.transport.inputs import as_eps, as_float
from epsam_jax.transport.problem import EXACT, MEMORY_BUDGET, Problem, block_rows, fold_rows, unit

__all__ = [
    "DEFAULT_EPS",
    "EXACT",
    "MEMORY_BUDGET",
    "SWEEP_EPS",
    "Problem",
    "SolverOptions",
    "Transport",
    "apply_transport",
    "as_eps",
    "as_float",
    "assign",
    "assignment_matrix",
    "block_rows",
    "entropy",
    "fold_rows",
    "sinkhorn",
    "unit",
]
