"""A multi-level model on VGG-16, in ten stages. Each row of the table says what changes from the stage before."""

from epsam_jax.model.model import Architecture
from epsam_jax.training.config import Config, Images, Loss, Optimizer, stages


def get_config() -> list[Config]:
    return stages(
        # 1. The decoder from random weights, on a frozen encoder.
        Config(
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
        ),
        {  # 2. More weight on style and colour.
            "steps": 2100,
            "loss": {"centred_gram": 7.0, "colour": 8.0},
            "optimizer": {"decoder_rate": 8e-4, "muon_rate": 0.01, "final_share": 0.0},
        },
        {  # 3. Conditioning, smooth noise and trained keys.
            "steps": 800,
            "model": {"colour_weight": 1.5, "grain": 0.15, "flow": 0.5, "cues": True},
            "loss": {"structure": 0.5, "fine_structure": 0.0, "salient_structure": 1.0, "centred_gram": 8.0},
            "optimizer": {"key_rate": 2e-4, "muon_rate": 0.008, "final_share": 0.8},
        },
        {  # 4. Capped keys.
            "steps": 3000,
            "model": {"colour_weight": 1.3, "key_limit": 0.55, "grain": 0.25, "flow": 0.3},
            "loss": {"colour": 9.0},
            "optimizer": {"decoder_rate": 7e-4, "muon_rate": 0.007, "final_share": 0.0},
        },
        {  # 5. The patch prior, shading, and calm skies at large eps.
            "steps": 2300,
            "model": {"colour_weight": 1.5, "grain": 0.2, "flow": 0.2, "sketch": 3.0},
            "loss": {"structure": 0.3, "shading": 0.6, "dappling": 50.0},
            "optimizer": {"final_share": 0.6},
        },
        {  # 6. The encoder is tuned through the assignment.
            "steps": 1100,
            "loss": {"centred_gram": 10.0, "colour": 14.0, "shading": 0.45, "dappling": 40.0},
            "optimizer": {
                "encoder_rate": 4e-5,
                "key_rate": 1e-4,
                "decoder_rate": 4e-4,
                "muon_rate": 0.004,
                "final_share": 0.0,
            },
        },
        {  # 7. A critic, legible faces, reweighted marginals and larger crops.
            "steps": 1700,
            "model": {"slack": 1.0, "restraint": 6.0},
            "content": {"crop": 160, "resize": (192, 480)},
            "style": {"crop": 160, "resize": (240, 512)},
            "loss": {
                "structure": 0.15,
                "salient_structure": 0.8,
                "shading": 0.2,
                "legibility": 3.0,
                "adversarial": 0.6,
                "centred_gram": 9.0,
                "colour": 18.0,
            },
            "optimizer": {
                "encoder_rate": 0.0,
                "key_rate": 0.0,
                "decoder_rate": 5e-4,
                "muon_rate": 0.005,
                "final_share": 0.4,
            },
        },
        {  # 8. The encoder is tuned with those losses.
            "steps": 400,
            "loss": {"legibility": 6.0, "shading": 0.3, "dappling": 60.0, "adversarial": 0.35, "colour": 24.0},
            "optimizer": {
                "encoder_rate": 3e-5,
                "key_rate": 1e-4,
                "decoder_rate": 3e-4,
                "muon_rate": 0.003,
                "final_share": 0.0,
            },
        },
        {  # 9. Strokes at large eps, blank cells, and crops near the size of real use.
            "steps": 2900,
            "batch_size": 2,
            "model": {"blank_contrast": 0.015, "strokes": True},
            "content": {"crop": 256, "resize": (272, 512)},
            "style": {"crop": 256, "resize": (320, 544)},
            "loss": {"legibility": 10.0, "adversarial": 0.45},
            "optimizer": {
                "encoder_rate": 0.0,
                "key_rate": 0.0,
                "gate_rate": 4e-3,
                "decoder_rate": 4e-4,
                "muon_rate": 0.004,
                "final_share": 0.2,
            },
        },
        {  # 10. The encoder is tuned once more.
            "steps": 300,
            "loss": {"centred_gram": 11.0, "colour": 30.0, "shading": 0.4},
            "optimizer": {
                "encoder_rate": 1e-5,
                "key_rate": 5e-5,
                "gate_rate": 1e-3,
                "decoder_rate": 1e-4,
                "muon_rate": 0.001,
                "final_share": 0.0,
            },
        },
    )
