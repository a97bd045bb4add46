"""LPIPS (Zhang et al. 2018), version 0.1, on torchvision's VGG-16. Our encoder is shallower and pads by reflection."""

from pathlib import Path

import jax
import jax.numpy as jnp
from jaxtyping import Array
from safetensors.numpy import load_file

from epsam_jax.evaluation.networks.pretrained import State, convolve, normalized
from epsam_jax.nn.grid import max_pool
from epsam_jax.transport import unit

BLOCKS = {
    "relu1_2": (0, 2),
    "relu2_2": (5, 7),
    "relu3_3": (10, 12, 14),
    "relu4_3": (17, 19, 21),
    "relu5_3": (24, 26, 28),
}
"""Each tap, and torchvision's numbers for the convolutions of its block."""
LINEAR_WEIGHTS = Path(__file__).with_name("lpips_vgg.safetensors")  # Its authors'; lpips_vgg.LICENSE has their terms.


def lpips_features(state: State, image: Array) -> list[Array]:
    """Return maps whose squared distance is LPIPS, for one [h, w, 3] picture in 0..1."""
    x, weights = normalized(image), load_file(LINEAR_WEIGHTS)
    maps: list[Array] = []
    for tap, layers in BLOCKS.items():
        x = max_pool(x[: len(x) // 2 * 2, : x.shape[1] // 2 * 2]) if maps else x
        for index in layers:
            x = jax.nn.relu(convolve(x, state[f"features.{index}.weight"]) + state[f"features.{index}.bias"])
        maps.append(unit(x) * jnp.sqrt(weights[tap]))
    return maps


@jax.jit
def lpips(a: list[Array], b: list[Array]) -> Array:
    return jnp.stack([jnp.sum((x - y) ** 2, -1).mean() for x, y in zip(a, b, strict=True)]).sum()
