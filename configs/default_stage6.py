"""The sixth stage of the shipped model: the encoder is tuned through the assignment."""

from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("default_stage5.py"))
    config.init_from = "runs/default_stage5/model.safetensors"
    config.loss.centred_gram, config.loss.colour = 10.0, 14.0
    config.loss.shading, config.loss.dappling = 0.45, 40.0
    config.optimizer.encoder_rate, config.optimizer.key_rate = 4e-5, 1e-4
    config.optimizer.decoder_rate, config.optimizer.muon_rate, config.optimizer.final_share = 4e-4, 0.004, 0.0
    config.steps, config.seed = 1100, 5
    return config
