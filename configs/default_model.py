"""The last stage of the shipped model `default`: the encoder is tuned through the assignment once more."""

from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("default_stage9.py"))
    config.init_from = "runs/default_stage9/model.safetensors"
    config.loss.centred_gram, config.loss.colour, config.loss.shading = 11.0, 30.0, 0.4
    config.optimizer.encoder_rate, config.optimizer.key_rate, config.optimizer.gate_rate = 1e-5, 5e-5, 1e-3
    config.optimizer.decoder_rate, config.optimizer.muon_rate, config.optimizer.final_share = 1e-4, 0.001, 0.0
    config.steps, config.seed = 300, 9
    return config
