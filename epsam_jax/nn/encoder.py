"""VGG up to relu4_1, a slim network of the same build, and their mirror image. Extents are in cells."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array

from epsam_jax.nn.convolution import Conv
from epsam_jax.nn.grid import CELL, Extent, inside, max_pool, space_to_depth, upsample_nearest

DEPTHS: dict[str, tuple[int, ...]] = {"vgg16": (2, 2, 3, 1), "vgg19": (2, 2, 4, 1), "slim": (0, 1, 2, 1)}
"""Convolutions per block. The slim encoder has none at full resolution, where they cost most."""
DEEP_DEPTHS = {"vgg16_deep": (2, 2, 3, 3, 1), "vgg19_deep": (2, 2, 4, 4, 1)}
"""These go on to relu5_1, for pictures whose sides are multiples of 16. They serve only as loss networks."""
DEPTHS |= DEEP_DEPTHS

VGG_WIDTHS = (64, 128, 256, 512)
VGG_REACH = 4  # Cells on each side that a feature of VGG-19 depends on: 30 pixels.
TAPS = ("relu1_1", "relu2_1", "relu3_1", "relu4_1")
DEEP_TAP = "relu5_1"

Features = dict[str, Array]
"""Maps of one picture by level name."""


def layer_names(variant: str) -> list[str]:
    return [f"conv{block}_{layer}" for block, depth in enumerate(DEPTHS[variant], 1) for layer in range(1, depth + 1)]


def blank_cell() -> tuple[Array, Extent]:
    """Return the smallest input of an encoder, to initialize networks on."""
    return jnp.zeros((CELL, CELL, 3)), jnp.ones(2, jnp.int32)


class Encoder(nn.Module):
    """Takes RGB in 0..1 with sides that are multiples of 8. The `preprocess` layer holds the input normalization.

    Given an `overhang`, it reads nothing of that many last rows and columns of pixels, and each pooling rounds up.
    """

    variant: str
    widths: tuple[int, ...] = VGG_WIDTHS

    @nn.compact
    def __call__(self, image: Array, extent: Extent, overhang: Extent | None = None) -> Features:
        x = nn.Dense(3, name="preprocess", dtype=image.dtype, kernel_init=lambda *_: jnp.eye(3))(image)
        features: Features = {}
        sides = extent * CELL if overhang is None else extent * CELL - overhang
        for block, depth in enumerate(DEPTHS[self.variant], 1):
            width = self.widths[min(block, len(self.widths)) - 1]
            if block > 1:
                if features and overhang is not None:
                    x = jnp.where(inside(x.shape[-3:], sides)[..., None], x, 0)  # No activation is below 0.
                x, sides = max_pool(x) if features else space_to_depth(4 * (x - 0.5), 2), (sides + 1) // 2
            for layer in range(1, depth + 1):
                x = nn.relu(Conv(width, name=f"conv{block}_{layer}")(x, sides))
                features[f"relu{block}_{layer}"] = x
        return features


class MirroredDecoder(nn.Module):
    """The paper's decoder: the encoder backwards, from relu4_1 alone."""

    variant: str
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, x: Array, extent: Extent) -> Array:
        outputs = (3, *self.widths)
        for block in (4, 3, 2, 1):
            x = upsample_nearest(x, 2) if block < 4 else x
            for layer in range(DEPTHS[self.variant][block - 1], 0, -1):
                is_last, width = (block, layer) == (1, 1), outputs[block - 1 if layer == 1 else block]
                x = Conv(width, 0.02 if is_last else 2.0, name=f"conv{block}_{layer}")(x, extent * (2 * CELL >> block))
                x = x if is_last else nn.relu(x)
        return x
