"""A tiny model from the example pictures, in about a minute and with no download. It tests the trainer, not taste."""

from epsam_jax import examples
from epsam_jax.model.model import Architecture
from epsam_jax.training.config import Config, Images, Loss, Optimizer


def get_config() -> Config:
    return Config(
        model=Architecture(encoder="vgg16", encoder_widths=(8, 8, 12, 12), decoder="mirrored"),
        encoder_weights="",
        content=Images(str(examples.PHOTOS), crop=32, resize=(48, 96), keep_aspect=True, flip=True),
        style=Images(str(examples.PAINTINGS), crop=32, resize=(48, 96), keep_aspect=True, flip=True),
        loss=Loss(content=0.1, gram=2.0, colour=10.0),
        optimizer=Optimizer(encoder_rate=3e-4, decoder_rate=3e-3, gate_rate=1e-2, clip_norm=1.0, schedule="linear"),
        steps=120,
        batch_size=4,
        reuse=2,
        max_iters=100,
        log_every=10,
        checkpoint_every=25,
        sample_every=60,
        loader_threads=2,
    )
