"""All that decides a result, and the command that gives the same one."""

import dataclasses
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from epsam_jax.app.names import result_name, value_label
from epsam_jax.stylizer.sizes import DEFAULT_STYLE_SIZE, Size, content_size
from epsam_jax.transport import DEFAULT_EPS

PREVIEW_SIZE = 512


class Source(NamedTuple):
    """A file that the page holds."""

    path: Path
    name: str
    """What the user's shell would call it."""
    size: tuple[int, int]
    thumbnail: Path
    is_clip: bool = False


@dataclasses.dataclass(frozen=True)
class Order:
    """Each field with a default is the command's option of that name, and has its default."""

    content: Source
    styles: tuple[Source, ...]
    suffix: str
    eps: float = DEFAULT_EPS
    abstraction: float | None = None
    seed: int = 0
    strength: float = 1.0
    style_size: int = DEFAULT_STYLE_SIZE
    preserve_color: bool = False
    blend: tuple[float, ...] = ()
    mask: tuple[Path, ...] = ()
    protect: tuple[Path, ...] = ()
    style_mask: tuple[Path | None, ...] = ()
    size: Size = None
    model: str = "default"
    method: str | None = None

    def but(self, **changes: Any) -> Order:
        return dataclasses.replace(self, **changes)

    @property
    def preview(self) -> Order:
        """Of a clip, its first frame."""
        return self.but(size=min(PREVIEW_SIZE, *self.content.size), suffix=".png")

    @property
    def dimensions(self) -> tuple[int, int]:
        return content_size(self.content.size, self.size)

    @property
    def masks(self) -> list[Path]:
        return [path for path in dict.fromkeys((*self.mask, *self.protect, *self.style_mask)) if path]

    @property
    def file_name(self) -> str:
        return result_name(self.content.name, [style.name for style in self.styles], self.suffix)

    @property
    def command(self) -> str:
        words = ["epsam", "stylize", "--content", _as_argument(self.content.name), "--style"]
        words += [_as_argument(style.name) for style in self.styles]
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.default is not dataclasses.MISSING and (value != field.default or field.name == "eps"):
                values = value if isinstance(value, tuple) else () if value is True else (value,)
                words += [f"--{field.name.replace('_', '-')}", *(_word(field.name, one) for one in values)]
        if self.suffix != ".png" and not self.content.is_clip:
            words += ["--output", _as_argument(self.file_name)]
        return shlex.join(words)


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def _word(option: str, value: object) -> str:
    if isinstance(value, int | float):
        return value_label(option, value)
    return "all" if value is None else value.name if isinstance(value, Path) else _as_argument(str(value))
