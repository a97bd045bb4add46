"""Paint on the move: a key frame's, how much of it the next one keeps, and the frames between the two."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from epsam_jax.stylizer.motion.flow import View
from epsam_jax.stylizer.motion.maps import doubled, fetched, lengths, mixed, places, ramp, sampled, stretched, widened
from epsam_jax.stylizer.motion.tracks import Track

Layers = Sequence[np.ndarray]
"""8-bit RGB pictures of a whole frame, all of one size."""

# Paint is worn out by any of these, or by a part of each.
_LIFE_FRAMES, _LIFE_RESAMPLINGS, _LIFE_STRAIN = 48, 8, 0.4
_RENEWAL_FRAMES = 32  # In fewer frames only a share of the worn paint is renewed, or the picture would pop.
_PATCH = 12  # Pixels of a view that are repainted together.
_DISSOLVE_FRAMES = 16  # In which a patch changes, if the key frames are that far apart.


class Paint:
    """Layers that can be moved. Interpolating them cubically at their own size would make fine strokes shimmer."""

    def __init__(self, layers: Layers) -> None:
        self.layers = layers

    @functools.cached_property
    def _doubled(self) -> Layers:
        return [doubled(layer) for layer in self.layers]

    def at(self, offset: np.ndarray) -> Layers:
        if not self.layers or not offset.any():
            return self.layers
        shape = self.layers[0].shape
        scale = np.diag([shape[1] / offset.shape[1], shape[0] / offset.shape[0]])
        ends = 2 * (places(*shape[:2]) + stretched(cv2.transform(offset, scale), shape))
        return [sampled(layer, ends, cv2.INTER_CUBIC) for layer in self._doubled]


class Key(NamedTuple):
    paint: Paint
    colours: np.ndarray
    """The view that it was painted for."""
    wear: np.ndarray
    """0 is fresh and 1 worn out."""


def fresh_key(layers: Layers, view: View) -> Key:
    return Key(Paint(layers), view.colours, np.zeros(view.grey.shape, np.float32))


@functools.lru_cache(4)
def _turns(height: int, width: int) -> np.ndarray:
    """Return the order, in 0..1, in which patches are repainted. All at once would pop, or show double."""
    knots = np.random.default_rng(0).random((height // _PATCH + 2, width // _PATCH + 2), np.float32)
    return ramp(stretched(knots, (height, width)), 0.15, 0.85)


def _mixed_layers(first: Layers, second: Layers, share: np.ndarray) -> Layers:
    return [mixed(a, b, stretched(share, a.shape)) for a, b in zip(first, second, strict=True)]


def next_key(last: Key, track: Track, frames: int, view: View, paint: Callable[[], Layers]) -> Key:
    """Keep the last key frame's paint where it still fits and is not worn out. It was `frames` ago."""
    has_moved = ramp(lengths(track.offset), 0, 0.1)
    wear = fetched(last.wear, track.offset) + track.strain / _LIFE_STRAIN
    wear += has_moved * (1 / _LIFE_RESAMPLINGS + frames / _LIFE_FRAMES)
    need = wear + 0.4 * _turns(*wear.shape)
    is_spent = (track.misfit > 0.3) | (need > max(1, np.quantile(need, max(0, 1 - (frames + 2) / _RENEWAL_FRAMES))))
    layers, colours = last.paint.at(track.offset), fetched(last.colours, track.offset)
    if not is_spent.any():
        return Key(Paint(layers), colours, wear)
    fresh = np.clip(widened(is_spent.astype(np.float32), 3), 0, 1)
    return Key(Paint(_mixed_layers(layers, paint(), fresh)), mixed(colours, view.colours, fresh), wear * (1 - fresh))


def _spread(pixels: np.ndarray, power: float) -> np.ndarray:
    """Return a power of the colours' covariance, which is kept away from 0."""
    variances, axes = np.linalg.eigh(np.cov(pixels[::4, ::4].reshape(-1, 3).T, bias=True) + 100 * np.eye(3))
    return axes * variances**power @ axes.T


def _touched_up(layer: np.ndarray, view: View, missing: np.ndarray) -> np.ndarray:
    """Add a difference of the view's colours, in the layer's palette."""
    change = cv2.transform(missing, _spread(layer, 0.5) @ _spread(view.colours, -0.5))
    return cv2.add(layer, stretched(change, layer.shape), dtype=cv2.CV_8U)


def between(view: View, keys: tuple[Key, Key], tracks: tuple[Track, Track], index: int, frames: int) -> Layers:
    """Return the paint of the frame `index` after a key frame, where the next is `frames` after it."""
    before, after = tracks
    turns = fetched(_turns(*view.grey.shape), before.offset)
    dissolve = min(frames, _DISSOLVE_FRAMES)
    share = np.clip((index - turns * (frames - dissolve)) / dissolve, 0, 1)
    share = np.clip(share + widened(before.misfit, 2) - widened(after.misfit, 2), 0, 1)
    first, second = (key.paint.at(track.offset) for key, track in zip(keys, tracks, strict=True))
    layers = _mixed_layers(first, second, share)

    # What neither key frame saw is too small to be worth a third, but it must show.
    shown = mixed(fetched(keys[0].colours, before.offset), fetched(keys[1].colours, after.offset), share)
    unseen = np.minimum(view.mismatch(shown), 1)
    if not unseen.any():
        return layers
    return [_touched_up(layer, view, (view.colours - shown) * unseen[..., None]) for layer in layers]
