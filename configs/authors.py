"""The recipe of the authors' released code, except that the decoder starts at random and not from AdaIN's."""

from pathlib import Path

from epsam_jax.training.config import Config, Loss, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("base.py"))
    config.content.resize = config.style.resize = (512, 512)
    config.loss = Loss(content=1.0, statistics=10.0, gram=0.0)
    config.optimizer.weight_decay = 0.0
    config.optimizer.schedule = "inverse"
    config.max_iters = 100
    return config
