"""The page in Chromium. One server and one tab serve all tests."""

import contextlib
import hashlib
import os
import re
import shlex
import shutil
import socket
import threading
import time

import numpy as np
import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.stylizer import stylizer as stylizer_module
from epsam_jax.stylizer.record import read_record
from tests.support import crop, difference

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
pytest.importorskip("gradio")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LAPTOP, PHONE = {"width": 1280, "height": 660}, {"width": 390, "height": 720}
TIMES = "\N{MULTIPLICATION SIGN}"


class FakeRender:
    """A flat picture whose colour depends on all that the real one would. It stays half done while `held`."""

    def __init__(self):
        self.held, self.abandoned, self.prepared = False, threading.Event(), []

    def __call__(self, content, regions, settings, finish, progress=None):
        try:
            while self.held:
                progress(0.5)
                time.sleep(0.02)
        except BaseException:
            self.abandoned.set()
            raise
        self.prepared.append((content, regions[0].blend))
        parts = [content.original.reduce(8).tobytes(), finish]
        for region in regions:
            styles, shares = region.blend.parts
            masks = [region.mask, region.protect, *(style.mask for style in styles)]
            parts += [shares, region.share, *(mask and mask.image.tobytes() for mask in masks)]
        digests = (hashlib.sha256(repr([knobs, parts]).encode()).digest() for knobs in settings)
        return [Image.new("RGB", content.size, tuple(digest[:3])) for digest in digests]


@pytest.fixture(scope="module")
def render():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stylizer_module, "render", fake := FakeRender())
        yield fake


@pytest.fixture(scope="module")
def address(render, tmp_path_factory):
    from epsam_jax.app.page import server, shelf

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(tmp_path_factory.mktemp("page")))
        patch.setattr(shelf, "MAX_UPLOAD_BYTES", 10**6)
        running = server.launch("fast", port)
        assert running.server.config.host == "127.0.0.1"
        yield running.local_url
        running.close()


@pytest.fixture(scope="module")
def open_tab(address):
    faults = []

    def only_ours(route):
        faults.append(route.request.url)
        route.abort()

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        tab = browser.new_page(viewport=LAPTOP, reduced_motion="reduce")
        tab.route(re.compile(f"^(?!{re.escape(address)})"), only_ours)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        expect.set_options(timeout=60_000)
        yield tab, faults
        browser.close()


@pytest.fixture
def tab(open_tab, address, render):
    tab, faults = open_tab
    tab.set_viewport_size(LAPTOP)
    tab.goto("about:blank")
    faults.clear()  # Leaving the page cuts its connection.
    tab.goto(address)
    expect(tab.locator("#status")).to_contain_text(f"Preview, 512 {TIMES} 512")
    yield tab
    render.held = False
    assert not faults


def go(tab, *titles):
    for title in titles:
        tab.get_by_role("tab", name=title, exact=True).click()


def upload(tab, name, path):
    tab.locator(f"#{name} input[type=file]").set_input_files(path)


@contextlib.contextmanager
def repainting(tab):
    before = tab.locator("#result .painted").get_attribute("src")
    yield
    expect(tab.locator("#result .painted")).not_to_have_attribute("src", before)


def choose_photo(tab, path, size):
    crop(examples.PHOTOS / "coffee.jpg", *size).save(path)
    with repainting(tab):
        upload(tab, "content", path)
    return path


def type_in(tab, name, text):
    tab.locator(f"#{name}-box").fill(text)
    tab.locator(f"#{name}-box").press("Enter")


def download(tab, control, folder):
    with tab.expect_download() as started:
        control.click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def preview(tab, folder):
    return download(tab, tab.locator("#status a"), folder)


def draw(tab, name, height):
    """A level stroke over the left half."""
    canvas = tab.locator(f"#{name} canvas")
    canvas.evaluate("canvas => canvas.scrollIntoView({block: 'end'})")
    box = canvas.bounding_box()
    with repainting(tab):
        tab.mouse.move(box["x"] + 2, box["y"] + height * box["height"])
        tab.mouse.down()
        tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + height * box["height"])
        tab.mouse.up()


def is_uncovered(part):
    return part.evaluate("""part => {
        const {left, right, top, bottom} = part.getBoundingClientRect();
        const [x, y] = [(left + right) / 2, (top + bottom) / 2];
        const edges = [[left + 2, y], [right - 2, y], [x, top + 2], [x, bottom - 2]];
        return edges.every(point => part.contains(document.elementFromPoint(...point)));
    }""")


