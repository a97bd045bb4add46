"""The last stage of the shipped model `fast`. docs/model-card.md has the commands."""

from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("fast_stage2.py"))
    config.init_from = "runs/fast_stage2/model.safetensors"
    config.loss.structure, config.loss.salient_structure, config.loss.imitation = 2.2, 1.4, 0.5
    config.optimizer.decoder_rate, config.optimizer.muon_rate, config.optimizer.final_share = 1.2e-3, 0.009, 0.0
    config.steps, config.seed = 1400, 2
    return config
