"""From pictures to a picture: encode, transfer, decode. One example, channels last, RGB in 0..1."""

import dataclasses
from functools import partial
from typing import Unpack

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from epsam_jax.model.decoders import entry_maps, without_cues
from epsam_jax.model.keys import raw_keys
from epsam_jax.model.methods import Method, as_method
from epsam_jax.model.model import Model
from epsam_jax.model.transfer import Plan, Style, as_style, draw, key_map, measure_levels, solve, transfer
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import CELL, Extent, average_pool, upsample_linear
from epsam_jax.transport import DEFAULT_EPS, SolverOptions, Transport, as_eps
from epsam_jax.transport.problem import MEMORY_BUDGET, as_float


def all_cells(x: Array, stride: int) -> Extent:
    return jnp.array(x.shape[-3:-1]) * stride // CELL


def activate(model: Model, image: Array, cells: Extent | None = None, dtype: DTypeLike | None = None) -> Features:
    """Return every activation of the encoder, for sides that are multiples of 8."""
    cells = all_cells(image, 1) if cells is None else cells
    encoder = model.architecture.build_encoder()
    return encoder.apply({"params": model.params["encoder"]}, image.astype(dtype or image.dtype), cells)  # type: ignore[return-value]


def select_levels(model: Model, image: Array, activations: Features, cells: Extent) -> Features:
    """Return the maps that the model transfers, given its encoder's activations on `image`."""
    if not model.architecture.is_multilevel:
        return {"relu4_1": as_float(activations["relu4_1"])}
    detail = image - upsample_linear(average_pool(image, CELL), CELL, cells)
    maps = activations | {"colour": image, "detail": detail}
    features = {level: as_float(maps[level]) for level in model.architecture.levels}
    return features | {"keys": raw_keys(model.params["keys"], features, model.architecture.blank_contrast)}


@partial(jax.jit, static_argnames="dtype")
def encode(
    model: Model,
    image: Float[ArrayLike, "*batch h w 3"],
    *,
    cells: Extent | None = None,
    dtype: DTypeLike | None = None,
) -> Features:
    """Return the model's feature maps by name; "relu4_1", [h / 8, w / 8, channels], is in every model.

    Sides are mirrored up to a multiple of 8. `cells` marks the picture in a larger array, in units of 8 pixels, and
    `dtype` is the type that the convolutions run in.
    """
    if jnp.ndim(image) < 3 or jnp.shape(image)[-1] != 3 or not jnp.issubdtype(jnp.result_type(image), jnp.floating):
        raise ValueError(f"expected RGB [h, w, 3] as floats in 0..1, got {jnp.result_type(image)} {jnp.shape(image)}")
    image = as_float(image)
    margins = [(0, -side % CELL) for side in image.shape[-3:-1]]
    image = jnp.pad(image, [(0, 0)] * (image.ndim - 3) + margins + [(0, 0)], "symmetric")
    cells = all_cells(image, 1) if cells is None else cells
    return select_levels(model, image, activate(model, image, cells, dtype), cells)


@partial(jax.jit, static_argnames="dtype")
def decode(
    model: Model, features: Features, *, cells: Extent | None = None, dtype: DTypeLike | None = None
) -> Float[Array, "*batch h w 3"]:
    """Turn transferred feature maps into a picture, not clipped."""
    decoder = model.architecture.build_decoder()
    if model.architecture.is_multilevel and "palette" not in features:
        # Features straight from `encode`: the colour level is already the whole picture.
        features = without_cues(features | {"detail": jnp.zeros_like(features["detail"]), "palette": jnp.zeros((3, 3))})
    cells = all_cells(features["relu4_1"], CELL) if cells is None else cells
    features = jax.tree.map(lambda x: x.astype(dtype or x.dtype), features)
    return as_float(decoder.apply({"params": model.params["decoder"]}, features, cells))  # type: ignore[arg-type]


def with_method(model: Model, method: str | Method | None) -> Model:
    """Return the model with another choice of A and M, whether or not that suits its decoder."""
    if method is None:
        return model
    return dataclasses.replace(model, architecture=dataclasses.replace(model.architecture, method=as_method(method)))


def paint(
    model: Model,
    content: Features,
    style: Style,
    plan: Plan,
    cells: Extent,
    origin: Extent,
    memory_budget: int = MEMORY_BUDGET,
) -> Array:
    """`decode` after `transfer`, with less arithmetic if the decoder begins by narrowing its features."""
    architecture, params = model.architecture, model.params["decoder"]
    maps = entry_maps(params, architecture.encoder_widths) if architecture.is_multilevel else {}
    if all(matrix.shape[0] <= matrix.shape[1] for matrix in maps.values()):
        return decode(model, transfer(model, content, style, plan, cells, origin, memory_budget), cells=cells)
    mixed = transfer(model, content, style, plan, cells, origin, memory_budget, maps)
    return architecture.build_decoder().apply({"params": params}, mixed, cells, narrowed=True)  # type: ignore[return-value]


def solve_features(
    model: Model, content: Features, style: Features, eps: ArrayLike, **options: Unpack[SolverOptions]
) -> tuple[Style, Plan, Extent, Extent, int]:
    """Solve for two whole results of `encode`, and return the last arguments of `transfer` and `paint`."""

    def cell_weights(features: Features, weights: ArrayLike | None) -> Array:
        shape = key_map(features).shape[:2]
        return jnp.ones(shape) if weights is None else jnp.reshape(weights, shape)

    style_weights = cell_weights(style, options.pop("style_weights", None))
    cells = as_style(model, style, style_weights, all_cells(key_map(style), CELL))
    weights = cell_weights(content, options.get("content_weights"))
    whole = model, key_map(content), measure_levels(content, weights), cells, eps
    plan = solve(*whole, draw(*whole, weights), **options)
    extent, origin = all_cells(key_map(content), CELL), jnp.zeros(2, jnp.int32)
    return cells, plan, extent, origin, options.get("memory_budget", MEMORY_BUDGET)


def transfer_features(
    model: Model, content: Features, style: Features, eps: ArrayLike = DEFAULT_EPS, **options: Unpack[SolverOptions]
) -> tuple[Features, Transport | None]:
    """Apply the transfer function to two results of `encode`. Weights in `options` are per cell, row by row."""
    solved = solve_features(model, content, style, eps, **options)
    return transfer(model, content, *solved), solved[1].transport


@partial(jax.jit, static_argnames="memory_budget")
def _stylize(model: Model, content: Array, style: Array, eps: Array, **options: Unpack[SolverOptions]) -> Array:
    features = encode(model, content)
    picture = paint(model, features, *solve_features(model, features, encode(model, style), eps, **options))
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
    model.architecture.build_decoder()
    return _stylize(with_method(model, method), content, style, as_eps(eps), **options)
