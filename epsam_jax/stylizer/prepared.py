"""Photographs and paintings that keep their encodings, scale by scale."""

import math
from collections.abc import Mapping, Sequence

from PIL import Image

from epsam_jax.errors import InputError
from epsam_jax.model.model import Model
from epsam_jax.model.scales import Dimensions, Scale, scaled
from epsam_jax.model.variant import Style
from epsam_jax.stylizer.canvas import Canvas
from epsam_jax.stylizer.engine import Draft, Pass, encode_style
from epsam_jax.stylizer.shapes import Shape
from epsam_jax.stylizer.sizes import resized

_MAX_SCAN_PIXELS = 2**22  # A painting is encoded in one piece.

Shapes = Mapping[float, Sequence[Shape]]
"""The shapes that a batch shares, by the zoom of their scale."""


class PreparedStyle:
    """A painting that is encoded once for each scale, when needed. It serves as a style for the same model."""

    def __init__(self, model: Model, fingerprint: bytes, scan: Image.Image, size: Dimensions) -> None:
        """`size` is the painting's beside the proof."""
        self.fingerprint, self._model, self._image = fingerprint, model, resized(scan, size)
        self._largest_zoom = max(1, min(scan.width / size[0], math.sqrt(_MAX_SCAN_PIXELS / math.prod(size))))
        self._scan = resized(scan, scaled(size, self._largest_zoom))
        self._encoded: dict[tuple[int, float], Style] = {}

    def at(self, scale: Scale) -> Style:
        """Beyond the scan's own detail, its finest strokes serve again."""
        key = scale.stage, (zoom := min(scale.zoom, self._largest_zoom))
        if key not in self._encoded:
            image = resized(self._image if zoom <= 1 else self._scan, scaled(self._image.size, zoom))
            if not (canvas := Canvas(image)).opacity.any():
                raise InputError(f"style: it is entirely transparent at {image.width} x {image.height} pixels")
            self._encoded[key] = encode_style(self._model.at(scale.stage), canvas)
        return self._encoded[key]


class PreparedContent:
    """A photograph that keeps its reductions and its first encoding. It goes wherever a content does."""

    def __init__(self, model: Model, original: Image.Image, size: Dimensions, shapes: Shapes | None = None) -> None:
        """`size` is the result's."""
        self.model, self.original, self.size, self._shapes = model, original, size, shapes or {}
        self._canvases: dict[Dimensions, Canvas] = {}
        self._first_passes: dict[Scale, Pass] = {}

    def scales(self, abstract: bool = False) -> list[Scale]:
        return self.model.variant.scales(self.original.size, self.size, abstract)

    def canvas(self, size: Dimensions) -> Canvas:
        if size not in self._canvases:
            self._canvases[size] = Canvas(resized(self.original, size))
        return self._canvases[size]

    def new_pass(self, scale: Scale, draft: Draft | None = None) -> Pass:
        return Pass(self.model.at(scale.stage), self.canvas(scale.size), self._shapes.get(scale.zoom, ()), draft)

    def first_pass(self, scale: Scale) -> Pass:
        """Only this pass depends on the photograph alone, and so is worth keeping."""
        if scale not in self._first_passes:
            self._first_passes[scale] = self.new_pass(scale)
        return self._first_passes[scale]
