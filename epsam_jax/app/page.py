"""The local page: a thin Gradio layer over `Stylizer`."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from epsam_jax import examples
from epsam_jax.errors import InputError, failing_alone
from epsam_jax.stylizer import Stylizer
from epsam_jax.stylizer.sizes import DEFAULT_MAX_SIDE, DEFAULT_STYLE_SIZE, STYLE_SIZES
from epsam_jax.transport import DEFAULT_EPS, SWEEP_EPS

MAX_UPLOAD_MB = 50
PREVIEW_SIZE = 512

Upload = dict[str, Any] | None


class Painter:
    """The page's actions. It remembers the last encodings, so that a slider only solves and decodes."""

    def __init__(self, stylizer: Stylizer) -> None:
        self._stylizer = stylizer
        # Gradio names an upload's folder by a hash of its bytes, so a path stands for one picture.
        self._content = functools.lru_cache(2)(stylizer.prepare_content)
        self._style = functools.lru_cache(4)(stylizer.prepare_style)

    def _pictures(
        self,
        eps_values: list[float],
        content: Upload,
        style: Upload,
        second_style: Upload,
        mask: Upload,
        second_share: float,
        strength: float,
        preserve_color: bool,
        style_size: int,
        size: int,
    ) -> list[Image.Image]:
        if not content or not style:
            raise InputError("choose a photograph and a painting")
        return self._stylizer.sweep(
            self._content(content["path"], int(size)),
            [self._style(upload["path"], int(style_size)) for upload in (style, second_style) if upload],
            eps_values,
            strength=strength,
            blend=[1 - second_share, second_share] if second_style else None,
            mask=mask["path"] if mask else None,
            preserve_color=preserve_color,
        )

    def paint(self, log_eps: float, *settings: Any) -> tuple[Any, str]:
        def picture() -> tuple[Any, str]:
            (result,) = self._pictures([10**log_eps], *settings)
            return result, f"eps {10**log_eps:.2g}, {result.width} x {result.height} pixels"

        return _in_words(picture, settings)

    def sweep(self, *settings: Any) -> tuple[Any, str]:
        def gallery() -> tuple[Any, str]:
            labels = [f"eps {eps:g}" for eps in SWEEP_EPS]
            return list(zip(self._pictures(list(SWEEP_EPS), *settings), labels, strict=True)), "The sweep is below."

        return _in_words(gallery, settings)


def _in_words(action: Callable[[], tuple[Any, str]], settings: tuple[Any, ...]) -> tuple[Any, str]:
    try:
        with failing_alone("paint"):
            return action()
    except InputError as error:
        message = str(error)
        for upload in settings:
            if isinstance(upload, dict):
                message = message.replace(upload["path"], Path(upload["path"]).name)
        return None, message[0].upper() + message[1:]


def _picture_input(label: str, name: str, value: Path | None = None, choices: Path | None = None) -> gr.Image:
    image = gr.Image(
        str(value) if value else None,
        label=label,
        elem_id=name,
        sources=["upload"],
        type="filepath",
        height=220,
        buttons=[],
    )
    if choices:
        gr.Examples([[str(path)] for path in sorted(choices.iterdir())], image, elem_id=f"{name}-examples")
    return image


def build_page(stylizer: Stylizer) -> gr.Blocks:
    painter = Painter(stylizer)
    with gr.Blocks(title="epsam", analytics_enabled=False, delete_cache=(3600, 86400)) as page:
        gr.Markdown("# epsam\nDrop a photograph and a painting, then drag the slider.")
        with gr.Row():
            with gr.Column():
                with gr.Row():
                    with gr.Column(min_width=200):
                        content = _picture_input("Photograph", "content", examples.CONTENT, examples.PHOTOS)
                    with gr.Column(min_width=200):
                        style = _picture_input("Painting", "style", examples.STYLE, examples.PAINTINGS)
                log_eps = gr.Slider(
                    math.log10(min(SWEEP_EPS)),
                    math.log10(max(SWEEP_EPS)),
                    math.log10(DEFAULT_EPS),
                    step=0.1,
                    label="eps, as a power of ten",
                    info="Left: the painting's own strokes, one to one. Right: only its statistics.",
                    elem_id="eps",
                )
                strength = gr.Slider(0, 1, 1, step=0.05, label="Strength", elem_id="strength")
                preserve_color = gr.Checkbox(label="Keep the photograph's colours")
                with gr.Accordion("More controls", open=False):
                    size = gr.Slider(128, DEFAULT_MAX_SIDE, PREVIEW_SIZE, step=64, label="Short side of the result")
                    style_size = gr.Slider(128, STYLE_SIZES[-1], DEFAULT_STYLE_SIZE, step=64, label="Stroke scale")
                    with gr.Row():
                        second_style = _picture_input("Second painting", "second-style")
                        mask = _picture_input("Mask: white is painted", "mask")
                    second_share = gr.Slider(0, 1, 0.5, step=0.05, label="Share of the second painting")
            with gr.Column():
                result = gr.Image(
                    label="Result",
                    elem_id="result",
                    format="png",
                    interactive=False,
                    buttons=["download", "fullscreen"],
                    height=520,
                )
                # A text box, because Gradio's pop-ups would render a file's name as HTML.
                status = gr.Textbox(show_label=False, interactive=False, container=False, elem_id="status")
                sweep_button = gr.Button("Show the five-eps sweep")
        gallery = gr.Gallery(
            label="Sweep", elem_id="sweep", columns=len(SWEEP_EPS), format="png", height=280, buttons=["download"]
        )

        settings: list[Any] = [
            content,
            style,
            second_style,
            mask,
            second_share,
            strength,
            preserve_color,
            style_size,
            size,
        ]
        # Without preprocessing, uploads reach `read_image` as they were saved.
        shared: dict[str, Any] = {"preprocess": False, "concurrency_id": "painter", "trigger_mode": "always_last"}
        triggers = [page.load, log_eps.change, *(setting.change for setting in settings)]
        gr.on(triggers, painter.paint, [log_eps, *settings], [result, status], show_progress="minimal", **shared)
        gr.on([setting.change for setting in settings], lambda: None, None, gallery, show_progress="hidden")
        sweep_button.click(painter.sweep, settings, [gallery, status], **shared)
    return page


def launch(stylizer: Stylizer, port: int | None) -> gr.Blocks:
    page = build_page(stylizer)
    try:
        page.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            # Or any site could reach the page, by pointing a name of its own at 127.0.0.1.
            app_kwargs={"middleware": [Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])]},
            max_file_size=f"{MAX_UPLOAD_MB}mb",
            theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # No web fonts.
            footer_links=[],
            ssr_mode=False,
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: it is in use") from error
    return page
