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
from epsam_jax.model.variant import Content, Knobs, Place, Solution, Style
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import Extent, overhang_of
from epsam_jax.nn.noise import gumbel_noise
from epsam_jax.stylizer.canvas import Canvas, Window, cell_grid, in_pixels, whole_window, windows
from epsam_jax.stylizer.gathering import Gatherer
from epsam_jax.stylizer.programs import program
from epsam_jax.stylizer.shapes import Shape, padded_shape, room_on, shared_shapes

_PLAN_BUDGET = 2**30  # Bytes on a CPU. With the feature maps that makes about 3 GB.
# Painted on a CPU while one shape compiles, by kind of model or else of encoder.
_COMPILE_CELLS = {"pyramid": 45_000, "vgg16": 16_000, "vgg19": 16_000, "slim": 150_000}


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


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class _Budget:
    """Bytes for the plan. A program is compiled for it."""

    size: int


def _lean(model: Model) -> Model:
    """Leave out the other passes' weights: tracing, loading and calling a program take time for every argument."""
    return dataclasses.replace(model, params=model.variant.pass_params)


def _room(model: Model) -> float:
    return room_on(jax.tree.leaves(model)[0].device)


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
def _as_style(model: Model, features: Features, weights: Array, extent: Extent) -> Style:
    return model.variant.as_style(features, weights, extent)


@program
def blend_styles(model: Model, styles: Sequence[Style], shares: Array) -> Style:
    return model.variant.blend(styles, shares)


@program
def _solve(model: Model, content: Content, style: Style, knobs: Knobs, budget: _Budget) -> Solution:
    if not model.variant.has_noise:  # A seed then draws how much of each of the painting's cells is used.
        factors = jnp.exp(-gumbel_noise((len(style.weights), 1, 1), knobs.seed).ravel() * (knobs.seed != 0))
        style = style._replace(weights=style.weights * factors)
    return model.variant.solve(content, style, knobs, memory_budget=budget.size)


@program
def _paint(model: Model, features: Features, style: Style, solution: Solution, place: Place, budget: _Budget) -> Array:
    """Return levels from 0 to 255, and -1 where the picture is not finite."""
    picture = model.variant.paint(features, style, solution, place, budget.size)
    return jnp.where(jnp.isfinite(picture), jnp.rint(jnp.clip(picture, 0, 1) * 255), -1).astype(jnp.int16)


def batch_shapes(model: Model, sizes: Iterable[tuple[int, int]]) -> list[Shape]:
    cells = _COMPILE_CELLS.get(model.architecture.decoder, _COMPILE_CELLS[model.architecture.encoder])
    return shared_shapes(map(cell_grid, sizes), cells, _room(model))


def encode_style(model: Model, canvas: Canvas) -> Style:
    model, window = _lean(model), whole_window(canvas.opacity.shape)
    features = _encode(model, window.pixels_of(canvas.seen), window.extent, overhang_of(canvas.seen))
    return _as_style(model, features, window.core_of(canvas.opacity), window.extent)


class Pass:
    """One model on one canvas. A canvas that fits one window is encoded once, a larger one whenever it is needed."""

    def __init__(self, model: Model, canvas: Canvas, shapes: Sequence[Shape] = ()) -> None:
        self._model, self._canvas, self._shapes = _lean(model), canvas, shapes
        self._room = _room(model)
        self._budget = _Budget(int(self._room * _PLAN_BUDGET))
        first, *others = self._windows(0)
        self._whole = None if others else first
        self._draft: Draft | None = None
        self._features: Features | None = None
        self._context: list[Array] | None = None

    def _windows(self, halo: int) -> list[Window]:
        is_cheap = self._model.variant.content_cells > 0
        return windows(self._canvas.opacity.shape, halo, self._shapes, self._room, one_shape=is_cheap)

    def over(self, draft: Draft) -> Pass:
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

    def _encoded(self, halo: int) -> Iterator[tuple[Window, Callable[[], Features]]]:
        """Yield each window, and a function that encodes it at most once."""
        for window in self._windows(halo):
            yield window, functools.cache(functools.partial(self._encode, window))

    def _contents(self, targets: Iterable[Target]) -> dict[Target, Content]:
        """Gather from the windows what a solve needs of the whole."""
        variant = self._model.variant
        shape = padded_shape(self._canvas.opacity.shape, self._shapes)
        gatherers = {target: Gatherer(self._model, target.weights, shape) for target in targets}
        # Cheap tiles have the same shape here as when they are painted, so that their encoder compiles once.
        for window, features in self._encoded(sum(variant.reach) if variant.content_cells else variant.reach.encode):
            for target, gatherer in gatherers.items():
                if target.weights[window.core].any():
                    gatherer.add(window, features())
        return {target: gatherer.content() for target, gatherer in gatherers.items()}

    def solve(self, tasks: Sequence[Task]) -> list[Solution]:
        contents = self._contents(task.target for task in tasks)
        return [_checked(_solve(self._model, contents[x.target], x.target.style, x.knobs, self._budget)) for x in tasks]

    def paint(
        self, tasks: Sequence[Task], solutions: Sequence[Solution], advance: Callable[[int], object]
    ) -> list[np.ndarray]:
        """Return 8-bit RGB for each task. `advance` is told the number of pixels in each finished part."""
        pictures = [self._canvas.seen.copy() for _ in tasks]
        for window, features in self._encoded(sum(self._model.variant.reach)):
            for picture, task, solution in zip(pictures, tasks, solutions, strict=True):
                part = picture[in_pixels(window.core)]
                # Not just the core: finer passes read a little beyond a mask.
                if task.needed is None or task.needed[window.seen].any():
                    place = Place(window.origin, window.extent)
                    levels = _paint(self._model, features(), task.target.style, solution, place, self._budget)
                    levels = np.asarray(levels)[in_pixels(window.local_core)][: len(part), : part.shape[1]]
                    if levels.min() < 0:
                        raise InputError("the model's result is not finite: its weights or settings are unusable")
                    part[:] = levels
                advance(len(part) * part.shape[1])
        return pictures


def _checked(solution: Solution) -> Solution:
    transport = solution.transport
    # A solve that is not finite is reported by its picture.
    if transport is not None and not transport.converged and np.isfinite(float(transport.error)):
        warnings.warn(
            f"the assignment at eps {float(transport.eps):g} did not converge: its column error is "
            f"{float(transport.error):.1%} after {int(transport.num_iters)} iterations",
            ConvergenceWarning,
            stacklevel=2,
        )
    return solution
