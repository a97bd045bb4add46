"""Training crops through a model of several passes, each on the real picture of the one before."""

import dataclasses
from collections.abc import Sequence
from typing import Unpack

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array

from epsam_jax.errors import InputError
from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import paint_scales, resized, size_of
from epsam_jax.model.pyramid.transfer import STAGES
from epsam_jax.model.scales import Scale, scaled
from epsam_jax.model.variant import Knobs
from epsam_jax.training.config import Config
from epsam_jax.transport import SolverOptions, Transport


def crop_scales(config: Config, model: Model) -> list[Scale]:
    """A crop stands for a part of the proof or, to train the detail stage, of the octave above it."""
    crop = config.content.crop
    scales = model.variant.scales((crop, crop), (crop, crop), False, crop // 2 if config.detail else crop)
    if config.detail != (scales[-1].zoom > 1):
        raise InputError("config: detail needs a pyramid model, and without it content.crop may not exceed its proof")
    return scales


def _detail_alone(model: Model) -> Model:
    frozen = jax.lax.stop_gradient(model.params)
    trained = {
        part: frozen[part] | {STAGES[-1]: model.params[part][STAGES[-1]]} for part in ("decoder", "gates", "keys")
    }
    return dataclasses.replace(model, params=frozen | trained)


def _paintings(crop: Array, scales: Sequence[Scale], seed: Array) -> list[Array]:
    """Return the painting as each pass reads it."""
    beside_proof, side = crop, len(crop)
    if scales[-1].zoom > 1:
        # Half of the paintings stand for small scans, whose finest strokes have to serve again.
        middle = crop[side // 4 : -side // 4, side // 4 : -side // 4]
        beside_proof = jnp.where(seed % 2 == 0, middle, resized(crop, size_of(middle)))
    return [crop if x.zoom > 1 else resized(beside_proof, scaled(size_of(beside_proof), x.zoom)) for x in scales]


def paint_crops(
    model: Model,
    contents: Array,
    styles: Array,
    scales: Sequence[Scale],
    knobs: Knobs,
    dtype: DTypeLike,
    **options: Unpack[SolverOptions],
) -> tuple[list[Array], Transport | None]:
    """Return a batch after each pass, and the last solve."""
    model = _detail_alone(model) if scales[-1].zoom > 1 else model

    def paint(content: Array, style: Array, own: Knobs) -> tuple[list[Array], Transport | None]:
        paintings = _paintings(style, scales, jnp.asarray(own.seed))
        pictures, last = paint_scales(model, content, paintings, scales, own, dtype, **options)
        return pictures, last.solution.transport

    return jax.vmap(paint)(contents, styles, knobs)
