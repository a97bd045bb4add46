"""Paint photographs or videos in the style of paintings."""

import argparse
from pathlib import Path
from typing import Any

from epsam_jax import examples
from epsam_jax.app import like, runtime
from epsam_jax.app.batch import Batch, Outcome
from epsam_jax.app.console import complain, say
from epsam_jax.app.destinations import DEFAULT_FOLDER, Job, plan_jobs
from epsam_jax.app.names import Sweep
from epsam_jax.app.pairing import PAIRINGS, record_pairs
from epsam_jax.errors import InputError
from epsam_jax.media.writing import FORMATS
from epsam_jax.model.methods import METHODS
from epsam_jax.model.pipeline import check_abstraction
from epsam_jax.stylizer.controls import check_controls, check_eps, check_seed
from epsam_jax.stylizer.sizes import DEFAULT_MAX_SIDE, DEFAULT_STYLE_SIZE, check_size, check_style_size
from epsam_jax.transport import DEFAULT_EPS

# Not the parser's, since --like has to tell what was given.
_DEFAULTS = {"model": "default", "strength": 1.0, "preserve_color": False, "style_size": DEFAULT_STYLE_SIZE}


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="default", help="default, fast, multilevel, pyramid, or a file")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def many(name: str, kind: Any, metavar: str, help: str) -> None:
        parser.add_argument(name, type=kind, nargs="+", action="extend", metavar=metavar, help=help)

    many("--content", Path, "PATH", "photographs, videos or folders (default: an example)")
    many("--style", Path, "PATH", "a painting, several to blend, or a folder to use one by one (default: an example)")
    many("--eps", float, "EPS", f"1 takes statistics, 1e-4 raw strokes; several make a sweep (default: {DEFAULT_EPS})")
    many(
        "--abstraction",
        float,
        "X",
        "0 is faithful, 1 rebuilds forms from the painting's shapes; several make a sweep (default: the model's)",
    )
    many("--seed", int, "N", "another draw of the same look; several make a sweep (default: 0)")
    parser.add_argument("--like", type=Path, metavar="RESULT", help="take its settings, but for the options given")
    parser.add_argument("--output", help=f"a file or a folder (default: a new file in {DEFAULT_FOLDER}/)")
    parser.add_argument(
        "--size",
        type=lambda text: int(text) if text.isdecimal() else text,
        metavar="N|full",
        help=f"the result's short side (default: the content's, up to {DEFAULT_MAX_SIDE})",
    )
    parser.add_argument("--strength", type=float, help="0 is the photograph itself (default: 1)")
    many("--blend", float, "WEIGHT", "a weight per style (default: equal)")
    many("--mask", Path, "PATH", "white where to paint: one picture, or one per style")
    parser.add_argument("--protect", type=Path, metavar="PATH", help="white where to paint but keep the likeness")
    many(
        "--style-mask",
        lambda text: None if text == "all" else Path(text),
        "PATH|all",
        "white on the part of the painting to use: one per style",
    )
    parser.add_argument("--preserve-color", action=argparse.BooleanOptionalAction, help="keep the photograph's colours")
    parser.add_argument(
        "--style-size",
        type=int,
        metavar="N",
        help=f"the painting's short side; larger gives larger strokes (default: {DEFAULT_STYLE_SIZE})",
    )
    add_model_argument(parser)
    parser.add_argument("--method", choices=METHODS, help="another choice of A and M, if the model suits it")
    parser.set_defaults(model=None, mask=[], style_mask=[])

    data = parser.add_argument_group("data sets")
    data.add_argument("--format", type=str.lower, choices=FORMATS, help="of the pictures in a folder (default: png)")
    data.add_argument(
        "--pairing", choices=PAIRINGS, default="all", help="random gives each photograph one painting (default: all)"
    )
    data.add_argument("--resume", action="store_true", help="skip results that were finished with the same settings")
    data.add_argument("--num-processes", type=int, metavar="N", help="split the work between N such commands")
    data.add_argument("--process-id", type=int, metavar="I", help="which of them this is, from 0")


def _checked_sweep(options: argparse.Namespace) -> Sweep:
    for abstraction in options.abstraction or ():
        check_abstraction(abstraction)
    eps, seeds = map(check_eps, options.eps or [DEFAULT_EPS]), map(check_seed, options.seed or [0])
    return Sweep(list(eps), options.abstraction or [None], list(seeds)).distinct()


def _check_sharing(options: argparse.Namespace) -> None:
    count, own = options.num_processes, options.process_id
    if (count is None) != (own is None):
        raise InputError("give --num-processes and --process-id together")
    if count is not None and not 0 <= own < count:
        raise InputError(f"--process-id must be at least 0 and below --num-processes, got {own} of {count}")
    if options.output is None and (options.resume or count):
        option = "--resume" if options.resume else "--num-processes"
        raise InputError(f"{option} needs --output, since without it every run takes new names")


def _own_jobs(plan: list[Job], count: int, own: int) -> list[Job]:
    """Return a process's share, painting by painting, so that few processes encode the same one."""
    if count > 1 and any(job.is_among_inputs for job in plan):
        raise InputError("--num-processes needs results apart from the inputs, or one would take another's for input")
    ordered = sorted(plan, key=lambda job: [(style.place, str(style.path)) for style in job.pair.styles])
    return ordered[len(plan) * own // count : len(plan) * (own + 1) // count]


def _record_pairs(plan: list[Job], seeds: list[int]) -> None:
    for seed in seeds:
        pairs = ((name, job.pair) for job in plan if seed in job.pair.sweep.seed for name in job.names)
        record_pairs(path := plan[0].destination.folder / f"pairs_seed{seed}.jsonl", pairs)
        say(f"Wrote {path}")


def run(options: argparse.Namespace) -> int:
    record = options.like and like.take_settings(options)
    vars(options).update({name: value for name, value in _DEFAULTS.items() if getattr(options, name) is None})
    sweep = _checked_sweep(options)
    check_size(options.size)
    check_style_size(options.style_size)
    _check_sharing(options)
    contents, styles = options.content or [examples.CONTENT], options.style or [examples.STYLE]
    others = filter(None, [*options.mask, *options.style_mask, options.protect, options.like, Path(options.model)])
    suffix = options.format and f".{options.format}"
    plan = plan_jobs(contents, styles, others, sweep, options.output, suffix, options.pairing)
    if record:
        like.fit_to_inputs(options, record, len(plan[0].styles))
    check_controls(len(plan[0].styles), len(options.mask), options.blend, options.strength, len(options.style_mask))
    jobs = _own_jobs(plan, options.num_processes or 1, options.process_id or 0)
    for name, example in (("content", examples.CONTENT), ("style", examples.STYLE)):
        if not getattr(options, name):
            say(f"No --{name} given: using the bundled example {example.name}")
    if options.size is None or (options.size != "full" and options.size <= DEFAULT_MAX_SIDE):
        runtime.keep_freed_memory()

    batch = Batch(options, plan)
    if options.pairing == "random" and not options.process_id:
        _record_pairs(plan, list(sweep.seed))
    outcomes = batch.run(jobs)
    if options.resume:
        say(f"{outcomes[Outcome.SKIPPED]} of {len(jobs)} results were already finished")
    if outcomes[Outcome.FAILED] and len(jobs) > 1:
        complain(f"{outcomes[Outcome.FAILED]} of {len(jobs)} results could not be made")
    return 1 if outcomes[Outcome.FAILED] else 0
