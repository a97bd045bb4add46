"""A classifier's embedding for the deception rate: a bottleneck ResNet with weights in timm's layout."""

import itertools
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from epsam_jax.errors import InputError
from epsam_jax.transport import unit
from epsam_jax.weights.importers import IMAGENET_MEAN, IMAGENET_STD
from epsam_jax.weights.loading import download, read_safetensors

_SIDE = 224


def resnet_features(state: dict[str, Array], image: Array) -> Array:
    """Return the pooled last feature map for one [h, w, 3] picture in 0..1."""

    def conv_norm(x: Array, conv: str, norm: str, stride: int = 1) -> Array:
        kernel = state[f"{conv}.weight"].transpose(2, 3, 1, 0)
        padding = [(len(kernel) // 2,) * 2] * 2
        x = jax.lax.conv_general_dilated(
            x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        scale = state[f"{norm}.weight"] * jax.lax.rsqrt(state[f"{norm}.running_var"] + 1e-5)
        return (x - state[f"{norm}.running_mean"]) * scale + state[f"{norm}.bias"]

    x = jax.nn.relu(conv_norm(((image - IMAGENET_MEAN) / IMAGENET_STD)[None].astype(jnp.float32), "conv1", "bn1", 2))
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), ((0, 0), (1, 1), (1, 1), (0, 0)))
    for stage in (1, 2, 3, 4):
        for index in itertools.count():
            block, stride = f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
            if index and f"{block}.conv1.weight" not in state:
                break
            y = jax.nn.relu(conv_norm(x, f"{block}.conv1", f"{block}.bn1"))
            y = jax.nn.relu(conv_norm(y, f"{block}.conv2", f"{block}.bn2", stride))
            shortcut = x if index else conv_norm(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = jax.nn.relu(conv_norm(y, f"{block}.conv3", f"{block}.bn3") + shortcut)
    return x[0].mean((0, 1))


@jax.jit
def _embed(state: dict[str, Array], image: Array) -> Array:
    return unit(resnet_features(state, jax.image.resize(image, (_SIDE, _SIDE, 3), "linear")))


def load_embedding(name: str) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from a picture to a unit vector."""
    try:
        path = download(name) if name.startswith("timm/") else Path(name)
        state = jax.device_put(dict(read_safetensors(path)[1]))
        jax.eval_shape(resnet_features, state, np.zeros((_SIDE, _SIDE, 3), np.float32))
    except (InputError, OSError) as error:
        raise InputError(f"embedding {name}: {error}") from error
    except KeyError as error:
        raise InputError(f"embedding {name}: not a bottleneck ResNet; missing {error}") from error
    return lambda image: np.asarray(_embed(state, image))
