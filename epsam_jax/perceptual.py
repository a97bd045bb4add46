"""The loss network: a frozen encoder, what it measures of a picture, and the distances between such measurements."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import activate
from epsam_jax.nn.encoder import DEEP_TAP, TAPS, Features, layer_names
from epsam_jax.nn.moments import Moments, deviation, measure

_COLOUR_DIRECTIONS = np.random.default_rng(1).normal(size=(3, 12)).astype(np.float32)
_COLOUR_DIRECTIONS /= np.linalg.norm(_COLOUR_DIRECTIONS, axis=0)
_COLOUR_SAMPLES = 1024


class Description(NamedTuple):
    """What the distances need to know of a picture. Under jit, the parts that none reads are not computed."""

    activations: Features
    moments: dict[str, Moments]
    """Of each tap's activations, with whole covariances."""
    colour_quantiles: Array
    """A sample of the pixels, projected on fixed directions of RGB and sorted along each."""
    image: Array
    half: Description | None = None
    """Of the picture at half its size."""


def rescale_encoder(model: Model, images: list[np.ndarray], scaling: str) -> Model:
    """Bring the mean activation on `images` to 1, per "channel" or per "layer" (or leave it: "none").

    ReLU and pooling commute with a positive scale, so it folds into the kernels.
    """
    if scaling == "none":
        return model
    mean_activations = jax.jit(lambda model, image: jax.tree.map(lambda x: x.mean((0, 1)), activate(model, image)))
    means = jax.tree.map(lambda *parts: np.mean(parts, 0), *(mean_activations(model, image) for image in images))
    params, previous = dict(model.params["encoder"]), np.ones(1, np.float32)
    for name in layer_names(model.architecture.encoder):
        mean = means[name.replace("conv", "relu")]
        # A channel that these few pictures barely wake must not be blown up.
        scale = np.maximum(mean, 0.02 * mean.mean()) if scaling == "channel" else np.full_like(mean, mean.mean())
        kernel, bias = np.asarray(params[name]["kernel"]), np.asarray(params[name]["bias"])
        params[name], previous = {"kernel": kernel * previous[:, None] / scale, "bias": bias / scale}, scale
    return dataclasses.replace(model, params=model.params | {"encoder": params})


def describe(image: Array, activations: Features) -> Description:
    """Measure one picture, given the loss network's activations for it."""
    activations = {tap: activations[tap].astype(jnp.float32) for tap in (*TAPS, DEEP_TAP) if tap in activations}
    moments = {tap: _covariance(activations[tap]) for tap in TAPS}
    return Description(activations, moments, _colour_quantiles(image), image)


def _colour_quantiles(image: Array) -> Array:
    pixels = image.reshape(-1, 3)
    chosen = np.random.default_rng(0).choice(len(pixels), _COLOUR_SAMPLES, replace=len(pixels) < _COLOUR_SAMPLES)
    return jnp.sort(_COLOUR_DIRECTIONS.T @ pixels[chosen].T, axis=1)


def _covariance(x: Array) -> Moments:
    rows = x.reshape(-1, x.shape[-1])
    mean = measure(rows).mean
    return Moments(jnp.float32(len(rows)), mean, _gram(rows - mean))


@jax.custom_vjp
def _gram(rows: Array) -> Array:
    return rows.T @ rows / len(rows)


# Both factors are the same array, so one product does the work of the two that autodiff would run.
_gram.defvjp(lambda rows: (_gram(rows), rows), lambda rows, g: (rows @ ((g + g.T) / len(rows)),))


def content_distance(a: Description, b: Description) -> Array:
    """The mean squared difference of the activations at relu4_1."""
    return jnp.mean((a.activations["relu4_1"] - b.activations["relu4_1"]) ** 2)


def statistics_distance(a: Description, b: Description) -> Array:
    """AdaIN's style loss: the mean squared differences of channel means and of deviations, summed over the taps."""

    def at(tap: str) -> Array:
        x, y = a.moments[tap], b.moments[tap]
        deviations = [deviation(m._replace(variance=jnp.diag(m.variance))) for m in (x, y)]
        return jnp.mean((x.mean - y.mean) ** 2) + jnp.mean((deviations[0] - deviations[1]) ** 2)

    return jnp.stack([at(tap) for tap in TAPS]).sum()


def gram_distance(a: Description, b: Description, *, centred: bool) -> Array:
    """|G - H|^2 / (|G|^2 + |H|^2) of the Gram matrices, or if `centred` the covariances, averaged over the taps.

    The divisor is the style-aware normalization of Cheng et al. (2021), which gives all styles one scale. The gradient
    passes through it: stopped there, it would favour a fainter texture than the style's.
    """

    def matrix(moments: Moments) -> Array:
        return moments.variance if centred else moments.variance + jnp.outer(moments.mean, moments.mean)

    def at(tap: str) -> Array:
        g, h = matrix(a.moments[tap]), matrix(b.moments[tap])
        return jnp.sum((g - h) ** 2) / (jnp.sum(g**2) + jnp.sum(h**2) + 1e-4)

    return jnp.stack([at(tap) for tap in TAPS]).mean()


def colour_distance(a: Description, b: Description) -> Array:
    """The sliced Wasserstein-1 distance between the pictures' colours."""
    return jnp.mean(jnp.abs(a.colour_quantiles - b.colour_quantiles))
