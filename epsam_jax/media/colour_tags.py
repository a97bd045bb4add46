"""Finding the colour space that a PNG, AVIF or HEIC states without an ICC profile. Pillow passes over most of these."""

import io
import struct
from collections.abc import Iterator
from typing import IO

from PIL import Image

from epsam_jax.media.colour import SRGB, SRGB_PRIMARIES, ColourSpace, numbered_space, srgb_curve

_Numbers = tuple[int, int, bool]
"""The arguments of `numbered_space`."""


def _png_numbers(file: IO[bytes]) -> _Numbers | None:
    file.seek(8)
    while True:
        length, kind = struct.unpack(">I4s", file.read(8))
        if kind == b"IDAT":
            return None
        if kind == b"cICP":
            primaries, transfer, _, is_full = file.read(4)
            return primaries, transfer, not is_full
        file.seek(length + 4, io.SEEK_CUR)


def _boxes(file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    while len(header := file.read(8)) == 8:
        size, kind = struct.unpack(">I4s", header)
        length = int.from_bytes(file.read(8)) - 16 if size == 1 else size - 8
        yield kind, file.read(max(length, -1))


def _avif_numbers(file: IO[bytes]) -> _Numbers | None:
    """Look only at the primary item's properties: a gain map beside it has colours of its own."""
    file.seek(0)
    meta = dict(_boxes(io.BytesIO(next((body[4:] for kind, body in _boxes(file) if kind == b"meta"), b""))))
    if b"pitm" not in meta:
        return None
    parts = dict(_boxes(io.BytesIO(meta[b"iprp"])))
    properties, links = dict(enumerate(_boxes(io.BytesIO(parts[b"ipco"])), 1)), io.BytesIO(parts[b"ipma"])
    version, flags, items = struct.unpack(">B2xBI", links.read(8))
    index_bytes, index_mask = (2, 0x7FFF) if flags & 1 else (1, 0x7F)
    for _ in range(items):
        is_primary = int.from_bytes(links.read(4 if version else 2)) == int.from_bytes(meta[b"pitm"][4:])
        for _ in range(links.read(1)[0]):
            kind, body = properties.get(int.from_bytes(links.read(index_bytes)) & index_mask, (b"", b""))
            if is_primary and kind == b"colr" and body.startswith(b"nclx"):
                return int.from_bytes(body[4:6]), int.from_bytes(body[6:8]), False
    return None


def _png_space(info: dict) -> ColourSpace:
    """From gAMA and cHRM, whose nearest values to sRGB's mean sRGB."""
    gamma, primaries = info.get("gamma"), info.get("chromaticity", ())
    is_usable = len(primaries) == 8 and all(0 <= value < 1 for value in primaries) and len(set(primaries)) > 4
    return ColourSpace(
        tuple(primaries) if is_usable else SRGB_PRIMARIES,
        (lambda signal: signal ** (1 / gamma)) if gamma and abs(gamma - 1 / 2.2) > 0.01 else srgb_curve,
    )


def stated_space(image: Image.Image) -> ColourSpace | None:
    """Return the picture's colour space, or None if its ICC profile decides. Call it before loading the picture."""
    find = {"PNG": _png_numbers, "AVIF": _avif_numbers}.get(image.format or "")
    if find and (file := getattr(image, "fp", None)):
        image.info["cicp"] = find(file)  # Loading closes the file, and a caller's picture may come again.
    numbers = image.info.get("cicp")
    if nclx := image.info.get("nclx_profile"):
        numbers = nclx["color_primaries"], nclx["transfer_characteristics"], False
    if image.info.get("icc_profile") and not (numbers and image.format == "PNG"):  # Only PNG ranks the numbers first.
        return None
    if numbers:
        return numbered_space(*numbers)
    return SRGB if "srgb" in image.info else _png_space(image.info)
