"""Compare our SSIM, LPIPS and DINOv2 with their reference implementations, on the real weights.

pip install lpips scikit-image transformers
python benchmarks/references.py
"""

from unittest import mock

import jax.numpy as jnp
import lpips as reference_lpips
import numpy as np
import torch
import torchvision
import transformers
from jaxtyping import ArrayLike
from safetensors.torch import load_file
from skimage.metrics import structural_similarity

from epsam_jax import examples
from epsam_jax.evaluation.networks.dino import patch_tokens
from epsam_jax.evaluation.networks.lpips import lpips, lpips_features
from epsam_jax.evaluation.networks.pretrained import SIDE, load_network, normalized
from epsam_jax.evaluation.pairs import read_crop
from epsam_jax.evaluation.pixel_scores import ssim
from epsam_jax.evaluation.protocol import Protocol
from epsam_jax.weights.loading import download


def as_batch(image: ArrayLike) -> torch.Tensor:
    return torch.tensor(np.asarray(image)).permute(2, 0, 1)[None]


def reference_ssim(a: np.ndarray, b: np.ndarray) -> float:
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "channel_axis": -1}
    return structural_similarity(a.astype(float), b.astype(float), **options)


def reference_metric(state: dict[str, torch.Tensor]) -> torch.nn.Module:
    """Return the authors' LPIPS on these weights of torchvision's VGG-16, which it would otherwise download."""
    vgg = torch.nn.ModuleDict({"features": torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])})
    vgg.load_state_dict({name: x for name, x in state.items() if name.startswith("features.")})
    with mock.patch("torchvision.models.vgg16", return_value=vgg):
        return reference_lpips.LPIPS(net="vgg", verbose=False)


@torch.no_grad()
def main() -> None:
    photo, painting = (read_crop(path, SIDE).astype(np.float32) / 255 for path in (examples.CONTENT, examples.STYLE))
    features = load_network(Protocol.lpips_network, lpips_features, "a whole VGG-16")
    metric = reference_metric(load_file(download(Protocol.lpips_network)))
    for share in (0.1, 0.5, 1.0):
        mixed = (1 - share) * photo + share * painting
        ours, theirs = lpips(features(photo), features(mixed)), metric(as_batch(photo), as_batch(mixed), normalize=True)
        print(f"The photograph and its mix with {share:.0%} of the painting, ours and theirs:")
        print(f"  SSIM  {ssim(photo, mixed):.7f} {reference_ssim(photo, mixed):.7f}")
        print(f"  LPIPS {float(ours):.7f} {float(theirs):.7f}")
    tokens = load_network(Protocol.likeness_network, patch_tokens, "a DINOv2")(photo)
    dino = transformers.AutoModel.from_pretrained(Protocol.likeness_network)
    expected = dino(as_batch(normalized(jnp.asarray(photo)))).last_hidden_state[0, 1:].numpy()
    print(f"DINOv2's tokens, relative error: {np.linalg.norm(tokens - expected) / np.linalg.norm(expected):.1e}")


if __name__ == "__main__":
    main()
