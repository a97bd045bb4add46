"""Blends, masks, strength and colour: which style goes where, and how the painted layers meet the photograph."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops

from epsam_jax.errors import InputError
from epsam_jax.media.reading import ImageLike, as_image
from epsam_jax.stylizer.prepared import PreparedStyle

EPS_LIMITS = (1e-6, 1e6)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Region(NamedTuple):
    styles: list[PreparedStyle]
    blend: np.ndarray
    """Each style's share of the region."""
    mask: Image.Image | None
    share: float
    """Its weight where masks overlap."""


class Finish(NamedTuple):
    """How the painted layers meet the photograph."""

    strength: float = 1.0
    preserve_color: bool = False


def check_eps(eps: float) -> float:
    if not 0 < eps < math.inf:
        raise InputError(f"eps must be a positive number (1e-4 to 1 is the useful range), got {eps:g}")
    if not EPS_LIMITS[0] <= eps <= EPS_LIMITS[1]:
        raise InputError(f"eps must be from {EPS_LIMITS[0]:g} to {EPS_LIMITS[1]:g}, got {eps:g}")
    return float(eps)


def check_controls(styles: int, masks: int, blend: Sequence[float] | None, strength: float) -> None:
    if not styles:
        raise InputError("give at least one style")
    if not 0 <= strength <= 1:
        raise InputError(f"strength must be from 0 to 1, got {strength:g}")
    if masks not in (0, 1, styles):
        raise InputError(f"give one mask, or one per style: got {masks} masks for {styles} styles")
    if blend is not None and len(blend) != styles:
        raise InputError(f"blend needs one weight per style: got {len(blend)} weights for {styles} styles")
    if blend is not None and not (all(weight >= 0 for weight in blend) and 0 < sum(blend) < math.inf):
        raise InputError(f"blend weights must be finite, not negative and not all 0, got {' '.join(map(str, blend))}")


def read_mask(source: ImageLike) -> Image.Image:
    """White is painted; black and transparent are not. A black shape on a transparent ground counts as white."""
    image = as_image(source)
    if image.mode != "RGBA":
        return image.convert("L")
    mask = ImageChops.multiply(image.convert("L"), image.getchannel("A"))
    return mask if mask.getbbox() else image.getchannel("A")


def make_regions(styles: list[PreparedStyle], masks: list[Image.Image], blend: Sequence[float] | None) -> list[Region]:
    weights = np.ones(len(styles)) if blend is None else np.asarray(blend, float)
    shares = (weights / weights.sum()).astype(np.float32)
    used = np.flatnonzero(shares)
    if len(masks) > 1:
        return [Region([styles[i]], np.ones(1, np.float32), masks[i], shares[i]) for i in used]
    return [Region([styles[i] for i in used], shares[used], masks[0] if masks else None, 1.0)]


def compose(
    photo: np.ndarray,
    layers: list[np.ndarray],
    masks: list[np.ndarray | None],
    shares: list[float],
    finish: Finish,
) -> np.ndarray:
    """Lay painted layers over the photograph. Pictures and masks are in 0..255."""
    covers = [np.ones((1, 1, 1), np.float32) if mask is None else mask[..., None] / np.float32(255) for mask in masks]
    claims = [share * cover for share, cover in zip(shares, covers, strict=True)]
    scale = finish.strength * np.minimum(np.sum(covers, 0), 1) / np.maximum(np.sum(claims, 0), np.float32(1e-30))
    change = sum(scale * claim * (layer - photo) for claim, layer in zip(claims, layers, strict=True))
    if finish.preserve_color:
        # Lighten or darken only as far as no channel clips, which would change the hue.
        change = np.clip(change @ _LUMA, -1.0 * photo.min(-1), 255.0 - photo.max(-1))[..., None]
    return np.rint(photo + change).clip(0, 255).astype(np.uint8)
