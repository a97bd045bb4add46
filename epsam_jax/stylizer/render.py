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
from epsam_jax.stylizer.engine import Draft, Target, blend_styles
from epsam_jax.stylizer.prepared import PreparedContent

_STRIP_PIXELS = 2**18  # Composed at a time, which keeps the floats in the processor's cache.

Progress = Callable[[float], object]
"""Is told the share of the work that is done."""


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


def _paint_region(
    content: PreparedContent,
    region: Region,
    settings: Sequence[Knobs],
    advance: Callable[[int], object],
) -> list[np.ndarray]:
    """Return the region's layer for each setting, at the result's size."""
    layers: list[np.ndarray] = []
    for scale in content.scales(settings[0].abstraction is not None):
        target, own = _target(content, region, scale), [x._replace(fade=np.float32(scale.fade)) for x in settings]
        if not layers:
            first = content.first_pass(scale)
            layers = first.paint(target, first.solve(target, own), advance)
            continue
        for index, knobs in enumerate(own):
            draft = Draft(_resized(layers[index], scale.size, Image.Resampling.BICUBIC), knobs)
            current = content.new_pass(scale, draft)
            (layers[index],) = current.paint(target, current.solve(target, [knobs]), advance)
    return [_resized(layer, content.size, Image.Resampling.LANCZOS) for layer in layers]


def paint_layers(
    content: PreparedContent, regions: Sequence[Region], settings: Sequence[Knobs], progress: Progress | None = None
) -> list[list[np.ndarray]]:
    """Return for each setting a layer per region, which covers the whole picture."""
    pixels = sum(math.prod(scale.size) for scale in content.scales(settings[0].abstraction is not None))
    done = 0

    def advance(painted: int) -> None:
        nonlocal done
        done += painted
        if progress:
            progress(done / (pixels * len(regions) * len(settings)))

    layers = [_paint_region(content, region, settings, advance) for region in regions]
    return [[own[n] for own in layers] for n in range(len(settings))]


class Overlay:
    """Lays painted layers over photographs of one size. In a video the layers move, and this stays with the frame."""

    def __init__(self, regions: Sequence[Region], finish: Finish, size: Dimensions) -> None:
        masks = [region.mask and _stretched(region.mask, size) for region in regions]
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
    painted = paint_layers(content, overlay.regions, settings, progress)
    return [overlay.lay(content.canvas(content.size), layers) for layers in painted]
