"""Models from PyTorch state dicts: torchvision's VGG (also as timm publishes it) and the authors' checkpoint."""

import numpy as np

from epsam_jax.errors import InputError
from epsam_jax.model.model import Architecture, Model
from epsam_jax.nn.encoder import layer_names
from epsam_jax.weights.model_file import Tensors, build_model, list_names

IMAGENET_MEAN, IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])

_TORCHVISION_LAYERS = {
    "vgg16": (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24),
    "vgg19": (0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28),
}
_AUTHORS_ENCODER = ("1.2", "2.1", "2.5", "3.1", "3.5", "4.1", "4.4", "4.7", "4.11")
_AUTHORS_DECODER = (1, 5, 8, 11, 14, 18, 21, 25, 28)


def _convolutions(state: Tensors, sources: dict[str, str]) -> dict[str, np.ndarray]:
    """Rename convolutions from `sources[ours]` and turn their kernels from OIHW to HWIO."""
    needed = [f"{source}.{part}" for source in sources.values() for part in ("weight", "bias")]
    if missing := [name for name in needed if name not in state]:
        raise InputError(list_names("missing", missing))
    if misshapen := [name for name in needed if state[name].ndim != (4 if name.endswith("weight") else 1)]:
        raise InputError(list_names("wrong shape in", misshapen))
    kernels = {f"{name}/kernel": state[f"{source}.weight"].transpose(2, 3, 1, 0) for name, source in sources.items()}
    return kernels | {f"{name}/bias": state[f"{source}.bias"] for name, source in sources.items()}


def _from_torchvision(state: Tensors, deep: bool) -> Model:
    if "features.1.weight" in state:
        raise InputError("it is a VGG with batch normalization; use the plain vgg16 or vgg19")
    variant = "vgg19" if "features.16.weight" in state else "vgg16"
    indices, variant = _TORCHVISION_LAYERS[variant], f"{variant}_deep" if deep else variant
    layers = zip(layer_names(variant), indices, strict=False)
    tensors = _convolutions(state, {f"encoder/{name}": f"features.{index}" for name, index in layers})
    tensors["encoder/preprocess/kernel"] = np.diag(1 / IMAGENET_STD)
    tensors["encoder/preprocess/bias"] = -IMAGENET_MEAN / IMAGENET_STD
    return build_model(Architecture(variant, decoder="none"), tensors, f"{variant} in torchvision's layout")


def _from_authors(state: Tensors) -> Model:
    names = layer_names("vgg19")
    sources = {f"encoder/{name}": f"enc_{index}" for name, index in zip(names, _AUTHORS_ENCODER, strict=True)}
    sources |= {
        f"decoder/{name}": f"decoder.{index}" for name, index in zip(names[::-1], _AUTHORS_DECODER, strict=True)
    }
    tensors = _convolutions(state, sources | {"encoder/preprocess": "enc_1.0", "gate": "alpha_predictor.0"})
    tensors["encoder/preprocess/kernel"] = tensors["encoder/preprocess/kernel"][0, 0]
    # Their gate reads the cosine similarity, Eq. 15 the distance.
    w, b = tensors.pop("gate/kernel").squeeze(), tensors.pop("gate/bias").squeeze()
    tensors |= {"gates/relu4_1/w": np.asarray(-w), "gates/relu4_1/b": np.asarray(w + b)}
    architecture = Architecture("vgg19", round_up=True)
    return build_model(architecture, tensors, "a checkpoint of the authors' eps-Assign-and-Mix code")


def is_needed(name: str) -> bool:
    """VGG's classifier is 500 MB that no model here uses."""
    return not name.removeprefix("module.").startswith(("classifier.", "pre_logits.", "head."))


def from_state_dict(state: Tensors, deep: bool = False) -> Model:
    state = {name.removeprefix("module."): tensor for name, tensor in state.items()}
    if any(name.startswith("enc_") for name in state):
        return _from_authors(state)
    if any(name.startswith("features.") for name in state):
        return _from_torchvision(state, deep)
    raise InputError("it is not an epsam_jax model, a torchvision VGG-16 or VGG-19, or the authors' checkpoint")
