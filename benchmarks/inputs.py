"""Pictures and weights for the benchmarks, made from what the package ships."""

import dataclasses

import jax
import numpy as np
from PIL import Image, ImageOps

import epsam_jax as ea
from epsam_jax import examples

_TILE = 1000


def photo(width: int, height: int, first: int = 0) -> Image.Image:
    """An example photograph, or a mosaic of them: one greatly enlarged would be unrealistically smooth."""
    tile_size = min(width, _TILE), min(height, _TILE)
    tiles = [ImageOps.fit(ea.read_image(path), tile_size) for path in sorted(examples.PHOTOS.iterdir())]
    corners = [(left, top) for top in range(0, height, _TILE) for left in range(0, width, _TILE)]
    mosaic = Image.new("RGB", (width, height))
    for index, corner in enumerate(corners, first):
        mosaic.paste(tiles[index % len(tiles)].rotate(90 * (index // len(tiles))), corner)
    return mosaic


def painting(side: int) -> Image.Image:
    return ImageOps.fit(ea.read_image(examples.STYLE), (side, side))


def as_array(image: Image.Image) -> np.ndarray:
    return np.asarray(image, np.float32) / 255


def folder_sizes(count: int, shortest: int) -> list[tuple[int, int]]:
    """Distinct sizes with a short side of up to twice `shortest`, shapes up to 3:2, and a quarter of them upright."""
    rng, sizes = np.random.default_rng(0), set[tuple[int, int]]()
    while len(sizes) < count:
        short = round(shortest * rng.uniform(1, 2))
        long = round(short * rng.uniform(1, 1.5))
        sizes.add((short, long) if rng.uniform() < 0.25 else (long, short))
    return sorted(sizes)


def papers_model() -> ea.Model:
    """The paper's architecture with real features: VGG-16's weights, and an identity for VGG-19's extra layer."""
    model, identity = ea.init_model(ea.Architecture(), jax.random.key(0)), np.zeros((3, 3, 256, 256), np.float32)
    identity[1, 1] = np.eye(256)
    encoder = ea.load_model("multilevel").params["encoder"] | {
        "conv3_4": {"kernel": identity, "bias": np.zeros(256, np.float32)}
    }
    return jax.device_put(dataclasses.replace(model, params=model.params | {"encoder": encoder}))
