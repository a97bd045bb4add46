"""The controls that Gradio lacks. Each is fixed markup, and a script from `browser/` that fills it in."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr

from epsam_jax.app.page import shelf
from epsam_jax.app.page.order import Source

BROWSER = Path(__file__).with_name("browser")
TINT = """<svg width="0" height="0" style="position:absolute"><filter id="tint" color-interpolation-filters="sRGB">
<feColorMatrix values="0 0 0 0 1  0 0 0 0 0.2  0 0 0 0 0.55  0.55 0 0 0 0"/></filter></svg>"""
"""Shows a brush's white as a pink glaze, and its black not at all."""


class Knob(NamedTuple):
    label: str
    limits: tuple[float, float]
    stops: Sequence[float]
    """Of the slider. With none there is a button for the next number."""
    phrases: Sequence[tuple[float, str]]
    """The nearest one says what a value does."""
    compared: Sequence[float] = ()
    step: str = "any"
    scientific: bool = False


def _widget(name: str, markup: str, scripts: Sequence[str], value: Any = None, **constants: Any) -> gr.HTML:
    """The last script names the widget's class. Constants go into the script, as Gradio loses a hidden tab's props."""
    script = f"const constants = {json.dumps({'max_bytes': shelf.MAX_UPLOAD_BYTES} | constants)};\n"
    script += "\n".join((BROWSER / f"{script}.js").read_text("utf-8") for script in scripts)
    markup = f'<div class="{scripts[-1]}">{markup}</div>'
    return gr.HTML(value, html_template=markup, js_on_load=script, elem_id=name, apply_default_css=False)


def display(name: str, value: str = "", script: str = "", live: str = "off") -> gr.HTML:
    """Shows markup from `views.py`."""
    markup = f'<div aria-live="{live}">${{value}}</div>'
    return gr.HTML(value, html_template=markup, js_on_load=script, elem_id=name, apply_default_css=False)


def settler(name: str, value: str = "") -> gr.HTML:
    """Holds a value unseen. Its event `apply` comes once that has stopped changing."""
    return _widget(name, "", ["settle"], value)


def _chooser(label: str) -> str:
    return f'<input type="file" class="unseen" aria-label="{label}">'


def knob(name: str, about: Knob, value: float) -> gr.HTML:
    label, (least, most) = about.label, about.limits
    compare = f'<button class="chip compare" aria-label="Compare five: {label}">Compare</button>'
    slider = f'<input type="range" max="{len(about.stops) - 1}" aria-label="{label}">'
    markup = f"""<div class="head">
      <label for="{name}-box">{label}</label>
      {"" if about.stops else '<button class="chip next">Another draw</button>'}
      {compare if about.compared else ""}
      <input id="{name}-box" type="number" required min="{least}" max="{most}" step="{about.step}">
    </div>{slider if about.stops else ""}<p class="words" aria-live="polite"></p>"""
    return _widget(name, markup, ["knob"], value, **about._asdict())


def picture_box(name: str, label: str, value: Any, examples: Mapping[str, Source], removable: bool = False) -> gr.HTML:
    """`examples` are by their keys. The events are `upload`, of a file or a key, and `clear`."""
    buttons = "".join(
        f'<button data-key="{key}">'
        f'<img src="{shelf.url(example.thumbnail)}" alt="{label}: {example.path.stem.replace("_", " ")}"></button>'
        for key, example in examples.items()
    )
    markup = f"""<div class="title"><b>{label}</b><span class="name hint"></span>
      {'<button class="chip remove">Remove</button>' if removable else ""}</div>
    <label class="frame">{_chooser(f"Choose a {label.lower()}")}<img alt="">
      <span class="invitation hint">Drop a file, or click</span><span class="chip change">Change</span></label>
    <div class="examples">{buttons}</div>"""
    return _widget(name, markup, ["upload", "picture"], value)


def brush(name: str, hint: str, value: Any) -> gr.HTML:
    markup = f"""<p class="hint">{hint}</p><div class="tools">
      <input type="range" min="1" max="30" value="10" aria-label="Brush width" title="Brush width">
      <button class="chip erase" aria-pressed="false">Erase</button><button class="chip undo">Undo</button>
      <button class="chip invert">Invert</button><button class="chip wipe">Clear</button>
      <label class="chip">{_chooser("Load a mask from a file")}File</label></div>
    <div class="paper"><img alt=""><canvas role="img" aria-label="{hint}"></canvas><span class="tip"></span></div>"""
    return _widget(name, markup, ["upload", "brush"], value)


def file_button(name: str, label: str) -> gr.HTML:
    return _widget(name, f'<label class="chip">{_chooser(label)}{label}</label>', ["upload"])
