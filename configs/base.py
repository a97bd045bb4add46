"""The paper's recipe. Where the paper is silent it follows the authors' code; docs/training.md says where."""

from epsam_jax.model.model import Architecture
from epsam_jax.training.config import Config, Images, Loss, Optimizer


def get_config() -> Config:
    return Config(
        model=Architecture(encoder="vgg19", decoder="mirrored"),
        encoder_weights="timm/vgg19.tv_in1k",
        encoder_scaling="channel",
        content=Images(crop=256, resize=(256, 256), skip_grey=False),
        style=Images(crop=256, resize=(256, 256), skip_grey=False),
        loss=Loss(content=1.0, gram=50.0),
        optimizer=Optimizer(encoder_rate=1e-4, decoder_rate=1e-4, gate_rate=1e-4, weight_decay=1e-5),
        steps=160_000,
        batch_size=6,
        eps_range=(1e-4, 1.0),
    )
