"""The ninth stage of the shipped model: strokes at large eps, blank cells, and crops near the size of real use."""

import dataclasses
from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("default_stage8.py"))
    config.init_from, config.grow = "runs/default_stage8/model.safetensors", True
    config.model = dataclasses.replace(config.model, blank_contrast=0.015, strokes=True)
    config.content.crop, config.content.resize = 256, (272, 512)
    config.style.crop, config.style.resize = 256, (320, 544)
    config.loss.legibility, config.loss.adversarial = 10.0, 0.45
    config.optimizer.encoder_rate, config.optimizer.key_rate, config.optimizer.gate_rate = 0.0, 0.0, 4e-3
    config.optimizer.decoder_rate, config.optimizer.muon_rate, config.optimizer.final_share = 4e-4, 0.004, 0.2
    config.steps, config.batch_size, config.seed = 2900, 2, 8
    return config
