"""The two halves of a result's name, CONTENT_STYLE."""

import collections
import os
import sys
from collections.abc import Mapping
from pathlib import Path

_MAX_NAME_BYTES = 100  # Two such names and the settings still fit a file system's 255.


def without_suffixes(places: Mapping[Path, Path]) -> dict[Path, Path]:
    """Given each file's place in its folder, keep the suffix only where it tells twins apart."""
    twins = collections.Counter(place.with_suffix("") for place in places.values())
    return {
        file: place if twins[place.with_suffix("")] > 1 else place.with_suffix("") for file, place in places.items()
    }


def shortened(name: str) -> str:
    return os.fsencode(name)[:_MAX_NAME_BYTES].decode(sys.getfilesystemencoding(), "ignore")
