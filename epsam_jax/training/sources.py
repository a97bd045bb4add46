"""Where training pictures come from: nested folders, or a prepared TensorFlow dataset."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from epsam_jax.errors import InputError, import_extra
from epsam_jax.files import files_under
from epsam_jax.media.reading import decode_image, read_image


class Source(NamedTuple):
    size: int
    read: Callable[[int], Image.Image]
    """Raises `InputError` for an entry that is no picture."""


def _open_tfds(name: str) -> Source:
    os.environ["NO_GCE_CHECK"] = "true"  # This and the two lines below keep TFDS from contacting Google Cloud.
    tfds = import_extra("tensorflow_datasets", "tfds", f"tfds:{name}")
    tfds.core.visibility.set_availables([tfds.core.visibility.DatasetType.TFDS_PUBLIC])
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    try:
        # A builder from files only reads what is already on disk.
        find = tfds.builder_from_directory if os.path.isdir(name) else tfds.core.read_only_builder.builder_from_files
        records = find(name).as_data_source(split="train", decoders={"image": tfds.decode.SkipDecoding()})
    except Exception as error:  # TFDS has no common error type.
        raise InputError(
            f"tfds:{name} is not prepared with a 'train' split of 'image' records; "
            f"install tensorflow, apache-beam and mlcroissant, and run: tfds build {name} --file_format=array_record"
        ) from error

    def read(index: int) -> Image.Image:
        return decode_image(records[index]["image"], f"record {index} of tfds:{name}")

    return Source(len(records), read)


def open_source(name: str) -> Source:
    if name.startswith("tfds:"):
        return _open_tfds(name.removeprefix("tfds:"))
    if not os.path.isdir(name):
        raise InputError(f"{name}: no such folder")
    if not (paths := files_under(Path(name))):
        raise InputError(f"{name}: the folder holds no files")
    return Source(len(paths), lambda index: read_image(paths[index]))
