"""Blends, masks, strength and colour: which style goes where, and how the painted layers meet the photograph."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from epsam_jax.errors import InputError
from epsam_jax.stylizer.masks import Mask
from epsam_jax.stylizer.prepared import Blend, PreparedStyle

EPS_LIMITS = (1e-6, 1e6)
MAX_SEED = 2**32 - 1
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Region(NamedTuple):
    blend: Blend
    mask: Mask | None
    share: float
    """Its weight where masks overlap."""
    protect: Mask | None = None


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


def check_seed(seed: int) -> int:
    if not 0 <= int(seed) <= MAX_SEED:
        raise InputError(f"seed must be from 0 to {MAX_SEED}, got {seed}")
    return int(seed)


def check_controls(
    styles: int, masks: int, blend: Sequence[float] | None, strength: float, style_masks: int = 0
) -> None:
    if not styles:
        raise InputError("give at least one style")
    if not 0 <= strength <= 1:
        raise InputError(f"strength must be from 0 to 1, got {strength:g}")
    if masks not in (0, 1, styles):
        raise InputError(f"give one mask, or one per style: got {masks} masks for {styles} styles")
    if style_masks not in (0, styles):
        raise InputError(f"give one style mask per style: got {style_masks} style masks for {styles} styles")
    if blend is not None and len(blend) != styles:
        raise InputError(f"blend needs one weight per style: got {len(blend)} weights for {styles} styles")
    if blend is not None and not (all(weight >= 0 for weight in blend) and 0 < sum(blend) < math.inf):
        raise InputError(f"blend weights must be finite, not negative and not all 0, got {' '.join(map(str, blend))}")


def make_regions(
    unite: Callable[[list[PreparedStyle], list[float]], Blend],
    styles: list[PreparedStyle],
    masks: list[Mask],
    blend: Sequence[float] | None,
    protect: Mask | None,
) -> list[Region]:
    weights = np.ones(len(styles)) if blend is None else np.asarray(blend, float)
    shares = (weights / weights.sum()).astype(np.float32)
    used = np.flatnonzero(shares)
    protect = protect if protect and protect.image.getbbox() else None
    if len(masks) > 1:
        return [Region(unite([styles[i]], [1.0]), masks[i], float(shares[i]), protect) for i in used]
    return [Region(unite([styles[i] for i in used], list(shares[used])), masks[0] if masks else None, 1.0, protect)]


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
    changes = (scale * claim * (layer - photo) for claim, layer in zip(claims, layers, strict=True))
    change = functools.reduce(np.add, changes)
    if finish.preserve_color:
        # Lighten or darken only as far as no channel clips, which would change the hue.
        change = np.clip(change @ _LUMA, -1.0 * photo.min(-1), 255.0 - photo.max(-1))[..., None]
    return np.rint(photo + change).clip(0, 255).astype(np.uint8)
