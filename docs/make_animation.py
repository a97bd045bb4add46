"""Redraw the README's animation: python docs/make_animation.py [MODEL]"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import epsam_jax as ea
from epsam_jax import examples

PAINTED, SHOWN, FRAMES = (640, 360), (400, 225), 20


def approach(photo: Image.Image) -> Iterator[Image.Image]:
    """The camera starts and ends slowly, so that the way back makes a loop."""
    far, near = np.array([0, 0, 600, 337.5]), np.array([90, 20, 530, 267.5])
    for share in (1 - np.cos(np.linspace(0, np.pi, FRAMES))) / 2:
        yield photo.resize(PAINTED, Image.Resampling.LANCZOS, tuple(far + share * (near - far)))


def main() -> None:
    source = approach(ea.read_image(examples.PHOTOS / "coffee.jpg"))
    painted = ea.Stylizer(*sys.argv[1:]).frames(source, examples.PAINTINGS / "starry_night.jpg")
    first, *others = (frame.resize(SHOWN, Image.Resampling.LANCZOS) for frame in painted)
    path = Path(__file__).with_name("images") / "motion.webp"
    first.save(path, save_all=True, append_images=others + others[-2::-1], duration=80, quality=45, method=6)


if __name__ == "__main__":
    main()
