"""Table 4, "Const.-Mix": a constant share of the content, as in Eq. 6."""

from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    return load_config(Path(__file__).with_name("ablation_full.py"), ["model.method=constant_mix"])
