"""The seventh stage of the shipped model: a critic, legible faces, looser proportions and larger crops."""

import dataclasses
from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("default_stage6.py"))
    config.init_from = "runs/default_stage6/model.safetensors"
    config.model = dataclasses.replace(config.model, slack=1.0, restraint=6.0)
    config.content.crop, config.content.resize = 160, (192, 480)
    config.style.crop, config.style.resize = 160, (240, 512)
    config.loss.structure, config.loss.salient_structure, config.loss.shading = 0.15, 0.8, 0.2
    config.loss.legibility, config.loss.adversarial = 3.0, 0.6
    config.loss.centred_gram, config.loss.colour = 9.0, 18.0
    config.optimizer.encoder_rate, config.optimizer.key_rate = 0.0, 0.0
    config.optimizer.decoder_rate, config.optimizer.muon_rate, config.optimizer.final_share = 5e-4, 0.005, 0.4
    config.steps, config.seed = 1700, 6
    return config
