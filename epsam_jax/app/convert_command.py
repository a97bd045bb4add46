"""Convert torchvision, timm or the authors' weights to a model file, or change a model file's precision."""

import argparse
from pathlib import Path

from epsam_jax.files import check_writable
from epsam_jax.weights import load_model, save_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", help="a .pth, .pth.tar or .safetensors file, or timm/vgg16.tv_in1k or timm/vgg19.tv_in1k"
    )
    parser.add_argument("output", type=Path, help="the .safetensors file to write")
    parser.add_argument("--half", action="store_true", help="store float16, at half the size")


def run(options: argparse.Namespace) -> int:
    check_writable(options.output, [Path(options.source)])
    model = load_model(options.source)
    save_model(model, options.output, "float16" if options.half else "float32")
    print(f"Wrote {options.output} (encoder {model.architecture.encoder}, decoder {model.architecture.decoder})")
    return 0
