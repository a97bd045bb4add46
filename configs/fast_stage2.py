"""The second stage of the shipped model `fast`: a decoder from random weights, on the encoder of fast_encoder.py."""

import dataclasses
from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("fast_encoder.py"))
    teacher = load_config(Path(__file__).with_name("default_stage3.py"))
    config.encoder_weights = "runs/fast_encoder/model.safetensors"
    config.model = dataclasses.replace(config.model, colour_weight=1.2, key_limit=0.7, flow=0.2)
    # The slim encoder's matches keep less of the photograph, so its structure counts for more.
    config.loss = dataclasses.replace(
        teacher.loss, structure=1.4, colour=9.0, imitation=1.0, network=config.loss.network
    )
    config.optimizer = dataclasses.replace(
        teacher.optimizer, encoder_rate=4e-4, key_rate=5e-4, decoder_rate=2e-3, muon_rate=0.015, final_share=4 / 7
    )
    config.steps, config.reuse, config.max_iters, config.seed = 1200, teacher.reuse, teacher.max_iters, 1
    return config
