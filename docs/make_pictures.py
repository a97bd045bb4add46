"""Redraw the README's sweep and the model card's gallery: python docs/make_pictures.py"""

from pathlib import Path

from PIL import Image, ImageOps

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.app.names import eps_label
from epsam_jax.media.writing import contact_sheet
from epsam_jax.transport import SWEEP_EPS


def square(path: Path) -> Image.Image:
    return ImageOps.fit(ea.read_image(path), (512, 512), Image.Resampling.LANCZOS)


def save(pictures: list[Image.Image], labels: list[str], columns: int, name: str) -> None:
    sheet = contact_sheet(pictures, labels, columns)
    sheet.thumbnail((2400, 2400), Image.Resampling.LANCZOS)
    sheet.save(Path(__file__).with_name("images") / name, quality=82)


def main() -> None:
    stylizer = ea.Stylizer()
    paintings = {path: stylizer.prepare_style(path) for path in sorted(examples.PAINTINGS.iterdir())}
    photos = {path: stylizer.prepare_content(square(path)) for path in sorted(examples.PHOTOS.iterdir())}

    pairs = [
        (examples.PHOTOS / "coffee.jpg", examples.PAINTINGS / "starry_night.jpg"),
        (examples.PHOTOS / "astronaut.jpg", examples.PAINTINGS / "road_to_tarascon.jpg"),
    ]
    rows = [[square(c), square(s), *stylizer.sweep(photos[c], paintings[s])] for c, s in pairs]
    labels = ["photograph", "painting", *(f"eps {eps_label(eps)}" for eps in SWEEP_EPS)]
    save([picture for row in rows for picture in row], labels * len(rows), len(labels), "sweep.jpg")

    fast = ea.Stylizer("fast")
    gallery = [*map(square, paintings), *(stylizer(c, s) for c in photos.values() for s in paintings.values())]
    gallery += [fast(square(pairs[0][0]), path) for path in paintings]
    names = [path.stem.replace("_", " ") for path in paintings]
    models = ["default"] * len(photos) * len(names) + ["fast"] * len(names)
    save(gallery, names + models, len(names), "gallery.jpg")


if __name__ == "__main__":
    main()
