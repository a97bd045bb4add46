"""One training step, data-parallel over all devices."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, PyTree

from epsam_jax.model.encoder import Features
from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import activate, all_cells, decode, encode, select_levels, transfer_features
from epsam_jax.training.config import Config
from epsam_jax.training.losses import Description, active_terms, describe, imitation, loss_terms
from epsam_jax.training.optimizer import make_optimizer, part_rates
from epsam_jax.training.parallel import DEVICE_AXIS, on_devices


class Batch(NamedTuple):
    images: Array
    description: Description


class State(NamedTuple):
    params: PyTree
    """The parts of the model that are trained."""
    optimizer: PyTree
    sums: dict[str, Array]
    """Metrics summed since the last logged step."""


class Stepper:
    """The compiled functions of a run. Batches have a leading axis of local devices."""

    def __init__(self, config: Config, model: Model, judge: Model) -> None:
        self._config = config
        half = config.precision == "bfloat16" or (config.precision == "auto" and jax.default_backend() != "cpu")
        self._dtype = jnp.bfloat16 if half else jnp.float32
        # A frozen encoder that is also the judge has already seen every picture when the step begins.
        self._shares_encoder = not config.optimizer.encoder_rate and not config.loss.network
        trained = {name: part for name, part in model.params.items() if part_rates(config.optimizer)[name]}
        self._optimizer = make_optimizer(config.optimizer, config.steps, trained)
        metrics = ["loss", "gradient_norm", "unconverged", *active_terms(config.loss)]
        self.initial_state = State(trained, self._optimizer.init(trained), dict.fromkeys(metrics, jnp.zeros(())))
        frozen = {name: part for name, part in model.params.items() if name not in trained}
        self._frozen, self._judge = jax.device_put((dataclasses.replace(model, params=frozen), judge))
        self._prepare: Callable[..., Batch] = on_devices(self._prepare_on_device, shared=1)
        self._step: Callable[..., State] = on_devices(self._step_on_device, shared=3, shared_result=True)

    def prepare(self, pixels: ArrayLike) -> Batch:
        """Do the work on 8-bit pictures that does not depend on the trained weights."""
        return self._prepare(self._judge, pixels)

    def step(self, state: State, content: Batch, style: Batch, eps: ArrayLike) -> State:
        return self._step(state, self._frozen, self._judge, content, style, eps)

    def model(self, state: State) -> Model:
        return _with_params(self._frozen, state.params)

    def _describe(self, judge: Model, images: Array) -> Description:
        return jax.vmap(describe)(images, activate(judge, images, dtype=self._dtype))

    def _prepare_on_device(self, judge: Model, pixels: Array) -> Batch:
        images = pixels.astype(jnp.float32) / 255
        description = self._describe(judge, images)
        description.activations.pop("relu1_1")  # The largest map, and only its moments are used.
        return Batch(images, description)

    def _encode(self, model: Model, batch: Batch) -> Features:
        if self._shares_encoder:
            return select_levels(model, batch.images, batch.description.activations, all_cells(batch.images, 1))
        return encode(model, batch.images, dtype=self._dtype)

    def _loss(
        self, model: Model, judge: Model, content: Batch, style: Batch, eps: Array
    ) -> tuple[Array, dict[str, Array]]:
        config = self._config
        features = self._encode(model, content), self._encode(model, style)
        mixed, transport = jax.vmap(
            lambda *example: transfer_features(model, *example, tol=config.tol, max_iters=config.max_iters)
        )(*features, eps)
        pictures = decode(model, mixed, dtype=self._dtype)
        terms = jax.vmap(lambda *example: loss_terms(config.loss, *example))(
            self._describe(judge, pictures), content.description, style.description, eps
        )
        terms = jax.tree.map(jnp.mean, terms)
        if config.loss.imitation:
            sides = zip(features, (content, style), strict=True)
            terms["imitation"] = jnp.stack([imitation(own, b.description.activations) for own, b in sides]).mean()
        loss = jnp.stack([getattr(config.loss, name) * value for name, value in terms.items()]).sum()
        unconverged = jnp.zeros(()) if transport is None else jnp.mean(~transport.converged)
        return loss, terms | {"loss": loss, "unconverged": unconverged}

    def _step_on_device(
        self, state: State, frozen: Model, judge: Model, content: Batch, style: Batch, eps: Array
    ) -> State:
        gradient = jax.grad(
            lambda params: self._loss(_with_params(frozen, params), judge, content, style, eps), has_aux=True
        )
        gradients, metrics = jax.lax.pmean(gradient(state.params), DEVICE_AXIS)
        updates, optimizer = self._optimizer.update(gradients, state.optimizer, state.params)
        sums = jax.tree.map(jnp.add, state.sums, metrics | {"gradient_norm": optax.tree.norm(gradients)})
        return State(optax.apply_updates(state.params, updates), optimizer, sums)


def _with_params(model: Model, params: PyTree) -> Model:
    return dataclasses.replace(model, params=model.params | params)
