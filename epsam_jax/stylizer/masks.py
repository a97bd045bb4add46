"""Masks: which part of a photograph is painted or protected, and which part of a painting is used."""

import math
from collections.abc import Callable

from PIL import Image, ImageChops, ImageFilter

from epsam_jax.media.reading import ImageLike, as_image
from epsam_jax.model.scales import Dimensions, scaled

_FEATHER_SIDE, _FEATHER_RADIUS = 256, 2  # In pixels: the edge is as soft, beside the picture, at any size.
_KEPT_FORMS, _KEPT_PIXELS = 8, 2**22


def _stretched(mask: Image.Image, size: Dimensions) -> Image.Image:
    return mask.resize(size, Image.Resampling.BILINEAR)


def _feathered(mask: Image.Image, size: Dimensions) -> Image.Image:
    small = _stretched(mask, scaled(size, _FEATHER_SIDE / math.sqrt(math.prod(size))))
    grown = small.filter(ImageFilter.MaxFilter(2 * _FEATHER_RADIUS + 1))
    return _stretched(grown.filter(ImageFilter.GaussianBlur(_FEATHER_RADIUS)), size)


class Mask:
    """An 8-bit map that keeps its latest forms, for the next frame or photograph. It goes wherever a mask does."""

    def __init__(self, image: Image.Image) -> None:
        self.image = image
        self._forms: dict[object, Image.Image] = {}

    def stretched(self, size: Dimensions) -> Image.Image:
        return self._form(_stretched, size)

    def feathered(self, size: Dimensions) -> Image.Image:
        """Return it stretched, with an edge that fades outwards."""
        return self._form(_feathered, size)

    def _form(self, make: Callable[[Image.Image, Dimensions], Image.Image], size: Dimensions) -> Image.Image:
        form = self._forms.get((make, size)) or make(self.image, size)
        if math.prod(size) <= _KEPT_PIXELS:
            self._forms = dict([*self._forms.items(), ((make, size), form)][-_KEPT_FORMS:])
        return form


MaskLike = ImageLike | Mask


def read_mask(source: MaskLike) -> Mask:
    """White is inside; black and transparent are not. A black shape on a transparent ground counts as white."""
    if isinstance(source, Mask):
        return source
    image = as_image(source)
    if image.mode != "RGBA":
        return Mask(image.convert("L"))
    mask = ImageChops.multiply(image.convert("L"), image.getchannel("A"))
    return Mask(mask if mask.getbbox() else image.getchannel("A"))
