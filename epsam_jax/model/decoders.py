"""The two networks that turn transferred features into a picture."""

import flax.linen as nn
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
                conv = Conv(outputs[block - 1 if layer == 1 else block], name=f"conv{block}_{layer}")
                x = conv(x, cells * (2 * CELL >> block))
                x = x if (block, layer) == (1, 1) else nn.relu(x)
        return x


class MultiLevelDecoder(nn.Module):
    """Corrects the mixed colour and detail, which already make a rough picture, with the features of three levels."""

    depths: tuple[int, ...]
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, features: Features, cells: Extent) -> Array:
        dtype = features["relu4_1"].dtype
        bands = jnp.concatenate([4 * (features["colour"] - 0.5), 10 * features["detail"]], -1)
        x = None
        for block in (4, 3, 2, 1):
            stride, width = 1 << (block - 1), self.widths[block - 1]
            extent = cells * (CELL // stride)
            if block > 1:
                inputs = jnp.concatenate([0.25 * features[f"relu{block}_1"], space_to_depth(bands, stride)], -1)
                entry = nn.Dense(width, dtype=dtype, name=f"entry{block}")(inputs)
            else:
                entry = Conv(width, gain=1.0, name="entry1")(bands, extent)
            if x is not None:
                entry += upsample_linear(nn.Dense(width, dtype=dtype, name=f"lift{block}")(nn.relu(x)), 2, extent // 2)
            x = entry
            for layer in range(1, self.depths[block - 1] + 1):
                hidden = nn.relu(Conv(width, name=f"conv{block}_{layer}a")(nn.relu(x), extent))
                x += Conv(width, gain=0.2, name=f"conv{block}_{layer}b")(hidden, extent)
        correction = Conv(3, gain=1e-3, name="output")(nn.relu(entry if x is None else x), cells * CELL)
        # Spanned by the painting's own colours, so that a grey drawing gives a grey picture.
        return (
            features["colour"]
            + features["detail"]
            + jnp.einsum("...hwc,...cd->...hwd", correction, features["palette"])
        )
