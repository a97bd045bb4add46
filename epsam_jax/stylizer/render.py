"""A picture from end to end: each region is painted from coarse to fine, and then laid over the photograph."""

import math
from collections.abc import Callable, Sequence

import jax
import numpy as np
from PIL import Image

from epsam_jax.model.scales import Dimensions, Scale
from epsam_jax.model.variant import Knobs
from epsam_jax.stylizer.canvas import Canvas, cell_means
from epsam_jax.stylizer.controls import Finish, Region, compose
from epsam_jax.stylizer.engine import Draft, Pass, Target, blend_styles
from epsam_jax.stylizer.prepared import PreparedContent
from epsam_jax.stylizer.steadiness import Steadier

_STRIP_PIXELS = 2**18  # Composed at a time, which keeps the floats in the processor's cache.

Progress = Callable[[float], object]
"""Is told the share of the work that is done."""

Steadiers = dict[int, dict[Scale, Steadier]]
"""The memory of a video, by region and scale."""


def _stretched(mask: Image.Image, size: Dimensions) -> Image.Image:
    return mask.resize(size, Image.Resampling.BILINEAR)


def _resized(pixels: np.ndarray, size: Dimensions, method: Image.Resampling) -> np.ndarray:
    return pixels if pixels.shape[1::-1] == size else np.asarray(Image.fromarray(pixels).resize(size, method))


def _target(content: PreparedContent, region: Region, scale: Scale) -> Target:
    canvas, device = content.canvas(scale.size), jax.tree.leaves(content.model)[0].sharding
    styles = jax.device_put([style.at(scale) for style in region.styles], device)
    style = styles[0] if len(styles) == 1 else blend_styles(content.model.at(scale.stage), styles, region.blend)
    weights = canvas.opacity * (cell_means(_stretched(region.mask, canvas.size)) if region.mask else 1)
    # A speck of a mask can round to nothing on the cells.
    return Target(style, weights if weights.any() else np.ones_like(weights))


def _run(
    current: Pass,
    target: Target,
    settings: Sequence[Knobs],
    steadier: Steadier | None,
    advance: Callable[[int], object],
) -> list[np.ndarray]:
    if steadier:
        return current.paint(
            target, [steadier.solution(lambda draw: current.solve(target, settings, draw)[0])], advance
        )
    return current.paint(target, current.solve(target, settings), advance)


def _paint_region(
    content: PreparedContent,
    region: Region,
    settings: Sequence[Knobs],
    steadiers: dict[Scale, Steadier] | None,
    advance: Callable[[int], object],
) -> list[np.ndarray]:
    """Return the region's layer for each setting, at the result's size."""
    layers: list[np.ndarray] = []
    for scale in content.scales(settings[0].abstraction is not None):
        steadier = None if steadiers is None else steadiers.setdefault(scale, Steadier())
        target, own = _target(content, region, scale), [x._replace(fade=np.float32(scale.fade)) for x in settings]
        if not layers:
            first = content.new_pass(scale, steadier) if steadier else content.first_pass(scale)
            layers = _run(first, target, own, steadier, advance)
            continue
        for index, knobs in enumerate(own):
            draft = Draft(_resized(layers[index], scale.size, Image.Resampling.BICUBIC), knobs)
            (layers[index],) = _run(content.new_pass(scale, steadier, draft), target, [knobs], steadier, advance)
    return [_resized(layer, content.size, Image.Resampling.LANCZOS) for layer in layers]


def _finished(
    canvas: Canvas, layers: list[np.ndarray], masks: list[np.ndarray | None], shares: list[float], finish: Finish
) -> Image.Image:
    if len(layers) == 1 and masks[0] is None and finish == Finish():
        return canvas.as_image(layers[0])
    result, step = canvas.photo.copy(), math.ceil(_STRIP_PIXELS / canvas.size[0])
    for rows in (slice(start, start + step) for start in range(0, len(result) if layers else 0, step)):
        covers = [None if mask is None else mask[rows] for mask in masks]
        result[rows] = compose(
            result[rows], [layer[rows].astype(np.float32) for layer in layers], covers, shares, finish
        )
    return canvas.as_image(result)


def render(
    content: PreparedContent,
    regions: Sequence[Region],
    settings: Sequence[Knobs],
    finish: Finish,
    progress: Progress | None = None,
    steadiers: Steadiers | None = None,
) -> list[Image.Image]:
    """Return a picture for each setting. With `steadiers` there is one setting."""
    if not settings:
        return []
    masks = [region.mask and _stretched(region.mask, content.size) for region in regions]
    used = [i for i, mask in enumerate(masks) if finish.strength > 0 and (mask is None or mask.getbbox())]
    pixels = sum(math.prod(scale.size) for scale in content.scales(settings[0].abstraction is not None))
    done = 0

    def advance(painted: int) -> None:
        nonlocal done
        done += painted
        if progress:
            progress(done / (pixels * len(used) * len(settings)))

    def paint(index: int) -> list[np.ndarray]:
        memory = None if steadiers is None else steadiers.setdefault(index, {})
        return _paint_region(content, regions[index], settings, memory, advance)

    layers, canvas = [paint(index) for index in used], content.canvas(content.size)
    covers, shares = [np.asarray(masks[i]) if masks[i] else None for i in used], [regions[i].share for i in used]
    return [_finished(canvas, [own[n] for own in layers], covers, shares, finish) for n in range(len(settings))]
