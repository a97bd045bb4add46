"""Assign-and-mix (Eq. 2), out = A @ style + M * phi(content), and the methods that are choices of A and M."""

import dataclasses
from collections.abc import Callable
from typing import Literal, Unpack, get_args

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from epsam_jax.errors import InputError
from epsam_jax.model.settings import Settings, within
from epsam_jax.nn.moments import Moments, measure, standardize
from epsam_jax.transport import (
    EXACT,
    MEMORY_BUDGET,
    SolverOptions,
    Transport,
    apply_transport,
    assignment_matrix,
    block_rows,
    fold_rows,
    sinkhorn,
    unit,
)


@dataclasses.dataclass(frozen=True)
class Method(Settings):
    assignment: Literal["sinkhorn", "flat", "nearest", "attention"] = "sinkhorn"
    mixing: Literal["quality", "statistics", "constant"] = "quality"
    beta: float = within(1.0, -100, 100)
    """The constant of constant mixing."""
    plan_gradient: bool = within(True, 0, 1)
    surrogate_eps: float = within(0.0, 0, 1e6)
    """If positive, a cheap and bounded stand-in for the gradient through A, to train with: the potentials are
    constants, and below this eps the gradient is scaled down by as much as 1 / eps has grown."""

    def __post_init__(self) -> None:
        super().__post_init__()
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
    dtype: DTypeLike | None = None,
) -> Float[Array, "n v"]:
    """Return A @ values. `content_moments` are those of all the content, if `content` is a part of it."""
    if not method.plan_gradient:
        content, style, transport = jax.lax.stop_gradient((content, style, transport))
    elif method.surrogate_eps and transport is not None:
        *fixed, transport = jax.lax.stop_gradient((content, style, transport))
        share = jnp.minimum(1, transport.eps / method.surrogate_eps)
        content, style = (
            constant + share * (x - constant) for x, constant in zip((content, style), fixed, strict=True)
        )
    if transport is not None:
        return apply_transport(content, style, transport, values, memory_budget=memory_budget, dtype=dtype)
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


def content_term(method: Method, content: Array, rescaled: Array, gate: Array) -> Array:
    """Return M * phi(content), given the content with the style's spread and the gate of Eq. 15."""
    if method.mixing == "constant":
        return method.beta * content
    return gate * rescaled if method.mixing == "quality" else rescaled
