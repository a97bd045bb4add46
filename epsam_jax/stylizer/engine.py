"""A variant's steps, compiled per window shape, and run over the windows of a picture of any size."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from epsam_jax.errors import ConvergenceWarning, InputError
from epsam_jax.model.model import Model
from epsam_jax.model.variant import Content, Knobs, LevelMoments, Place, Solution, Style, pool_levels
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import CELL, Extent, inside, overhang_of
from epsam_jax.stylizer.canvas import Canvas, Window, cell_grid, in_pixels, whole_window, windows
from epsam_jax.stylizer.programs import program
from epsam_jax.stylizer.shapes import Shape, padded_shape, shared_shapes

_PLAN_BUDGET = 2**30  # Bytes. It leaves room for the feature maps in about 3 GB.
_COMPILE_CELLS = {"vgg16": 16_000, "vgg19": 16_000, "slim": 150_000}  # Painted on a CPU while one shape compiles.


class Target(NamedTuple):
    """A painting, and how much each cell of the photograph counts in the assignment to it."""

    style: Style
    weights: np.ndarray


class Draft(NamedTuple):
    """What a pass after the first paints over."""

    pixels: np.ndarray
    """The picture of the pass before, enlarged."""
    knobs: Knobs


@program
def _encode(model: Model, pixels: Array, extent: Extent, overhang: Extent, draft: Draft | None = None) -> Features:
    image = pixels.astype(jnp.float32) / 255
    if draft:
        image = model.variant.draft(image, draft.pixels.astype(jnp.float32) / 255, draft.knobs, extent)  # type: ignore[arg-type]
    return model.variant.without(overhang).encode(image, extent)


@program
def _measure(model: Model, features: Features, weights: Array) -> LevelMoments:
    return model.variant.measure(features, weights)


@program
def _pool(parts: Sequence[LevelMoments]) -> LevelMoments:
    return pool_levels(parts, jnp.stack([next(iter(part.values())).mass for part in parts]))


@program
def _as_style(model: Model, features: Features, weights: Array, extent: Extent) -> Style:
    return model.variant.as_style(features, weights, extent)


@program
def blend_styles(model: Model, styles: Sequence[Style], shares: Array) -> Style:
    return model.variant.blend(styles, shares)


@program
def _solve(model: Model, content: Content, style: Style, knobs: Knobs) -> Solution:
    return model.variant.solve(content, style, knobs, memory_budget=_PLAN_BUDGET)


@program
def _paint(model: Model, features: Features, style: Style, solution: Solution, place: Place) -> tuple[Array, Array]:
    """Return 8-bit pixels, and whether those of the picture were finite."""
    picture = model.variant.paint(features, style, solution, place, _PLAN_BUDGET)
    is_sound = jnp.isfinite(picture) | ~inside(picture.shape, place.extent * CELL)[..., None]
    return jnp.rint(jnp.clip(picture, 0, 1) * 255).astype(jnp.uint8), is_sound.all()


def batch_shapes(model: Model, sizes: Iterable[tuple[int, int]]) -> list[Shape]:
    return shared_shapes(map(cell_grid, sizes), _COMPILE_CELLS[model.architecture.encoder])


def encode_style(model: Model, canvas: Canvas) -> Style:
    window = whole_window(canvas.opacity.shape)
    features = _encode(model, window.pixels_of(canvas.seen), window.extent, overhang_of(canvas.seen))
    return _as_style(model, features, window.core_of(canvas.opacity), window.extent)


class Pass:
    """One model on one canvas. A canvas that fits one window is encoded once, a larger one whenever it is needed."""

    def __init__(self, model: Model, canvas: Canvas, shapes: Sequence[Shape] = (), draft: Draft | None = None) -> None:
        self._model, self._canvas, self._shapes, self._draft = model, canvas, shapes, draft
        first, *others = windows(canvas.opacity.shape, 0, shapes)
        self._features = None if others else self._encode(first)

    def _encode(self, window: Window) -> Features:
        draft = self._draft and self._draft._replace(pixels=window.pixels_of(self._draft.pixels))
        overhang = overhang_of(self._canvas.seen[in_pixels(window.seen)])
        return _encode(self._model, window.pixels_of(self._canvas.seen), window.extent, overhang, draft)

    def _encoded_windows(self, halo: int) -> Iterator[tuple[Window, Features]]:
        for window in windows(self._canvas.opacity.shape, halo, self._shapes):
            yield window, self._features or self._encode(window)

    def _content(self, weights: np.ndarray) -> Content:
        """Gather from the windows what a solve needs of the whole."""
        variant, shape = self._model.variant, padded_shape(weights.shape, self._shapes)
        keys, parts = np.empty(0), []
        for window, features in self._encoded_windows(variant.reach.encode):
            window_keys = np.asarray(features[variant.key_level])
            keys = keys if keys.size else np.zeros((*shape, window_keys.shape[-1]), np.float32)
            keys[window.core] = window_keys[window.local_core]
            parts.append(jax.block_until_ready(_measure(self._model, features, window.core_of(weights))))
        masses = np.pad(weights, [(0, full - side) for full, side in zip(shape, weights.shape, strict=True)])
        return Content(keys, masses, _pool(parts) if len(parts) > 1 else parts[0])  # type: ignore[arg-type]

    def solve(self, target: Target, settings: Sequence[Knobs]) -> list[Solution]:
        """Return a solution for each setting."""
        content = self._content(target.weights)
        return [_checked(_solve(self._model, content, target.style, knobs)) for knobs in settings]

    def paint(
        self, target: Target, solutions: Sequence[Solution], advance: Callable[[int], object]
    ) -> list[np.ndarray]:
        """Return 8-bit RGB for each solution. `advance` is told the number of pixels in each finished part."""
        pictures = [np.empty_like(self._canvas.photo) for _ in solutions]
        for window, features in self._encoded_windows(sum(self._model.variant.reach)):
            for picture, solution in zip(pictures, solutions, strict=True):
                pixels, is_finite = _paint(
                    self._model, features, target.style, solution, Place(window.origin, window.extent)
                )
                if not is_finite:
                    raise InputError("the model's result is not finite: its weights or settings are unusable")
                part = picture[in_pixels(window.core)]
                part[:] = np.asarray(pixels)[in_pixels(window.local_core)][: len(part), : part.shape[1]]
                advance(len(part) * part.shape[1])
        return pictures


def _checked(solution: Solution) -> Solution:
    transport = solution.transport
    # A solve that is not finite is reported by its picture.
    if transport is not None and not transport.converged and np.isfinite(transport.error):
        warnings.warn(
            f"the assignment at eps {float(transport.eps):g} did not converge: its column error is "
            f"{float(transport.error):.1%} after {int(transport.num_iters)} iterations",
            ConvergenceWarning,
            stacklevel=2,
        )
    return solution
