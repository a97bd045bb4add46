"""Clips with a known motion, made from the example photographs."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

import epsam_jax as ea
from epsam_jax import examples

Size = tuple[int, int]


def camera_move(
    photo: str, size: Size, frames: int, pan: float = 0, zoom: float = 0, roll: float = 0
) -> Iterator[np.ndarray]:
    """Per frame, `pan` is in widths, `zoom` a share and `roll` in degrees. The photograph is mirrored at its edges."""
    scene = np.asarray(ea.read_image(examples.PHOTOS / f"{photo}.jpg"))
    centre, middle = np.array(scene.shape[1::-1]) / 2, np.array(size) / 2
    for index in range(frames):
        scale = size[0] / scene.shape[1] * (1 + zoom) ** index
        matrix = cv2.getRotationMatrix2D(tuple(centre), roll * index, scale)
        matrix[:, 2] += middle - centre - pan * size[0] * (index - frames / 2) * np.array([1, 0.2])
        yield cv2.warpAffine(scene, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def endless_zoom(photo: str, size: Size, frames: int, zoom: float) -> Iterator[np.ndarray]:
    """The photograph holds itself at half its size, and so on, so there is detail however far the camera goes."""
    scene = np.asarray(ea.read_image(examples.PHOTOS / f"{photo}.jpg"))
    centre, middle = np.array(scene.shape[1::-1]) / 2, np.array(size) / 2
    for index in range(frames):
        frame, scale = np.zeros((*size[::-1], 3), np.uint8), 2 ** (1 + index * math.log2(1 + zoom) % 1)
        for depth in range(8):
            factor = size[0] / scene.shape[1] * scale / 2**depth
            source = cv2.blur(scene, (2 * int(0.5 / factor) + 1,) * 2)
            matrix = np.column_stack([factor * np.eye(2), middle - factor * centre])
            cv2.warpAffine(source, matrix, size, frame, cv2.INTER_LINEAR, cv2.BORDER_TRANSPARENT)
        yield frame


def with_noise(frames: Iterable[np.ndarray]) -> list[np.ndarray]:
    """A sensor's, of 1.5 levels."""
    rng = np.random.default_rng(0)
    return [np.rint(frame + rng.normal(0, 1.5, frame.shape)).clip(0, 255).astype(np.uint8) for frame in frames]


def changes_of_light(scene: np.ndarray) -> dict[str, list[np.ndarray]]:
    """Return short clips that begin with two calm frames."""
    fade = [(scene * share).astype(np.uint8) for share in (0.75, 0.5, 0.25, 0, 0.25, 0.5, 0.75, 1)]
    return {"fade out and in": [scene, scene, *fade], "flash": [scene, scene, scene // 3 + 170, scene]}


def sudden_changes(size: Size) -> dict[str, list[np.ndarray]]:
    """Return short clips that begin with two calm frames."""
    scene, other = (next(camera_move(photo, size, 1)) for photo in ("coffee", "astronaut"))
    width, height = size
    crossed, titled = [scene.copy() for _ in range(5)], scene.copy()
    thing = cv2.resize(other, (width // 5, height // 3), interpolation=cv2.INTER_AREA)
    for index, frame in enumerate(crossed):
        frame[height // 2 :, index * width // 5 :][: height // 3, : width // 5] = thing
    cv2.putText(titled, "The End", (width // 8, height // 2), cv2.FONT_HERSHEY_SIMPLEX, height / 150, (255,) * 3, 5)
    changes = {
        "an object crosses in five frames": [*crossed, scene],
        "cut": [other],
        "title": [titled],
    }
    return {name: [scene, scene, *frames] for name, frames in changes.items()}
