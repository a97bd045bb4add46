"""One training step, data-parallel over all devices."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, PyTree

from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import activate, decode, encode, transfer_features
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import all_cells
from epsam_jax.perceptual import Description, describe
from epsam_jax.training.config import Config
from epsam_jax.training.critic import critic_terms, init_critic
from epsam_jax.training.losses import active_terms, imitation, loss_terms
from epsam_jax.training.optimizer import make_optimizer, part_rates
from epsam_jax.training.parallel import DEVICE_AXIS, on_devices


class State(NamedTuple):
    params: PyTree
    """The parts of the model that are trained, and the critic if there is one."""
    optimizer: PyTree
    sums: dict[str, Array]
    """Metrics summed since the last logged step."""


class Stepper:
    """The compiled functions of a run. Batches have a leading axis of local devices."""

    def __init__(self, config: Config, model: Model, network: Model) -> None:
        self._config = config
        half = config.precision == "bfloat16" or (config.precision == "auto" and jax.default_backend() != "cpu")
        self._dtype = jnp.bfloat16 if half else jnp.float32
        # A frozen encoder that is also the loss network has already seen every picture when the step begins.
        self._shares_encoder = not config.optimizer.encoder_rate and not config.loss.network
        trained = {name: part for name, part in model.params.items() if part_rates(config.optimizer)[name]}
        metrics = ["loss", "gradient_norm", "unconverged", *active_terms(config.loss)]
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

    def step(self, state: State, content: Description, style: Description, eps: ArrayLike) -> State:
        return self._step(state, self._frozen, self._network, content, style, eps)

    def model(self, state: State) -> Model:
        return _with_params(self._frozen, state.params)

    def _describe(self, network: Model, images: Array) -> Description:
        return jax.vmap(describe)(images, activate(network, images, dtype=self._dtype))

    def _prepare_on_device(self, network: Model, pixels: Array) -> Description:
        description = self._describe(network, pixels.astype(jnp.float32) / 255)
        description.activations.pop("relu1_1")  # The largest map, and only its moments are used.
        return description

    def _encode(self, model: Model, batch: Description) -> Features:
        if self._shares_encoder:
            return model.variant.levels(batch.image, batch.activations, all_cells(batch.image, 1))
        return encode(model, batch.image, dtype=self._dtype)

    def _loss(
        self, params: PyTree, frozen: Model, network: Model, content: Description, style: Description, eps: Array
    ) -> tuple[Array, dict[str, Array]]:
        config, model = self._config, _with_params(frozen, params)
        features = self._encode(model, content), self._encode(model, style)
        mixed, transport = jax.vmap(
            lambda *example: transfer_features(model, *example, tol=config.tol, max_iters=config.max_iters)
        )(*features, eps)
        results = self._describe(network, decode(model, mixed, dtype=self._dtype))
        terms = jax.vmap(lambda *example: loss_terms(config.loss, *example))(results, content, style, eps)
        terms = jax.tree.map(jnp.mean, terms)
        if config.loss.imitation:
            sides = zip(features, (content, style), strict=True)
            terms["imitation"] = jnp.stack([imitation(own, side.activations) for own, side in sides]).mean()
        if config.loss.adversarial:
            terms["adversarial"], terms["critic"] = critic_terms(params["critic"], results, style)
        loss = jnp.stack([getattr(config.loss, name) * terms[name] for name in active_terms(config.loss)]).sum()
        unconverged = jnp.zeros(()) if transport is None else jnp.mean(~transport.converged)
        return loss + terms.get("critic", 0), terms | {"loss": loss, "unconverged": unconverged}

    def _step_on_device(
        self, state: State, frozen: Model, network: Model, content: Description, style: Description, eps: Array
    ) -> State:
        gradient = jax.grad(self._loss, has_aux=True)
        gradients, metrics = jax.lax.pmean(gradient(state.params, frozen, network, content, style, eps), DEVICE_AXIS)
        updates, optimizer = self._optimizer.update(gradients, state.optimizer, state.params)
        sums = jax.tree.map(jnp.add, state.sums, metrics | {"gradient_norm": optax.tree.norm(gradients)})
        return State(optax.apply_updates(state.params, updates), optimizer, sums)


def _with_params(model: Model, params: PyTree) -> Model:
    own = {name: part for name, part in params.items() if name != "critic"}
    return dataclasses.replace(model, params=model.params | own)
