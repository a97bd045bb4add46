"""What the page does when a control is used."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import gradio as gr

from epsam_jax.app.page import views
from epsam_jax.app.page.earlier import settings_like
from epsam_jax.app.page.knobs import compared_values
from epsam_jax.app.page.layout import BRUSHES, Layout, method_menu, own_abstraction, picture_values
from epsam_jax.app.page.masks import as_drawing, masks_of
from epsam_jax.app.page.order import Order
from epsam_jax.app.page.painter import Painter
from epsam_jax.app.page.shelf import Shelf
from epsam_jax.errors import InputError
from epsam_jax.media.video import result_suffix
from epsam_jax.stylizer.masks import read_mask
from epsam_jax.stylizer.sizes import Size, content_size

Values = dict[Any, Any]
"""By component."""
EVENT = "event"
"""The key under which an action finds what the browser sent with its event."""
_BRUSH_NAMES = [name for names in BRUSHES.values() for name in names]


@dataclasses.dataclass
class Visit:
    """What one browser tab is looking at."""

    preview: Order | None = None
    compared_knob: str = ""
    compared: dict[float, Order] = dataclasses.field(default_factory=dict)
    is_saving: bool = False


def _size(text: str | None) -> Size:
    text = (text or "").strip()
    if text not in ("", "full") and not text.isdecimal():
        raise InputError(f"the short side must be a number of pixels, or empty for the full size, got {text}")
    return int(text) if text.isdecimal() else "full"


class Actions:
    """Each action yields new values for some of the page's components."""

    def __init__(self, page: Layout, shelf: Shelf, painter: Painter) -> None:
        self._page, self._shelf, self._painter = page, shelf, painter
        self.visit = gr.State(Visit())

    def _order(self, values: Values, **changes: Any) -> Order:
        """Return the preview's order."""
        given = {name: values[control] for name, control in self._page.controls.items()} | changes
        content, *styles = (self._shelf.source(given[box]["key"]) for box in BRUSHES if given[box])
        masks = masks_of({name: given[name]["mask"] for name in _BRUSH_NAMES}, len(styles))
        files = {name: tuple(x and self._shelf.mask_file(x, name) for x in own) for name, own in masks.items()}
        is_blend = len(styles) > 1 and len(masks["mask"]) < 2 and given["share"] != 0.5
        is_own = given["abstraction"] == own_abstraction(self._painter.architecture(given["model"]))
        order = Order(
            content,
            tuple(styles),
            ".png",
            eps=float(given["eps"]),
            abstraction=None if is_own else float(given["abstraction"]),
            seed=int(given["seed"]),
            strength=float(given["strength"]),
            style_size=int(given["style_size"]),
            preserve_color=given["preserve_color"],
            blend=(round(1 - given["share"], 12), given["share"]) if is_blend else (),
            model=given["model"],
            method=given["method"] or None,
        )
        return order.but(**files).preview

    def _final(self, preview: Order, values: Values) -> Order:
        size, suffix = _size(values[self._page.controls["size"]]), values[self._page.controls["suffix"]]
        content_size(preview.content.size, size)
        return preview.but(size=size, suffix=result_suffix(preview.content.path) if preview.content.is_clip else suffix)

    def _shown(self, order: Order) -> Values:
        path = self._painter.result(order)
        return {self._page.result: views.result(order, path), self._page.status: views.status(order, path)}

    def _strip(self, visit: Visit) -> Values:
        choices = [
            (value, path if (path := self._shelf.result_path(order)).exists() else None, order == visit.preview)
            for value, order in visit.compared.items()
        ]
        return {self._page.strip: views.strip(visit.compared_knob, choices) if choices else ""}

    def _saving(self, markup: str, is_busy: bool = False) -> Values:
        page = self._page
        return {page.saving: markup, page.save: gr.update(visible=not is_busy), page.stop: gr.update(visible=is_busy)}

    def paint(self, values: Values) -> Iterator[Values]:
        page, visit = self._page, values[self.visit]
        try:
            order = self._order(values)
            if order != visit.preview and not visit.is_saving:
                yield {page.saving: ""}  # What was saved is no longer what is shown.
            visit.preview = order
            knob = visit.compared_knob
            if any(order.but(**{knob: getattr(other, knob)}) != other for other in visit.compared.values()):
                visit.compared = {}
            if not self._shelf.result_path(order).exists():
                yield {page.status: views.WORKING} | self._strip(visit)
            shown = self._shown(order) | self._strip(visit)
        except InputError:
            yield {page.result: "", page.status: "", page.command: ""}
            raise
        try:
            final = self._final(order, values)
        except InputError:
            yield shown | {page.command: "", page.save: "Save"}
            raise
        yield shown | {page.command: views.command(final), page.save: views.save_label(final)}

    def compare(self, knob: str, values: Values) -> Iterator[Values]:
        visit, current = values[self.visit], values[self._page.controls[knob]]
        orders = {value: self._order(values, **{knob: value}) for value in compared_values(knob, current)}
        visit.compared_knob, visit.compared = knob, orders
        yield self._strip(visit)
        for order in orders.values():
            if visit.compared is orders:
                self._painter.result(order)
                yield self._strip(visit)

    def pick(self, values: Values) -> Iterator[Values]:
        yield {self._page.controls[values[EVENT]["knob"]]: values[EVENT]["value"]}

    def save(self, values: Values) -> Iterator[Values]:
        visit = values[self.visit]
        order, visit.is_saving = self._final(self._order(values), values), True
        yield self._saving(views.progress(order, 0), is_busy=True)
        try:
            with contextlib.closing(self._painter.working(order)) as work:
                for done in work:
                    if not visit.is_saving:
                        yield self._saving("")
                        return
                    yield {self._page.saving: views.progress(order, done)}
        except InputError:
            yield self._saving("")
            raise
        finally:
            visit.is_saving = False
        can_show = order.preview == visit.preview and order.suffix != ".tif"  # Few browsers show TIFF.
        yield self._saving(views.saved(self._shelf.result_path(order))) | (self._shown(order) if can_show else {})

    def stop(self, values: Values) -> Iterator[Values]:
        values[self.visit].is_saving = False
        yield {}

    def _set(self, **named: Any) -> Values:
        return {self._page.controls[name]: value for name, value in named.items()}

    def choose_picture(self, box: str, values: Values) -> Iterator[Values]:
        if not (key := values[EVENT].get("key")):  # An example has one already.
            with self._shelf.opened(values[EVENT]) as path:
                key = self._shelf.add(path, values[EVENT]["name"], may_be_clip=box == "content")
        yield self._set(**picture_values(self._shelf, box, key))

    def remove_picture(self, box: str, values: Values) -> Iterator[Values]:
        yield self._set(**picture_values(self._shelf, box, None))

    def load_mask(self, name: str, values: Values) -> Iterator[Values]:
        with self._shelf.opened(values[EVENT]) as path:
            drawing, brush = as_drawing(read_mask(path).image), self._page.controls[name]
        yield {brush: values[brush] | {"mask": drawing}}

    def _with_model(self, model: str, method: str | None = None, abstraction: float | None = None) -> Values:
        architecture = self._painter.architecture(model)
        return {self._page.model_menu: model} | self._set(
            model=model,
            method=gr.update(**method_menu(architecture, method)),
            abstraction=own_abstraction(architecture) if abstraction is None else abstraction,
        )

    def choose_model(self, values: Values) -> Iterator[Values]:
        is_new = (model := values[self._page.model_menu]) != values[self._page.controls["model"]]
        yield self._with_model(model) if is_new else {}

    def take_settings(self, values: Values) -> Iterator[Values]:
        served = self._page.served
        with self._shelf.opened(values[EVENT]) as path:
            taken, words = settings_like(path, served, self._painter.stylizer(served).maker["weights"])
        model = self._with_model(taken["model"], taken["method"], taken["abstraction"])
        yield self._set(**taken) | model | {self._page.taken: views.hint(words)}
