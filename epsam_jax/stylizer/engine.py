"""The model's steps, compiled per window shape, and run over the windows of a picture of any size."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from epsam_jax.errors import ConvergenceWarning
from epsam_jax.model.model import Model
from epsam_jax.model.passages import Draw
from epsam_jax.model.pipeline import encode, paint
from epsam_jax.model.transfer import (
    LevelMoments,
    Plan,
    Style,
    as_style,
    draw,
    key_map,
    measure_levels,
    pool_levels,
    solve,
)
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import Extent
from epsam_jax.stylizer.canvas import Canvas, Window, cell_grid, in_pixels, whole_window, windows
from epsam_jax.stylizer.programs import program
from epsam_jax.stylizer.shapes import Shape, padded_shape, shared_shapes

_ENCODER_REACH = 4  # Cells on each side that a feature of VGG-19 depends on: 30 pixels.
_PLAN_BUDGET = 2**30  # Bytes. It leaves room for the feature maps in about 3 GB.

_COMPILE_CELLS = {"vgg16": 16_000, "vgg19": 16_000, "slim": 150_000}  # Painted on a CPU while one shape compiles.

_measure, _pool, _as_style, _draw = program(measure_levels), program(pool_levels), program(as_style), program(draw)


@program
def _encode(model: Model, pixels: Array, cells: Extent) -> Features:
    return encode(model, pixels.astype(jnp.float32) / 255, cells=cells)


@program
def _solve(
    model: Model, keys: Array, moments: LevelMoments, style: Style, eps: Array, masses: Array, drawn: Draw | None
) -> Plan:
    return solve(model, keys, moments, style, eps, drawn, content_weights=masses.ravel(), memory_budget=_PLAN_BUDGET)


@program
def _paint(model: Model, features: Features, style: Style, plan: Plan, cells: Extent, origin: Extent) -> Array:
    return jnp.clip(paint(model, features, style, plan, cells, origin, _PLAN_BUDGET), 0, 1) * 255


def batch_shapes(model: Model, sizes: Iterable[tuple[int, int]]) -> list[Shape]:
    return shared_shapes(map(cell_grid, sizes), _COMPILE_CELLS[model.architecture.encoder])


def _decoder_reach(model: Model) -> int:
    """Return how many cells on each side a pixel depends on, beyond the encoder's reach."""
    if not model.architecture.is_multilevel:
        return _ENCODER_REACH
    # One cell to enlarge what was assigned, two for the decoder's own enlargements and its outer layers.
    return 3 + int(np.ceil(np.dot(model.architecture.decoder_depths, (0.25, 0.5, 1, 2))))


def encode_style(model: Model, canvas: Canvas) -> Style:
    window = whole_window(canvas.opacity.shape)
    return _as_style(
        model, _encode(model, canvas.pixels(window), window.extent), window.core_of(canvas.opacity), window.extent
    )


class PreparedContent:
    """A photograph and, if it fits one window, its features. A larger one is encoded window by window when needed."""

    def __init__(self, model: Model, canvas: Canvas, shapes: Sequence[Shape] = ()) -> None:
        self.model, self.canvas, self._shapes = model, canvas, shapes
        first, *others = windows(canvas.opacity.shape, 0, shapes)
        self._features = None if others else _encode(model, canvas.pixels(first), first.extent)

    def _encoded_windows(self, halo: int) -> Iterator[tuple[Window, Features]]:
        for window in windows(self.canvas.opacity.shape, halo, self._shapes):
            yield window, self._features or _encode(self.model, self.canvas.pixels(window), window.extent)

    def plans(
        self, regions: list[tuple[Style, np.ndarray]], eps_values: list[float], earlier: Sequence[Plan] = ()
    ) -> list[list[Plan]]:
        """Solve one assignment, with one set of statistics, for each eps and each (style, weights per cell).

        `earlier` holds a plan per region whose passages are to be kept.
        """
        shape = padded_shape(self.canvas.opacity.shape, self._shapes)
        keys, parts = None, []
        for window, features in self._encoded_windows(_ENCODER_REACH):
            window_keys = np.asarray(key_map(features))
            keys = np.zeros((*shape, window_keys.shape[-1]), np.float32) if keys is None else keys
            keys[window.core] = window_keys[window.local_core]
            parts.append(jax.block_until_ready([_measure(features, window.core_of(weights)) for _, weights in regions]))

        plans: list[list[Plan]] = [[] for _ in eps_values]
        kept = [plan.drawn for plan in earlier] or [None] * len(regions)
        for (style, weights), measured, held in zip(regions, zip(*parts, strict=True), kept, strict=True):
            shares = np.array([part["relu4_1"].mass for part in measured])
            moments = _pool(measured, shares) if len(measured) > 1 else measured[0]
            masses = np.pad(weights, [(0, full - side) for full, side in zip(shape, weights.shape, strict=True)])
            for row, eps in zip(plans, eps_values, strict=True):
                whole = self.model, keys, moments, style, np.float32(eps), masses
                drawn = _draw(*whole) if style.passages and not held else held
                row.append(_checked(_solve(*whole, drawn)))
        return plans

    def paint(
        self, styles: list[Style], plans: list[list[Plan]]
    ) -> Iterator[tuple[int, tuple[slice, slice], list[np.ndarray]]]:
        """Yield (index into `plans`, pixels of the picture, those pixels in 0..255 in each style)."""
        for window, features in self._encoded_windows(_ENCODER_REACH + _decoder_reach(self.model)):
            area = in_pixels(window.core)
            height, width, _ = self.canvas.photo[area].shape
            for index, row in enumerate(plans):
                layers = [
                    _paint(self.model, features, style, plan, window.extent, window.origin)
                    for style, plan in zip(styles, row, strict=True)
                ]
                yield index, area, [np.asarray(x)[in_pixels(window.local_core)][:height, :width] for x in layers]


def _checked(plan: Plan) -> Plan:
    transport = plan.transport
    if transport is None:
        return plan
    if not transport.converged:
        warnings.warn(
            f"the assignment at eps {float(transport.eps):g} did not converge: its column error is "
            f"{float(transport.error):.1%} after {int(transport.num_iters)} iterations",
            ConvergenceWarning,
            stacklevel=2,
        )
    return plan
