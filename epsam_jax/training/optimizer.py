"""The optimizer: Adam with a rate per part of the model, and Muon for the decoder's inner kernels if asked."""

import jax
import optax
from jaxtyping import Array, PyTree

from epsam_jax.training.config import Optimizer

_MIN_MUON_SIDE = 16  # Orthogonalizing a thin kernel, such as the output's, would make its updates huge.


def part_rates(settings: Optimizer) -> dict[str, float]:
    return {
        "encoder": settings.encoder_rate,
        "decoder": settings.decoder_rate,
        "gates": settings.gate_rate,
        "keys": settings.key_rate,
        "critic": settings.critic_rate,
    }


def rate_schedule(settings: Optimizer, steps: int, rate: float) -> optax.Schedule:
    """Return `rate` times a linear warm-up, times the decay. Both begin at step 0."""
    warm_up = optax.linear_schedule(1 / (settings.warmup_steps + 1), 1.0, settings.warmup_steps)
    decays: dict[str, optax.Schedule] = {
        "constant": optax.constant_schedule(rate),
        "linear": optax.linear_schedule(rate, rate * settings.final_share, steps),
        "inverse": lambda step: rate / (1 + 5e-5 * step),
    }
    return lambda step: warm_up(step) * decays[settings.schedule](step)


def make_optimizer(settings: Optimizer, steps: int, params: PyTree) -> optax.GradientTransformation:
    """Build the optimizer for `params`, a dict of the parts that are trained."""

    def descend(rate: float) -> optax.GradientTransformation:
        return optax.scale_by_learning_rate(rate_schedule(settings, steps, rate))

    def for_part(name: str) -> optax.GradientTransformation:
        momentum = 0.5 if name == "critic" else 0.9  # The critic's target moves.
        update = optax.chain(optax.scale_by_adam(momentum), descend(part_rates(settings)[name]))
        if name == "decoder" and settings.muon_rate:
            muon = optax.contrib.scale_by_muon(weight_dimension_numbers=lambda tree: jax.tree.map(_muon_axes, tree))
            update = optax.partition(
                {"adam": update, "muon": optax.chain(muon, descend(settings.muon_rate))},
                lambda tree: jax.tree.map(lambda x: "muon" if _suits_muon(x) else "adam", tree),
            )
        # Each part is clipped alone: at small eps the gradient through the plan has spikes that would drown the rest.
        clip = optax.clip_by_global_norm(settings.clip_norm) if settings.clip_norm else optax.identity()
        # Decay joins the gradient, as in PyTorch's Adam.
        return optax.chain(clip, optax.add_decayed_weights(settings.weight_decay), update)

    return optax.partition({name: for_part(name) for name in params}, {name: name for name in params})


def _suits_muon(weight: Array) -> bool:
    return weight.ndim >= 2 and min(weight.shape[-2:]) >= _MIN_MUON_SIDE


def _muon_axes(weight: Array) -> optax.contrib.MuonDimensionNumbers:
    return optax.contrib.MuonDimensionNumbers(tuple(range(weight.ndim - 1)), weight.ndim - 1)
