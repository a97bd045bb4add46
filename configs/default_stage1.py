"""The first stage of the shipped model: the multi-level decoder from random weights, on a frozen VGG-16."""

from epsam_jax.model.model import Architecture
from epsam_jax.training.config import Config, Images, Loss, Optimizer


def get_config() -> Config:
    return Config(
        model=Architecture(encoder="vgg16", decoder="multilevel", other_methods=("adain",)),
        encoder_weights="timm/vgg16.tv_in1k",
        encoder_scaling="layer",
        content=Images(crop=128, resize=(160, 448), keep_aspect=True, flip=True, skip_grey=False, holdout=50),
        style=Images(
            crop=128, resize=(224, 448), keep_aspect=True, flip=True, recolour=0.3, skip_grey=False, holdout=50
        ),
        loss=Loss(
            content=0.0, gram=0.0, structure=1.0, fine_structure=0.3, centred_gram=5.0, colour=6.0, overshoot=20.0
        ),
        optimizer=Optimizer(
            encoder_rate=0.0,
            key_rate=0.0,
            decoder_rate=1e-3,
            gate_rate=1e-2,
            muon_rate=0.012,
            weight_decay=0.0,
            clip_norm=1.0,
            schedule="linear",
            final_share=0.8,
            warmup_steps=20,
        ),
        steps=800,
        batch_size=4,
        reuse=4,
        max_iters=100,
        log_every=100,
        checkpoint_every=200,
        sample_every=0,
        loader_threads=1,
    )
