import dataclasses

import pytest

import epsam_jax as ea
from epsam_jax.training.config import PREVIOUS, Config, changed, load_config, load_recipe, stages, validate
from tests.support import ROOT

CONFIGS = ROOT / "configs"
RECIPES = {name: CONFIGS / "shipped" / f"{name}.py" for name in ("fast", "multilevel", "pyramid")}


def test_base_is_the_papers_recipe():
    config = load_config(CONFIGS / "base.py")
    optimizer = config.optimizer
    assert (config.model.encoder, config.model.decoder, config.model.method) == ("vgg19", "mirrored", ea.Method())
    assert (config.encoder_weights, config.encoder_scaling, config.init_from) == ("timm/vgg19.tv_in1k", "channel", "")
    assert (optimizer.encoder_rate, optimizer.decoder_rate, optimizer.gate_rate) == (1e-4,) * 3
    assert (optimizer.weight_decay, optimizer.schedule, optimizer.muon_rate, optimizer.clip_norm) == (
        1e-5,
        "constant",
        0,
        0,
    )
    assert (config.steps, config.batch_size, config.reuse, config.eps_range) == (160_000, 6, 1, (1e-4, 1))
    assert [name for name, weight in dataclasses.asdict(config.loss).items() if weight] == ["content", "gram"]
    for images in (config.content, config.style):
        assert (images.crop, images.resize, images.keep_aspect, images.flip) == (256, (256, 256), False, False)
    keeping_grey = {"skip_grey": False}
    assert config == changed(Config(), {"content": keeping_grey, "style": keeping_grey})


@pytest.mark.parametrize("name", ["no_backprop", "no_mix", "constant_mix"])
def test_an_ablation_changes_only_the_method(name):
    ablation, full = (load_config(CONFIGS / f"ablation_{variant}.py") for variant in (name, "full"))
    assert ablation == dataclasses.replace(full, model=dataclasses.replace(full.model, method=ea.METHODS[name]))
    assert ablation.eps_range == (1e-2, 1e-2)


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.py")), ids=lambda path: path.name)
def test_every_stage_of_every_config_is_valid_and_takes_overrides(path):
    recipe = load_recipe(path, ["content.source=a", "style.source=b"])
    for config in recipe if isinstance(recipe, list) else [recipe]:
        validate(config)
        assert config.style.source == "b"


@pytest.mark.parametrize("name", RECIPES)
def test_a_shipped_model_has_its_recipes_architecture_and_steps(name):
    shipped, config = ea.load_model(name), load_config(RECIPES[name])
    assert shipped.architecture == config.model
    assert shipped.origin.endswith(f"trained for {config.steps} steps of {config.batch_size}")


def test_fine_tuning_has_the_shipped_models_losses():
    finetune = load_config(CONFIGS / "finetune.py")
    proof = load_recipe(RECIPES[finetune.init_from])[-2]
    assert finetune.loss == dataclasses.replace(proof.loss, network="pyramid") and finetune.trends == proof.trends
    form = proof.coarse_loss.form + proof.coarse_loss.deep_form
    assert finetune.coarse_loss == dataclasses.replace(proof.coarse_loss, form=form, deep_form=0)


def test_a_row_changes_the_stage_before_it():
    rows = {"loss": {"colour": 2.0}}, {"model": {"key_size": 8}, "loss": {"gram": 3.0}}, {"seed": 9}
    first, *later = stages(Config(), *rows)
    assert first == Config() and first.content is not later[0].content
    assert [(x.loss.colour, x.loss.gram, x.model.key_size, x.grow, x.seed, x.init_from) for x in later] == [
        (2, 50, 64, False, 1, PREVIOUS),
        (2, 3, 8, True, 2, PREVIOUS),
        (2, 3, 8, True, 9, PREVIOUS),
    ]
    with pytest.raises(ea.InputError, match="no setting 'color'; choose from content"):
        stages(first, {"loss": {"color": 2.0}})


def test_an_override_keeps_the_stages_linked():
    recipe = load_recipe(RECIPES["fast"], ["encoder_weights=mine.pth", "steps=7"])
    assert [(x.encoder_weights, x.steps) for x in recipe] == [("mine.pth", 7), (PREVIOUS, 7), (PREVIOUS, 7)]


def test_overrides_take_the_settings_type():
    config = load_config(
        CONFIGS / "base.py", ["loss.gram=3", "content.flip=true", "eps_range=0.1,1", "model.method.beta=2"]
    )
    assert (config.loss.gram, config.content.flip, config.eps_range, config.model.method.beta) == (
        3.0,
        True,
        (0.1, 1),
        2.0,
    )


@pytest.mark.parametrize(
    "argument, message",
    [
        ("--config.stepz=3", "no setting 'stepz'; choose from"),
        ("--config.steps=many", "expected a value like 120"),
        ("--config.steps=0", "steps must be at least 1"),
        ("--config.content.crop=30", "multiple of 8"),
        ("--config.model.decoder=unet", "unknown decoder"),
        ("--config.style.source=nowhere", "nowhere: no such folder"),
        pytest.param(f"--config.style.source={'n' * 300}", "no such folder", id="long name"),
        ("--config.style.holdout=1", "no picture is left"),
        ("--config.encoder_weights=nothing.pth", "no such file"),
        ("--config=missing.py", "missing.py: no such file"),
        ("--num-processes=2", "--coordinator"),
    ],
)
def test_a_bad_setting_gets_one_line_and_leaves_nothing(command, tmp_path, argument, message):
    code, _, error = command("train", f"--config={CONFIGS / 'smoke.py'}", argument)
    assert code and message in error and error.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_without_data_it_says_what_to_get(command):
    code, _, error = command("train", f"--config={CONFIGS / 'base.py'}")
    assert code and "MS-COCO" in error and "--config.content.source=" in error
