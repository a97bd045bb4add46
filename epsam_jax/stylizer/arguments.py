"""What each argument of a `Stylizer`'s methods may be, so that a slip is reported in the terms of the user's call."""

import difflib
import functools
import inspect
import numbers
import os
import typing
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image

from epsam_jax.errors import WrongArgument
from epsam_jax.model.methods import Method
from epsam_jax.model.model import Model
from epsam_jax.stylizer.masks import Mask
from epsam_jax.stylizer.prepared import PreparedContent, PreparedStyle


class Kind(NamedTuple):
    words: str
    fits: Callable[[Any], bool]


def _is_scalar(value: Any, kind: type) -> bool:
    return isinstance(value.item() if getattr(value, "ndim", None) == 0 else value, kind)


def is_several(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) and getattr(value, "ndim", 1) > 0
    )


def _optional(kind: Kind) -> Kind:
    return Kind(kind.words, lambda value: value is None or kind.fits(value))


def _one_or_list(kind: Kind) -> Kind:
    return Kind(
        f"{kind.words}, or a list of them",
        lambda value: all(map(kind.fits, value if isinstance(value, list | tuple) else [value])),
    )


def _one_or_several(kind: Kind) -> Kind:
    return Kind(f"{kind.words}, or several", lambda value: all(map(kind.fits, value if is_several(value) else [value])))


def _picture_or(*others: type) -> Kind:
    types = (str, os.PathLike, Image.Image, *others)
    return Kind("a path, a PIL image or an array", lambda value: isinstance(value, types) or np.ndim(value) > 1)


_NUMBER = Kind("a number", lambda value: _is_scalar(value, numbers.Real))
_WHOLE = Kind("a whole number", lambda value: _is_scalar(value, numbers.Integral))
_PATH = Kind("a path", lambda value: isinstance(value, str | os.PathLike))
_FUNCTION = Kind("a function", callable)
_MASK, _STYLE = _picture_or(Mask), _picture_or(PreparedStyle)

KINDS = {
    "model": Kind("a name, a path or a Model", lambda value: isinstance(value, Model) or _PATH.fits(value)),
    "method": Kind("a name", lambda value: isinstance(value, str | Method | None)),
    "device": Kind("a jax.Device", lambda value: isinstance(value, jax.Device | None)),
    "content": _picture_or(PreparedContent),
    "style": _one_or_list(_STYLE),
    "frames": Kind(
        "an iterable of pictures",
        lambda value: not _PATH.fits(value) and (is_several(value) or hasattr(value, "__getitem__")),
    ),
    "sizes": Kind("an iterable of (width, height)", is_several),
    "source": _PATH,
    "destination": _PATH,
    "eps": _NUMBER,
    "abstraction": _optional(_NUMBER),
    "seed": _optional(_WHOLE),
    "size": Kind("a whole number or 'full'", lambda value: isinstance(value, str | None) or _WHOLE.fits(value)),
    "strength": _NUMBER,
    "blend": _optional(Kind("a list of numbers", lambda value: is_several(value) and all(map(_NUMBER.fits, value)))),
    "mask": _optional(_one_or_list(_MASK)),
    "protect": _optional(_MASK),
    "style_mask": _one_or_list(_optional(_MASK)),
    "preserve_color": Kind("True or False", lambda value: value is None or _WHOLE.fits(value)),
    "style_size": Kind("a whole number", lambda value: _NUMBER.fits(value) and value % 1 == 0),
    "progress": _optional(_FUNCTION),
    "on_frame": _FUNCTION,
}
SWEPT = {
    "eps": _one_or_several(_NUMBER),
    "abstraction": _optional(_one_or_several(_NUMBER)),
    "seed": _optional(_one_or_several(_WHOLE)),
}
ONE_STYLE = {"style": _STYLE, "style_mask": _optional(_MASK)}


def _described(value: Any) -> str:
    if not isinstance(value, list | tuple):
        return "None" if value is None else type(value).__name__
    return f"{type(value).__name__} of {' and '.join(dict.fromkeys(map(_described, value))) or 'nothing'}"


def check_types(values: Mapping[str, Any], kinds: Mapping[str, Kind], names: Sequence[str], where: str) -> None:
    """Refuse a value whose name is not one of `names`, or that is not of its name's kind."""
    for name, value in values.items():
        if name not in names:
            hint = "".join(f"; did you mean {close!r}?" for close in difflib.get_close_matches(name, names, 1))
            raise WrongArgument(f"{where} got an unexpected keyword argument {name!r}{hint}")
        try:
            fits = name not in kinds or kinds[name].fits(value)
        except ValueError:  # NumPy's word for a ragged list.
            fits = False
        if not fits:
            raise WrongArgument(f"{where}: {name} must be {kinds[name].words}, got {_described(value)}")


def checked[Function: Callable[..., Any]](**own_kinds: Kind) -> Callable[[Function], Function]:
    """Have a method check its arguments by their names, those of its `**controls` too."""

    def decorate(method: Function) -> Function:
        signature = inspect.signature(method, annotation_format=Format.FORWARDREF)  # Its class does not exist yet.
        kinds = KINDS | own_kinds
        where = method.__qualname__.removesuffix(".__init__") + "()"
        names = [name for name in signature.parameters if name != "controls"]
        positional = [name for name, x in signature.parameters.items() if x.kind == x.POSITIONAL_OR_KEYWORD]
        if controls := signature.parameters.get("controls"):
            names += typing.get_args(controls.annotation)[0].__annotations__

        def reusable(name: str, value: Any) -> Any:
            return list(value) if name in (*SWEPT, "blend") and isinstance(value, Iterator) else value

        @functools.wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            given = {name: reusable(name, value) for name, value in zip(positional, arguments, strict=False)}
            keywords = {name: reusable(name, value) for name, value in keywords.items()}
            check_types(given | keywords, kinds, names, where)
            return method(*given.values(), *arguments[len(given) :], **keywords)

        return typing.cast(Function, call)

    return decorate
