"""User-controllable arbitrary style transfer by a Sinkhorn assignment (Cheng et al., AAAI 2023)."""

from epsam_jax._release import __version__
from epsam_jax.errors import ConvergenceWarning, InputError
from epsam_jax.media.reading import read_image
from epsam_jax.media.writing import write_image
from epsam_jax.model.methods import METHODS, Method
from epsam_jax.model.model import Architecture, Model, init_model
from epsam_jax.model.pipeline import decode, encode, stylize, transfer_features
from epsam_jax.model.vectors import assign_and_mix, mix
from epsam_jax.stylizer import PreparedContent, PreparedStyle, Stylizer
from epsam_jax.stylizer.record import read_settings
from epsam_jax.transport import Transport, apply_transport, assign, assignment_matrix, entropy, sinkhorn
from epsam_jax.weights import load_model, save_model

__all__ = [
    "METHODS",
    "Architecture",
    "ConvergenceWarning",
    "InputError",
    "Method",
    "Model",
    "PreparedContent",
    "PreparedStyle",
    "Stylizer",
    "Transport",
    "__version__",
    "apply_transport",
    "assign",
    "assign_and_mix",
    "assignment_matrix",
    "decode",
    "encode",
    "entropy",
    "init_model",
    "load_model",
    "mix",
    "read_image",
    "read_settings",
    "save_model",
    "sinkhorn",
    "stylize",
    "transfer_features",
    "write_image",
]
