"""The two halves of one pass's U-Net. Widths and depths are for strides 2, 4 and 8; extents are in cells."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from epsam_jax.nn.convolution import Conv
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import CELL, Extent, depth_to_space, space_to_depth, upsample_linear

STRIDES = (2, 4, CELL)
LEARNED_KEYS = 30
LAYERS = 4
"""How many pictures the decoder's gains weigh."""

_CONDITION_WIDTH = 48


def _activate(x: Array) -> Array:
    return nn.leaky_relu(x, 0.1)


def _normalize(x: Array) -> Array:
    """Per pixel, so that a part of a picture is computed as it is in the whole."""
    return nn.LayerNorm(1e-2, x.dtype, use_bias=False, use_scale=False)(x)


class JoinedDense(nn.Module):
    """A dense layer on maps side by side, each times its gain. It spares the copy that joining them would be."""

    features: int

    @nn.compact
    def __call__(self, maps: Sequence[Array], gains: Sequence[float]) -> Array:
        ends, dtype = np.cumsum([x.shape[-1] for x in maps]), maps[0].dtype
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (int(ends[-1]), self.features))
        total = self.param("bias", nn.initializers.zeros, (self.features,)).astype(dtype)
        for x, part, gain in zip(maps, jnp.split(kernel, ends[:-1]), gains, strict=True):
            total += x @ (gain * part).astype(dtype)
        return total


class PassEncoder(nn.Module):
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, pixels: Array, context: Sequence[Array], extent: Extent) -> tuple[Features, Array]:
        """Return a map per stride, and the learned part of the keys. `context` holds further maps of the cells."""
        x = pixels
        maps: Features = {}
        for stride, width in zip(STRIDES, self.widths, strict=True):
            x, own = space_to_depth(x, 2), extent * (CELL // stride)
            if not maps:
                x = _activate(Conv(width, name=f"conv{stride}")(x, own))
            else:
                inputs = jnp.concatenate([x, *context], -1) if stride == CELL else x
                x = nn.Dense(width, dtype=x.dtype, name=f"entry{stride}")(inputs)
                x += _activate(Conv(width, gain=1.0, name=f"conv{stride}")(_normalize(x), own))
            maps[f"stride{stride}"] = x
        return maps, nn.Dense(LEARNED_KEYS, False, x.dtype, name="keys")(x)


class PassDecoder(nn.Module):
    widths: tuple[int, ...]
    depths: tuple[int, ...]

    @nn.compact
    def __call__(self, maps: Features, extent: Extent) -> tuple[Array, Array]:
        """Return, per pixel, a correction along the painting's axes of colour and a gain for each layer.

        `maps` has the encoder's maps, "mixed" per cell, "pixels", and one vector "condition", which scales and shifts
        the channels of every block (FiLM, Perez et al. 2018).
        """
        dtype = maps["pixels"].dtype
        condition = _activate(nn.Dense(_CONDITION_WIDTH, name="condition")(maps["condition"]))
        x = None
        for stride, width, depth in zip(STRIDES[::-1], self.widths[::-1], self.depths[::-1], strict=True):
            own = extent * (CELL // stride)
            inputs = [maps[f"stride{stride}"], space_to_depth(maps["pixels"], stride)]
            entry, gains = JoinedDense(width, name=f"entry{stride}"), [1.0, (2 / stride) ** 0.5]
            if x is None:
                x = entry([*inputs, maps["mixed"]], [*gains, 1.0])
            else:
                lifted = nn.Dense(width, False, dtype, name=f"lift{stride}")(_normalize(x))
                x = entry(inputs, gains) + upsample_linear(lifted, 2, own // 2)
            film = nn.Dense(2 * (depth + 1) * width, kernel_init=nn.initializers.zeros, name=f"film{stride}")
            scales, shifts = film(condition).astype(dtype).reshape(-1, 2, width).swapaxes(0, 1)
            for layer in range(depth):
                hidden = Conv(width, name=f"conv{stride}_{layer}a")(_normalize(x), own)
                hidden = _activate(hidden * (1 + scales[layer]) + shifts[layer])
                x += 0.5 * Conv(width, gain=1.0, name=f"conv{stride}_{layer}b")(hidden, own)
            x = x * (1 + scales[-1]) + shifts[-1]
        assert x is not None
        output = Conv(12 + LAYERS, gain=1e-3, name="output")(_activate(x), own).astype(jnp.float32)
        return depth_to_space(output[..., :12], 2), upsample_linear(output[..., 12:], 2, own)
