"""A result's scores against its photograph and its painting. They depend on those three pictures alone."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array
from PIL import Image

from epsam_jax.errors import InputError
from epsam_jax.evaluation.networks.dino import patch_tokens
from epsam_jax.evaluation.networks.lpips import lpips, lpips_features
from epsam_jax.evaluation.networks.pretrained import SIDE, load_network
from epsam_jax.evaluation.pixel_scores import colour, residue, ssim
from epsam_jax.evaluation.protocol import Protocol
from epsam_jax.model.methods import cosine_distance
from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import activate
from epsam_jax.nn.encoder import DEPTHS
from epsam_jax.perceptual import Description, content_distance, describe, gram_distance, statistics_distance
from epsam_jax.weights import load_model

Networks = dict[str, Callable[[np.ndarray], Any]]


@jax.jit
def _describe_interior(network: Model, image: Array) -> Description:
    """Leave out each map's outermost ring, which shows the padding, and keep only the map that is compared."""
    description = describe(image, {name: x[1:-1, 1:-1] for name, x in activate(network, image).items()})
    return description._replace(activations={"relu4_1": description.activations["relu4_1"]})


def load_networks(protocol: Protocol) -> Networks:
    """Load those that the chosen measures need."""
    networks: Networks = {}
    if {"content", "style", "content_loss", "style_loss"} & set(protocol.measures):
        network = load_model(protocol.loss_network)
        if not DEPTHS[network.architecture.encoder][0]:
            raise InputError(f"loss network {protocol.loss_network}: a slim encoder cannot measure the losses")
        networks["loss"] = partial(_describe_interior, network)
    if "lpips" in protocol.measures:
        networks["lpips"] = load_network(protocol.lpips_network, lpips_features, "a whole VGG-16")
    if "likeness" in protocol.measures:
        networks["likeness"] = load_network(protocol.likeness_network, patch_tokens, "a DINOv2")
    return networks


class Picture:
    """8-bit pixels, and what each network makes of them once it is asked."""

    def __init__(self, pixels: np.ndarray, networks: Networks) -> None:
        self.pixels, self._networks = pixels, networks

    @property
    def rgb(self) -> np.ndarray:
        return self.pixels.astype(np.float32) / 255

    @cached_property
    def description(self) -> Description:
        return self._seen_by("loss", self.rgb)

    @cached_property
    def lpips_features(self) -> list[Array]:
        return self._seen_by("lpips", self.rgb)

    @cached_property
    def tokens(self) -> Array:
        return self._seen_by("likeness", np.asarray(Image.fromarray(self.pixels).resize((SIDE, SIDE)), "f") / 255)

    def _seen_by(self, network: str, image: np.ndarray) -> Any:
        with jax.default_matmul_precision("float32"):  # A GPU would round more, and so score differently.
            return self._networks[network](image)


@jax.jit
def _mean_cosine_distance(a: Array, b: Array) -> Array:
    return cosine_distance(a, b).mean()


@jax.jit
def _structure_distance(a: Description, b: Description) -> Array:
    maps = (side.activations["relu4_1"] for side in (a, b))
    return _mean_cosine_distance(*((x - x.mean((0, 1))) / (x.std((0, 1)) + 1e-3) for x in maps))


_content_loss, _style_loss = jax.jit(content_distance), jax.jit(statistics_distance)
_gram_distance = jax.jit(partial(gram_distance, centred=True))


def lpips_between(a: Picture, b: Picture) -> float:
    return float(lpips(a.lpips_features, b.lpips_features))


def score(protocol: Protocol, result: Picture, photo: Picture, painting: Picture) -> dict[str, float]:
    scores: dict[str, Callable[[], Any]] = {
        "likeness": lambda: 1 - _mean_cosine_distance(result.tokens, photo.tokens),
        "residue": lambda: residue(result.rgb, photo.rgb),
        "content": lambda: _structure_distance(result.description, photo.description),
        "style": lambda: _gram_distance(result.description, painting.description),
        "colour": lambda: colour(result.rgb, painting.rgb),
        "ssim": lambda: ssim(result.rgb, photo.rgb),
        "lpips": lambda: lpips_between(result, photo),
        "content_loss": lambda: _content_loss(result.description, photo.description),
        "style_loss": lambda: _style_loss(result.description, painting.description),
    }
    return {name: float(compute()) for name, compute in scores.items() if name in protocol.measures}
