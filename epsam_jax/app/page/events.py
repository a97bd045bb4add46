"""Which control sets off which action."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import gradio as gr

from epsam_jax.app.page import views
from epsam_jax.app.page.actions import EVENT, Actions, Values
from epsam_jax.app.page.knobs import KNOBS
from epsam_jax.app.page.layout import BRUSHES, Layout
from epsam_jax.errors import InputError, failing_alone

Action = Callable[[Values], Iterator[Values]]


def connect(blocks: gr.Blocks, page: Layout, actions: Actions) -> None:
    controls = page.controls
    everything = list(controls.values())

    def on(triggers: Any, action: Action, reads: Iterable[Any], writes: Iterable[Any], **more: Any) -> None:
        """A fault is told on the stage, which is always in view. Gradio's pop-ups would render a name as HTML."""

        def in_words(event: gr.EventData, values: Values) -> Iterator[Values]:
            try:
                with failing_alone("do that"):
                    for step, changes in enumerate(action(values | {EVENT: event._data})):
                        yield changes if step else {page.notice: ""} | changes
            except InputError as error:
                yield {page.notice: views.notice(error)}

        more = {"trigger_mode": "always_last", "show_progress": "hidden", "api_visibility": "private"} | more
        gr.on(triggers, in_words, {*reads, actions.visit}, [*writes, page.notice], **more)

    stage = [page.result, page.status, page.save, page.saving]
    changes = [control.blur if name == "size" else control.change for name, control in controls.items()]
    gr.on([controls["size"].submit, *changes], None, None, page.changed, js="() => `${Math.random()}`")
    on([blocks.load, page.changed.apply], actions.paint, everything, [*stage, page.strip, page.command])
    on(page.save.click, actions.save, everything, [*stage, page.stop], trigger_mode="once")
    on(page.stop.click, actions.stop, [], [])
    on(page.strip.select, actions.pick, [], [controls[name] for name in KNOBS])
    for name in (name for name, knob in KNOBS.items() if knob.compared):
        on(controls[name].expand, partial(actions.compare, name), everything, [page.strip])

    for box, brushes in BRUSHES.items():
        affected = [controls[name] for name in (box, *brushes)]
        on(controls[box].upload, partial(actions.choose_picture, box), [], affected)
        on(controls[box].clear, partial(actions.remove_picture, box), [], affected)
        for brush in brushes:
            on(controls[brush].upload, partial(actions.load_mask, brush), [controls[brush]], [controls[brush]])

    menu = page.model_menu
    on(menu.input, actions.choose_model, [menu, controls["model"]], [*everything, menu])
    on(page.like.upload, actions.take_settings, [], [*everything, menu, page.taken])
