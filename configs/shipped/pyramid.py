"""The shipped model `pyramid`. Each row of the table says what changes from the stage before."""

import dataclasses

from epsam_jax.model.marginals import Marginals
from epsam_jax.model.model import Architecture
from epsam_jax.training.config import CoarseLoss, Config, Images, Loss, Optimizer, stages


def get_config() -> list[Config]:
    return stages(
        # 1. The three passes that make the proof, from random weights and on a frozen VGG-16.
        Config(
            model=Architecture(
                encoder="vgg16",
                decoder="pyramid",
                other_methods=("adain",),
                slack=0.7,
                marginals=Marginals(
                    strength=((1e-4, 0.0), (1e-3, 0.5), (1e-2, 1.0)), demand_range=(0.02, 8.0), palette_hold=0.0
                ),
            ),
            encoder_weights="timm/vgg16.tv_in1k",
            encoder_scaling="layer",
            content=Images(crop=192, resize=(256, 448), keep_aspect=True, flip=True, skip_grey=False, holdout=50),
            style=Images(
                crop=192, resize=(256, 448), keep_aspect=True, flip=True, recolour=0.2, skip_grey=False, holdout=50
            ),
            loss=Loss(
                content=0.0,
                gram=0.0,
                centred_gram=10.0,
                nearest=2.0,
                small_form=0.6,
                colour=10.0,
                overshoot=20.0,
                adversarial=0.35,
                network="timm/vgg16.tv_in1k",
            ),
            coarse_loss=CoarseLoss(
                gram=5.0,
                nearest=2.0,
                form=3.5,
                deep_form=3.5,
                shading=0.25,
                layout=0.6,
                unevenness=0.9,
                overshoot=20.0,
                adversarial=0.25,
            ),
            trends=(
                ("nearest", 1.5, 1.0),
                ("small_form", 1 / 3, 1.0),
                ("colour", 1.0, 3.0),
                ("coarse_gram", 2.0, 1.0),
                ("coarse_nearest", 2.0, 1.0),
                ("coarse_adversarial", 2.0, 1.0),
                ("coarse_form", 1 / 2.7, 1 / 1.3),
                ("coarse_deep_form", 1 / 2.7, 1 / 1.3),
                ("coarse_shading", 1 / 4, 1 / 2),
                ("coarse_layout", 1 / 3, 1 / 4),
                ("coarse_unevenness", 1 / 3, 1 / 4),
            ),
            optimizer=Optimizer(
                encoder_rate=0.0,
                decoder_rate=5e-4,
                gate_rate=5e-3,
                key_rate=5e-3,
                muon_rate=0.005,
                critic_rate=1e-3,
                weight_decay=0.0,
                clip_norm=1.0,
                schedule="linear",
                final_share=0.8,
                warmup_steps=30,
            ),
            critic_drift=0.01,
            surrogate_eps=0.03,
            steps=1300,
            batch_size=2,
            reuse=4,
            tol=0.03,
            max_iters=24,
            log_every=100,
            checkpoint_every=200,
            sample_every=0,
            loader_threads=1,
        ),
        {"steps": 1700, "optimizer": {"final_share": 0.0}},  # 2. The rates fall to 0.
        {  # 3. Brushwork on the subject, and a narrower range of abstraction.
            "steps": 1800,
            "loss": {"centred_gram": 8.0, "subject_gram": 5.0, "residue": 1.5, "small_form": 0.5, "adversarial": 0.5},
            "coarse_loss": {"form": 3.6, "deep_form": 5.0, "adversarial": 0.3},
            "trends": (
                ("nearest", 1.3, 1.0),
                ("small_form", 1 / 2, 1.0),
                ("residue", 2.0, 1.0),
                ("colour", 1.0, 3.5),
                ("coarse_gram", 1.35, 1.2),
                ("coarse_nearest", 1.35, 1.2),
                ("coarse_adversarial", 1.35, 1.2),
                ("coarse_form", 1 / 1.9, 1 / 1.5),
                ("coarse_deep_form", 1 / 1.9, 1 / 1.5),
                ("coarse_shading", 1 / 3, 1 / 2),
                ("coarse_layout", 1 / 1.5, 1 / 4),
                ("coarse_unevenness", 1 / 2, 1 / 4),
            ),
        },
        {  # 4. The detail stage alone. It has to show the photograph's small forms, and cannot change the colours.
            "detail": True,
            # Every painting then has as many cells, whatever its shape, and so the same compiled programs.
            "model": {"passes": {"style_cells": (512, 1024, 2048, 512)}},
            "steps": 600,
            "content": {"crop": 128},
            "style": {"crop": 128},
            "loss": {
                "centred_gram": 3.0,
                "subject_gram": 0.0,
                "residue": 0.0,
                "lattice": 4.0,
                "small_form": 1.5,
                "fine_structure": 0.5,
                "shading": 0.3,
                "colour": 0.0,
                "adversarial": 0.35,
            },
            "coarse_loss": dataclasses.asdict(CoarseLoss()),
            "trends": (("small_form", 1 / 4, 1.0), ("fine_structure", 1 / 4, 1.0), ("shading", 1 / 4, 1.0)),
            "optimizer": {"decoder_rate": 7e-4, "muon_rate": 0.007},
        },
    )
