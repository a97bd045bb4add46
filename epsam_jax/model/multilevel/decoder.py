"""The network that corrects the mixed colour and detail, which already make a rough picture."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from epsam_jax.model.multilevel.gates import Conditioning
from epsam_jax.nn.convolution import Conv
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import (
    CELL,
    Extent,
    depth_to_space,
    mix_colours,
    space_to_depth,
    upsample_linear,
)


# The mixed levels already make a fair picture, so early training tries to silence the decoder. With plain ReLUs and no
# normalization it succeeds: the coarse blocks die, and then fire at random as blots.
def _activate(x: Array) -> Array:
    return nn.leaky_relu(x, 0.1)


def _normalize(x: Array) -> Array:
    """Per pixel, so that a part of a picture decodes as it does in the whole."""
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(jnp.mean(centred**2, -1, keepdims=True) + 1e-2)


def untransferred(features: Features) -> Features:
    """Stand in for the maps that only a transfer makes. The colour level is then the whole picture already."""
    colour, cells = features["colour"], features["relu4_1"].shape[:-1]
    shapes = {"detail": colour.shape, "noise": (*colour.shape[:-1], 1), "colour_root": (3, 3)}
    shapes["conditioning"] = (*cells, len(Conditioning._fields))
    return features | {name: jnp.zeros(shape, colour.dtype) for name, shape in shapes.items()}


def entry_maps(params: PyTree, feature_widths: tuple[int, ...]) -> Features:
    """Return the decoder's first step, which its caller takes: a matrix for each level of features."""
    return {
        f"relu{block}_1": 0.25 * params[f"entry{block}"]["kernel"][: feature_widths[block - 1]] for block in (2, 3, 4)
    }


def project(maps: Features, matrices: Features) -> Features:
    return maps | {level: maps[level] @ matrix.astype(maps[level].dtype) for level, matrix in matrices.items()}


class _Entry(nn.Module):
    """A dense layer on a level's features and the pixels under them. `entry_maps` are its rows for the features."""

    width: int
    feature_width: int

    @nn.compact
    def __call__(self, projected: Array, pixels: Array) -> Array:
        shape = (self.feature_width + pixels.shape[-1], self.width)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape).astype(projected.dtype)
        bias = self.param("bias", nn.initializers.zeros, (self.width,)).astype(projected.dtype)
        return projected + pixels @ kernel[self.feature_width :] + bias


class MultiLevelDecoder(nn.Module):
    """Takes the transferred maps, with the three levels of features already through `entry_maps`."""

    depths: tuple[int, ...]
    widths: tuple[int, ...]
    feature_widths: tuple[int, ...]
    cues: bool

    @nn.compact
    def __call__(self, features: Features, extent: Extent) -> Array:
        dtype = features["relu4_1"].dtype
        bands = jnp.concatenate([4 * (features["colour"] - 0.5), 10 * features["detail"]], -1)
        coarser = None
        for block in (4, 3, 2, 1) if self.widths[0] else (4, 3, 2):
            stride, width = 1 << (block - 1), self.widths[block - 1]
            size = extent * (CELL // stride)
            if block > 1:
                entry = _Entry(width, self.feature_widths[block - 1], name=f"entry{block}")
                x = entry(features[f"relu{block}_1"], space_to_depth(bands, stride))
            else:
                x = Conv(width, gain=1.0, name="entry1")(bands, size)
            if self.cues and block > 1:
                # Without noise to start from, the decoder fakes texture in flat regions with stripes on its own grid.
                cues = upsample_linear(features["conditioning"], CELL // stride, extent)
                inputs = jnp.concatenate([cues, space_to_depth(features["noise"], stride) / stride], -1)
                x += nn.Dense(width, False, dtype, kernel_init=nn.initializers.zeros, name=f"cues{block}")(inputs)
            if coarser is not None:
                lift = nn.Dense(width, dtype=dtype, name=f"lift{block}")
                x += upsample_linear(0.5 * lift(_normalize(coarser)), 2, size // 2)
            for layer in range(1, self.depths[block - 1] + 1):
                hidden = _activate(Conv(width, name=f"conv{block}_{layer}a")(_normalize(x), size))
                x += 0.5 * Conv(width, gain=1.0, name=f"conv{block}_{layer}b")(hidden, size)
            coarser = x
        correction = depth_to_space(Conv(3 * stride**2, gain=1e-3, name="output")(_activate(x), size), stride)
        # Spanned by the painting's own colours, so that a grey drawing gives a grey picture.
        correction = mix_colours(correction, features["colour_root"][..., None, None, :, :])
        return features["colour"] + features["detail"] + correction
