"""Entropic optimal transport on a cosine cost. Knows nothing of images."""

from epsam_jax.transport.assignment import (
    DEFAULT_EPS,
    SWEEP_EPS,
    SolverOptions,
    Transport,
    apply_transport,
    as_eps,
    assign,
    assignment_matrix,
    entropy,
    sinkhorn,
)

__all__ = [
    "DEFAULT_EPS",
    "SWEEP_EPS",
    "SolverOptions",
    "Transport",
    "apply_transport",
    "as_eps",
    "assign",
    "assignment_matrix",
    "entropy",
    "sinkhorn",
]
