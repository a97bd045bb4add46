"""Every training setting. The defaults are the paper's recipe but for `skip_grey`; configs/ holds what changes."""

import ast
import copy
import dataclasses
import math
import runpy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from epsam_jax.errors import InputError
from epsam_jax.files import PathLike
from epsam_jax.model.methods import Method, as_method
from epsam_jax.model.model import Architecture
from epsam_jax.model.settings import with_tuples
from epsam_jax.nn.grid import CELL


@dataclass(slots=True)
class Images:
    source: str = ""
    """A folder (read with its subfolders), or "tfds:NAME" for a prepared TensorFlow dataset such as tfds:coco/2017."""
    crop: int = 256
    resize: tuple[int, int] = (256, 256)
    """The range from which the short side is drawn before a random crop."""
    keep_aspect: bool = False
    """False squeezes the picture to a square, as the paper does."""
    flip: bool = False
    recolour: float = 0.0
    """The share of pictures whose channels are permuted and whose saturation is raised."""
    skip_grey: bool = True
    """Skip pictures with no colour at all. Turn it off to train on drawings."""
    holdout: int = 0
    """Leave out every n-th picture, to choose settings on. 0 keeps all."""


@dataclass(slots=True)
class Loss:
    """Weights of the terms in losses.py."""

    content: float = 1.0
    structure: float = 0.0
    fine_structure: float = 0.0
    salient_structure: float = 0.0
    statistics: float = 0.0
    gram: float = 50.0
    centred_gram: float = 0.0
    colour: float = 0.0
    overshoot: float = 0.0
    imitation: float = 0.0
    """Distils `network` into the encoder."""
    network: str = ""
    """The model whose encoder measures the losses. Empty means a frozen copy of the starting encoder."""
    dappling: float = 0.0
    shading: float = 0.0
    legibility: float = 0.0
    adversarial: float = 0.0
    """If positive, a critic is trained beside the model. It is in the checkpoints, but not in the model file."""
    small_form: float = 0.0
    nearest: float = 0.0
    subject_gram: float = 0.0
    residue: float = 0.0
    lattice: float = 0.0


@dataclass(slots=True)
class CoarseLoss:
    """Weights of the terms in coarse_losses.py, which are logged with the prefix "coarse_"."""

    gram: float = 0.0
    nearest: float = 0.0
    form: float = 0.0
    deep_form: float = 0.0
    """At relu5_1, which needs a whole torchvision VGG as `loss.network`."""
    shading: float = 0.0
    layout: float = 0.0
    unevenness: float = 0.0
    overshoot: float = 0.0
    adversarial: float = 0.0


@dataclass(slots=True)
class Optimizer:
    """Adam rates per part of the model; 0 freezes that part."""

    encoder_rate: float = 1e-4
    decoder_rate: float = 1e-4
    gate_rate: float = 1e-4
    key_rate: float = 1e-4
    muon_rate: float = 0.0
    """If positive, Muon trains the decoder's inner kernels at this rate."""
    weight_decay: float = 1e-5
    clip_norm: float = 0.0
    schedule: str = "constant"
    """"constant", "linear" (to `final_share` of the rate), or "inverse": the authors' 1 / (1 + 5e-5 step)."""
    final_share: float = 0.0
    warmup_steps: int = 0
    critic_rate: float = 2e-3


