"""The shipped model `fast`, in three stages. Each row of the table says what changes from the stage before."""

from epsam_jax.model.model import Architecture
from epsam_jax.training.config import PREVIOUS, Config, Images, Loss, Optimizer, stages


def get_config() -> list[Config]:
    return stages(
        # 1. A slim encoder is distilled from VGG-16.
        Config(
            model=Architecture(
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
            ),
            encoder_weights="",
            encoder_scaling="layer",
            content=Images(crop=96, resize=(160, 448), keep_aspect=True, flip=True, skip_grey=False, holdout=50),
            style=Images(
                crop=96, resize=(224, 448), keep_aspect=True, flip=True, recolour=0.3, skip_grey=False, holdout=50
            ),
            loss=Loss(content=0.0, gram=0.0, imitation=1.0, network="timm/vgg16.tv_in1k"),
            optimizer=Optimizer(
                encoder_rate=4e-3,
                key_rate=0.0,
                decoder_rate=0.0,
                gate_rate=0.0,
                muon_rate=0.012,
                weight_decay=0.0,
                clip_norm=1.0,
                schedule="linear",
                final_share=0.1,
                warmup_steps=20,
            ),
            steps=1200,
            batch_size=4,
            reuse=8,
            max_iters=1,
            log_every=100,
            checkpoint_every=200,
            sample_every=0,
            loader_threads=1,
        ),
        {  # 2. Fresh keys and a decoder from random weights, on that encoder.
            "init_from": "",
            "encoder_weights": PREVIOUS,
            "steps": 1200,
            "reuse": 4,
            "max_iters": 100,
            "model": {"colour_weight": 1.2, "key_limit": 0.7, "flow": 0.2},
            "loss": {"structure": 1.4, "salient_structure": 1.0, "centred_gram": 8.0, "colour": 9.0, "overshoot": 20.0},
            "optimizer": {
                "encoder_rate": 4e-4,
                "key_rate": 5e-4,
                "decoder_rate": 2e-3,
                "gate_rate": 1e-2,
                "muon_rate": 0.015,
                "final_share": 4 / 7,
            },
        },
        {  # 3. The slim encoder's matches keep less of the photograph, so its structure counts for more.
            "steps": 1400,
            "loss": {"structure": 2.2, "salient_structure": 1.4, "imitation": 0.5},
            "optimizer": {"decoder_rate": 1.2e-3, "muon_rate": 0.009, "final_share": 0.0},
        },
    )
