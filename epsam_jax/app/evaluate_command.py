"""Score a model, or folders of any method's results, on photographs and paintings."""

import argparse
from pathlib import Path

from epsam_jax.app import runtime
from epsam_jax.app.console import say
from epsam_jax.errors import import_extra
from epsam_jax.evaluation.measures import MEASURES
from epsam_jax.evaluation.protocol import DEFAULT_PAIRS, RESULTS_FILE, Protocol
from epsam_jax.files import check_writable
from epsam_jax.model.methods import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def setting(name: str, help: str, **options: object) -> None:
        default = getattr(Protocol, name.replace("-", "_"))
        shown = " (default: %(default)s)" if default and "choices" not in options else ""
        parser.add_argument(f"--{name}", default=default, help=help + shown, **options)  # type: ignore[arg-type]

    parser.add_argument("--model", help="a shipped model or a file (default: default, or none with --results)")
    parser.add_argument(
        "--results",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FOLDER",
        help="pictures named CONTENT_STYLE, whose names decide the pairs",
    )
    parser.add_argument("--content", type=Path, required=True, help="a folder of photographs")
    parser.add_argument(
        "--style", type=Path, required=True, help="a folder of paintings: ARTIST/x.jpg or ARTIST__x.jpg"
    )
    parser.add_argument(
        "--output", type=Path, help="the report's folder (default: a new one, evaluation or evaluation-N)"
    )
    setting("cross", "pair every photograph with every painting, not the n-th with the n-th", action="store_true")
    setting("pairs", f"at most this many (default: {DEFAULT_PAIRS}, or all with --cross or --results)", type=int)
    setting("size", "the side of the centre crops", type=int)
    setting("eps", "the values to paint with", type=float, nargs="+")
    setting("abstraction", "from 0 to 1 (default: the model's)", type=float, metavar="X")
    setting("methods", "also paint with these, whether or not the decoder suits them", choices=METHODS, nargs="+")
    setting("measures", "compute only these (default: all)", choices=MEASURES, nargs="+")
    setting("loss-network", "the VGG for content, style and the losses: anything that --model takes")
    setting("lpips-network", "the VGG-16 for LPIPS: a timm name or a safetensors file")
    setting("likeness-network", "the DINOv2 for likeness: a facebook name or a safetensors file")
    setting("embedding", "the ResNet for the deception rate: a timm name, a safetensors file, or none")


def run(options: argparse.Namespace) -> int:
    runtime.keep_freed_memory()
    if options.model is None and not options.results:
        options.model = "default"
    protocol = Protocol(**{name: getattr(options, name) for name in Protocol.__dataclass_fields__})
    output, number = options.output or Path("evaluation"), 1
    while not options.output and output.exists():
        output = Path(f"evaluation-{(number := number + 1)}")
    check_writable(output / RESULTS_FILE)
    from epsam_jax.evaluation.measurements import PICTURES, SHEETS, evaluate
    from epsam_jax.evaluation.plots import plots_of, write_plot
    from epsam_jax.evaluation.report import table, write_report

    if plots := plots_of(protocol):
        import_extra("matplotlib", "plots", "evaluate")
    results = evaluate(protocol, output)
    written = write_report(results, output)
    for name, plot in plots.items():
        write_plot(plot, results, output / name)
    written += [output / name for name in (*plots, SHEETS, *([] if protocol.model is None else [PICTURES]))]
    for line in (*table(results), *(f"Wrote {path}" for path in written)):
        say(line)
    return 0
