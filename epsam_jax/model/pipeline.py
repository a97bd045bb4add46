"""From pictures to a picture: a variant's steps on whole pictures. One example, channels last, RGB in 0..1."""

import dataclasses
from functools import partial
from typing import NamedTuple, Unpack

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from epsam_jax.errors import InputError
from epsam_jax.model.methods import Method, as_method
from epsam_jax.model.model import Model
from epsam_jax.model.variant import Content, Knobs, Place, Solution, Style
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import CELL, all_cells
from epsam_jax.transport import DEFAULT_EPS, MEMORY_BUDGET, SolverOptions, Transport, as_eps, as_float

_BRIGHTEST = 4  # An unclipped result stays below it, and all but a black picture in 0..255 goes above.


class Solved(NamedTuple):
    style: Style
    solution: Solution
    place: Place


def _check_picture(name: str, image: ArrayLike) -> None:
    shape, dtype = jnp.shape(image), jnp.result_type(image)
    if len(shape) < 3 or shape[-1] != 3 or 0 in shape or not jnp.issubdtype(dtype, jnp.floating):
        raise InputError(f"{name}: expected RGB [h, w, 3] as floats in 0..1, got {dtype} {shape}")
    if not isinstance(image, jax.core.Tracer):
        with jax.ensure_compile_time_eval():
            if (highest := float(image.max())) > _BRIGHTEST:  # type: ignore[union-attr]
                raise InputError(f"{name}: expected floats in 0..1, got values up to {highest:g}; divide by 255")


def _check_single(name: str, x: ArrayLike) -> None:
    if jnp.ndim(x) > 3:
        raise InputError(f"{name}: expected one picture, got a batch of shape {jnp.shape(x)}; use jax.vmap")


def activate(model: Model, image: Array, dtype: DTypeLike | None = None) -> Features:
    """Return every activation of the encoder, for sides that are multiples of 8."""
    return model.variant.activate(image, all_cells(image, 1), dtype)


@partial(jax.jit, static_argnames="dtype")
def _encode(model: Model, image: Array, dtype: DTypeLike | None = None) -> Features:
    margins = [(0, -side % CELL) for side in image.shape[-3:-1]]
    image = jnp.pad(as_float(image), [(0, 0)] * (image.ndim - 3) + margins + [(0, 0)], "symmetric")
    return model.variant.encode(image, all_cells(image, 1), dtype)


def encode(model: Model, image: Float[ArrayLike, "*batch h w 3"], *, dtype: DTypeLike | None = None) -> Features:
    """Return the model's feature maps by name; "relu4_1", [h / 8, w / 8, channels], is in every model.

    Sides are mirrored up to a multiple of 8. `dtype` is the type that the convolutions run in.
    """
    _check_picture("image", image)
    return _encode(model, image, dtype)


@partial(jax.jit, static_argnames="dtype")
def decode(model: Model, features: Features, *, dtype: DTypeLike | None = None) -> Float[Array, "*batch h w 3"]:
    """Turn transferred feature maps into a picture, not clipped."""
    model.require_decoder()
    features = jax.tree.map(lambda x: x.astype(dtype or x.dtype), features)
    return as_float(model.variant.decode(features, all_cells(features["relu4_1"], CELL)))


def with_method(model: Model, method: str | Method | None) -> Model:
    """Return the model with another choice of A and M, whether or not that suits its decoder."""
    if method is None:
        return model
    return dataclasses.replace(model, architecture=dataclasses.replace(model.architecture, method=as_method(method)))


def solve_features(
    model: Model, content: Features, style: Features, knobs: Knobs, **options: Unpack[SolverOptions]
) -> Solved:
    """Solve for two whole results of `encode`. Weights in `options` are per cell, row by row."""
    variant = model.variant
    keys, style_keys = content[variant.key_level], style[variant.key_level]

    def cell_weights(name: str, keys: Array, weights: ArrayLike | None) -> Array:
        _check_single(name, keys)
        return jnp.ones(keys.shape[:2]) if weights is None else jnp.reshape(weights, keys.shape[:2])

    weights = cell_weights("content", keys, options.pop("content_weights", None))
    style_weights = cell_weights("style", style_keys, options.pop("style_weights", None))
    painting = variant.as_style(style, style_weights, all_cells(style_keys, CELL))
    solution = variant.solve(Content(keys, weights, variant.measure(content, weights)), painting, knobs, **options)
    return Solved(painting, solution, Place(jnp.zeros(2, jnp.int32), all_cells(keys, CELL)))


def transfer_features(
    model: Model, content: Features, style: Features, eps: ArrayLike = DEFAULT_EPS, **options: Unpack[SolverOptions]
) -> tuple[Features, Transport | None]:
    """Apply the transfer function to two results of `encode`. Weights in `options` are per cell, row by row."""
    model.require_decoder()
    painting, solution, place = solve_features(model, content, style, Knobs(as_eps(eps)), **options)
    budget = options.get("memory_budget", MEMORY_BUDGET)
    return model.variant.transfer(content, painting, solution, place, budget), solution.transport


@partial(jax.jit, static_argnames="memory_budget")
def _stylize(model: Model, content: Array, style: Array, knobs: Knobs, **options: Unpack[SolverOptions]) -> Array:
    features = _encode(model, content)
    painting, solution, place = solve_features(model, features, _encode(model, style), knobs, **options)
    picture = model.variant.paint(features, painting, solution, place, options.get("memory_budget", MEMORY_BUDGET))
    return picture[: content.shape[0], : content.shape[1]]


def stylize(
    model: Model,
    content: Float[ArrayLike, "h w 3"],
    style: Float[ArrayLike, "style_h style_w 3"],
    eps: ArrayLike = DEFAULT_EPS,
    *,
    method: str | Method | None = None,
    **options: Unpack[SolverOptions],
) -> Float[Array, "h w 3"]:
    """Paint `content` with `style` (the paper's Figure 1). The result has the content's shape and is not clipped."""
    model.require_decoder()
    for name, image in (("content", content), ("style", style)):
        _check_picture(name, image)
        _check_single(name, image)
    return _stylize(with_method(model, method), content, style, Knobs(as_eps(eps)), **options)
