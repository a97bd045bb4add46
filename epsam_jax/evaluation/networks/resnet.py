"""A classifier's embedding for the deception rate: a bottleneck ResNet with weights in timm's layout."""

import itertools

import jax
import jax.numpy as jnp
from jaxtyping import Array

from epsam_jax.evaluation.networks.pretrained import SIDE, State, convolve, normalized
from epsam_jax.transport import unit


def resnet_features(state: State, image: Array) -> Array:
    """Return the pooled last feature map for one [h, w, 3] picture in 0..1."""

    def conv_norm(x: Array, conv: str, norm: str, stride: int = 1) -> Array:
        x = convolve(x, state[f"{conv}.weight"], stride)
        scale = state[f"{norm}.weight"] * jax.lax.rsqrt(state[f"{norm}.running_var"] + 1e-5)
        return (x - state[f"{norm}.running_mean"]) * scale + state[f"{norm}.bias"]

    x = jax.nn.relu(conv_norm(normalized(image), "conv1", "bn1", 2))
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (3, 3, 1), (2, 2, 1), ((1, 1), (1, 1), (0, 0)))
    for stage in (1, 2, 3, 4):
        for index in itertools.count():
            block, stride = f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
            if index and f"{block}.conv1.weight" not in state:
                break
            y = jax.nn.relu(conv_norm(x, f"{block}.conv1", f"{block}.bn1"))
            y = jax.nn.relu(conv_norm(y, f"{block}.conv2", f"{block}.bn2", stride))
            shortcut = x if index else conv_norm(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = jax.nn.relu(conv_norm(y, f"{block}.conv3", f"{block}.bn3") + shortcut)
    return x.mean((0, 1))


def embedding(state: State, image: Array) -> Array:
    """Return a unit vector for a picture of any size."""
    return unit(resnet_features(state, jax.image.resize(image, (SIDE, SIDE, 3), "linear")))
