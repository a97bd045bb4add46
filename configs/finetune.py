"""Fine-tune the default model's proof on your own paintings, with its own crops and losses. It needs no download."""

from pathlib import Path

from epsam_jax import examples
from epsam_jax.training.config import Config, Optimizer, load_recipe


def get_config() -> Config:
    recipe = load_recipe(Path(__file__).parent / "shipped" / "pyramid.py")
    assert isinstance(recipe, list)
    config = next(stage for stage in reversed(recipe) if not stage.detail)
    config.init_from = config.loss.network = "pyramid"
    # The model's own VGG ends at relu4_1, where form is judged in place of relu5_1.
    config.coarse_loss.form += config.coarse_loss.deep_form
    config.coarse_loss.deep_form = 0.0
    config.content.source = str(examples.PHOTOS)
    config.content.holdout = config.style.holdout = 0
    config.style.recolour = 0.0
    config.optimizer = Optimizer(
        encoder_rate=0.0,
        key_rate=0.0,
        decoder_rate=3e-4,
        gate_rate=3e-3,
        muon_rate=4e-3,
        weight_decay=0.0,
        clip_norm=1.0,
        schedule="linear",
        warmup_steps=20,
    )
    config.steps, config.batch_size, config.seed = 600, 2, 0
    config.log_every, config.checkpoint_every, config.sample_every = 20, 200, 200
    return config
