"""The page's files: uploads, their thumbnails, masks and results, all in Gradio's private folder."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from PIL import Image

from epsam_jax.app.page.order import Order, Source
from epsam_jax.errors import InputError
from epsam_jax.files import atomic_path, trim_cache
from epsam_jax.media.reading import read_image
from epsam_jax.media.video import first_frame, is_video

MAX_UPLOAD_BYTES = 200 * 10**6
_MAX_RESULT_BYTES = 2 * 10**9
_THUMBNAIL_SIDE = 1024  # Masks are drawn at this size too.

Upload = dict[str, Any]
"""As the browser reports it: its `name`, its `bytes`, and its `path` if it has arrived."""


def url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix())}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@contextlib.contextmanager
def by_their_names(*files: tuple[Path, str]) -> Iterator[None]:
    """Have an error call each file what the user calls it."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for path, name in files:
            message = message.replace(str(path), Path(name).name)
        raise InputError(message) from error


def picture_of(path: Path) -> Image.Image:
    return first_frame(path) if is_video(path) else read_image(path)


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._sources: dict[str, Source] = {}

    @contextlib.contextmanager
    def opened(self, upload: Upload) -> Iterator[Path]:
        """Yield an upload's path, which the browser states and so must be checked."""
        name = upload["name"]
        if upload["bytes"] > MAX_UPLOAD_BYTES:
            limit = f"{MAX_UPLOAD_BYTES / 10**6:g} MB"
            raise InputError(f"cannot read {name}: the page takes up to {limit}; the command takes larger files")
        path = Path(upload.get("path", "/"))
        if not path.resolve().is_relative_to(self._folder):
            raise InputError(f"cannot read {name}: it did not arrive; choose it again")
        with by_their_names((path, name)):
            yield path

    def add(self, path: Path, name: str, may_be_clip: bool = False) -> str:
        """Read a picture, so that a bad one is refused at once, and return its key."""
        key = _digest(repr((path, name, may_be_clip)).encode())
        if key not in self._sources:
            picture = picture_of(path) if may_be_clip else read_image(path)
            size, thumbnail = picture.size, self._folder / "thumbnails" / f"{key}.webp"
            picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
            with atomic_path(thumbnail) as scratch:
                picture.save(scratch, "WEBP", quality=90, method=0)
            self._sources[key] = Source(path, name, size, thumbnail, may_be_clip and is_video(path))
        return key

    def source(self, key: str) -> Source:
        if key not in self._sources:
            raise InputError("the page was started anew: reload it")
        return self._sources[key]

    def mask_file(self, mask: Image.Image, kind: str) -> Path:
        """The name tells masks apart, so that a command never picks up one that was downloaded earlier."""
        digest = _digest(repr(mask.size).encode() + mask.tobytes())
        path = self._folder / "masks" / digest / f"{kind}_{digest[:6]}.png"
        if not path.exists():
            with atomic_path(path) as scratch:
                mask.save(scratch, "PNG")
        return path

    def result_path(self, order: Order) -> Path:
        return self._folder / "results" / _digest(repr(order).encode()) / order.file_name

    def make_room(self) -> None:
        trim_cache(self._folder.glob("results/*/*"), _MAX_RESULT_BYTES)