def test_a_large_photograph_is_saved_at_full_size_with_progress_and_can_be_stopped(tab, render, tmp_path):
    choose_photo(tab, tmp_path / "harbour.jpg", (1200, 1600))
    expect(tab.locator("#status")).to_contain_text(f"Preview, 512 {TIMES} 683, reduced from 1200 {TIMES} 1600")
    save = tab.get_by_role("button", name="Save full size")
    render.held = True
    save.click()
    expect(tab.locator("#saving")).to_contain_text("50%")
    tab.get_by_role("button", name="Stop").click()
    assert render.abandoned.wait(60)
    render.held = False
    path = download(tab, save, tmp_path)
    assert path.name == "harbour_church_at_auvers.png" and ea.read_image(path).size == (1200, 1600)
    expect(tab.locator("#status")).to_contain_text(f"Result, 1200 {TIMES} 1600")
    expect(tab.locator("#saving")).to_contain_text(path.name)
    type_in(tab, "seed", "1")
    expect(tab.locator("#saving")).to_be_empty()


def test_a_comparison_shows_five_whole_pictures_and_picking_selects(tab, tmp_path):
    choose_photo(tab, tmp_path / "wide.png", (150, 50))
    tab.get_by_label("Compare five: Brushwork").click()
    choices, pictures = tab.locator("#strip button"), tab.locator("#strip img")
    expect(pictures).to_have_count(5)
    expect(choices).to_have_text(["eps 1e-4", "eps 1e-3", "eps 1e-2", "eps 1e-1", "eps 1"])
    expect(pictures.first).to_have_css("object-fit", "contain")
    places, slider = [choice.bounding_box() for choice in choices.all()], tab.locator("#eps [type=range]")
    before = int(slider.input_value())

    with repainting(tab):
        choices.nth(3).click()
    expect(tab.locator("#eps-box")).to_have_value("1e-1")
    expect(tab.locator("#strip [aria-pressed=true]")).to_have_text("eps 1e-1")
    assert int(slider.input_value()) > before
    assert places == [choice.bounding_box() for choice in choices.all()]
    assert read_record(preview(tab, tmp_path))["settings"]["eps"] == 0.1

    tab.set_viewport_size(PHONE)
    assert all(map(is_uncovered, pictures.all()))
    tab.set_viewport_size(LAPTOP)
    tab.get_by_role("button", name="Another draw").click()
    expect(choices).to_have_count(0)  # They were of the draw before.


def test_eps_is_typed_as_the_command_takes_it_and_encodes_nothing_again(tab, render, tmp_path):
    box, words = tab.locator("#eps-box"), tab.locator("#eps .words")
    for typed, shown in (("0.003", "3e-3"), ("3e-2", "3e-2")):
        with repainting(tab):
            type_in(tab, "eps", typed)
        expect(box).to_have_value(shown)
    assert render.prepared[-1] == render.prepared[-2]
    for typed in ("", "-3"):
        type_in(tab, "eps", typed)
        expect(words).to_have_text("Give a number from 1e-6 to 1e6")
        expect(box).to_have_value("3e-2")
    go(tab, "Output")
    expect(tab.locator("#command pre")).to_contain_text("--eps 3e-2")
    assert read_record(preview(tab, tmp_path))["settings"]["eps"] == 0.03
    go(tab, "Look")
    tab.locator("#eps [type=range]").press("ArrowLeft")
    expect(box).to_have_value("1e-2")
    expect(words).to_have_text("The painting's strokes and swirls")


def test_a_click_replaces_a_picture_by_one_that_browsers_cannot_show(tab, tmp_path):
    pytest.importorskip("pillow_heif").register_heif_opener()
    for name, width in (("IMG_5678.HEIC", 90), ("scan.tif", 80)):
        crop(examples.CONTENT, width, 60).save(tmp_path / name)
        with tab.expect_file_chooser() as chooser:
            tab.locator("#content .frame").click()
        chooser.value.set_files({"name": name, "mimeType": "", "buffer": (tmp_path / name).read_bytes()})
        expect(tab.locator("#content .frame img")).to_have_js_property("naturalWidth", width)
        expect(tab.locator("#result .painted")).to_have_js_property("naturalWidth", width)


