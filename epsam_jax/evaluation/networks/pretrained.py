"""What the judges share: their weights' loading, their input and their convolution."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, ArrayLike

from epsam_jax.errors import InputError
from epsam_jax.weights.importers import IMAGENET_MEAN, IMAGENET_STD
from epsam_jax.weights.loading import download, read_safetensors

SIDE = 224
"""Of the pictures that they were trained on."""

State = dict[str, Array]


def normalized(image: Array) -> Array:
    return (image - IMAGENET_MEAN.astype(np.float32)) / IMAGENET_STD.astype(np.float32)


def convolve(x: Array, weight: Array, stride: int = 1) -> Array:
    """Convolve [h, w, channels] with an OIHW kernel, padding with zeros as PyTorch does."""
    padding, layout = [(weight.shape[-1] // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
    kernel = weight.transpose(2, 3, 1, 0)
    return jax.lax.conv_general_dilated(x[None], kernel, (stride, stride), padding, dimension_numbers=layout)[0]


def load_network[Output](
    name: str, network: Callable[[State, Array], Output], kind: str
) -> Callable[[ArrayLike], Output]:
    """Bind `network` to a Hugging Face repository's weights, or a safetensors file's. `kind` says what fits it."""
    try:
        path = download(name) if name.startswith(("timm/", "facebook/")) else Path(name)
        state = {key: jax.device_put(x.astype(np.float32)) for key, x in read_safetensors(path)[1].items()}
    except (InputError, OSError) as error:
        raise InputError(f"{name}, for {kind}: {error}") from error
    try:
        jax.eval_shape(network, state, np.zeros((SIDE, SIDE, 3), np.float32))
    except KeyError as error:
        raise InputError(f"{name} is not {kind}: missing {error}") from error
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(f"{name} is not {kind}: its shapes do not fit") from error
    return partial(jax.jit(network), state)
