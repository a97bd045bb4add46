"""Model files, importers and the shipped models."""

from epsam_jax.weights.loading import load_model
from epsam_jax.weights.model_file import save_model

__all__ = ["load_model", "save_model"]
