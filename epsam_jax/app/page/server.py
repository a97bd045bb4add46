"""Building the page, and serving it to this machine alone."""

from pathlib import Path

import gradio as gr
from gradio.utils import get_upload_folder
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from epsam_jax.app.page import shelf
from epsam_jax.app.page.actions import Actions
from epsam_jax.app.page.events import connect
from epsam_jax.app.page.layout import Layout
from epsam_jax.app.page.painter import Painter
from epsam_jax.app.page.widgets import BROWSER
from epsam_jax.errors import InputError


def _theme() -> gr.themes.Base:
    """The font comes with Gradio, so nothing is fetched."""
    fonts: list[gr.themes.Font | str] = [gr.themes.LocalFont("IBM Plex Sans", [400, 700]), "sans-serif"]
    theme = gr.themes.Base(
        primary_hue="orange", neutral_hue="stone", text_size="lg", font=fonts, font_mono=["monospace"]
    )
    return theme.set(
        body_background_fill="#faf8f4",
        body_text_size="15px",
        body_text_color_subdued="*neutral_600",
        body_text_color_subdued_dark="*neutral_300",
        input_background_fill="#efebe4",
        block_title_text_color="*neutral_700",
        input_placeholder_color="*neutral_600",
        input_placeholder_color_dark="*neutral_300",
        color_accent="*primary_700",
        checkbox_background_color_selected="*primary_700",
        checkbox_border_color="*neutral_500",
        checkbox_border_color_dark="*neutral_400",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_dark="*primary_700",
        button_primary_background_fill_hover="*primary_800",
    )


def _build(model: str) -> gr.Blocks:
    files = shelf.Shelf(Path(get_upload_folder()))
    painter = Painter(files)
    with gr.Blocks(title="epsam", analytics_enabled=False, fill_width=True) as blocks:
        layout = Layout(files, model, painter.architecture(model))
        connect(blocks, layout, Actions(layout, files, painter))
    return blocks


def launch(model: str, port: int | None) -> gr.Blocks:
    page = _build(model)
    try:
        page.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            # Or any site could reach the page, by pointing a name of its own at 127.0.0.1.
            app_kwargs={"middleware": [Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])]},
            max_file_size=shelf.MAX_UPLOAD_BYTES,
            theme=_theme(),
            css_paths=BROWSER / "page.css",
            footer_links=[],
            ssr_mode=False,
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: it is in use") from error
    return page
