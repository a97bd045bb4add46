"""One training step, data-parallel over all devices."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, PyTree

from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import activate, decode, encode, resized, transfer_features, with_method
from epsam_jax.model.pyramid.transfer import sharpness
from epsam_jax.model.variant import Knobs
from epsam_jax.nn.encoder import DEEP_TAP, Features
from epsam_jax.nn.grid import all_cells
from epsam_jax.perceptual import Description, describe
from epsam_jax.training.coarse_losses import coarse_terms
from epsam_jax.training.config import CoarseLoss, Config, term_weights
from epsam_jax.training.critic import critic_terms, init_critic
from epsam_jax.training.losses import imitation, loss_terms
from epsam_jax.training.optimizer import make_optimizer, part_rates
from epsam_jax.training.parallel import DEVICE_AXIS, on_devices
from epsam_jax.training.passes import crop_scales, paint_crops
from epsam_jax.transport import SolverOptions, Transport

Terms = dict[str, Array]

_EARLIER_SHARE = 0.3  # Of the coarse terms, for the pass before the last, which is the result at small sizes.


class State(NamedTuple):
    params: PyTree
    """The parts of the model that are trained, and the critic if there is one."""
    optimizer: PyTree
    sums: dict[str, Array]
    """Metrics summed since the last logged step."""


class Stepper:
    """The compiled functions of a run. Batches have a leading axis of local devices."""

    def __init__(self, config: Config, model: Model, network: Model) -> None:
        self._config, self._scales = config, crop_scales(config, model)
        half = config.precision == "bfloat16" or (config.precision == "auto" and jax.default_backend() != "cpu")
        self._dtype = jnp.bfloat16 if half else jnp.float32
        # A frozen encoder that is also the loss network has already seen every picture when the step begins.
        self._shares_encoder = not config.optimizer.encoder_rate and not config.loss.network
        trained = {name: part for name, part in model.params.items() if part_rates(config.optimizer)[name]}
        metrics = ["loss", "gradient_norm", "unconverged", *term_weights(config)]
        if config.loss.adversarial:
            trained["critic"] = init_critic(network, jax.random.key(config.seed))
            metrics.append("critic")
        self._optimizer = make_optimizer(config.optimizer, config.steps, trained)
        self.initial_state = State(trained, self._optimizer.init(trained), dict.fromkeys(metrics, jnp.zeros(())))
        frozen = {name: part for name, part in model.params.items() if name not in trained}
        self._frozen, self._network = jax.device_put((dataclasses.replace(model, params=frozen), network))
        self._prepare: Callable[..., Description] = on_devices(self._prepare_on_device, shared=1)
        self._step: Callable[..., State] = on_devices(self._step_on_device, shared=3, shared_result=True)

    def prepare(self, pixels: ArrayLike) -> Description:
        """Do the work on 8-bit pictures that does not depend on the trained weights."""
        return self._prepare(self._network, pixels)

    def step(self, state: State, content: Description, style: Description, knobs: Knobs) -> State:
        return self._step(state, self._frozen, self._network, content, style, knobs)

    def model(self, state: State) -> Model:
        return _with_params(self._frozen, state.params)

    def _describe(self, network: Model, images: Array) -> Description:
        return jax.vmap(describe)(images, activate(network, images, dtype=self._dtype))

    def _prepare_on_device(self, network: Model, pixels: Array) -> Description:
        images = pixels.astype(jnp.float32) / 255
        description = self._describe(network, images)
        description.activations.pop(DEEP_TAP, None)  # Only the coarse terms read it.
        if self._config.coarse_loss != CoarseLoss():
            description = description._replace(half=self._describe(network, _halved(images)))
        for each in filter(None, (description, description.half)):
            each.activations.pop("relu1_1")  # The largest map, and only its moments are used.
        return description

    def _encode(self, model: Model, batch: Description) -> Features:
        if self._shares_encoder:
            return model.variant.levels(batch.image, batch.activations, all_cells(batch.image, 1))
        return encode(model, batch.image, dtype=self._dtype)

    def _paint(
        self, model: Model, images: list[Array], features: list[Features], knobs: Knobs
    ) -> tuple[list[Array], Transport | None]:
        """Return the batch after each pass, and the last solve. The lists are of the content and the style."""
        config = self._config
        model = with_method(model, dataclasses.replace(model.architecture.method, surrogate_eps=config.surrogate_eps))
        options: SolverOptions = {"tol": config.tol, "max_iters": config.max_iters}
        if len(self._scales) > 1:
            return paint_crops(model, images[0], images[1], self._scales, knobs, self._dtype, **options)
        mixed, transport = jax.vmap(lambda *example: transfer_features(model, *example, **options))(
            *features, knobs.eps
        )
        return [decode(model, mixed, dtype=self._dtype)], transport

    def _coarse_terms(
        self, critic: PyTree, network: Model, images: Array, content: Description, style: Description
    ) -> Terms:
        config, results = self._config, self._describe(network, images)
        terms = jax.vmap(lambda *example: coarse_terms(config.coarse_loss, *example))(results, content, style)
        if config.coarse_loss.adversarial:
            terms["adversarial"], terms["critic"] = critic_terms(critic, results, style, config.critic_drift)
        return {f"coarse_{name}": x for name, x in terms.items()}

    def _loss(
        self, params: PyTree, frozen: Model, network: Model, content: Description, style: Description, knobs: Knobs
    ) -> tuple[Array, Terms]:
        config, model, critic = self._config, _with_params(frozen, params), params.get("critic")
        features = [self._encode(model, side) for side in (content, style)]
        pictures, transport = self._paint(model, [content.image, style.image], features, knobs)
        results = self._describe(network, pictures[-1])
        terms = jax.vmap(lambda *example: loss_terms(config.loss, *example))(results, content, style, knobs.eps)
        if config.loss.imitation:
            sides = zip(features, (content, style), strict=True)
            terms["imitation"] = jnp.stack([imitation(own, side.activations) for own, side in sides]).mean()
        if config.loss.adversarial:
            terms["adversarial"], terms["critic"] = critic_terms(critic, results, style, config.critic_drift)
        if (photos := content.half) and (paintings := style.half):
            halves = jnp.stack([_halved(pictures[-1]), *pictures[-2:-1]])
            shares = jnp.array([1 - _EARLIER_SHARE, _EARLIER_SHARE] if len(halves) > 1 else [1.0])
            coarse = jax.vmap(lambda x: self._coarse_terms(critic, network, x, photos, paintings))(halves)
            terms |= {name: shares @ x for name, x in coarse.items()}
        loss = weighted_sum(config, terms, knobs)
        critics_loss = jnp.mean(terms.get("critic", 0.0) + terms.pop("coarse_critic", 0.0))
        unconverged = jnp.zeros(()) if transport is None else jnp.mean(~transport.converged)
        return loss + critics_loss, jax.tree.map(jnp.mean, terms) | {"loss": loss, "unconverged": unconverged}

    def _step_on_device(
        self, state: State, frozen: Model, network: Model, content: Description, style: Description, knobs: Knobs
    ) -> State:
        gradient = jax.grad(self._loss, has_aux=True)
        gradients, metrics = jax.lax.pmean(gradient(state.params, frozen, network, content, style, knobs), DEVICE_AXIS)
        updates, optimizer = self._optimizer.update(gradients, state.optimizer, state.params)
        sums = jax.tree.map(jnp.add, state.sums, metrics | {"gradient_norm": optax.tree.norm(gradients)})
        return State(optax.apply_updates(state.params, updates), optimizer, sums)


def weighted_sum(config: Config, terms: Terms, knobs: Knobs) -> Array:
    """Return the mean loss, given each term per sample."""
    assert knobs.abstraction is not None
    places = 2 * knobs.abstraction - 1, 2 * sharpness(knobs.eps) - 1
    factors = {
        name: by_abstraction ** places[0] * by_eps ** places[1] for name, by_abstraction, by_eps in config.trends
    }
    weights = term_weights(config)
    return jnp.stack([weight * jnp.mean(factors.get(name, 1) * terms[name]) for name, weight in weights.items()]).sum()


def _halved(images: Array) -> Array:
    return jax.vmap(lambda image: resized(image, (image.shape[1] // 2, image.shape[0] // 2)))(images)


def _with_params(model: Model, params: PyTree) -> Model:
    own = {name: part for name, part in params.items() if name != "critic"}
    return dataclasses.replace(model, params=model.params | own)
