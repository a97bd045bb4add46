"""The first stage of the shipped model `fast`: a slim encoder learns to imitate VGG-16, the encoder of `default`."""

from pathlib import Path

from epsam_jax.model.model import Architecture
from epsam_jax.training.config import Config, Loss, load_config


def get_config() -> Config:
    config = load_config(Path(__file__).with_name("default_stage1.py"))
    config.model = Architecture(
        encoder="slim",
        encoder_widths=(0, 16, 32, 64),
        decoder="multilevel",
        decoder_widths=(0, 24, 48, 64),
        decoder_depths=(0, 0, 1, 1),
        key_size=32,
        grain=0.2,
        flow=0.5,
        cues=True,
        style_cells=512,
    )
    config.encoder_weights = ""
    config.content.crop = config.style.crop = 96
    config.loss = Loss(content=0.0, gram=0.0, imitation=1.0, network="timm/vgg16.tv_in1k")
    config.optimizer.encoder_rate, config.optimizer.final_share = 4e-3, 0.1
    config.optimizer.decoder_rate = config.optimizer.gate_rate = 0.0
    config.steps, config.reuse, config.max_iters = 1200, 8, 1
    return config
