"""The second stage of the shipped model: more weight on style and colour."""

from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("default_stage1.py"))
    config.init_from = "runs/default_stage1/model.safetensors"
    config.loss.centred_gram, config.loss.colour = 7.0, 8.0
    config.optimizer.decoder_rate, config.optimizer.muon_rate, config.optimizer.final_share = 8e-4, 0.01, 0.0
    config.steps, config.seed = 2100, 1
    return config
