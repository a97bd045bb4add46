"""DINOv2 (Oquab et al. 2023), small to large, with weights in the layout of the transformers library."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from epsam_jax.evaluation.networks.pretrained import State, normalized
from epsam_jax.nn.grid import as_rows, space_to_depth

_HEAD_WIDTH = 64


def _bicubic(old: int, new: int) -> np.ndarray:
    """Return the matrix that resamples as PyTorch does. JAX's cubic has another kernel, and other edges."""
    places = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(places).astype(int)[:, None] + np.arange(-1, 3)
    t, a = np.abs(taps - places[:, None]), -0.75
    weights = np.where(t <= 1, np.polyval([a + 2, -a - 3, 0, 1], t), a * np.polyval([1, -5, 8, -4], t))
    return np.einsum("nt,nto->no", weights, np.eye(old)[taps.clip(0, old - 1)]).astype(np.float32)


def _embedded(state: State, image: Array) -> Array:
    kernel, bias = (state[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
    patches = space_to_depth(normalized(image), kernel.shape[-1]) @ as_rows(kernel.transpose(2, 3, 1, 0)) + bias
    positions = state["embeddings.position_embeddings"][0]
    side = math.isqrt(len(positions) - 1)
    rows, columns = (_bicubic(side, count) for count in patches.shape[:2])
    patches += jnp.einsum("hi,wj,ijc->hwc", rows, columns, positions[1:].reshape(side, side, -1))
    return jnp.concatenate([state["embeddings.cls_token"][0] + positions[:1], as_rows(patches)])


def patch_tokens(state: State, image: Array) -> Array:
    """Return a vector for each patch of one [h, w, 3] picture in 0..1."""

    def linear(x: Array, name: str) -> Array:
        return x @ state[f"{name}.weight"].T + state[f"{name}.bias"]

    def norm(x: Array, name: str) -> Array:
        return jax.nn.standardize(x, epsilon=1e-6) * state[f"{name}.weight"] + state[f"{name}.bias"]

    x = _embedded(state, image)
    for index in itertools.count():
        if index and f"encoder.layer.{index}.norm1.weight" not in state:
            break
        layer = f"encoder.layer.{index}"
        y = norm(x, f"{layer}.norm1")
        query, key, value = (
            linear(y, f"{layer}.attention.attention.{part}").reshape(len(x), -1, _HEAD_WIDTH)
            for part in ("query", "key", "value")
        )
        attended = jax.nn.dot_product_attention(query, key, value).reshape(x.shape)
        x += state[f"{layer}.layer_scale1.lambda1"] * linear(attended, f"{layer}.attention.output.dense")
        hidden = jax.nn.gelu(linear(norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1"), approximate=False)
        x += state[f"{layer}.layer_scale2.lambda1"] * linear(hidden, f"{layer}.mlp.fc2")
    return norm(x, "layernorm")[1:]
