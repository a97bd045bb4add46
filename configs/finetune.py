"""Fine-tune the shipped model on your own paintings. It needs no download."""

from pathlib import Path

from epsam_jax import examples
from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("default_stage2.py"))
    config.init_from = "default"
    config.content.source = str(examples.PHOTOS)
    config.content.holdout = config.style.holdout = 0
    config.style.recolour = 0.0
    config.optimizer.decoder_rate, config.optimizer.gate_rate, config.optimizer.muon_rate = 3e-4, 3e-3, 4e-3
    config.steps, config.log_every, config.sample_every = 600, 20, 200
    return config