@pytest.mark.parametrize("screen", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_picture_and_errors_stay_in_view(tab, tmp_path, screen):
    tab.set_viewport_size(screen)
    for title, last in (("Look", "#strength-box"), ("Output", "#like label")):
        go(tab, title)
        tab.mouse.wheel(0, 5000)
        expect(tab.locator(last)).to_be_in_viewport()
        assert is_uncovered(tab.locator(last)) and is_uncovered(tab.locator("#result .painted"))
    assert tab.evaluate("scrollY > 0 && document.documentElement.scrollWidth <= innerWidth")

    (bad := tmp_path / "<b>${1}.jpg").write_text("not a picture")
    (large := tmp_path / "large.png").write_bytes(bytes(2 * 10**6))
    for path, cause in ((bad, "it is not an image"), (large, "the page takes up to 1 MB")):
        upload(tab, "style", path)
        expect(tab.locator("#notice")).to_contain_text(f"Cannot read {path.name}: {cause}")
        assert is_uncovered(tab.locator("#notice p")) and is_uncovered(tab.locator("#result .painted"))
    expect(tab.locator("#style .name")).to_have_text(examples.STYLE.name)


def contrast(*colours):
    values = np.array([re.findall(r"\d+", colour)[:3] for colour in colours], float) / 255
    light = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]
    return (light.max() + 0.05) / (light.min() + 0.05)


def test_focus_shows_examples_have_names_and_words_can_be_read(tab):
    tab.locator("#eps-box").press("Tab")
    expect(slider := tab.get_by_role("slider", name="Brushwork (eps)")).to_be_focused()
    expect(slider).to_have_css("outline-style", "solid")
    for box, label, folder in (("content", "Photograph", examples.PHOTOS), ("style", "Painting", examples.PAINTINGS)):
        for button, path in zip(tab.locator(f"#{box} .examples button").all(), sorted(folder.iterdir()), strict=True):
            expect(button).to_have_accessible_name(f"{label}: {path.stem.replace('_', ' ')}")
    colours = """() => [getComputedStyle(document.querySelector('#eps .words')).color,
                        getComputedStyle(document.querySelector('gradio-app')).backgroundColor]"""
    for _ in ("light", "dark"):
        assert contrast(*tab.evaluate(colours)) > 7
        tab.evaluate("document.body.classList.toggle('dark')")


def test_the_command_gives_the_same_picture_and_a_result_its_settings(tab, tmp_path, command):
    photo = choose_photo(tab, tmp_path / "-it's $(my) #1 <i>100%.png", (200, 160))
    settings = {"eps": "2e-3", "abstraction": "0.3", "style_size": "256", "seed": "7", "strength": "0.8"}
    for name, text in settings.items():
        with repainting(tab):
            type_in(tab, name, text)
    with repainting(tab):
        tab.get_by_label("Keep the photograph's colours").check()
    go(tab, "Blend")
    with repainting(tab):
        tab.get_by_role("button", name="Second painting: starry night").click()
    with repainting(tab):
        type_in(tab, "share", "0.3")
    blended = shutil.copy(preview(tab, tmp_path), tmp_path / "blended.png")
    assert read_record(blended)["settings"]["blend"] == [0.7, 0.3]
    go(tab, "Where it goes")
    draw(tab, "second_mask", 0.2)
    go(tab, "Brush", "Keep likeness")
    draw(tab, "protect", 0.5)
    go(tab, "Part of the painting")
    draw(tab, "style_mask", 0.8)

    go(tab, "Output")
    tab.get_by_label("Short side, in pixels").fill("80")
    tab.get_by_label("Picture format").click()
    tab.get_by_role("option", name="JPEG").click()
    expect(tab.locator("#command pre")).to_contain_text("--output")
    (folder := tmp_path / "from the page").mkdir()
    saved = download(tab, tab.get_by_role("button", name=f"Save at 100 {TIMES} 80"), folder)
    assert saved.name == f"{photo.stem}_church_at_auvers+starry_night.jpg".replace("<i>", "_i_")
    masks = [download(tab, link, tmp_path) for link in tab.locator("#command a").all()]
    first, second, protect, part = (np.asarray(Image.open(path).resize((10, 10), 0)) for path in masks)
    assert (first + second == 255).all()
    for mask, row in ((second, 2), (protect, 5), (part, 8)):
        assert mask[row - 1 : row + 1, :5].max(0).min() > 100 and not mask[:, 7:].any() and not mask[row - 5].any()

    program, *arguments = shlex.split(tab.locator("#command pre").text_content())
    assert program == "epsam" and command(*arguments)[0] == 0
    assert not difference(Image.open(arguments[-1]), Image.open(saved)).any()
    assert read_record(saved).items() <= read_record(arguments[-1]).items()
    assert read_record(saved)["inputs"] == {"style": 2, "mask": 2, "style_mask": 1, "protect": 1}

    ea.write_image(ea.Stylizer("fast")(photo, photo), plain := tmp_path / "plain.png")
    upload(tab, "like", plain)
    expect(tab.locator("#command pre")).not_to_contain_text("--seed")
    upload(tab, "like", blended)
    expect(tab.locator("#taken")).to_contain_text("It also had 2 paintings")
    expect(tab.locator("#command pre")).to_contain_text(
        "--eps 2e-3 --abstraction 0.3 --seed 7 --strength 0.8 --style-size 256 --preserve-color"
    )
    expect(tab.locator("#share-box")).to_have_value("0.3")
    go(tab, "Blend")
    tab.get_by_role("button", name="Remove").click()
    expect(tab.locator("#command pre")).not_to_contain_text("starry")