@dataclass(slots=True)
class Config:
    model: Architecture = field(default_factory=Architecture)
    encoder_weights: str = "timm/vgg19.tv_in1k"
    """Anything that `load_model` takes; its encoder replaces `model.encoder`. Empty means random weights."""
    encoder_scaling: str = "channel"
    """Rescale the encoder to a mean activation of 1 per "channel" or per "layer", or leave it: "none"."""
    init_from: str = ""
    """A model to go on training. Its architecture and encoder replace the three settings above."""
    grow: bool = False
    """Keep `model` in spite of `init_from`, which then gives the weights that it has. The others start fresh."""

    content: Images = field(default_factory=Images)
    style: Images = field(default_factory=Images)
    loss: Loss = field(default_factory=Loss)
    optimizer: Optimizer = field(default_factory=Optimizer)

    steps: int = 160_000
    batch_size: int = 6
    """Over all devices and hosts."""
    reuse: int = 1
    """How many style batches each content batch meets. Every batch is loaded and measured once."""
    eps_range: tuple[float, float] = (1e-4, 1.0)
    """eps is drawn log-uniformly per sample."""
    tol: float = 1e-2
    max_iters: int = 300
    seed: int = 0
    precision: str = "auto"
    """Of the convolutions: "float32", "bfloat16", or "auto" for bfloat16 on an accelerator."""

    log_every: int = 50
    checkpoint_every: int = 1000
    sample_every: int = 5000
    """Steps between eps sweeps in TensorBoard. 0 turns them off."""
    loader_threads: int = 8

    coarse_loss: CoarseLoss = field(default_factory=CoarseLoss)
    trends: tuple[tuple[str, float, float], ...] = ()
    """A term's logged name, and the factors on its weight at abstraction 1 and at eps 1e-4.

    Their inverses hold at abstraction 0 and at eps 1. This is what teaches a pyramid model the two knobs.
    """
    critic_drift: float = 0.0
    """A penalty on the square of the critic's margins, which keeps its gradient from swamping the other terms."""
    surrogate_eps: float = 0.0
    """That of `Method`, for training only."""
    detail: bool = False
    """Train a pyramid model's detail stage alone: a crop is then one octave above the proof."""


def term_weights(config: Config) -> dict[str, float]:
    """Return every weight that is not 0, by the name under which its term is logged."""
    coarse = {f"coarse_{name}": weight for name, weight in dataclasses.asdict(config.coarse_loss).items()}
    weights = dataclasses.asdict(config.loss) | coarse
    return {name: weight for name, weight in weights.items() if name != "network" and weight}


FREE_ON_RESUME = ("checkpoint_every", "sample_every", "loader_threads")
"""Settings that change neither the weights nor the log."""
PREVIOUS = "<previous stage>"
"""As a stage's `init_from` or `encoder_weights`: the model that the stage before it ends with."""
_LINKS = ("init_from", "encoder_weights")

Recipe = Config | list[Config]
"""What a file's `get_config()` returns: one run, or stages that run in turn."""


def changed[Settings](settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """Return a copy of a dataclass with new values. A dict changes some fields of a nested one."""
    node: Any = copy.deepcopy(settings)
    _check_names(node, changes)
    values = {name: with_tuples(value) for name, value in changes.items()}
    nested = {name: changed(getattr(node, name), value) for name, value in changes.items() if isinstance(value, dict)}
    return dataclasses.replace(node, **values | nested)


def stages(first: Config, *table: Mapping[str, Any]) -> list[Config]:
    """Return `first`, and for each row of the table the stage before it with that row's changes.

    A stage goes on from the previous one's model with the next seed, unless its row says otherwise. `grow` is on from
    the first row that changes the architecture of such a model.
    """
    configs = [first]
    for row in table:
        last = configs[-1]
        grow = last.grow or ("model" in row and row.get("init_from", PREVIOUS) != "")
        configs.append(changed(last, {"init_from": PREVIOUS, "seed": last.seed + 1, "grow": grow, **row}))
    return configs


def links(config: Config) -> list[str]:
    """Return the names of the settings that stand for the previous stage's model."""
    return [name for name in _LINKS if getattr(config, name) == PREVIOUS]


def _check_names(node: Any, given: Iterable[str]) -> None:
    names = [entry.name for entry in dataclasses.fields(node)] if dataclasses.is_dataclass(node) else []
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"no setting {unknown[0]!r}" + (f"; choose from {', '.join(names)}" if names else ""))


def _parse(text: str, like: Any) -> Any:
    if isinstance(like, str):
        return text
    if isinstance(like, Method):
        return as_method(text)
    value = ast.literal_eval(text.capitalize() if isinstance(like, bool) else text)
    if isinstance(like, tuple) and isinstance(value, list | tuple):
        if like and not all(isinstance(item, int | type(like[0])) for item in value):
            raise ValueError(text)
        return tuple(value)
    if type(value) is type(like) or (type(value), type(like)) == (int, float):
        return type(like)(value)
    raise ValueError(text)


def _override(node: Any, path: Sequence[str], text: str) -> Any:
    _check_names(node, path[:1])
    old = getattr(node, path[0])
    if len(path) > 1:
        return dataclasses.replace(node, **{path[0]: _override(old, path[1:], text)})
    # A config file may have written a rate as the integer 0.
    old = float(old) if node.__dataclass_fields__[path[0]].type is float else old
    try:
        value = _parse(text, old)
    except InputError:
        raise
    except ValueError, SyntaxError:
        raise InputError(f"expected a value like {old!r}, got {text!r}") from None
    return dataclasses.replace(node, **{path[0]: value})


