"""Time `assign` beside ott-jax, POT and an eager PyTorch solver, with each one's error beside its time.

    python benchmarks/assign.py [--sizes 1024 4096 16384] [--eps 1 1e-2] [--modes forward gradient] [--pairs 3]

Every solver gets the same relu4_1 vectors of the example pictures and computes A @ style from them, cost included.
A cell has the mean time over the pairs of pictures, and the worst error.
"""

import argparse
import math
import platform
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import baseline
import jax
import jax.numpy as jnp
import numpy as np
import ot
import torch
from ott.geometry.geometry import Geometry
from ott.solvers import linear
from PIL import ImageOps

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.transport import SWEEP_EPS, unit

TOL = 1e-2  # Asked of every solver that has a column tolerance.
PEER_MAX_ITERS = 300


def features(count: int, model: ea.Model, pair: int) -> list[np.ndarray]:
    side, paths = 8 * math.isqrt(count), (sorted(x.iterdir())[pair] for x in (examples.PHOTOS, examples.PAINTINGS))
    images = [ImageOps.fit(ea.read_image(path), (side, side)) for path in paths]
    return [np.array(ea.encode(model, np.asarray(x, np.float32) / 255)["relu4_1"]).reshape(-1, 512) for x in images]


def ours(content: Any, style: Any, eps: Any) -> tuple[Any, Any]:
    return ea.assign(content, style, eps, tol=TOL)


def ott_jax(content: Any, style: Any, eps: Any, **options: Any) -> tuple[Any, Any]:
    geometry = Geometry(1 - unit(content) @ unit(style).T, epsilon=eps)
    solution = linear.solve(geometry, threshold=TOL, max_iterations=PEER_MAX_ITERS, **options)
    matrix = len(content) * solution.matrix
    return matrix @ style, (matrix.sum(1), matrix.sum(0))


def pot(content: torch.Tensor, style: torch.Tensor, eps: float) -> tuple[Any, Any]:
    a, b = (torch.full((len(x),), 1 / len(x)) for x in (content, style))
    # POT's threshold is on the Euclidean norm of the column error.
    plan = ot.sinkhorn(a, b, baseline.cost(content, style), eps, stopThr=TOL / len(b) ** 0.5, numItermax=PEER_MAX_ITERS)
    return len(a) * (plan @ style), plan


class Solver(NamedTuple):
    function: Callable[..., tuple[Any, Any]]
    in_torch: bool


SOLVERS = {
    "epsam_jax": Solver(ours, False),
    # By default it checks its error every ten iterations; a large eps needs only two or three.
    "ott-jax": Solver(partial(ott_jax, inner_iterations=5), False),
    "ott-jax, checking often": Solver(partial(ott_jax, inner_iterations=1), False),
    "POT": Solver(pot, True),
    "PyTorch": Solver(baseline.assign, True),
}


@partial(jax.jit, static_argnums=(0, 1))
def _run_jax(function: Callable[..., Any], gradient: bool, content: Any, style: Any, eps: Any) -> tuple[Any, Any]:
    def loss(*vectors: Any) -> tuple[Any, Any]:
        assigned, plan = function(*vectors, eps)
        return jnp.mean((assigned - content) ** 2), plan

    return jax.grad(loss, (0, 1), has_aux=True)(content, style) if gradient else function(content, style, eps)


def _run_torch(function: Callable[..., Any], gradient: bool, content: Any, style: Any, eps: float) -> tuple[Any, Any]:
    vectors = [torch.from_numpy(x).requires_grad_(gradient) for x in (content, style)]
    assigned, plan = function(*vectors, eps)
    result = (
        torch.autograd.grad(((assigned - torch.from_numpy(content)) ** 2).mean(), vectors) if gradient else assigned
    )
    return result, plan.detach()


def _error(plan: Any, content: np.ndarray, style: np.ndarray) -> float:
    """Return the worse of the mean relative errors of the rows and of the columns, measured alike for all."""
    if isinstance(plan, ea.Transport):
        matrix = ea.assignment_matrix(content, style, plan)
        plan = matrix.sum(1), matrix.sum(0)
    elif isinstance(plan, torch.Tensor):
        plan = len(content) * plan.sum(1), len(content) * plan.sum(0)
    return float(np.max([np.abs(np.asarray(sums) - 1).mean() for sums in plan]))