def test_a_model_brings_its_own_abstraction_and_methods(tab, tmp_path):
    go(tab, "Output")
    for menu, choice in (("Model", "multilevel"), ("Method", "adain")):
        tab.get_by_label(menu, exact=True).click()
        with repainting(tab):
            tab.get_by_role("option", name=choice).click()
    expect(tab.locator("#command pre")).to_contain_text("--model multilevel --method adain")
    earlier = preview(tab, tmp_path)
    tab.get_by_label("Model", exact=True).click()
    tab.get_by_role("option", name="pyramid").click()
    expect(tab.locator("#abstraction-box")).to_have_value(f"{ea.load_model('pyramid').architecture.passes.abstraction}")
    expect(tab.locator("#command pre")).to_have_text(re.compile("--eps 1e-2 --size full --model pyramid$"))
    expect(tab.locator("#notice")).to_be_empty()
    upload(tab, "like", earlier)
    expect(tab.locator("#command pre")).to_contain_text("--eps 1e-2 --size full --model multilevel --method adain")


def test_a_mask_is_loaded_inverted_undone_and_cleared(tab, tmp_path):
    choose_photo(tab, tmp_path / "cup.png", (60, 60))
    Image.linear_gradient("L").save(tmp_path / "ramp.png")
    go(tab, "Brush", "Paint here")
    results = [tab.locator("#result .painted").get_attribute("src")]
    with repainting(tab):
        upload(tab, "mask", tmp_path / "ramp.png")
    for tool in ("Invert", "Undo", "Clear"):
        results.append(tab.locator("#result .painted").get_attribute("src"))
        with repainting(tab):
            tab.locator("#mask").get_by_role("button", name=tool).click()
    assert results[3] == results[1] and len(set(results)) == 3
    expect(tab.locator("#result .painted")).to_have_attribute("src", results[0])


def test_two_paintings_divide_the_painted_region_and_an_erased_mask_is_none():
    from epsam_jax.app.page.masks import as_drawing, masks_of

    painted, second = np.uint8([[255, 255, 0, 0]]), np.uint8([[0, 255, 255, 0]])
    drawn = {"mask": painted, "second_mask": second, "protect": 0 * painted, "second_style_mask": second}
    drawings = {"style_mask": None} | {name: as_drawing(Image.fromarray(mask)) for name, mask in drawn.items()}
    masks = masks_of(drawings, 2)
    np.testing.assert_array_equal(masks["mask"], [[[255, 0, 0, 0]], [[0, 255, 0, 0]]])
    assert not masks["protect"] and masks["style_mask"][0] is None
    np.testing.assert_array_equal((alone := masks_of(drawings, 1))["mask"], [painted])
    assert not alone["style_mask"]


def test_a_clip_is_tried_on_its_first_frame_and_saved_whole(tab, tmp_path):
    from tests.media.test_video import TIMES as FRAME_TIMES
    from tests.media.test_video import frames_of, write_clip

    with repainting(tab):
        upload(tab, "content", write_clip(tmp_path / "walk.mp4"))
    expect(tab.locator("#status")).to_contain_text(f"First frame, 64 {TIMES} 48")
    with repainting(tab):
        type_in(tab, "strength", "0")  # Which needs no painter.
    path = download(tab, tab.get_by_role("button", name="Save the clip"), tmp_path)
    assert path.name == "walk_church_at_auvers.mp4" and len(frames_of(path)) == len(FRAME_TIMES)
    expect(tab.locator("#result video")).to_have_js_property("videoWidth", 64)
