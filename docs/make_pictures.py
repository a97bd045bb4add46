"""Redraw the manual's pictures: python docs/make_pictures.py [--model NAME] [--only STEP]"""

import argparse
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter, ImageOps

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.app.names import eps_label
from epsam_jax.media.writing import contact_sheet


def square(path: Path) -> Image.Image:
    return ImageOps.fit(ea.read_image(path), (512, 512), Image.Resampling.LANCZOS)


def save(pictures: list[Image.Image], labels: list[str], columns: int, name: str) -> None:
    sheet = contact_sheet(pictures, labels, columns)
    sheet.thumbnail((2400, 2400), Image.Resampling.LANCZOS)
    sheet.save(Path(__file__).with_name("images") / name, quality=82)


def brushed(*outline: tuple[int, int]) -> Image.Image:
    """Return a mask as rough as one drawn by hand, given its corners in per cent of the picture."""
    mask = Image.new("L", (400, 400))
    ImageDraw.Draw(mask).polygon([(4 * x, 4 * y) for x, y in outline], 255)
    return mask.filter(ImageFilter.GaussianBlur(2))


def showing(picture: Image.Image, mask: Image.Image) -> Image.Image:
    faded = Image.blend(picture, Image.new("RGB", picture.size, "white"), 0.7)
    return Image.composite(picture, faded, mask.resize(picture.size))


def recipe(stylizer: ea.Stylizer) -> None:
    rocket, night = square(examples.PHOTOS / "rocket.jpg"), ea.read_image(examples.PAINTINGS / "starry_night.jpg")
    sky = brushed((0, 0), (100, 0), (100, 86), (55, 86), (54, 28), (47, 28), (45, 86), (0, 86))
    waves = brushed((27, 22), (45, 13), (68, 22), (78, 42), (76, 58), (48, 58), (44, 42), (27, 42))
    styles, masks = [night, examples.STYLE], [sky, ImageOps.invert(sky)]
    stones = brushed((20, 45), (52, 22), (58, 8), (72, 20), (74, 34), (92, 36), (92, 66), (18, 66))
    whole, parts = (
        stylizer(rocket, styles, abstraction=0.7, mask=masks, style_mask=style_masks)
        for style_masks in (None, [waves, stones])
    )
    shown = [showing(rocket, sky), showing(night, waves), showing(ea.read_image(examples.STYLE), stones)]
    labels = ["sky.png", "waves.png", "stones.png", "without --style-mask", "with it"]
    save([*shown, whole, parts], labels, len(labels), "recipe.jpg")


def protection(stylizer: ea.Stylizer) -> None:
    photo, night = square(examples.CONTENT), stylizer.prepare_style(examples.PAINTINGS / "starry_night.jpg")
    face = brushed((35, 14), (44, 10), (53, 14), (55, 25), (50, 35), (38, 35), (33, 25))
    kept = stylizer.sweep(photo, night, 1e-2, abstraction=1, seed=[0, 1], protect=face)
    labels = ["face.png", "--abstraction 1", "and --protect face.png", "and --seed 1"]
    save([showing(photo, face), stylizer(photo, night, abstraction=1), *kept], labels, len(labels), "protect.jpg")


def knobs(stylizer: ea.Stylizer) -> None:
    """Abstraction downwards and eps across, after the inputs."""
    photo, painting = square(examples.CONTENT), examples.PAINTINGS / "starry_night.jpg"
    detail = stylizer(photo, painting, size=2048).crop((640, 200, 1152, 712))
    firsts = [(photo, "photograph"), (square(painting), "painting"), (detail, "a detail at size 2048")]
    eps_values, cells = (1, 1e-2, 1e-4), []
    for abstraction, (first, label) in zip((0, 0.5, 1), firsts, strict=True):
        row = stylizer.sweep(photo, painting, eps_values, abstraction=abstraction)
        labels = [f"abstraction {abstraction}, eps {eps_label(eps)}" for eps in eps_values]
        cells += zip([first, *row], [label, *labels], strict=True)
    save([picture for picture, _ in cells], [label for _, label in cells], 1 + len(eps_values), "knobs.jpg")


def gallery(stylizer: ea.Stylizer) -> None:
    paintings = {path: stylizer.prepare_style(path) for path in sorted(examples.PAINTINGS.iterdir())}
    photos = [stylizer.prepare_content(square(path)) for path in sorted(examples.PHOTOS.iterdir())]
    names, others = [path.stem.replace("_", " ") for path in paintings], ("multilevel", "fast")
    pictures = [*map(square, paintings), *(stylizer(photo, style) for photo in photos for style in paintings.values())]
    for other in map(ea.Stylizer, others):
        pictures += [other(square(examples.PHOTOS / "coffee.jpg"), path) for path in paintings]
    models = [model for model in ("default",) * len(photos) + others for _ in names]
    save(pictures, names + models, len(names), "gallery.jpg")


def main() -> None:
    steps = {step.__name__: step for step in (knobs, gallery, recipe, protection)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--only", choices=steps, nargs="+", default=list(steps))
    options = parser.parse_args()
    stylizer = ea.Stylizer(options.model)
    for name in options.only:
        steps[name](stylizer)


if __name__ == "__main__":
    main()
