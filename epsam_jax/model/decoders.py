"""The two networks that turn transferred features into a picture."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from epsam_jax.model.convolution import Conv
from epsam_jax.model.encoder import Features
from epsam_jax.model.grid import CELL, Extent, space_to_depth, upsample_linear, upsample_nearest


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


class MultiLevelDecoder(nn.Module):
    """Corrects the mixed colour and detail, which already make a rough picture, with the features of three levels."""

    depths: tuple[int, ...]
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, features: Features, cells: Extent) -> Array:
        dtype = features["relu4_1"].dtype
        bands = jnp.concatenate([4 * (features["colour"] - 0.5), 10 * features["detail"]], -1)
        coarser = None
        for block in (4, 3, 2, 1):
            stride, width = 1 << (block - 1), self.widths[block - 1]
            extent = cells * (CELL // stride)
            if block > 1:
                inputs = jnp.concatenate([0.25 * features[f"relu{block}_1"], space_to_depth(bands, stride)], -1)
                x = nn.Dense(width, dtype=dtype, name=f"entry{block}")(inputs)
            else:
                x = Conv(width, gain=1.0, name="entry1")(bands, extent)
            if coarser is not None:
                lift = nn.Dense(width, dtype=dtype, name=f"lift{block}")
                x += upsample_linear(0.5 * lift(_normalize(coarser)), 2, extent // 2)
            for layer in range(1, self.depths[block - 1] + 1):
                hidden = _activate(Conv(width, name=f"conv{block}_{layer}a")(_normalize(x), extent))
                x += 0.5 * Conv(width, gain=1.0, name=f"conv{block}_{layer}b")(hidden, extent)
            coarser = x
        correction = Conv(3, gain=1e-3, name="output")(_activate(x), cells * CELL)
        # Spanned by the painting's own colours, so that a grey drawing gives a grey picture.
        return (
            features["colour"]
            + features["detail"]
            + jnp.einsum("...hwc,...cd->...hwd", correction, features["palette"])
        )
