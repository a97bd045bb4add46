"""Redraw the screenshot of the page, on a laptop and on a narrow screen: python docs/make_screenshot.py [MODEL]"""

import io
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

HEIGHT, LAPTOP, PHONE, GAP = 780, 1280, 390, 24
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
FACE = [(0.39, 0.19), (0.48, 0.19), (0.47, 0.29), (0.41, 0.29)]


def screenshot(tab: Page) -> Image.Image:
    tab.mouse.move(0, 0)
    tab.wait_for_function("[...document.querySelectorAll('#stage img')].every(image => image.complete)")
    return Image.open(io.BytesIO(tab.screenshot(animations="disabled")))


def comparing(tab: Page) -> Image.Image:
    tab.get_by_role("button", name="Photograph: coffee").click()
    tab.locator("#style").get_by_role("button", name="starry night").click()
    expect(tab.locator("#status a")).to_have_attribute("download", "coffee_starry_night.png")
    tab.get_by_label("Compare five: Brushwork").click()
    expect(tab.locator("#strip img")).to_have_count(5)
    return screenshot(tab)


def brushing(tab: Page) -> Image.Image:
    before = tab.locator("#result .painted").get_attribute("src") or ""
    tab.get_by_role("tab", name="Brush").click()
    expect(tab.locator("#protect canvas")).to_have_attribute("width", "512")
    tab.evaluate("scrollTo(0, document.body.scrollHeight)")
    box = tab.locator("#protect canvas").bounding_box()
    assert box
    for index, (x, y) in enumerate(FACE):
        tab.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if index == 0:
            tab.mouse.down()
    tab.mouse.up()
    expect(tab.locator("#result .painted")).not_to_have_attribute("src", before)
    return screenshot(tab)


def main(model: str = "default") -> None:
    script = "import sys; from epsam_jax.app.main import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "serve", "--no-browser", "--model", model]
    sheet = Image.new("RGB", (2 * (LAPTOP + GAP + PHONE), 2 * HEIGHT), "white")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as driver:
        try:
            assert server.stdout
            address = next(word for word in server.stdout.readline().split() if word.startswith("http"))
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
            expect.set_options(timeout=600_000)
            for left, width, scene in ((0, LAPTOP, comparing), (LAPTOP + GAP, PHONE, brushing)):
                tab = browser.new_page(viewport={"width": width, "height": HEIGHT}, device_scale_factor=2)
                tab.goto(address)
                expect(tab.locator("#status a")).to_be_visible()
                sheet.paste(scene(tab), (2 * left, 0))
        finally:
            server.terminate()
    sheet.thumbnail((2400, 2400), Image.Resampling.LANCZOS)
    sheet.save(Path(__file__).with_name("images") / "page.jpg", quality=82)


if __name__ == "__main__":
    main(*sys.argv[1:])
