"""From pictures to a picture: a variant's steps on whole pictures. One example, channels last, RGB in 0..1."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Unpack

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from epsam_jax import compiled
from epsam_jax.errors import InputError
from epsam_jax.model.methods import Method, as_method
from epsam_jax.model.model import Model
from epsam_jax.model.scales import Dimensions, Scale, scaled
from epsam_jax.model.variant import IMAGE, Content, Knobs, Place, Solution, Style, Variant
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import CELL, Extent, all_cells, overhang_of
from epsam_jax.transport import DEFAULT_EPS, MEMORY_BUDGET, SolverOptions, Transport, as_eps, as_float

_BRIGHTEST = 4  # An unclipped result stays below it, and all but a black picture in 0..255 goes above.


class Solved(NamedTuple):
    """One pass, ready to paint."""

    variant: Variant
    features: Features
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


def _padded(image: Array) -> Array:
    margins = [(0, -side % CELL) for side in image.shape[-3:-1]]
    return jnp.pad(as_float(image), [(0, 0)] * (image.ndim - 3) + margins + [(0, 0)], "symmetric")


def size_of(image: Array) -> Dimensions:
    return image.shape[1], image.shape[0]


def resized(image: Array, size: Dimensions, method: str = "lanczos3") -> Array:
    return jax.image.resize(image, (*size[::-1], *image.shape[2:]), method)


@compiled.jit("dtype")
def _encode(model: Model, image: Array, dtype: DTypeLike | None = None) -> Features:
    padded = _padded(image)
    return model.variant.without(overhang_of(image)).summarize(padded, all_cells(padded, 1), dtype)


def encode(model: Model, image: Float[ArrayLike, "*batch h w 3"], *, dtype: DTypeLike | None = None) -> Features:
    """Return the model's feature maps by name; "relu4_1", [h / 8, w / 8, channels], is in every model.

    Sides are rounded up to a multiple of 8. `dtype` is the type that the convolutions run in.
    """
    _check_picture("image", image)
    return _encode(model, image, dtype)


@compiled.jit("dtype")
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


def check_abstraction(abstraction: ArrayLike | None) -> None:
    if not (abstraction is None or isinstance(abstraction, jax.core.Tracer) or 0 <= float(abstraction) <= 1):  # type: ignore[arg-type]
        raise InputError(f"abstraction must be from 0 to 1, got {abstraction}")


def _solve_pass(
    variant: Variant, content: Features, style: Features, knobs: Knobs, **options: Unpack[SolverOptions]
) -> Solved:
    keys, style_keys = content[variant.key_level], style[variant.key_level]

    def cell_weights(keys: Array, weights: ArrayLike | None) -> Array:
        return jnp.ones(keys.shape[:2]) if weights is None else resized(as_float(weights), size_of(keys), "linear")

    weights = cell_weights(keys, options.pop("content_weights", None))
    style_weights = cell_weights(style_keys, options.pop("style_weights", None))
    painting = variant.as_style(style, style_weights, all_cells(style_keys, CELL))
    solution = variant.solve(Content(keys, weights, variant.measure(content, weights)), painting, knobs, **options)
    return Solved(variant, content, painting, solution, Place(jnp.zeros(2, jnp.int32), all_cells(keys, CELL)))


def paint_scales(
    model: Model,
    content: Array,
    paintings: Sequence[Array],
    scales: Sequence[Scale],
    knobs: Knobs,
    dtype: DTypeLike | None = None,
    **options: Unpack[SolverOptions],
) -> tuple[list[Array], Solved]:
    """Return the picture after each pass, and the last pass. Weights in `options` are maps, which are stretched."""
    pictures: list[Array] = []
    warm_start = options.pop("warm_start", None)
    for scale, painting in zip(scales, paintings, strict=True):
        variant, own = model.at(scale.stage).variant, knobs._replace(fade=scale.fade)
        photo = _padded(reduced := resized(content, scale.size))
        if pictures:
            canvas = _padded(resized(jnp.clip(pictures[-1], 0, 1), scale.size, "cubic"))
            photo = variant.draft(photo, canvas, own, all_cells(photo, 1))
        options["warm_start"] = warm_start if len(pictures) == len(scales) - 1 else None
        features, style = (
            variant.without(overhang_of(bare)).encode(x, all_cells(x, 1), dtype)
            for bare, x in ((reduced, photo), (painting, _padded(painting)))
        )
        solved = _solve_pass(variant, features, style, own, **options)
        picture = variant.paint(*solved[1:], options.get("memory_budget", MEMORY_BUDGET))
        pictures.append(picture[: scale.size[1], : scale.size[0]])
    return pictures, solved


def _paint(
    model: Model, content: Array, style: Array, knobs: Knobs, **options: Unpack[SolverOptions]
) -> tuple[list[Array], Solved]:
    """Paint at the pictures' own sizes."""
    size = size_of(content)
    scales = model.variant.scales(size, size, knobs.abstraction is not None, largest_proof=min(size))
    paintings = [resized(style, scaled(size_of(style), min(scale.zoom, 1))) for scale in scales]
    return paint_scales(model, content, paintings, scales, knobs, **options)


