"""PyTorch state dicts with generated weights."""

import json

import numpy as np

from tests.support import DATA

VGG_PLANS = {
    "vgg16": (64, 64, "pool", 128, 128, "pool", 256, 256, 256, "pool", 512),
    "vgg19": (64, 64, "pool", 128, 128, "pool", 256, 256, 256, 256, "pool", 512),
}


def random_state(shapes):
    rng = np.random.default_rng(0)
    return {
        name: (rng.standard_normal(shape) * (np.sqrt(2 / np.prod(shape[1:])) if len(shape) > 1 else 0.1)).astype("f")
        for name, shape in shapes.items()
    }


def authors_state():
    return random_state(json.loads((DATA / "parity" / "state_dict_shapes.json").read_text()))


def torchvision_state(variant, deep=False):
    shapes, index, channels = {}, 0, 3
    for width in VGG_PLANS[variant] + deep * ((512,) * (2 if variant == "vgg16" else 3) + ("pool", 512)):
        if width != "pool":
            shapes |= {f"features.{index}.weight": (width, channels, 3, 3), f"features.{index}.bias": (width,)}
            channels = width
        index += 1 if width == "pool" else 2
    return random_state(shapes | {"classifier.0.weight": (4, 4)})
