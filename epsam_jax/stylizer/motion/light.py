"""Fades and flashes. A still spends the painting's whole palette however dim it is, so its paint must be lit anew."""

import collections
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from epsam_jax.stylizer.motion.keyframes import look_ahead

_THUMBNAIL = (24, 14)  # So coarse that motion hardly changes it.
_BLANK, _UNSEEN = 12, 0.3  # Levels: the range of a frame that shows nothing, and a change that is only noise.
_SAME_SCENE = 0.7  # A correlation.
_SUDDEN, _MAX_GAIN = 1.1, 1.5
_ADAPTATION = 0.03  # Per frame of motion, as an eye or a camera adapts. It also forgets a mistake.


class Light(NamedTuple):
    """What has been done to a scene's colours."""

    gain: float = 1.0
    lift: np.ndarray = np.zeros(3)

    def on(self, pixels: np.ndarray) -> np.ndarray:
        if self.gain == 1 and not self.lift.any():
            return pixels
        return cv2.transform(pixels, np.column_stack([min(self.gain, _MAX_GAIN) * np.eye(3), self.lift]))

    def then(self, other: Light) -> Light:
        return Light(other.gain * self.gain, other.gain * self.lift + other.lift)


class _Glimpse:
    def __init__(self, picture: Image.Image) -> None:
        self.picture, pixels = picture, np.asarray(picture)[..., :3]
        small = cv2.resize(cv2.pyrDown(pixels).astype(np.float32), _THUMBNAIL, interpolation=cv2.INTER_AREA)
        self.mean = small.mean((0, 1), np.float64)
        self.forms = small - self.mean
        self.contrast = float(self.forms.std()) + 1e-3
        self.is_opaque = picture.mode == "RGB"
        self.is_blank = self.is_opaque and self.contrast < _BLANK and _range(pixels) < _BLANK

    def light_from(self, other: _Glimpse) -> Light:
        gain = self.contrast / other.contrast
        return Light(gain, self.mean - gain * other.mean)


def _range(pixels: np.ndarray) -> int:
    return max(int(np.ptp(channel)) for channel in cv2.split(cv2.pyrDown(pixels)))


class _Change(NamedTuple):
    """Of the difference between two frames of one scene, in levels: what light explains, and the rest."""

    light: float
    motion: float

    @property
    def is_light(self) -> bool:
        return self.light > max(self.motion / 2, _UNSEEN)


def _change(new: _Glimpse, old: _Glimpse) -> _Change | None:
    """Return None at a cut."""
    scale = new.contrast * old.contrast
    correlation = min(1, float(np.mean(new.forms * old.forms)) / scale)
    if correlation < _SAME_SCENE or old.is_blank or not (new.is_opaque and old.is_opaque):
        return None
    light = math.sqrt(np.mean((new.mean - old.mean) ** 2) + (new.contrast - old.contrast) ** 2)
    return _Change(light, math.sqrt(2 * (1 - correlation) * scale))


def _fades_in(old: _Glimpse, new: _Glimpse) -> bool:
    change = _change(new, old)
    return change is not None and change.is_light and new.contrast > old.contrast


def with_light(pictures: Iterable[Image.Image]) -> Iterator[tuple[Image.Image, Light]]:
    """Yield each picture with its light. Only a scene's beginning is read ahead, for as long as it fades in."""
    glimpses, ahead = map(_Glimpse, pictures), collections.deque[_Glimpse]()
    last, light = None, Light()
    while now := ahead.popleft() if ahead else next(glimpses, None):
        change = last and _change(now, last)
        if now.is_blank:
            is_faded = light.gain < 0.5 or now.mean.max() < 2 * _BLANK or now.mean.min() > 255 - 2 * _BLANK
            light = Light(0, now.mean) if is_faded else Light()
        elif last is None or change is None:
            full = now
            while len(ahead) < look_ahead(now.picture) and (following := next(glimpses, None)):
                ahead.append(following)
                if not _fades_in(full, following):
                    break
                full = following
            light = now.light_from(full)
        elif change.is_light:
            light = light.then(step := now.light_from(last))
            if light.gain > 1 and 1 < step.gain < _SUDDEN:  # The end of a fade that was too slow to see whole.
                light = Light()
        elif change.motion > _UNSEEN + now.contrast / 100:
            light = Light(light.gain + _ADAPTATION * (1 - light.gain), (1 - _ADAPTATION) * light.lift)
        yield now.picture, light
        last = now
