"""Run the paper's measurements on a model and two folders."""

import argparse
from pathlib import Path

from epsam_jax.app import runtime
from epsam_jax.app.stylize_command import add_model_argument
from epsam_jax.errors import import_extra
from epsam_jax.evaluation.protocol import Protocol
from epsam_jax.files import check_writable
from epsam_jax.model.methods import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("--content", type=Path, required=True, help="a folder of photographs")
    parser.add_argument(
        "--style", type=Path, required=True, help="a folder of paintings: ARTIST/x.jpg or ARTIST__x.jpg"
    )
    parser.add_argument(
        "--output", type=Path, help="the report's folder (default: a new one, evaluation or evaluation-N)"
    )

    def setting(name: str, help: str, **options: object) -> None:
        default = getattr(Protocol, name.replace("-", "_"))
        parser.add_argument(f"--{name}", default=default, help=f"{help} (default: %(default)s)", **options)  # type: ignore[arg-type]

    setting("pairs", "at most this many pairs", type=int)
    setting("size", "the side of the centre crops", type=int)
    setting("eps", "the values to measure", type=float, nargs="+")
    setting("methods", "also paint with these, whether or not the decoder suits them", choices=METHODS, nargs="+")
    setting("loss-network", "the VGG that measures losses and diversity")
    setting("embedding", "the ResNet for the deception rate: a timm name, a safetensors file, or none")


def run(options: argparse.Namespace) -> int:
    runtime.keep_freed_memory()
    protocol = Protocol(**{name: getattr(options, name) for name in Protocol.__dataclass_fields__})
    output, number = options.output or Path("evaluation"), 1
    while not options.output and output.exists():
        output = Path(f"evaluation-{(number := number + 1)}")
    check_writable(output / "results.json")
    import_extra("matplotlib", "plots", "evaluate")
    from epsam_jax.evaluation.measurements import evaluate
    from epsam_jax.evaluation.report import write_report

    for path in write_report(evaluate(protocol), output):
        print(f"Wrote {path}")
    return 0
