"""The last stage of the shipped model `default`: cues, flow and trained keys. docs/model-card.md has the commands."""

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
    config.steps, config.seed = 4000, 2
    return config
