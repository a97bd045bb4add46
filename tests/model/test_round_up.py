"""Pooling as the authors' code does it, for pictures whose sides are not multiples of 8."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.model.pipeline import decode, transfer_features
from epsam_jax.nn.encoder import layer_names
from tests.support import difference, picture, random_model, relative_error


def plain_encoder(model, x):
    params = model.params["encoder"]
    x = x @ params["preprocess"]["kernel"] + params["preprocess"]["bias"]
    for name in layer_names(model.architecture.encoder):
        if name in ("conv2_1", "conv3_1", "conv4_1"):
            for axis in (0, 1):
                x = np.maximum.reduceat(x, np.arange(0, x.shape[axis], 2), axis)
        windows = sliding_window_view(np.pad(x, [(1, 1), (1, 1), (0, 0)], "reflect"), (3, 3), (0, 1))
        x = np.maximum(np.einsum("hwcij,ijcd->hwd", windows, params[name]["kernel"]) + params[name]["bias"], 0)
    return {"relu4_1": x}


def test_every_way_to_paint_rounds_up_at_each_pooling():
    model = random_model(ea.Architecture("vgg16", (4, 4, 8, 8), round_up=True), spread=0.9)
    content, style = picture(examples.CONTENT, 42, 33), picture(examples.STYLE, 53, 59)
    features = [plain_encoder(model, image) for image in (content, style)]
    assert relative_error(ea.encode(model, style)["relu4_1"], features[1]["relu4_1"]) < 1e-5

    expected = np.asarray(decode(model, transfer_features(model, *features, 1.0)[0]))[:33, :42]
    assert relative_error(ea.stylize(model, content, style, 1.0), expected) < 1e-5
    # The last layer is stretched so that 8 bits can tell the pictures apart.
    last, scale = model.params["decoder"]["conv1_1"], 1 / np.ptp(expected, (0, 1))
    last.update(kernel=last["kernel"] * scale, bias=(last["bias"] - expected.min((0, 1))) * scale)
    painted = ea.Stylizer(model)(content, style, 1.0, style_size=53)
    assert difference(painted, 255 * scale * (expected - expected.min((0, 1)))).max() < 1
