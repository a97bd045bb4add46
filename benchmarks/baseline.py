"""The published network, solver and training step in eager PyTorch, written from their descriptions."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import epsam_jax as ea
from epsam_jax.nn.encoder import layer_names


def cost(content: Tensor, style: Tensor) -> Tensor:
    return 1 - functional.normalize(content) @ functional.normalize(style).T


def assign(content: Tensor, style: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """Log domain, columns last, at most 100 iterations, until the row potential's summed change is under 0.01."""
    costs = cost(content, style)
    f, g = torch.zeros(len(content), 1), torch.zeros(1, len(style))
    for _ in range(100):
        change = -eps * (math.log(len(content)) + ((f + g - costs) / eps).logsumexp(1, keepdim=True))
        f = f + change
        g = g - eps * (math.log(len(style)) + ((f + g - costs) / eps).logsumexp(0, keepdim=True))
        if change.abs().sum() < 0.01:
            break
    plan = ((f + g - costs) / eps).exp()
    return len(content) * (plan @ style), plan


def _convolution(params: dict[str, np.ndarray]) -> nn.Conv2d:
    kernel = np.array(params["kernel"], ndmin=4)
    side, _, inputs, outputs = kernel.shape
    layer = nn.Conv2d(inputs, outputs, side, padding=side // 2, padding_mode="reflect")
    layer.load_state_dict(
        {"weight": torch.tensor(kernel).permute(3, 2, 0, 1), "bias": torch.tensor(np.array(params["bias"]))}
    )
    return layer


class Network(nn.Module):
    """Takes the weights of one of our models with the paper's architecture. Pictures are [batch, 3, h, w]."""

    def __init__(self, model: ea.Model) -> None:
        super().__init__()
        names, params = layer_names(model.architecture.encoder), model.params
        self.preprocess = _convolution(params["encoder"]["preprocess"])
        self.encoder = nn.ModuleDict({name: _convolution(params["encoder"][name]) for name in names})
        self.decoder = nn.ModuleDict({name: _convolution(params["decoder"][name]) for name in reversed(names)})
        self.w, self.b = (nn.Parameter(torch.tensor(float(params["gates"]["relu4_1"][key]))) for key in "wb")

    def taps(self, images: Tensor) -> list[Tensor]:
        """Return relu1_1 to relu4_1."""
        x, taps = self.preprocess(images), []
        for name, layer in self.encoder.items():
            opens_block = name.endswith("_1")
            x = layer(functional.max_pool2d(x, 2) if opens_block and name != "conv1_1" else x).relu_()
            if opens_block:
                taps.append(x)
        return taps

    def decode(self, x: Tensor) -> Tensor:
        for name, layer in self.decoder.items():
            x = layer(x)
            if name != "conv1_1":
                x = functional.interpolate(x.relu_(), scale_factor=2) if name.endswith("_1") else x.relu_()
        return x

    def transfer(self, content: Tensor, style: Tensor, eps: float) -> Tensor:
        x, y = content.flatten(1).T, style.flatten(1).T
        assigned, _ = assign(x, y, eps)
        gate = torch.sigmoid(self.w * (1 - functional.cosine_similarity(x, assigned)) + self.b)[:, None]
        mixed = assigned + gate * (x - x.mean(0)) * ((y.var(0) + 1e-5) / (x.var(0) + 1e-5)).sqrt()
        return mixed.T.reshape(content.shape)

    def forward(self, contents: Tensor, styles: Tensor, eps: list[float]) -> Tensor:
        examples = zip(self.taps(contents)[-1], self.taps(styles)[-1], eps, strict=True)
        return self.decode(torch.stack([self.transfer(*example) for example in examples]))


def trainer(model: ea.Model, gram_weight: float) -> Callable[[Tensor, Tensor, list[float]], None]:
    """Return one step of the paper's recipe."""
    network, judge = Network(model), Network(model).requires_grad_(False)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4, weight_decay=1e-5)

    def gram_distance(*maps: Tensor) -> Tensor:
        g, h = (x.flatten(2) @ x.flatten(2).mT / x[0, 0].numel() for x in maps)
        return ((g - h).square().sum((1, 2)) / (g.square() + h.square()).sum((1, 2))).mean()

    def step(contents: Tensor, styles: Tensor, eps: list[float]) -> None:
        taps = judge.taps(network(contents, styles, eps))
        gram = torch.stack(list(map(gram_distance, taps, judge.taps(styles), strict=True))).mean()
        optimizer.zero_grad()
        (functional.mse_loss(taps[-1], judge.taps(contents)[-1]) + gram_weight * gram).backward()
        optimizer.step()

    return step
