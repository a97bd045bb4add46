"""The model that a run starts from, and its loss network."""

import dataclasses

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from epsam_jax.errors import InputError
from epsam_jax.model.model import Model, init_model
from epsam_jax.nn.encoder import DEEP_DEPTHS, DEPTHS
from epsam_jax.perceptual import rescale_encoder
from epsam_jax.training.config import Config
from epsam_jax.training.data import Samples
from epsam_jax.weights import load_model
from epsam_jax.weights.model_file import list_names

_CALIBRATION_PIXELS = 2**20


def calibration_images(config: Config, contents: Samples, styles: Samples) -> list[np.ndarray]:
    count = int(np.clip(_CALIBRATION_PIXELS // (config.content.crop**2 + config.style.crop**2), 4, 32))
    return [samples[index].astype(np.float32) / 255 for samples in (contents, styles) for index in range(count)]


def _fresh_model(config: Config) -> Model:
    rng = jax.random.key(config.seed)
    if not config.encoder_weights:
        return init_model(config.model, rng)
    source = load_model(config.encoder_weights)
    architecture = dataclasses.replace(
        config.model, encoder=source.architecture.encoder, encoder_widths=source.architecture.encoder_widths
    )
    params = init_model(architecture, rng).params | {"encoder": source.params["encoder"]}
    return Model(params, architecture, f"encoder: {source.origin}")


def grown(model: Model, config: Config) -> Model:
    """Return `config.model` with all the weights of `model`, and fresh ones for the rest."""
    fresh, known = (
        flatten_dict(init_model(config.model, jax.random.key(config.seed)).params),
        flatten_dict(model.params),
    )
    if misfits := ["/".join(name) for name, x in known.items() if name not in fresh or fresh[name].shape != x.shape]:
        raise InputError(f"config: model has {list_names('no place for', misfits)} of {config.init_from}")
    return Model(unflatten_dict(fresh | known), config.model, model.origin)


def starting_models(config: Config, contents: Samples, styles: Samples) -> tuple[Model, Model]:
    """Return the model to train and the model whose encoder measures the losses."""
    images = calibration_images(config, contents, styles)
    if config.init_from:
        model = load_model(config.init_from)
        model = grown(model, config) if config.grow else model
        model.require_decoder()
    else:
        model = rescale_encoder(_fresh_model(config), images, config.encoder_scaling)
        model = dataclasses.replace(model, params=model.variant.calibrated(images))
    deep = config.coarse_loss.deep_form > 0
    network = (
        rescale_encoder(load_model(config.loss.network, deep=deep), images, config.encoder_scaling)
        if config.loss.network
        else model
    )
    if not DEPTHS[network.architecture.encoder][0]:
        raise InputError("config: a slim encoder cannot measure the losses; set loss.network, for instance to default")
    if deep and network.architecture.encoder not in DEEP_DEPTHS:
        raise InputError("config: coarse_loss.deep_form needs a whole VGG as loss.network, such as timm/vgg16.tv_in1k")
    encoder_only = dataclasses.replace(network.architecture, decoder="none")
    return model, Model({"encoder": network.params["encoder"]}, encoder_only, network.origin)
