"""Flicker of `Stylizer.frames` beside frame-by-frame stylization.

    python benchmarks/flicker.py

A small picture crosses a still photograph. Flicker is the mean change between consecutive results, in 8-bit levels,
over the half of the frame that the object never enters.
"""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageOps

import epsam_jax as ea
from epsam_jax import examples

_SIZE, _OBJECT, _FRAMES = (512, 384), 56, 4


def clip(noise: float) -> list[np.ndarray]:
    background = np.asarray(ImageOps.fit(ea.read_image(examples.PHOTOS / "coffee.jpg"), _SIZE), float)
    thing, rng = ea.read_image(examples.CONTENT).resize((_OBJECT, _OBJECT)), np.random.default_rng(0)
    frames = []
    for index in range(_FRAMES):
        frame = background + noise * rng.normal(size=background.shape)
        frame[16 : 16 + _OBJECT, 13 * index : 13 * index + _OBJECT] = thing
        frames.append(frame.round().clip(0, 255).astype(np.uint8))
    return frames


def report(pictures: Iterable[Image.Image]) -> str:
    lower_halves = np.stack([np.asarray(picture, float)[_SIZE[1] // 2 :] for picture in pictures])
    return f"{np.abs(np.diff(lower_halves, axis=0)).mean():.2f}"


def main() -> None:
    stylizer = ea.Stylizer()
    style = stylizer.prepare_style(examples.STYLE)
    print("| Sensor noise | Frame by frame | As a video |\n|---|---|---|")
    for noise in (0, 1.5):
        frames = clip(noise)
        alone = report(stylizer(frame, style) for frame in frames)
        print(f"| {noise} | {alone} | {report(stylizer.frames(frames, style))} |", flush=True)


if __name__ == "__main__":
    main()
