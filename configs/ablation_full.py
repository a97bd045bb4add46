"""Table 4, "Full": the paper's recipe with eps fixed at 1e-2."""

import dataclasses
from pathlib import Path

from epsam_jax.training.config import Config, load_config


def get_config() -> Config:
    return dataclasses.replace(load_config(Path(__file__).with_name("base.py")), eps_range=(1e-2, 1e-2))