def measure(
    solver: Solver, gradient: bool, vectors: list[np.ndarray], eps: float, patience: float
) -> tuple[float, float]:
    """Return the best time of up to five runs within `patience` seconds (infinite on failure), and the error."""
    if solver.in_torch:
        run = partial(_run_torch, solver.function, gradient, vectors[0], vectors[1], eps)
    else:
        arguments = jax.device_put((*vectors, np.float32(eps)))
        run = partial(_run_jax.lower(solver.function, gradient, *arguments).compile(), *arguments)
    times: list[float] = []
    while len(times) < 5 and sum(times) < patience:
        start = time.perf_counter()
        try:
            result, plan = jax.block_until_ready(run())
        except jax.errors.JaxRuntimeError:  # ott-jax raises when the linear solve of its gradient is not finite.
            return math.inf, math.inf
        times.append(time.perf_counter() - start)
    error = _error(plan, *vectors)
    if not math.isfinite(error) or not all(np.isfinite(np.asarray(x)).all() for x in jax.tree.leaves(result)):
        return math.inf, math.inf
    return min(times), error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="timm/vgg16.tv_in1k", help="whose encoder gives the vectors")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 4096, 16384], help="square numbers")
    parser.add_argument("--pairs", type=int, choices=(1, 2, 3), default=3)
    parser.add_argument("--eps", type=float, nargs="+", default=SWEEP_EPS)
    parser.add_argument("--modes", nargs="+", choices=("forward", "gradient"), default=["forward", "gradient"])
    parser.add_argument("--skip", nargs="+", choices=list(SOLVERS)[1:], default=[], help="peers to leave out")
    parser.add_argument("--patience", type=float, default=2, help="seconds after which a timing is not repeated")
    parser.add_argument("--give-up", type=float, default=60, help="skip a peer that is on course for more seconds")
    options = parser.parse_args()
    model = ea.load_model(options.model)
    warnings.simplefilter("ignore")
    print(f"{jax.devices()[0].device_kind} ({platform.machine()}), jax {jax.__version__}, torch {torch.__version__}\n")
    print("| Mode | Vectors | eps | " + " | ".join(SOLVERS) + " | Ratio |\n" + "|---" * (len(SOLVERS) + 4) + "|")
    per_pair: dict[tuple[str, float, str], float] = {}  # Seconds per entry of the plan, at the last size.
    for size in sorted(options.sizes):
        pairs = [features(size, model, pair) for pair in range(options.pairs)]
        for mode in options.modes:
            for eps in options.eps:
                results = {}
                for name, solver in SOLVERS.items():
                    # Unrolled PyTorch gradients keep n x m arrays per iteration, so time stands in for memory too.
                    limit = options.give_up / (8 if solver.in_torch and mode == "gradient" else 1)
                    too_slow = solver.function is not ours and per_pair.get((mode, eps, name), 0) * size**2 > limit
                    # POT's default solver underflows below 1e-2, and checking often only slows a long solve.
                    unsuited = eps < 1e-2 and name in ("POT", "ott-jax, checking often")
                    # Below 1e-1 the linear solve of ott-jax's gradient runs for minutes and ends in NaN.
                    unsuited |= mode == "gradient" and eps < 1e-1 and name.startswith("ott-jax")
                    if too_slow or unsuited or name in options.skip:
                        results[name] = math.inf, "skipped"
                        continue
                    runs = [measure(solver, mode == "gradient", vectors, eps, options.patience) for vectors in pairs]
                    seconds, error = float(np.mean(runs, 0)[0]), np.max(runs, 0)[1]
                    results[name] = seconds, f"{seconds:.3f} ({error:.1%})" if math.isfinite(seconds) else "fails"
                    per_pair[mode, eps, name] = results[name][0] / size**2
                rival = min(results[name][0] for name in SOLVERS if name not in ("epsam_jax", "PyTorch"))
                ratio = f"{rival / results['epsam_jax'][0]:.1f}" if math.isfinite(rival) else ""
                cells = " | ".join(cell for _, cell in results.values())
                print(f"| {mode} | {size} | {eps:g} | {cells} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
