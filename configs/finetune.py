"""Fine-tune `multilevel` on your own paintings, with the crops and losses of its last stage. It needs no download."""

from pathlib import Path

from epsam_jax import examples
from epsam_jax.training.config import Config, Optimizer, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).parent / "shipped" / "multilevel.py")
    config.init_from, config.grow = "multilevel", False
    config.content.source = str(examples.PHOTOS)
    config.content.holdout = config.style.holdout = 0
    config.style.recolour = 0.0
    config.optimizer = Optimizer(
        encoder_rate=0.0,
        key_rate=0.0,
        decoder_rate=3e-4,
        gate_rate=3e-3,
        muon_rate=4e-3,
        weight_decay=0.0,
        clip_norm=1.0,
        schedule="linear",
        warmup_steps=20,
    )
    config.steps, config.batch_size, config.seed = 600, 2, 0
    config.log_every, config.checkpoint_every, config.sample_every = 20, 200, 200
    return config
