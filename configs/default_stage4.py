"""The fourth stage of the shipped model: capped keys."""

import dataclasses
from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("default_stage3.py"))
    config.init_from = "runs/default_stage3/model.safetensors"
    config.model = dataclasses.replace(config.model, colour_weight=1.3, key_limit=0.55, grain=0.25, flow=0.3)
    config.loss.colour = 9.0
    config.optimizer.decoder_rate, config.optimizer.muon_rate, config.optimizer.final_share = 7e-4, 0.007, 0.0
    config.steps, config.seed = 3000, 3
    return config
