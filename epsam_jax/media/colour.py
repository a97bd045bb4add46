"""Converting to sRGB from colours that are stated by numbers (ITU-T H.273) and not by an ICC profile, HDR included."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from epsam_jax.errors import InputError

Curve = Callable[[np.ndarray], np.ndarray]

_D65, _ILLUMINANT_C = (0.3127, 0.3290), (0.310, 0.316)
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
_NTSC = (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070)
SRGB_PRIMARIES = (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
_PRIMARIES = {
    **dict.fromkeys((0, 1, 2, 3), SRGB_PRIMARIES),  # 1 is BT.709; the others state nothing.
    4: (*_ILLUMINANT_C, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),
    5: (*_D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: _NTSC,
    7: _NTSC,
    8: (*_ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
    22: (*_D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_WHITE_NITS, _HLG_PEAK_NITS, _HLG_GAMMA = 203, 1000, 1.2  # BT.2408's reference white and display.
_KNEE = 0.75  # HDR is kept as it is up to this share of white; all brighter light is eased into the rest.
_LEVELS = 65535
_STRIP_PIXELS = 1 << 16


def srgb_curve(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _pq_curve(signal: np.ndarray) -> np.ndarray:
    root = signal ** (32 / 2523)
    nits = 10000 * (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
    return nits / _WHITE_NITS


def _hlg_curve(signal: np.ndarray) -> np.ndarray:
    """The display's gamma acts on each channel, not on luminance, which gives an ordinary camera's saturation."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return scene**_HLG_GAMMA * _HLG_PEAK_NITS / _WHITE_NITS


_CURVES: dict[int, Curve] = {
    # Screens show the signal of every ordinary camera curve as it is, which is to say as sRGB.
    **dict.fromkeys((0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 13, 14, 15), srgb_curve),
    8: lambda signal: signal,
    16: _pq_curve,
    17: lambda signal: signal**2.6 * 52.37 / 48,
    18: _hlg_curve,
}


class ColourSpace(NamedTuple):
    primaries: tuple[float, ...] = SRGB_PRIMARIES
    """The x and y of white, red, green and blue."""
    curve: Curve = srgb_curve
    """From a signal in 0..1 to light."""
    is_narrow: bool = False
    """Whether black and white are 16 and 235 of 255."""


SRGB = ColourSpace()


def numbered_space(primaries: int, transfer: int, is_narrow: bool = False) -> ColourSpace:
    if primaries not in _PRIMARIES or transfer not in _CURVES:
        raise InputError(f"its colours (H.273 primaries {primaries}, transfer {transfer}) cannot be converted to sRGB")
    return ColourSpace(_PRIMARIES[primaries], _CURVES[transfer], is_narrow)


def _to_cones(primaries: tuple[float, ...]) -> np.ndarray:
    """The matrix from linear RGB to cone responses relative to white's, which makes every white the same."""
    x, y = np.reshape(primaries, (4, 2)).T
    cones = _BRADFORD @ np.stack([x, y, 1 - x - y])
    relative = cones[:, 1:] / cones[:, :1]
    return relative * np.linalg.solve(relative, np.ones(3))


@functools.lru_cache(8)
def _tables(space: ColourSpace, white: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each level's light, the matrix to sRGB's primaries, and the sRGB level of each step of light."""
    signal = np.linspace(0, 1, white + 1)
    light = space.curve(np.clip((signal * 255 - 16) / 219, 0, 1) if space.is_narrow else signal)
    matrix = np.linalg.solve(_to_cones(SRGB_PRIMARIES), _to_cones(space.primaries))
    levels = np.searchsorted(srgb_curve((np.arange(255) + 0.5) / 255), np.linspace(0, 1, _LEVELS + 1))
    return light.astype(np.float32), matrix.astype(np.float32), levels.astype(np.uint8)


def to_srgb(pixels: np.ndarray, space: ColourSpace) -> np.ndarray:
    """Convert [h, w, 3] of 8 or 16 bits to 8-bit sRGB."""
    light_of, matrix, level_of = _tables(space, np.iinfo(pixels.dtype).max)

    def convert(strip: np.ndarray) -> np.ndarray:
        light = matrix @ light_of.take(strip.T)
        if space.curve in (_pq_curve, _hlg_curve):  # One factor for the three channels keeps a highlight's hue.
            peak = np.maximum(light.max(0), _KNEE)
            light *= (1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak
        return level_of.take((light.clip(0, 1) * _LEVELS + 0.5).astype(np.uint16)).T

    flat = pixels.reshape(-1, 3)
    strips = np.array_split(flat, len(flat) // _STRIP_PIXELS + 1)
    return np.concatenate([convert(strip) for strip in strips]).reshape(pixels.shape)
