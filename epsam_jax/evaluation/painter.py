"""A model's rows of the table: its pictures, and the measures that only it can give."""

import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from epsam_jax.evaluation.protocol import Protocol
from epsam_jax.evaluation.scores import Picture
from epsam_jax.model.methods import plan_matrix
from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import encode, solve_features, with_method
from epsam_jax.model.variant import Knobs
from epsam_jax.nn.encoder import Features
from epsam_jax.stylizer import Stylizer
from epsam_jax.transport import DEFAULT_EPS, entropy
from epsam_jax.weights import load_model

BASELINES = ("adain", "dfr", "sanet")
"""Table 3 has their entropies, which need no decoder that suits them."""

Sample = dict[str, Any]


class _Setting(NamedTuple):
    stylizer: Stylizer
    eps: float


@jax.jit
def _entropy(model: Model, content: Features, style: Features, knobs: Knobs) -> tuple[Array, Array]:
    """Return the entropy, and whether the solve converged."""
    variant, features, painting, solution, place = solve_features(model, content, style, knobs)
    vectors = variant.cost_vectors(features[variant.key_level], painting, solution, place.origin)
    converged = jnp.array(True) if solution.transport is None else solution.transport.converged
    return entropy(plan_matrix(model.architecture.method, *vectors, solution.transport)), converged


def eps_row(eps: float) -> str:
    return f"eps {eps:g}"


class Painter:
    def __init__(self, name: str, protocol: Protocol) -> None:
        self.model, self._protocol = load_model(name), protocol
        self.model.require_decoder(f"model {name}")
        own, others = Stylizer(self.model), (*BASELINES, *protocol.methods)
        self._settings = {eps_row(eps): _Setting(own, eps) for eps in protocol.eps}
        self.swept = list(self._settings)
        self.rows = list(dict.fromkeys([*self.swept, *protocol.methods]))
        """Those that have pictures."""
        self._settings |= {name: _Setting(Stylizer(with_method(self.model, name)), DEFAULT_EPS) for name in others}
        # The painting is read as large as the photograph is painted, which for a pyramid model is its proof.
        square = protocol.size, protocol.size
        first = self.model.variant.scales(square, square, abstract=False)[0]
        self._style_size = round(first.size[0] / first.zoom)
        self._compiled: set[str] = set()

    def paint(self, row: str, photo: Picture, painting: Picture) -> tuple[np.ndarray, Sample]:
        (stylizer, eps), abstraction = self._settings[row], self._protocol.abstraction
        is_timed = "seconds" in self._protocol.measures
        for _ in range(2 if is_timed and row not in self._compiled else 1):
            start = time.perf_counter()
            result = stylizer(photo.pixels, painting.pixels, eps, abstraction=abstraction, style_size=self._style_size)
        self._compiled.add(row)
        return np.asarray(result), {"seconds": time.perf_counter() - start} if is_timed else {}

    def entropies(self, photo: Picture, painting: Picture) -> dict[str, Sample]:
        if "entropy" not in self._protocol.measures:
            return {}
        features, samples = [encode(self.model, side.rgb) for side in (photo, painting)], {}
        for row, (stylizer, eps) in self._settings.items():
            knobs = jax.tree.map(np.float32, (eps, self._protocol.abstraction))
            nats, converged = _entropy(stylizer.model, *features, Knobs(*knobs))
            samples[row] = {"entropy": float(nats), "converged": bool(converged)}
        return samples
