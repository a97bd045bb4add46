"""smoke.py with a loss that the package lacks. `--config.loss.total_variation=X` changes its weight."""

from pathlib import Path

import jax.numpy as jnp
from jaxtyping import Array

from epsam_jax.perceptual import Description
from epsam_jax.training.config import Config, load_config
from epsam_jax.training.own_losses import with_term


def total_variation(result: Description, content: Description, style: Description, eps: Array) -> Array:
    return jnp.abs(jnp.diff(result.image, axis=0)).mean() + jnp.abs(jnp.diff(result.image, axis=1)).mean()


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("smoke.py"))
    config.loss = with_term(config.loss, total_variation, weight=5.0)
    return config
