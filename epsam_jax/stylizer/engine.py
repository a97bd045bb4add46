"""A variant's steps, compiled per window shape, and run over the windows of a picture of any size."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from epsam_jax.errors import ConvergenceWarning, InputError
from epsam_jax.model.model import Model
from epsam_jax.model.variant import Content, Knobs, LevelMoments, Place, Solution, Style, pool_levels
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import Extent
from epsam_jax.stylizer.canvas import Area, Canvas, Window, cell_grid, in_pixels, whole_window, windows
from epsam_jax.stylizer.programs import program
from epsam_jax.stylizer.shapes import Shape, padded_shape, shared_shapes

_PLAN_BUDGET = 2**30  # Bytes. It leaves room for the feature maps in about 3 GB.
_COMPILE_CELLS = {"vgg16": 16_000, "vgg19": 16_000, "slim": 150_000}  # Painted on a CPU while one shape compiles.


class Target(NamedTuple):
    """A painting, and how much each cell of the photograph counts in the assignment to it."""

    style: Style
    weights: np.ndarray


@program
def _encode(model: Model, pixels: Array, extent: Extent) -> Features:
    return model.variant.encode(pixels.astype(jnp.float32) / 255, extent)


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
def _solve(model: Model, content: Content, style: Style, knobs: Knobs, draw: PyTree) -> Solution:
    return model.variant.solve(content, style, knobs, draw, memory_budget=_PLAN_BUDGET)


@program
def _paint(model: Model, features: Features, style: Style, solution: Solution, place: Place) -> Array:
    picture = model.variant.paint(features, style, solution, place, _PLAN_BUDGET)
    return jnp.where(jnp.isfinite(picture), jnp.clip(picture, 0, 1) * 255, jnp.nan)


def batch_shapes(model: Model, sizes: Iterable[tuple[int, int]]) -> list[Shape]:
    return shared_shapes(map(cell_grid, sizes), _COMPILE_CELLS[model.architecture.encoder])


def encode_style(model: Model, canvas: Canvas) -> Style:
    window = whole_window(canvas.opacity.shape)
    features = _encode(model, canvas.pixels(window), window.extent)
    return _as_style(model, features, window.core_of(canvas.opacity), window.extent)


class Pass:
    """One model on one canvas. A canvas that fits one window is encoded once, a larger one whenever it is needed."""

    def __init__(self, model: Model, canvas: Canvas, shapes: Sequence[Shape] = ()) -> None:
        self.model, self.canvas, self._shapes = model, canvas, shapes
        first, *others = windows(canvas.opacity.shape, 0, shapes)
        self._features = None if others else _encode(model, canvas.pixels(first), first.extent)

    def _encoded_windows(self, halo: int) -> Iterator[tuple[Window, Features]]:
        for window in windows(self.canvas.opacity.shape, halo, self._shapes):
            yield window, self._features or _encode(self.model, self.canvas.pixels(window), window.extent)

    def _contents(self, weights: Sequence[np.ndarray]) -> list[Content]:
        """Gather from the windows what a solve needs of the whole, under each map of weights."""
        variant, cells = self.model.variant, self.canvas.opacity.shape
        shape, keys, measured = padded_shape(cells, self._shapes), np.empty(0), []
        for window, features in self._encoded_windows(variant.reach.encode):
            window_keys = np.asarray(features[variant.key_level])
            keys = keys if keys.size else np.zeros((*shape, window_keys.shape[-1]), np.float32)
            keys[window.core] = window_keys[window.local_core]
            measured.append(jax.block_until_ready([_measure(self.model, features, window.core_of(w)) for w in weights]))
        margins = [(0, full - side) for full, side in zip(shape, cells, strict=True)]
        return [
            Content(keys, np.pad(masses, margins), _pool(parts) if len(parts) > 1 else parts[0])  # type: ignore[arg-type]
            for masses, parts in zip(weights, zip(*measured, strict=True), strict=True)
        ]

    def solve(
        self, targets: Sequence[Target], settings: Sequence[Knobs], earlier: Sequence[Solution] = ()
    ) -> list[list[Solution]]:
        """Return a solution for each setting and each target. `earlier` has one per target whose draw is kept."""
        contents = self._contents([target.weights for target in targets])
        draws = [solution.draw for solution in earlier] or [None] * len(targets)
        return [
            [
                _checked(_solve(self.model, content, target.style, knobs, draw))
                for content, target, draw in zip(contents, targets, draws, strict=True)
            ]
            for knobs in settings
        ]

    def paint(
        self, targets: Sequence[Target], solutions: Sequence[Sequence[Solution]]
    ) -> Iterator[tuple[int, Area, list[np.ndarray]]]:
        """Yield (index into `solutions`, pixels of the picture, those pixels in 0..255 for each target)."""
        for window, features in self._encoded_windows(sum(self.model.variant.reach)):
            area, place = in_pixels(window.core), Place(window.origin, window.extent)  # type: ignore[arg-type]
            height, width, _ = self.canvas.photo[area].shape
            for index, row in enumerate(solutions):
                painted = [
                    _paint(self.model, features, target.style, solution, place)
                    for target, solution in zip(targets, row, strict=True)
                ]
                layers = [np.asarray(x)[in_pixels(window.local_core)][:height, :width] for x in painted]
                if any(np.isnan(layer.min()) for layer in layers):
                    raise InputError("the model's result is not finite: its weights or settings are unusable")
                yield index, area, layers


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
