"""How much content each level gets back, and how much contrast its assigned term keeps. Neither is told eps."""

from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree


class Conditioning(NamedTuple):
    """What the gates and the decoder are told of each cell."""

    distance: Float[Array, "rows columns 1"]
    """Eq. 15's cosine distance between its key and the key that it was assigned."""
    flatness: Float[Array, "rows columns 1"]
    """The share of the keys' variance that its row of A averages away: 0 for a one-to-one row, 1 for a flat one."""
    saliency: Float[Array, "rows columns 1"]


def content_gate(params: PyTree, cell: Conditioning) -> Array:
    """Eq. 15 with two more inputs: sigmoid(w distance + v flatness + u saliency + b). Only `cues` brings u."""
    logit = params["w"] * cell.distance + params["v"] * cell.flatness + params.get("u", 0) * cell.saliency
    return jax.nn.sigmoid(logit + params["b"])


def gain(params: Float[Array, "4"], cell: Conditioning) -> Array:
    """Return a factor from 0 to 2: twice the sigmoid of an affine function of the conditioning, bias first."""
    return 2 * jax.nn.sigmoid(jnp.concatenate(cell, -1) @ params[1:, None] + params[0])


def initial_gates(levels: Iterable[str], cues: bool, strokes: bool) -> PyTree:
    # (b, v). The flatter the plan, the more of the picture's contrast has to come from the content.
    starts = {"colour": (-3.0, 5.0), "detail": (-0.5, 0.0)}
    cued = {"u": jnp.zeros(()), "gain": jnp.zeros(4)} if cues else {}
    gates = {
        level: dict(zip("wbv", map(jnp.float32, (0.0, *starts.get(level, (0.0, 1.0)))), strict=True)) | cued
        for level in levels
    }
    if strokes:
        gates["detail"]["strokes"] = jnp.array([0.0, 0.0, 0.0, -1.5])
    return gates
