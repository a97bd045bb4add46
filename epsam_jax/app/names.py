"""What results are called: in file names, and under the tiles of a sheet."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from PIL import Image

from epsam_jax.files import PathLike
from epsam_jax.media.names import content_name, style_name
from epsam_jax.media.writing import contact_sheet

_MAX_COLUMNS = 5


def eps_label(eps: float) -> str:
    mantissa, exponent = f"{eps:.12e}".split("e")
    return mantissa.rstrip("0").rstrip(".") + (f"e{int(exponent)}" if int(exponent) else "")


def value_label(name: str, value: float | None) -> str:
    return "" if value is None else eps_label(value) if name == "eps" else f"{value:.12g}"


def tag(settings: Mapping[str, Any]) -> str:
    """Return what a name gains from the settings that tell a result from the others of its sweep."""
    return "".join(f"_{name}{value_label(name, value)}" for name, value in settings.items())


def pair_name(content: str, styles: Iterable[str]) -> str:
    return f"{content_name(content)}_{style_name(styles)}"


def result_name(content: PathLike, styles: Iterable[PathLike], suffix: str = ".png", **varied: float) -> str:
    """Return the command's name for a result of these files. In a sweep, give the settings that vary."""
    return pair_name(PurePath(content).stem, (PurePath(style).stem for style in styles)) + tag(varied) + suffix


class Sweep(NamedTuple):
    """Values of the settings that may have several. Each combination is a picture, in `Stylizer.sweep`'s order."""

    eps: Sequence[float]
    abstraction: Sequence[float | None] = (None,)
    seed: Sequence[int] = (0,)

    def distinct(self) -> Sweep:
        axes = self._asdict().items()
        return Sweep(*(list({value_label(name, x): x for x in values}.values()) for name, values in axes))

    @property
    def combinations(self) -> list[dict[str, Any]]:
        return [dict(zip(self._fields, values, strict=True)) for values in itertools.product(*self)]

    @property
    def keywords(self) -> dict[str, Any]:
        """Of `Stylizer.sweep`."""
        return {name: list(values) if len(values) > 1 else values[0] for name, values in self._asdict().items()}

    @property
    def _varying(self) -> dict[str, Sequence[Any]]:
        return {name: values for name, values in self._asdict().items() if len(values) > 1}

    @property
    def tags(self) -> list[str]:
        if max(map(len, self)) == 1:  # Asked for each file of a data set.
            return [""]
        return [tag({name: each[name] for name in self._varying}) for each in self.combinations]

    def sheet(self, pictures: Sequence[Image.Image]) -> Image.Image:
        """Lay out the results of `Stylizer.sweep`. If several settings vary, the last runs along the rows."""
        *others, last = (varying := self._varying).values()
        labels = [", ".join(f"{name} {value_label(name, x[name])}" for name in varying) for x in self.combinations]
        sheet = contact_sheet(pictures, labels, len(last) if others else _MAX_COLUMNS)
        record = vars(pictures[0])["record"]
        vars(sheet)["record"] = record | {"settings": record["settings"] | self.keywords}
        return sheet
