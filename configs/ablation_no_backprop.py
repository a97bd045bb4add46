"""Table 4, "Assign-No-BP": no gradient through the assignment matrix."""

from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    return load_config(Path(__file__).with_name("ablation_full.py"), ["model.method=no_backprop"])
