"""Photographs and paintings that keep their encodings, scale by scale.

A `stand_in` is for a rehearsal: what is encoded for it does not reach the original.
"""

import copy
import math
from collections.abc import Mapping, Sequence

import jax
import numpy as np
from PIL import Image, ImageChops

from epsam_jax.errors import InputError
from epsam_jax.model.model import Model
from epsam_jax.model.scales import Dimensions, Scale, scaled
from epsam_jax.model.variant import Style
from epsam_jax.stylizer.canvas import Canvas
from epsam_jax.stylizer.engine import Pass, blend_styles, encode_style
from epsam_jax.stylizer.masks import Mask
from epsam_jax.stylizer.shapes import Shape
from epsam_jax.stylizer.sizes import Size, painting_size, resized

_MAX_SCAN_PIXELS = 2**22  # A painting is encoded in one piece.

Shapes = Mapping[float, Sequence[Shape]]
"""The shapes that a batch shares, by the zoom of their scale."""


class PreparedStyle:
    """A painting that is encoded once for each scale, when needed. It serves as a style for the same model."""

    def __init__(self, model: Model, fingerprint: bytes, scan: Image.Image, style_size: int) -> None:
        size = painting_size(scan.size, style_size)  # Beside the proof.
        self.fingerprint, self.style_size, self._model = fingerprint, int(style_size), model
        self._largest_zoom = max(1, min(scan.width / size[0], math.sqrt(_MAX_SCAN_PIXELS / math.prod(size))))
        self._image = resized(scan, size)
        surplus = int(scan.width / size[0] / self._largest_zoom)  # A whole factor is quick, and bounds the memory.
        self._scan = scan.reduce(max(1, surplus)) if self._largest_zoom > 1 else self._image
        self._encoded: dict[tuple[int, float], Style] = {}
        self.mask: Mask | None = None
        self._last_part: PreparedStyle | None = None

    def within(self, mask: Mask) -> PreparedStyle:
        """Return the painting with only the mask's part visible, in place of any earlier mask's."""
        part = self._last_part
        if not (part and part.mask and part.mask.image == mask.image):
            if not mask.image.getbbox():
                raise InputError("style mask: it is entirely black, so it leaves nothing of the painting")
            part = copy.copy(self)
            part.mask, part._encoded, part._last_part = mask, {}, None
            self._last_part = part
        return part

    def stand_in(self) -> PreparedStyle:
        other = copy.copy(self)
        other._encoded = dict(self._encoded)
        return other

    def _read(self, zoom: float) -> Image.Image:
        if zoom > 1:  # Only large results read the scan, so only they pay for resampling it.
            self._scan = resized(self._scan, scaled(self._image.size, self._largest_zoom))
        image = self._image if zoom <= 1 else self._scan
        if self.mask:
            image = image.convert("RGBA")
            image.putalpha(ImageChops.multiply(image.getchannel("A"), self.mask.stretched(image.size)))
        return resized(image, scaled(self._image.size, zoom))

    def at(self, scale: Scale) -> Style:
        """Beyond the scan's own detail, its finest strokes serve again."""
        key = scale.stage, (zoom := min(scale.zoom, self._largest_zoom))
        if key not in self._encoded:
            if not (canvas := Canvas(self._read(zoom))).opacity.any():
                cause = (
                    "style mask: it leaves nothing of the painting"
                    if self.mask
                    else "style: it is entirely transparent"
                )
                raise InputError(f"{cause} at {canvas.size[0]} x {canvas.size[1]} pixels")
            self._encoded[key] = encode_style(self._model.at(scale.stage), canvas)
        return self._encoded[key]


class Blend:
    """Paintings and their shares, united on a model's device once for each scale."""

    def __init__(self, model: Model, styles: Sequence[PreparedStyle], shares: Sequence[float]) -> None:
        self._model, self.parts = model, (tuple(styles), tuple(shares))
        self._united: dict[tuple[int, float], Style] = {}

    def stand_in(self) -> Blend:
        styles, shares = self.parts
        return Blend(self._model, [style.stand_in() for style in styles], shares)

    def at(self, scale: Scale) -> Style:
        if (key := (scale.stage, scale.zoom)) not in self._united:
            model, (styles, shares) = self._model.at(scale.stage), self.parts
            encoded = jax.device_put([style.at(scale) for style in styles], jax.tree.leaves(model)[0].sharding)
            self._united[key] = (
                encoded[0] if len(styles) == 1 else blend_styles(model, encoded, np.array(shares, np.float32))
            )
        return self._united[key]


class PreparedContent:
    """A photograph that keeps its reductions, and what of its encodings no setting changes. It serves as a content."""

    def __init__(
        self, model: Model, original: Image.Image, size: Dimensions, shapes: Shapes | None = None, asked: Size = None
    ) -> None:
        """`size` is the result's, which was `asked` for in these terms."""
        self.model, self.original, self.size, self.asked, self._shapes = model, original, size, asked, shapes or {}
        self._canvases: dict[Dimensions, Canvas] = {}
        self._passes: dict[Scale, Pass] = {}

    def stand_in(self) -> PreparedContent:
        other = copy.copy(self)
        other._passes = {}
        return other

    def scales(self, abstract: bool = False) -> list[Scale]:
        return self.model.variant.scales(self.original.size, self.size, abstract)

    def canvas(self, size: Dimensions) -> Canvas:
        if size not in self._canvases:
            self._canvases[size] = Canvas(resized(self.original, size))
        return self._canvases[size]

    def pass_at(self, scale: Scale) -> Pass:
        if scale not in self._passes:
            shapes = self._shapes.get(scale.zoom, ())
            self._passes[scale] = Pass(self.model.at(scale.stage), self.canvas(scale.size), shapes)
        return self._passes[scale]
