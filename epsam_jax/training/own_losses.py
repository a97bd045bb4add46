"""Loss terms that a config file brings along."""

import dataclasses
from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from epsam_jax.errors import InputError
from epsam_jax.perceptual import Description
from epsam_jax.training.config import Loss

Term = Callable[[Description, Description, Description, Array], Array]
"""Takes one sample's result, photograph, painting and eps, and returns a scalar."""

_LOGGED = ("step", "loss", "critic", "gradient_norm", "unconverged")


def with_term(loss: Loss, term: Term, weight: float, name: str = "") -> Loss:
    """Return `loss` with one more weight, named after the function, that is set, recorded and logged like the rest."""
    name, weights = name or getattr(term, "__name__", ""), dataclasses.asdict(loss)
    if not name.isidentifier() or name in (*weights, *_LOGGED) or name.startswith("coarse_"):
        raise InputError(f"a loss cannot be called {name!r}; give with_term another name")
    field = dataclasses.field(default=float(weight), metadata={"term": term})
    return dataclasses.make_dataclass("Loss", [(name, float, field)], bases=(type(loss),), slots=True)(**weights)


def _checked(name: str, term: Term, *sample: Description | ArrayLike) -> Array:
    try:
        value = jnp.asarray(term(*sample), jnp.float32)  # type: ignore[arg-type]
    except Exception as error:  # It is the user's own code.
        first_line = str(error).partition("\n")[0]
        raise InputError(f"config: loss.{name}: {type(error).__name__}: {first_line}") from error
    if value.shape:
        raise InputError(f"config: loss.{name} must return a scalar, got shape {value.shape}")
    return value


def own_terms(loss: Loss, *sample: Description | ArrayLike) -> dict[str, Callable[[], Array]]:
    """Return the terms that `with_term` added, bound to their arguments."""
    own = {field.name: field.metadata["term"] for field in dataclasses.fields(loss) if "term" in field.metadata}
    return {name: partial(_checked, name, term, *sample) for name, term in own.items()}
