"""The judges with generated weights."""

from epsam_jax.evaluation.networks.lpips import BLOCKS
from tests.weights.state_dicts import random_state


def _scales_near_one(state):
    return {name: x + (x.ndim == 1 and name.endswith(("weight", "var", "lambda1"))) for name, x in state.items()}


def tiny_resnet():
    convolutions = {"conv1": ("bn1", (8, 3, 7, 7))}
    for block in ("layer1.0", "layer1.1", "layer2.0", "layer3.0", "layer4.0"):
        for index, shape in enumerate([(4, 8, 1, 1), (4, 4, 3, 3), (8, 4, 1, 1)], 1):
            convolutions[f"{block}.conv{index}"] = f"{block}.bn{index}", shape
        convolutions[f"{block}.downsample.0"] = f"{block}.downsample.1", (8, 8, 1, 1)
    shapes = {f"{name}.weight": shape for name, (_, shape) in convolutions.items()}
    parts = ("weight", "bias", "running_mean", "running_var")
    shapes |= {f"{norm}.{part}": shape[:1] for norm, shape in convolutions.values() for part in parts}
    return _scales_near_one(random_state(shapes))


def thin_vgg():
    """Only each block's last layer has the width that LPIPS's weights need."""
    shapes, channels = {}, 3
    for layers, last in zip(BLOCKS.values(), (64, 128, 256, 512, 512), strict=True):
        for index in layers:
            width = last if index == layers[-1] else 8
            shapes |= {f"features.{index}.weight": (width, channels, 3, 3), f"features.{index}.bias": (width,)}
            channels = width
    return random_state(shapes)


def tiny_dino(width=128):
    """Two layers of two heads, with positions for 20 x 20 patches."""
    weights = {"embeddings.patch_embeddings.projection": (width, 3, 14, 14), "layernorm": (width,)}
    shapes = {"embeddings.cls_token": (1, 1, width), "embeddings.position_embeddings": (1, 401, width)}
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        dense = [f"attention.attention.{part}" for part in ("query", "key", "value")]
        weights |= {f"{layer}.{x}": (width, width) for x in (*dense, "attention.output.dense", "mlp.fc1", "mlp.fc2")}
        weights |= {f"{layer}.norm{number}": (width,) for number in (1, 2)}
        shapes |= {f"{layer}.layer_scale{number}.lambda1": (width,) for number in (1, 2)}
    for name, shape in weights.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    state = _scales_near_one(random_state(shapes))
    return state | {"embeddings.position_embeddings": 100 * state["embeddings.position_embeddings"]}
