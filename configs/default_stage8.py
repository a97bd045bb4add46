"""The eighth stage of the shipped model: the encoder is tuned with the new losses."""

from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("default_stage7.py"))
    config.init_from = "runs/default_stage7/model.safetensors"
    config.loss.legibility, config.loss.shading, config.loss.dappling = 6.0, 0.3, 60.0
    config.loss.adversarial, config.loss.colour = 0.35, 24.0
    config.optimizer.encoder_rate, config.optimizer.key_rate = 3e-5, 1e-4
    config.optimizer.decoder_rate, config.optimizer.muon_rate, config.optimizer.final_share = 3e-4, 0.003, 0.0
    config.steps, config.seed = 400, 7
    return config
