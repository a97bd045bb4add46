"""The two halves of a result's name, CONTENT_STYLE."""

import collections
import os
import sys
from collections.abc import Collection, Iterable

_MAX_NAME_BYTES = 100  # Two such names and the settings still fit a file system's 255.


def labels_of(places: Collection[str]) -> list[str]:
    """Given files' paths from their folder, with slashes, keep a suffix only where it tells twins apart."""
    stems = [os.path.splitext(place)[0] for place in places]
    twins = collections.Counter(stems)
    return [place if twins[stem] > 1 else stem for place, stem in zip(places, stems, strict=True)]


def _shortened(name: str) -> str:
    return os.fsencode(name)[:_MAX_NAME_BYTES].decode(sys.getfilesystemencoding(), "ignore")


def content_name(label: str) -> str:
    """A result lies in its photograph's subfolder."""
    folder, slash, name = label.rpartition("/")
    return folder + slash + _shortened(name)


def style_name(labels: Iterable[str]) -> str:
    return _shortened("+".join(labels).replace("/", "_"))
