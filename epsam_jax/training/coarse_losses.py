"""Loss terms on pictures at half size, which judge forms and leave the finest detail to the painting."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import Array

from epsam_jax.nn.grid import CELL, as_rows, average_pool
from epsam_jax.perceptual import Description, gram_distance
from epsam_jax.training.config import CoarseLoss
from epsam_jax.training.losses import nearest_distance, overshoot, shading, structure

_SALIENT_SHARE = 0.6
_EDGE_CONTRAST = 0.03
"""The difference between two cells of the photograph at which their unevenness counts 1 / e."""


def _form(result: Description, content: Description, tap: str) -> Array:
    """The cube of `structure`.

    Style gains about as much as the plain distance loses, so with that a picture tips into a photograph or a collage.
    """
    return structure(result, content, tap, _SALIENT_SHARE) ** 3


def _layout(result: Array, content: Array) -> Array:
    """The mean difference of the self-similarity matrices of the cells' colours, each scaled to a mean of 1.

    Places alike in the photograph stay alike, and a subject stays apart from its ground, in any palette.
    """

    def distances(image: Array) -> Array:
        colours = as_rows(average_pool(image, CELL))
        lengths = jnp.sqrt(jnp.sum((colours[:, None] - colours) ** 2, -1) + 1e-4)
        return lengths / lengths.mean()

    return jnp.abs(distances(result) - distances(content)).mean()


def _unevenness(result: Array, content: Array, style: Array) -> Array:
    """The squared steps between cells' colours where the photograph has none, over the painting's variance."""

    def along(axis: int) -> Array:
        own, photo = (jnp.mean(jnp.diff(average_pool(x, CELL), axis=axis) ** 2, -1) + 1e-6 for x in (result, content))
        return jnp.mean(own * jnp.exp(-jnp.sqrt(photo) / _EDGE_CONTRAST))

    return (along(0) + along(1)) / (style.var((0, 1)).mean() + 2e-3)


def coarse_terms(
    weights: CoarseLoss, result: Description, content: Description, style: Description
) -> dict[str, Array]:
    """Return every term whose weight is not 0, unweighted, but for the critic's."""
    pictures = result.image, content.image
    terms = {
        "gram": lambda: gram_distance(result, style, centred=True),
        "nearest": lambda: nearest_distance(result, style),
        "form": lambda: _form(result, content, "relu4_1"),
        "deep_form": lambda: _form(result, content, "relu5_1"),
        "shading": lambda: (shading(*pictures) + shading(*(average_pool(x, 2) for x in pictures))) / 2,
        "layout": lambda: _layout(*pictures),
        "unevenness": lambda: _unevenness(*pictures, style.image),
        "overshoot": lambda: overshoot(result.image),
    }
    return {name: terms[name]() for name, weight in dataclasses.asdict(weights).items() if weight and name in terms}
