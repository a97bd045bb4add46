"""The fifth stage of the shipped model: passages, shading, and calm skies at large eps."""

import dataclasses
from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("default_stage4.py"))
    config.init_from = "runs/default_stage4/model.safetensors"
    config.model = dataclasses.replace(config.model, colour_weight=1.5, grain=0.2, flow=0.2, sketch=3.0)
    config.loss.structure, config.loss.shading, config.loss.dappling = 0.3, 0.6, 50.0
    config.optimizer.final_share = 0.6
    config.steps, config.seed = 2300, 4
    return config
