import os
import re
import shutil
import socket

import pytest
from PIL import Image

from epsam_jax import examples
from epsam_jax.stylizer import engine
from tests.support import crop, difference

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
pytest.importorskip("gradio")
playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def address(stylizer, monkeypatch):
    from epsam_jax.app import page

    monkeypatch.setattr(page, "PREVIEW_SIZE", 128)
    monkeypatch.setattr(page, "DEFAULT_STYLE_SIZE", 128)
    monkeypatch.setattr(page, "MAX_UPLOAD_MB", 1)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    running = page.launch(stylizer, port)
    assert running.server.config.host == "127.0.0.1"
    yield running.local_url
    running.close()


@pytest.fixture
def tab(address):
    outside = []

    def only_ours(route):
        if route.request.url.startswith(address):
            route.continue_()
        else:
            outside.append(route.request.url)
            route.abort()

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        tab = browser.new_page(viewport={"width": 1300, "height": 1000})
        tab.route("**/*", only_ours)
        playwright.expect.set_options(timeout=120_000)
        tab.goto(address)
        yield tab
        browser.close()
    assert not outside


def upload(tab, name, path):
    tab.locator(f"#{name}").get_by_label("Remove Image").click()
    tab.locator(f"#{name} input[type=file]").set_input_files(path)


def test_a_visit(tab, stylizer, monkeypatch, tmp_path):
    status = playwright.expect(tab.locator("#status input, #status textarea"))
    status.to_have_value("eps 0.01, 128 x 128 pixels")

    calls = []
    for name in ("_encode", "_solve"):
        function = getattr(engine, name)
        monkeypatch.setattr(engine, name, lambda *a, f=function, n=name, **k: calls.append(n) or f(*a, **k))
    slider = tab.locator("#eps input[type=range]")
    for _ in range(20):
        slider.press("ArrowRight")
    status.to_have_value("eps 1, 128 x 128 pixels")
    assert "_encode" not in calls and 0 < len(calls) < 20

    with tab.expect_download() as download:
        tab.locator("#result").get_by_label("Download").first.click()
    expected = stylizer(examples.CONTENT, examples.STYLE, 1, size=128, style_size=128)
    assert not difference(Image.open(download.value.path()), expected).any()

    tab.get_by_role("button", name="Show the five-eps sweep").click()
    playwright.expect(tab.locator("#sweep img")).to_have_count(5)

    (tmp_path / "page.jpg").write_text("<b>not a picture</b>")
    upload(tab, "content", tmp_path / "page.jpg")
    status.to_have_value("Cannot read page.jpg: it is not an image in a supported format, or its header is damaged")

    crop(examples.PHOTOS / "coffee.jpg", 100, 100).save(tmp_path / "mine.png")
    upload(tab, "content", tmp_path / "mine.png")
    status.to_have_value(re.compile("128 x 128"))

    (tmp_path / "large.png").write_bytes(bytes(2**21))
    upload(tab, "style", tmp_path / "large.png")
    playwright.expect(tab.get_by_text(re.compile("exceeds|too large|max", re.I)).first).to_be_visible()
