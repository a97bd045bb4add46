"""The page's numeric controls, and what each does in a painter's words. Each is named as in `Order`, but `share`."""

from epsam_jax.app.page.widgets import Knob
from epsam_jax.stylizer.controls import EPS_LIMITS, MAX_SEED
from epsam_jax.stylizer.sizes import STYLE_SIZES
from epsam_jax.transport import SWEEP_EPS

_TWENTIETHS = [step / 20 for step in range(21)]
_QUARTERS = _TWENTIETHS[::5]

KNOBS = {
    "eps": Knob(
        "Brushwork (eps)",
        EPS_LIMITS,
        [*(float(f"{digit}e{power}") for power in range(-4, 0) for digit in (1, 2, 5)), 1],
        [
            (1e-4, "The painting's very marks, with pieces of its figures"),
            (1e-3, "Bold strokes, straight from the painting"),
            (1e-2, "The painting's strokes and swirls"),
            (1e-1, "Softer strokes, mixed from many"),
            (1, "Only the painting's colours and surface"),
        ],
        sorted(SWEEP_EPS),
        scientific=True,
    ),
    "abstraction": Knob(
        "Abstraction",
        (0, 1),
        _TWENTIETHS,
        [
            (0, "A faithful picture, in the painting's manner"),
            (0.5, "Forms loosen towards the painting's"),
            (1, "Forms are rebuilt from the painting's shapes"),
        ],
        _QUARTERS,
    ),
    "style_size": Knob(
        "Stroke size",
        (STYLE_SIZES[0], STYLE_SIZES[-1]),
        [*range(128, STYLE_SIZES[-1] + 1, 64)],
        [(256, "A fine brush"), (512, "A medium brush"), (768, "A broad brush")],
        [256, 384, 512, 768, 1024],
        step="1",
    ),
    "strength": Knob(
        "Strength",
        (0, 1),
        _TWENTIETHS,
        [
            (0, "The photograph, hardly touched"),
            (0.5, "The photograph shows through the paint"),
            (1, "Covered in paint"),
        ],
    ),
    "seed": Knob(
        "Draw (seed)",
        (0, MAX_SEED),
        [],
        [(0, "Each number lays the same look down differently")],
        [0, 1, 2, 3, 4],
        step="1",
    ),
    "share": Knob(
        "Share of the second painting",
        (0, 1),
        _TWENTIETHS,
        [
            (0.25, "Mostly the first painting"),
            (0.5, "Each wherever it fits best"),
            (0.75, "Mostly the second painting"),
        ],
    ),
}


def compared_values(name: str, current: float) -> list[float]:
    """Draws are counted on from the present one, so that there are always new ones to see."""
    knob = KNOBS[name]
    return [(current + value) % (knob.limits[1] + 1) if name == "seed" else value for value in knob.compared]