def _with_maps(options: SolverOptions, content: Extent, style: Extent) -> SolverOptions:
    """Turn the weights per cell, row by row, into maps."""
    shapes = {"content_weights": tuple(content), "style_weights": tuple(style)}
    given = {name: x for name, x in options.items() if name in shapes and x is not None}
    return options | {name: jnp.reshape(x, shapes[name]) for name, x in given.items()}  # type: ignore[return-value, arg-type]


def solve_features(
    model: Model, content: Features, style: Features, knobs: Knobs, **options: Unpack[SolverOptions]
) -> Solved:
    """Solve the last pass for two whole results of `encode`. Weights in `options` are per cell, row by row."""
    _check_single("content", content["relu4_1"])
    _check_single("style", style["relu4_1"])
    options = _with_maps(options, all_cells(content["relu4_1"], CELL), all_cells(style["relu4_1"], CELL))
    if IMAGE in content:
        return _paint(model, content[IMAGE], style[IMAGE], knobs, **options)[1]
    return _solve_pass(model.variant, content, style, knobs, **options)


@compiled.jit("memory_budget")
def _transfer(
    model: Model, content: Features, style: Features, knobs: Knobs, **options: Unpack[SolverOptions]
) -> tuple[Features, Transport | None]:
    solved = solve_features(model, content, style, knobs, **options)
    mixed = solved.variant.transfer(*solved[1:], options.get("memory_budget", MEMORY_BUDGET))
    return {"relu4_1": content["relu4_1"]} | mixed, solved.solution.transport


def transfer_features(
    model: Model, content: Features, style: Features, eps: ArrayLike = DEFAULT_EPS, **options: Unpack[SolverOptions]
) -> tuple[Features, Transport | None]:
    """Apply the transfer function to two results of `encode`. Weights in `options` are per cell, row by row."""
    model.require_decoder()
    return _transfer(model, content, style, Knobs(as_eps(eps)), **options)


@compiled.jit("memory_budget")
def _stylize(model: Model, content: Array, style: Array, knobs: Knobs, **options: Unpack[SolverOptions]) -> Array:
    photo, painting = _padded(content), _padded(style)
    options = _with_maps(options, all_cells(photo, 1), all_cells(painting, 1))
    if model.architecture.round_up:
        photo, painting = as_float(content), as_float(style)
    return _paint(model, photo, painting, knobs, **options)[0][-1][: content.shape[0], : content.shape[1]]


def stylize(
    model: Model,
    content: Float[ArrayLike, "h w 3"],
    style: Float[ArrayLike, "style_h style_w 3"],
    eps: ArrayLike = DEFAULT_EPS,
    *,
    abstraction: ArrayLike | None = None,
    method: str | Method | None = None,
    **options: Unpack[SolverOptions],
) -> Float[Array, "h w 3"]:
    """Paint `content` with `style` (the paper's Figure 1). The result has the content's shape and is not clipped.

    `abstraction` runs from 0, a faithful picture, to 1, forms rebuilt from the painting's shapes. It is traced.
    """
    model.require_decoder()
    check_abstraction(abstraction)
    for name, image in (("content", content), ("style", style)):
        _check_picture(name, image)
        _check_single(name, image)
    knobs = Knobs(as_eps(eps), None if abstraction is None else jnp.asarray(abstraction, jnp.result_type(float)))
    return _stylize(with_method(model, method), content, style, knobs, **options)
