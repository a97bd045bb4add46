"""A picture from end to end: each region is painted from coarse to fine, and then laid over the photograph."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from epsam_jax.model.scales import Dimensions, Scale
from epsam_jax.model.variant import Knobs
from epsam_jax.stylizer.canvas import Canvas, cell_grid, cell_means
from epsam_jax.stylizer.controls import Finish, Region, compose
from epsam_jax.stylizer.engine import Draft, Target, Task
from epsam_jax.stylizer.prepared import PreparedContent
from epsam_jax.stylizer.rehearsal import rehearsing_if_needed
from epsam_jax.stylizer.shapes import is_whole

_STRIP_PIXELS = 2**18  # Composed at a time, which keeps the floats in the processor's cache.

Progress = Callable[[float], object]
"""Is told the share of the work that is done."""


class _Layer(NamedTuple):
    region: int
    setting: int


class _Coat(NamedTuple):
    """A picture that one pass makes for a layer."""

    layer: _Layer
    task: Task
    cover: Image.Image | None = None
    """Where it replaces the layer's first coat."""


def _resized(pixels: np.ndarray, size: Dimensions, method: Image.Resampling) -> np.ndarray:
    return pixels if pixels.shape[1::-1] == size else np.asarray(Image.fromarray(pixels).resize(size, method))


def _target(canvas: Canvas, region: Region, scale: Scale) -> Target:
    weights = canvas.opacity * (cell_means(region.mask.stretched(canvas.size)) if region.mask else 1)
    # A speck of a mask can round to nothing on the cells.
    return Target(region.blend.at(scale), weights if weights.any() else np.ones_like(weights))


def _coats(
    content: PreparedContent, regions: Sequence[Region], settings: Sequence[Knobs], scale: Scale, whole: bool
) -> list[_Coat]:
    """A protected part gets a faithful coat in every pass, so that the finer passes paint across its edge."""
    coats, own_abstraction = [], np.float32(content.model.architecture.passes.abstraction)
    least_eps = np.float32(content.model.variant.faithful_eps)
    for index, region in enumerate(regions):
        target = _target(content.canvas(scale.size), region, scale)
        cover = region.protect and region.protect.feathered(scale.size)
        for setting, knobs in enumerate(settings):
            # Always a number, so that one program serves with and without it.
            abstraction = own_abstraction if knobs.abstraction is None else knobs.abstraction
            knobs = knobs._replace(abstraction=abstraction, fade=np.float32(scale.fade))
            coats.append(_Coat(_Layer(index, setting), Task(target, knobs, None if whole else target.weights)))
            if cover:
                knobs = knobs._replace(eps=np.maximum(knobs.eps, least_eps), abstraction=np.float32(0))
                coats.append(_Coat(_Layer(index, setting), Task(target, knobs, cell_means(cover)), cover))
    return coats


def _paint_pass(
    content: PreparedContent,
    scale: Scale,
    coats: Sequence[_Coat],
    layers: dict[_Layer, np.ndarray],
    advance: Callable[[int], object],
) -> dict[_Layer, np.ndarray]:
    """Return the layers after one more pass. There are none before the first."""

    def what_is_encoded(coat: _Coat) -> object:
        return (coat.layer, content.model.variant.draft_reads_knobs and coat.cover is None) if layers else None

    painted: dict[_Layer, np.ndarray] = {}
    for group in (list(group) for _, group in itertools.groupby(coats, what_is_encoded)):
        current, tasks = content.pass_at(scale), [coat.task for coat in group]
        if layers:
            enlarged = _resized(layers[group[0].layer], scale.size, Image.Resampling.BICUBIC)
            current = current.over(Draft(enlarged, tasks[0].knobs))
        for coat, picture in zip(group, current.paint(tasks, current.solve(tasks), advance), strict=True):
            if coat.cover:
                both = Image.fromarray(picture), Image.fromarray(painted[coat.layer])
                picture = np.asarray(Image.composite(*both, coat.cover))
            painted[coat.layer] = picture
    return painted


def _paint_passes(
    content: PreparedContent,
    regions: Sequence[Region],
    settings: Sequence[Knobs],
    scales: Iterable[Scale],
    whole: bool,
    advance: Callable[[int], object],
) -> dict[_Layer, np.ndarray]:
    layers: dict[_Layer, np.ndarray] = {}
    for scale in scales:
        layers = _paint_pass(content, scale, _coats(content, regions, settings, scale, whole), layers, advance)
    return layers


def paint_layers(
    content: PreparedContent,
    regions: Sequence[Region],
    settings: Sequence[Knobs],
    progress: Progress | None = None,
    whole: bool = True,
) -> list[list[np.ndarray]]:
    """Return for each setting a layer per region. Unless `whole`, tiles far from a region's mask are not painted."""
    scales = content.scales(settings[0].abstraction is not None)
    coats = len(settings) * sum(2 if region.protect else 1 for region in regions)
    done, total = 0, coats * sum(math.prod(scale.size) for scale in scales)

    def advance(painted: int) -> None:
        nonlocal done
        done += painted
        if progress:
            progress(done / total)

    def rehearsal() -> None:
        """Tiled passes are left out: going through their windows would take longer than it saves."""
        untiled = itertools.takewhile(lambda scale: is_whole(cell_grid(scale.size)), scales)
        stand_ins = [region._replace(blend=region.blend.stand_in()) for region in regions]
        _paint_passes(content.stand_in(), stand_ins, settings[:1], untiled, whole, lambda painted: None)

    with rehearsing_if_needed(rehearsal):
        layers = _paint_passes(content, regions, settings, scales, whole, advance)
    return [
        [
            _resized(layers.pop(_Layer(index, setting)), content.size, Image.Resampling.LANCZOS)
            for index in range(len(regions))
        ]
        for setting in range(len(settings))
    ]


class Overlay:
    """Lays painted layers over photographs of one size. In a video the layers move, and this stays with the frame."""

    def __init__(self, regions: Sequence[Region], finish: Finish, size: Dimensions) -> None:
        masks = [region.mask.stretched(size) if region.mask else None for region in regions]
        used = [i for i, mask in enumerate(masks) if finish.strength > 0 and (mask is None or mask.getbbox())]
        self.regions = [regions[i] for i in used]
        """Those that show, and so need a layer."""
        self._masks, self._finish = [np.asarray(masks[i]) if masks[i] else None for i in used], finish

    def lay(self, canvas: Canvas, layers: Sequence[np.ndarray]) -> Image.Image:
        if len(layers) == 1 and self._masks[0] is None and self._finish == Finish():
            return canvas.as_image(layers[0])
        result, step = canvas.photo.copy(), math.ceil(_STRIP_PIXELS / canvas.size[0])
        shares = [region.share for region in self.regions]
        for rows in (slice(start, start + step) for start in range(0, len(result) if layers else 0, step)):
            covers = [None if mask is None else mask[rows] for mask in self._masks]
            strips = [layer[rows].astype(np.float32) for layer in layers]
            result[rows] = compose(result[rows], strips, covers, shares, self._finish)
        return canvas.as_image(result)


def render(
    content: PreparedContent,
    regions: Sequence[Region],
    settings: Sequence[Knobs],
    finish: Finish,
    progress: Progress | None = None,
) -> list[Image.Image]:
    """Return a picture for each setting."""
    if not settings:
        return []
    overlay = Overlay(regions, finish, content.size)
    painted = paint_layers(content, overlay.regions, settings, progress, whole=False)
    return [overlay.lay(content.canvas(content.size), layers) for layers in painted]
