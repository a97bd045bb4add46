import os
import pickle
from unittest import mock

import numpy as np
import pytest
from safetensors.numpy import save_file

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.weights.importers import from_state_dict
from tests.support import DATA, assert_same_weights, picture, relative_error
from tests.weights.state_dicts import VGG_PLANS, authors_state, torchvision_state

PARITY = np.load(DATA / "parity" / "expected.npz")


@pytest.fixture(scope="module")
def authors():
    return from_state_dict(authors_state())


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("eps", [1, 0.01, 0.001])
@pytest.mark.parametrize("options, bound", [({}, 1e-2), ({"tol": 1e-6}, 1e-4)], ids=["default", "tight"])
def test_parity_with_the_authors_network(authors, eps, options, bound):
    images = [PARITY[name].astype("f") / 255 for name in ("content", "style")]
    vectors = [ea.encode(authors, image)["relu4_1"].reshape(-1, 512) for image in images]
    for name, actual in zip(("content", "style"), vectors, strict=True):
        assert relative_error(actual, PARITY[f"{name}_features"].reshape(-1, 512)) < 1e-5
    matrix = ea.assignment_matrix(*vectors, ea.sinkhorn(*vectors, eps, **options))
    assert relative_error(matrix, PARITY[f"assignment_{eps}"]) < bound
    assert relative_error(ea.stylize(authors, *images, eps, **options), PARITY[f"output_{eps}"]) < bound


@pytest.mark.parametrize("zipped", [True, False])
def test_the_authors_checkpoint_converts(torch, authors, command, zipped):
    state = {f"module.{name}": torch.from_numpy(x) for name, x in authors_state().items()}
    torch.save({"model": state, "optim": {"state": {}}}, "iter_160000.pth.tar", _use_new_zipfile_serialization=zipped)
    try:
        torch.load("iter_160000.pth.tar", weights_only=True)
    except pickle.UnpicklingError:
        pytest.skip("this torch does not read its old format")
    assert command("convert", "iter_160000.pth.tar", "ours.safetensors")[0] == 0
    assert_same_weights(converted := ea.load_model("ours.safetensors"), authors)
    assert converted.architecture.round_up


def test_an_old_format_that_torch_refuses_is_not_called_damaged(torch, command, monkeypatch):
    torch.save({}, "vgg.pth", _use_new_zipfile_serialization=False)
    refusal = pickle.UnpicklingError("... a checkpoint that is not in the zipfile format ...")  # Torch 2.16's words.
    monkeypatch.setattr(torch, "load", mock.Mock(side_effect=refusal))
    code, _, error = command("convert", "vgg.pth", "vgg.safetensors")
    assert code and error.count("\n") == 1 and "old format" in error and "damaged" not in error


@pytest.mark.parametrize("variant", VGG_PLANS)
def test_ported_features_match_pytorch(torch, variant, tmp_path):
    layers, channels = [], 3
    for width in VGG_PLANS[variant]:
        if width == "pool":
            layers.append(torch.nn.MaxPool2d(2))
        else:
            layers += [torch.nn.Conv2d(channels, width, 3, padding=1, padding_mode="reflect"), torch.nn.ReLU()]
            channels = width
    network = torch.nn.ModuleDict({"features": torch.nn.Sequential(*layers)})
    torch.save(network.state_dict(), tmp_path / "vgg.pth")
    image = picture(examples.CONTENT, 104, 72)
    normalized = ((image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype("f")
    expected = network["features"](torch.from_numpy(normalized).permute(2, 0, 1)).permute(1, 2, 0).detach().numpy()
    model = ea.load_model(tmp_path / "vgg.pth")
    assert model.architecture.encoder == variant
    assert relative_error(ea.encode(model, image)["relu4_1"], expected) < 1e-5


def test_a_whole_vgg_is_read_to_relu5_1_as_a_loss_network(tmp_path):
    save_file(state := torchvision_state("vgg16", deep=True), tmp_path / "vgg.safetensors")
    kernel = ea.load_model(tmp_path / "vgg.safetensors", deep=True).params["encoder"]["conv5_1"]["kernel"]
    np.testing.assert_array_equal(kernel, state["features.24.weight"].transpose(2, 3, 1, 0))


def test_a_pickle_cannot_run_code(torch, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": MakesAFolder()}, tmp_path / "model.pth")
    with pytest.raises(ea.InputError, match="never loaded"):
        ea.load_model(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()


def test_a_torch_whose_unpickler_is_unsafe_reads_nothing(torch, tmp_path, monkeypatch):
    torch.save({}, tmp_path / "vgg.pth")
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.1+cpu"))
    monkeypatch.delattr(torch, "load")
    with pytest.raises(ea.InputError, match=r"needs torch 2\.10 or later, not 2\.9\.1"):
        ea.load_model(tmp_path / "vgg.pth")


@pytest.mark.parametrize("kind", [OSError, RuntimeError, ValueError])
def test_a_failed_download_is_one_line(command, monkeypatch, kind):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", mock.Mock(side_effect=kind("two\nlines")))
    code, _, error = command("convert", "timm/vgg16.tv_in1k", "vgg.safetensors")
    assert code and error.count("\n") == 1 and "cannot download timm/vgg16.tv_in1k" in error


def test_a_mismatch_lists_what_is_missing(tmp_path):
    state = authors_state()
    del state["decoder.5.bias"], state["enc_2.1.weight"]
    save_file(state, tmp_path / "partial.safetensors")
    with pytest.raises(ea.InputError, match=r"missing enc_2\.1\.weight, decoder\.5\.bias"):
        ea.load_model(tmp_path / "partial.safetensors")


def test_an_encoder_alone_cannot_paint(command):
    save_file(torchvision_state("vgg16"), "timm.safetensors")
    code, _, error = command("stylize", "--model", "timm.safetensors")
    assert code and "no decoder" in error and "timm.safetensors" in error
    with pytest.raises(ea.InputError, match="no decoder"):
        ea.stylize(ea.load_model("timm.safetensors"), np.zeros((8, 8, 3)), np.zeros((8, 8, 3)))
