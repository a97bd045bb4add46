"""The third stage of the shipped model: cues, flow and trained keys."""

import dataclasses
from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("default_stage2.py"))
    config.init_from, config.grow = "runs/default_stage2/model.safetensors", True
    config.model = dataclasses.replace(config.model, colour_weight=1.5, grain=0.15, flow=0.5, cues=True)
    config.loss.structure, config.loss.fine_structure, config.loss.salient_structure = 0.5, 0.0, 1.0
    config.loss.centred_gram = 8.0
    config.optimizer.key_rate, config.optimizer.muon_rate = 2e-4, 0.008
    config.optimizer.final_share = 0.8
    config.steps, config.seed = 800, 2
    return config
