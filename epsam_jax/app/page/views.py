"""The markup of what the page reports. Whatever comes from the user is escaped here."""

import re
from collections.abc import Sequence
from html import escape
from pathlib import Path

from epsam_jax.app.names import value_label
from epsam_jax.app.page.order import Order
from epsam_jax.app.page.shelf import url

PICK = """element.addEventListener("click", ({ target }) => {
  const choice = target.closest("button");
  if (choice) trigger("select", { knob: choice.name, value: Number(choice.value) });
});"""
DOWNLOAD = 'watch("value", () => setTimeout(() => element.querySelector("a[download]")?.click()));'
COPY = """element.addEventListener("click", async ({ target }) => {
  if (!target.matches("button")) return;
  await navigator.clipboard.writeText(element.querySelector("pre").textContent);
  target.textContent = "Copied";
});"""
WORKING = '<p class="working">Painting</p>'
_CAPTIONS = {"eps": "eps {}", "seed": "draw {}"}
_PLAYED = (".mp4", ".mov", ".webm")


def _dimensions(size: tuple[int, int]) -> str:
    return "{}\xa0\N{MULTIPLICATION SIGN}\xa0{}".format(*size)


def _download(path: Path, text: str = "") -> str:
    return f'<a href="{url(path)}" download="{escape(path.name)}">{escape(text or path.name)}</a>'


def result(order: Order, path: Path) -> str:
    if path.suffix in _PLAYED:
        painted = f'<video class="painted" src="{url(path)}" controls autoplay muted loop playsinline></video>'
    else:
        painted = f'<a href="{url(path)}" target="_blank"><img class="painted" src="{url(path)}" alt="The result"></a>'
    return f"""<div class="easel">{painted}<img class="original" src="{url(order.content.thumbnail)}" alt="">
    <button class="chip hold">Hold for the photo</button></div>"""


def status(order: Order, path: Path) -> str:
    size, is_preview = order.dimensions, order == order.preview
    kind = "Result" if not is_preview else "First frame" if order.content.is_clip else "Preview"
    reduced = f", reduced from {_dimensions(order.content.size)}" if min(size) < min(order.content.size) else ""
    return f"<p>{kind}, {_dimensions(size)}{reduced}. {_download(path, 'Download')}</p>"


def save_label(order: Order) -> str:
    if order.content.is_clip:
        return "Save the clip"
    return "Save full size" if order.size == "full" else f"Save at {_dimensions(order.dimensions)}"


def notice(error: Exception) -> str:
    message = re.sub(r"^(cannot|the|size) ", lambda word: word[0].title(), str(error))  # A file's name keeps its case.
    return f'<p class="shown">{escape(message)}</p>'


def hint(text: str) -> str:
    return f'<p class="hint">{escape(text)}</p>'


def strip(knob: str, choices: Sequence[tuple[float, Path | None, bool]]) -> str:
    """Each choice is a value, its picture if it is painted, and whether it is the chosen one."""
    buttons = [
        f'<button name="{knob}" value="{value}" aria-pressed="{str(is_chosen).lower()}">'
        + (f'<img src="{url(path)}" alt="">' if path else '<span class="pending"></span>')
        + f"{_CAPTIONS.get(knob, '{}').format(value_label(knob, value))}</button>"
        for value, path, is_chosen in choices
    ]
    return f'<div class="choices shown">{"".join(buttons)}</div>'


def progress(order: Order, done: float) -> str:
    bar = f'<progress value="{done:.2f}" aria-label="Painted so far"></progress>'
    return f'<div class="line shown">Painting {_dimensions(order.dimensions)}{bar}{done:.0%}</div>'


def saved(path: Path) -> str:
    return f'<div class="line shown"><span>Saved {_download(path)}</span></div>'


def command(order: Order) -> str:
    masks = f" It needs these masks there too: {', '.join(map(_download, order.masks))}" if order.masks else ""
    words = re.sub(r"--[a-z-]+", r"<span>\g<0></span>", escape(order.command))
    return f"""<div class="head"><b>The same as a command</b><button class="chip">Copy</button></div>
    <pre>{words}</pre><p class="hint">Run it in the folder that holds your pictures.{masks}</p>"""
