"""Where everything stands: a stage that stays in view, and a panel of controls."""

import functools
from pathlib import Path
from typing import Any

import gradio as gr

from epsam_jax import examples
from epsam_jax.app.page import views, widgets
from epsam_jax.app.page.knobs import KNOBS
from epsam_jax.app.page.order import Order
from epsam_jax.app.page.shelf import Shelf, url
from epsam_jax.model.model import Architecture
from epsam_jax.weights.loading import SHIPPED

BRUSHES = {
    "content": ("protect", "mask", "second_mask"),
    "style": ("style_mask",),
    "second_style": ("second_style_mask",),
}
"""The brushes that draw on each picture."""
_FORMATS = [("PNG", ".png"), ("JPEG", ".jpg"), ("TIFF", ".tif"), ("WebP", ".webp")]
_HEADING = '<h1>epsam</h1><span class="hint">Your photograph, in a painting\'s manner</span>'


def picture_values(shelf: Shelf, box: str, key: str | None) -> dict[str, Any]:
    """Return the values of a box that has a new picture, and of its brushes, which start afresh."""
    source = shelf.source(key) if key else None
    address = source and url(source.thumbnail)
    shown = source and {"key": key, "name": Path(source.name).name, "url": address}
    return {box: shown} | {brush: {"picture": address, "mask": None} for brush in BRUSHES[box]}


def own_abstraction(architecture: Architecture) -> float:
    return architecture.passes.abstraction if architecture.decoder == "pyramid" else 0


def method_menu(architecture: Architecture, method: str | None = None) -> dict[str, Any]:
    others = architecture.other_methods
    choices = [("The model's own", ""), *((name, name) for name in others)]
    return {"choices": choices, "value": method if method in others else "", "interactive": bool(others)}


class Layout:
    def __init__(self, shelf: Shelf, model: str, architecture: Architecture) -> None:
        self._shelf, self.served = shelf, model
        self._first = {"abstraction": own_abstraction(architecture), "share": 0.5}
        for box, path in (("content", examples.CONTENT), ("style", examples.STYLE), ("second_style", None)):
            self._first |= picture_values(shelf, box, shelf.add(path, str(path)) if path else None)
        self.controls: dict[str, Any] = {}
        """Whatever decides the result, by name."""
        with gr.Row(elem_id="studio"):
            with gr.Column(elem_id="stage", min_width=0):
                self._stage()
            with gr.Column(elem_id="panel", min_width=0):
                widgets.display("heading", _HEADING + widgets.TINT)
                with gr.Row(elem_id="pictures"):
                    self._picture("content", "Photograph", examples.PHOTOS)
                    self._picture("style", "Painting", examples.PAINTINGS)
                with gr.Tabs():
                    self._look_tab()
                    self._brush_tab()
                    self._blend_tab()
                    self._output_tab(architecture)

    def _picture(self, name: str, label: str, folder: Path, removable: bool = False) -> None:
        keys = [self._shelf.add(path, str(path)) for path in sorted(folder.iterdir())]
        choices = {key: self._shelf.source(key) for key in keys}
        self.controls[name] = widgets.picture_box(name, label, self._first[name], choices, removable)

    def _knob(self, name: str) -> None:
        value = self._first[name] if name in self._first else getattr(Order, name)
        self.controls[name] = widgets.knob(name, KNOBS[name], value)

    def _brush(self, name: str, title: str, hint: str) -> None:
        with gr.Tab(title):
            self.controls[name] = widgets.brush(name, hint, self._first[name])

    def _stage(self) -> None:
        self.changed = widgets.settler("changed")
        # The model follows its menu together with its own settings, or it would first paint with the last one's.
        self.controls["model"] = widgets.settler("model", self.served)
        self.result = widgets.display("result")
        self.strip = widgets.display("strip", script=views.PICK)
        self.notice = widgets.display("notice", live="assertive")
        self.saving = widgets.display("saving", script=views.DOWNLOAD)
        with gr.Row(elem_id="bar"):
            self.status = widgets.display("status", views.WORKING, live="polite")
            self.save = gr.Button("Save", variant="primary", size="md", elem_id="save")
            self.stop = gr.Button("Stop", size="md", visible=False, elem_id="stop")

    def _look_tab(self) -> None:
        with gr.Tab("Look"):
            for name in ("eps", "abstraction", "style_size", "seed", "strength"):
                self._knob(name)
            self.controls["preserve_color"] = gr.Checkbox(label="Keep the photograph's colours")

    def _brush_tab(self) -> None:
        with gr.Tab("Brush"), gr.Tabs(elem_classes="inner"):
            self._brush("protect", "Keep likeness", "Brush over a face: it is painted, but stays recognizable.")
            self._brush("mask", "Paint here", "Brush where paint should go. The rest stays a photograph.")
            self._brush("style_mask", "Part of the painting", "Brush the part to take colours and strokes from.")

    def _blend_tab(self) -> None:
        with gr.Tab("Blend"):
            self._picture("second_style", "Second painting", examples.PAINTINGS, removable=True)
            with gr.Tabs(elem_id="blending", elem_classes="inner"):
                with gr.Tab("Share"):
                    self._knob("share")
                self._brush("second_mask", "Where it goes", "Brush a region for it alone, in place of a share.")
                self._brush("second_style_mask", "Part of it", "Brush the part of the second painting to take from.")

    def _output_tab(self, architecture: Architecture) -> None:
        menu = functools.partial(gr.Dropdown, filterable=False, min_width=120)
        with gr.Tab("Output"):
            with gr.Row():
                size = gr.Textbox(label="Short side, in pixels", placeholder="full size", max_lines=1, min_width=120)
                suffix = menu(_FORMATS, label="Picture format")
            with gr.Row():
                self.model_menu = menu(list(dict.fromkeys([self.served, *SHIPPED])), label="Model", interactive=True)
                method = menu(**method_menu(architecture), label="Method")
            self.controls |= {"size": size, "suffix": suffix, "method": method}
            self.command = widgets.display("command", script=views.COPY)
            self.like = widgets.file_button("like", "Take the settings of an earlier result")
            self.taken = widgets.display("taken", views.hint("Every saved picture remembers them."), live="polite")
