"""Assign-and-mix (Eq. 2), out = A @ style + M * phi(content), and the methods that are choices of A and M."""

import dataclasses
from collections.abc import Callable
from typing import Literal, Unpack, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from epsam_jax.errors import InputError
from epsam_jax.nn.moments import Moments, measure, rescale, standardize
from epsam_jax.transport import DEFAULT_EPS, SolverOptions, Transport, apply_transport, assignment_matrix, sinkhorn
from epsam_jax.transport.problem import EXACT, MEMORY_BUDGET, as_float, block_rows, fold_rows, unit


@dataclasses.dataclass(frozen=True)
class Method:
    assignment: Literal["sinkhorn", "flat", "nearest", "attention"] = "sinkhorn"
    mixing: Literal["quality", "statistics", "constant"] = "quality"
    beta: float = 1.0
    """The constant of constant mixing."""
    plan_gradient: bool = True

    def __post_init__(self) -> None:
        for name, value in (("assignment", self.assignment), ("mixing", self.mixing)):
            if value not in (choices := get_args(Method.__annotations__[name])):
                raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


METHODS = {
    "epsam": Method(),
    "adain": Method("flat", "statistics"),  # Eq. 5
    "dfr": Method("nearest", "constant", beta=0.5),  # Eq. 7
    "sanet": Method("attention", "constant"),  # Eq. 9
    # The ablations of Table 4.
    "no_backprop": Method(plan_gradient=False),
    "no_mix": Method(mixing="constant", beta=0.0),
    "constant_mix": Method(mixing="constant", beta=0.5),
}


def as_method(method: str | Method) -> Method:
    if isinstance(method, Method):
        return method
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    return METHODS[method]


def solve_plan(
    method: Method, content: Array, style: Array, eps: ArrayLike, **options: Unpack[SolverOptions]
) -> Transport | None:
    """Do the part of the assignment that needs all content vectors at once. Only Sinkhorn has one."""
    return sinkhorn(content, style, eps, **options) if method.assignment == "sinkhorn" else None


def _baseline(method: Method, style: Array, weights: Array | None, moments: Moments) -> Callable[[Array], Array]:
    """Return the function from content vectors to their rows of A, for an assignment that needs no solve."""
    log_weights = jnp.zeros(len(style)) if weights is None else jnp.log(weights)

    def flat(content: Array) -> Array:
        return jnp.broadcast_to(jax.nn.softmax(log_weights), (len(content), len(style)))

    def nearest(content: Array) -> Array:
        cosines = jnp.dot(unit(content), unit(style).T, precision=EXACT)
        return jax.nn.one_hot(jnp.argmax(jnp.where(jnp.isfinite(log_weights), cosines, -jnp.inf), 1), len(style))

    def attention(content: Array) -> Array:
        keys = standardize(style, measure(style, weights))
        return jax.nn.softmax(jnp.dot(standardize(content, moments), keys.T, precision=EXACT) + log_weights)

    return {"flat": flat, "nearest": nearest, "attention": attention}[method.assignment]


def apply_plan(
    method: Method,
    content: Float[Array, "n d"],
    style: Float[Array, "m d"],
    values: Float[Array, "m v"],
    transport: Transport | None,
    style_weights: Array | None = None,
    content_moments: Moments | None = None,
    memory_budget: int = MEMORY_BUDGET,
) -> Float[Array, "n v"]:
    """Return A @ values. `content_moments` are those of all the content, if `content` is a part of it."""
    if not method.plan_gradient:
        content, style, transport = jax.lax.stop_gradient((content, style, transport))
    if transport is not None:
        return apply_transport(content, style, transport, values, memory_budget=memory_budget)
    rows_of = _baseline(method, style, style_weights, content_moments or measure(content))
    block = block_rows(len(content), len(style), memory_budget)
    return fold_rows(lambda rows: (jnp.dot(rows_of(rows), values, precision=EXACT), ()), block, content)[0]


def plan_matrix(method: Method, content: Array, style: Array, transport: Transport | None) -> Float[Array, "n m"]:
    """Return the whole of A."""
    if transport is not None:
        return assignment_matrix(content, style, transport)
    return _baseline(method, style, None, measure(content))(content)


def cosine_distance(a: Array, b: Array) -> Array:
    return 1 - jnp.sum(unit(a) * unit(b), axis=-1, keepdims=True)


def gate_logit(content: Array, assigned: Array, w: ArrayLike, b: ArrayLike) -> Array:
    """Eq. 15 before its sigmoid."""
    return w * cosine_distance(content, assigned) + b


def content_term(method: Method, content: Array, content_moments: Moments, style_moments: Moments) -> Array:
    """Return phi(content)."""
    return content if method.mixing == "constant" else rescale(content, content_moments, style_moments)


def add_content(method: Method, term: Array, assigned: Array, gate: Array) -> Array:
    """Return assigned + M * phi(content), given the `content_term`."""
    shares: dict[str, ArrayLike] = {"quality": gate, "statistics": 1, "constant": method.beta}
    return assigned + shares[method.mixing] * term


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

    >>> vectors = jnp.eye(2)
    >>> mix(vectors, vectors, vectors, b=-100.0).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    content, style, assigned, method = as_float(content), as_float(style), as_float(assigned), as_method(method)
    term = content_term(method, content, measure(content), measure(style))
    return add_content(method, term, assigned, jax.nn.sigmoid(gate_logit(content, assigned, w, b)))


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
    term = content_term(method, content, *moments)
    return add_content(method, term, assigned, jax.nn.sigmoid(gate_logit(content, assigned, w, b)))
