"""The two networks that turn transferred features into a picture."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from epsam_jax.nn.convolution import Conv
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import (
    CELL,
    Extent,
    depth_to_space,
    mix_colours,
    space_to_depth,
    upsample_linear,
    upsample_nearest,
)


class MirroredDecoder(nn.Module):
    """The paper's decoder: the encoder backwards, from relu4_1 alone."""

    depths: tuple[int, ...]
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, features: Features, cells: Extent) -> Array:
        x, outputs = features["relu4_1"], (3, *self.widths)
        for block in (4, 3, 2, 1):
            x = upsample_nearest(x, 2) if block < 4 else x
            for layer in range(self.depths[block - 1], 0, -1):
                is_last, width = (block, layer) == (1, 1), outputs[block - 1 if layer == 1 else block]
                x = Conv(width, 0.02 if is_last else 2.0, name=f"conv{block}_{layer}")(x, cells * (2 * CELL >> block))
                x = x if is_last else nn.relu(x)
        return x


# The mixed levels already make a fair picture, so early training tries to silence the decoder. With plain ReLUs and no
# normalization it succeeds: the coarse blocks die, and then fire at random as blots.
def _activate(x: Array) -> Array:
    return nn.leaky_relu(x, 0.1)


def _normalize(x: Array) -> Array:
    """Per pixel, so that a part of a picture decodes as it does in the whole."""
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(jnp.mean(centred**2, -1, keepdims=True) + 1e-2)


_FEATURE_SCALE = 0.25
_CUES = 3


def without_cues(features: Features) -> Features:
    """Stand in for the maps that only a transfer makes."""
    colour, cells = features["colour"], features["relu4_1"]
    return features | {"noise": jnp.zeros_like(colour[..., :1]), "cues": jnp.zeros((*cells.shape[:-1], _CUES))}


def _feature_map(kernel: Array, feature_width: int) -> Array:
    return _FEATURE_SCALE * kernel[:feature_width]


def entry_maps(params: PyTree, feature_widths: tuple[int, ...]) -> dict[str, Array]:
    """Return the matrix by which the multi-level decoder first narrows each level.

    The transfer is linear in what it assigns, so it can apply these beforehand and move far fewer columns.
    """
    return {
        f"relu{block}_1": _feature_map(params[f"entry{block}"]["kernel"], feature_widths[block - 1])
        for block in (2, 3, 4)
    }


class _Entry(nn.Module):
    """A dense layer on a level's features and the pixels under them."""

    width: int
    feature_width: int

    @nn.compact
    def __call__(self, features: Array, pixels: Array, narrowed: bool) -> Array:
        shape = (self.feature_width + pixels.shape[-1], self.width)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape).astype(features.dtype)
        bias = self.param("bias", nn.initializers.zeros, (self.width,)).astype(features.dtype)
        if not narrowed:
            features = features @ _feature_map(kernel, self.feature_width)
        return features + pixels @ kernel[self.feature_width :] + bias


class MultiLevelDecoder(nn.Module):
    """Corrects the mixed colour and detail, which already make a rough picture, with the features of three levels."""

    depths: tuple[int, ...]
    widths: tuple[int, ...]
    feature_widths: tuple[int, ...]
    cues: bool

    @nn.compact
    def __call__(self, features: Features, cells: Extent, narrowed: bool = False) -> Array:
        """`narrowed` says that the features have been through `entry_maps`."""
        dtype = features["relu4_1"].dtype
        bands = jnp.concatenate([4 * (features["colour"] - 0.5), 10 * features["detail"]], -1)
        coarser = None
        for block in (4, 3, 2, 1) if self.widths[0] else (4, 3, 2):
            stride, width = 1 << (block - 1), self.widths[block - 1]
            extent = cells * (CELL // stride)
            if block > 1:
                entry = _Entry(width, self.feature_widths[block - 1], name=f"entry{block}")
                x = entry(features[f"relu{block}_1"], space_to_depth(bands, stride), narrowed)
            else:
                x = Conv(width, gain=1.0, name="entry1")(bands, extent)
            if self.cues and block > 1:
                # Without noise to start from, the decoder fakes texture in flat regions with stripes on its own grid.
                cues = upsample_linear(features["cues"], CELL // stride, cells)
                inputs = jnp.concatenate([cues, space_to_depth(features["noise"], stride) / stride], -1)
                x += nn.Dense(width, False, dtype, kernel_init=nn.initializers.zeros, name=f"cues{block}")(inputs)
            if coarser is not None:
                lift = nn.Dense(width, dtype=dtype, name=f"lift{block}")
                x += upsample_linear(0.5 * lift(_normalize(coarser)), 2, extent // 2)
            for layer in range(1, self.depths[block - 1] + 1):
                hidden = _activate(Conv(width, name=f"conv{block}_{layer}a")(_normalize(x), extent))
                x += 0.5 * Conv(width, gain=1.0, name=f"conv{block}_{layer}b")(hidden, extent)
            coarser = x
        correction = depth_to_space(Conv(3 * stride**2, gain=1e-3, name="output")(_activate(x), extent), stride)
        # Spanned by the painting's own colours, so that a grey drawing gives a grey picture.
        correction = mix_colours(correction, features["palette"][..., None, None, :, :])
        return features["colour"] + features["detail"] + correction