def _overridden(config: Config, overrides: Sequence[str], kept: Sequence[str] = ()) -> Config:
    for key, _, text in (override.partition("=") for override in overrides):
        try:
            config = config if key in kept else _override(config, key.split("."), text)
        except InputError as error:
            raise InputError(f"--config.{key}: {error}") from None
    return config


def load_recipe(path: PathLike, overrides: Sequence[str] = ()) -> Recipe:
    """Run a file's `get_config()` and apply overrides of the form "optimizer.decoder_rate=1e-3".

    They apply to every stage, but never cut one off from the stage before it.
    """
    if not Path(path).is_file():
        raise InputError(f"config {path}: no such file")
    try:
        recipe = runpy.run_path(str(path))["get_config"]()
    except Exception as error:  # It is the user's own code.
        raise InputError(f"config {path}: {type(error).__name__}: {error}") from error
    if isinstance(recipe, Config):
        return _overridden(recipe, overrides)
    if not (isinstance(recipe, list) and recipe and all(isinstance(stage, Config) for stage in recipe)):
        raise InputError(f"config {path}: get_config() must return an epsam_jax.training.config.Config, or a list")
    return [_overridden(stage, overrides, links(stage)) for stage in recipe]


def load_config(path: PathLike, overrides: Sequence[str] = ()) -> Config:
    """Return a file's config, or its last stage, with the overrides applied."""
    recipe = load_recipe(path)
    return _overridden(recipe if isinstance(recipe, Config) else recipe[-1], overrides)


def validate(config: Config) -> None:
    def is_range(pair: tuple[float, ...], least: float) -> bool:
        return len(pair) == 2 and least <= pair[0] <= pair[1] < math.inf

    counts = ("steps", "batch_size", "reuse", "max_iters", "log_every", "checkpoint_every", "loader_threads")
    rules = {f"{name} must be at least 1": getattr(config, name) >= 1 for name in counts}
    rules["seed must not be negative"] = config.seed >= 0
    rules["eps_range must be (low, high) with 0 < low <= high"] = is_range(config.eps_range, 1e-30)
    rules["model.decoder must not be 'none'"] = config.model.decoder != "none"
    rules["loss.imitation needs a loss.network to imitate"] = not config.loss.imitation or bool(config.loss.network)
    for name, value, choices in (
        ("encoder_scaling", config.encoder_scaling, ("channel", "layer", "none")),
        ("precision", config.precision, ("auto", "float32", "bfloat16")),
        ("optimizer.schedule", config.optimizer.schedule, ("constant", "linear", "inverse")),
    ):
        rules[f"{name} must be one of {', '.join(choices)}"] = value in choices
    terms = [*dataclasses.asdict(config.loss), *(f"coarse_{name}" for name in dataclasses.asdict(config.coarse_loss))]
    rules["each of trends must be (a term's name, a positive factor, a positive factor)"] = all(
        len(trend) == 3 and trend[0] in terms and min(trend[1:]) > 0 for trend in config.trends
    )
    rules["coarse_loss.adversarial needs loss.adversarial"] = (
        not config.coarse_loss.adversarial or config.loss.adversarial > 0
    )
    has_blocks = config.detail or config.coarse_loss != CoarseLoss() or config.loss.residue or config.loss.lattice
    step = 4 * CELL if has_blocks else CELL
    for name, images in (("content", config.content), ("style", config.style)):
        rules[f"{name}.crop must be a positive multiple of {step}"] = images.crop > 0 and images.crop % step == 0
        rules[f"{name}.resize must be (low, high) with {name}.crop <= low <= high"] = is_range(
            images.resize, images.crop
        )
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise InputError("config: " + "; ".join(broken))
    if not config.content.source or not config.style.source:
        raise InputError(
            "training needs a folder of photographs and a folder of paintings.\n"
            "  The paper uses MS-COCO (cocodataset.org) and Painter by Numbers (kaggle.com/c/painter-by-numbers).\n"
            "  Then add: --config.content.source=PHOTOS --config.style.source=PAINTINGS\n"
            "  A prepared TensorFlow dataset also works: --config.content.source=tfds:coco/2017\n"
            "  To try the trainer with no download: --config=configs/smoke.py"
        )
