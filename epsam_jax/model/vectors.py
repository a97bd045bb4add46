"""The paper's transfer function on plain sets of vectors, with no network around it."""

from typing import Unpack

from jaxtyping import Array, ArrayLike, Float

from epsam_jax.model.methods import Method, apply_plan, as_method, solve_plan
from epsam_jax.model.paper import gated_mix
from epsam_jax.nn.moments import measure
from epsam_jax.transport import DEFAULT_EPS, MEMORY_BUDGET, SolverOptions, as_float


def mix(
    content: Float[ArrayLike, "n d"],
    style: Float[ArrayLike, "m d"],
    assigned: Float[ArrayLike, "n d"],
    w: ArrayLike = 1.0,
    b: ArrayLike = 0.0,
    *,
    method: str | Method = "epsam",
) -> Float[Array, "n d"]:
    """Add content back where the assignment lost it (Eqs. 11 and 15).

        gate = sigmoid(w * (1 - cos(content, assigned)) + b)
        out  = assigned + gate * std(style) * (content - mean(content)) / std(content)

    >>> import jax.numpy as jnp
    >>> vectors = jnp.eye(2)
    >>> mix(vectors, vectors, vectors, b=-100.0).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    content, style = as_float(content), as_float(style)
    return gated_mix(as_method(method), content, as_float(assigned), (measure(content), measure(style)), w, b)


def assign_and_mix(
    content: Float[ArrayLike, "n d"],
    style: Float[ArrayLike, "m d"],
    eps: ArrayLike = DEFAULT_EPS,
    w: ArrayLike = 1.0,
    b: ArrayLike = 0.0,
    *,
    method: str | Method = "epsam",
    **options: Unpack[SolverOptions],
) -> Float[Array, "n d"]:
    """The whole transfer function (Eq. 2) on two sets of vectors, for any of `METHODS`.

    >>> import jax.numpy as jnp
    >>> content, style = jnp.array([[0.0], [2.0]]), jnp.array([[10.0], [30.0]])
    >>> assign_and_mix(content, style, method="adain").round().tolist()
    [[10.0], [30.0]]
    """
    content, style, method = as_float(content), as_float(style), as_method(method)
    content_weights, style_weights = (
        None if weights is None else as_float(weights)
        for weights in (options.get("content_weights"), options.get("style_weights"))
    )
    moments = measure(content, content_weights), measure(style, style_weights)
    transport = solve_plan(method, content, style, eps, **options)
    budget = options.get("memory_budget", MEMORY_BUDGET)
    assigned = apply_plan(method, content, style, style, transport, style_weights, moments[0], budget)
    return gated_mix(method, content, assigned, moments, w, b)
