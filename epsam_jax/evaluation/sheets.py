"""Results side by side: a row for each pair, a few pairs to a sheet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from epsam_jax.media.writing import contact_sheet, write_image

_PAIRS_PER_SHEET, _LABEL_LETTERS = 8, 36


def _label(name: str) -> str:
    """Folders and files tend to differ at their ends."""
    name = " ".join(name.split())
    return name if len(name) <= _LABEL_LETTERS else "..." + name[3 - _LABEL_LETTERS :]


class Sheets:
    def __init__(self, folder: Path, pairs: int) -> None:
        count = -(-pairs // _PAIRS_PER_SHEET)
        self.paths = [folder / f"{number:0{len(str(count))}}.jpg" for number in range(1, count + 1)]
        self._pairs, self._added = pairs, 0
        self._waiting: list[tuple[str, np.ndarray]] = []

    def add(self, row: Sequence[tuple[str, np.ndarray]]) -> None:
        """Take the next pair's labels and pictures, and write the sheet if they complete it."""
        self._waiting += row
        self._added += 1
        if self._added % _PAIRS_PER_SHEET == 0 or self._added == self._pairs:
            images = [Image.fromarray(pixels) for _, pixels in self._waiting]
            sheet = contact_sheet(images, [_label(name) for name, _ in self._waiting], len(row))
            write_image(sheet, self.paths[(self._added - 1) // _PAIRS_PER_SHEET])
            self._waiting = []
