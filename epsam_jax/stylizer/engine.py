"""A variant's steps, compiled per window shape, and run over the windows of a picture of any size."""

import copy
import dataclasses
import functools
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
from epsam_jax.nn.noise import gumbel_noise
from epsam_jax.stylizer.canvas import Canvas, Window, cell_grid, in_pixels, whole_window, windows
from epsam_jax.stylizer.programs import program
from epsam_jax.stylizer.shapes import Shape, padded_shape, shared_shapes

_PLAN_BUDGET = 2**30  # Bytes. It leaves room for the feature maps in about 3 GB.
_COMPILE_CELLS = {"vgg16": 16_000, "vgg19": 16_000, "slim": 150_000}  # Painted on a CPU while one shape compiles.


@dataclasses.dataclass(eq=False)
class Target:
    """A painting, and how much each cell of the photograph counts in the assignment to it."""

    style: Style
    weights: np.ndarray


class Task(NamedTuple):
    """One picture that a pass is to make."""

    target: Target
    knobs: Knobs
    needed: np.ndarray | None
    """Per cell. A window in which it is 0 throughout keeps the photograph."""


class Draft(NamedTuple):
    """What a pass after the first paints over."""

    pixels: np.ndarray
    """The picture of the pass before, enlarged."""
    knobs: Knobs


@program
def _context(model: Model, pixels: Array, extent: Extent) -> list[Array]:
    return model.variant.context(pixels.astype(jnp.float32) / 255, extent)


@program
def _encode(
    model: Model,
    pixels: Array,
    extent: Extent,
    overhang: Extent,
    draft: Draft | None = None,
    context: list[Array] | None = None,
) -> Features:
    image = pixels.astype(jnp.float32) / 255
    if draft:
        image = model.variant.draft(image, draft.pixels.astype(jnp.float32) / 255, draft.knobs, extent)  # type: ignore[arg-type]
    return model.variant.without(overhang).encode(image, extent, context=context)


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
    if not model.variant.has_noise:  # A seed then draws how much of each of the painting's cells is used.
        factors = jnp.exp(-gumbel_noise((len(style.weights), 1, 1), knobs.seed).ravel() * (knobs.seed != 0))
        style = style._replace(weights=style.weights * factors)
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

    def __init__(self, model: Model, canvas: Canvas, shapes: Sequence[Shape] = ()) -> None:
        self._model, self._canvas, self._shapes = model, canvas, shapes
        first, *others = windows(canvas.opacity.shape, 0, shapes)
        self._whole = None if others else first
        self._draft: Draft | None = None
        self._features: Features | None = None
        self._context: list[Array] | None = None

    def over(self, draft: Draft) -> "Pass":
        """Return a pass that paints over a draft. All such passes share what depends on the photograph alone."""
        if self._whole and self._model.variant.has_context and not self._context:
            self._context = _context(self._model, self._whole.pixels_of(self._canvas.seen), self._whole.extent)
        other = copy.copy(self)
        other._draft, other._features = draft, None
        return other

    def _encode(self, window: Window) -> Features:
        if self._features:
            return self._features
        draft = self._draft and self._draft._replace(pixels=window.pixels_of(self._draft.pixels))
        pixels, overhang = window.pixels_of(self._canvas.seen), overhang_of(self._canvas.seen[in_pixels(window.seen)])
        features = _encode(self._model, pixels, window.extent, overhang, draft, self._context)
        self._features = features if self._whole else None
        return features

    def _windows(self, halo: int) -> Iterator[tuple[Window, Callable[[], Features]]]:
        """Yield each window, and a function that encodes it at most once."""
        for window in windows(self._canvas.opacity.shape, halo, self._shapes):
            yield window, functools.cache(functools.partial(self._encode, window))

    def _contents(self, targets: Iterable[Target]) -> dict[Target, Content]:
        """Gather from the windows what a solve needs of the whole."""
        variant, cells = self._model.variant, self._canvas.opacity.shape
        shape, keys, count = padded_shape(cells, self._shapes), np.empty(0), 0
        parts: dict[Target, list[LevelMoments]] = {target: [] for target in targets}
        for window, features in self._windows(variant.reach.encode):
            count += 1
            present = [target for target in parts if target.weights[window.core].any()]
            for target in present:
                moments = _measure(self._model, features(), window.core_of(target.weights))
                parts[target].append(jax.block_until_ready(moments))
            if present:
                window_keys = np.asarray(features()[variant.key_level])
                keys = keys if keys.size else np.zeros((*shape, window_keys.shape[-1]), np.float32)
                keys[window.core] = window_keys[window.local_core]

        def pooled(own: list[LevelMoments]) -> LevelMoments:
            # With a part for every window, one program serves all masks.
            return own[0] if count == 1 else _pool(own + [jax.tree.map(np.zeros_like, own[0])] * (count - len(own)))

        margins = [(0, full - side) for full, side in zip(shape, cells, strict=True)]
        return {x: Content(keys, np.pad(x.weights, margins), pooled(own)) for x, own in parts.items()}  # type: ignore[arg-type]

    def solve(self, tasks: Sequence[Task]) -> list[Solution]:
        contents = self._contents(task.target for task in tasks)
        return [_checked(_solve(self._model, contents[x.target], x.target.style, x.knobs)) for x in tasks]

    def paint(
        self, tasks: Sequence[Task], solutions: Sequence[Solution], advance: Callable[[int], object]
    ) -> list[np.ndarray]:
        """Return 8-bit RGB for each task. `advance` is told the number of pixels in each finished part."""
        pictures = [self._canvas.seen.copy() for _ in tasks]
        for window, features in self._windows(sum(self._model.variant.reach)):
            for picture, task, solution in zip(pictures, tasks, solutions, strict=True):
                part = picture[in_pixels(window.core)]
                # Not just the core: finer passes read a little beyond a mask.
                if task.needed is None or task.needed[window.seen].any():
                    pixels, is_finite = _paint(
                        self._model, features(), task.target.style, solution, Place(window.origin, window.extent)
                    )
                    if not is_finite:
                        raise InputError("the model's result is not finite: its weights or settings are unusable")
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
