"""Programs are compiled side by side, and the placeholders that this takes reach no picture."""

import collections
import threading

import jax
import pytest

import epsam_jax as ea
from epsam_jax import compiled, examples
from epsam_jax.stylizer import programs
from tests.support import NIGHT, crop


@pytest.fixture
def threads(monkeypatch):
    """Start with no program, and collect the thread of each compilation."""
    seen, compile_ = [], jax.stages.Lowered.compile
    monkeypatch.setattr(compiled, "_programs", collections.OrderedDict())
    monkeypatch.setattr(jax.stages.Lowered, "compile", lambda x: seen.append(threading.current_thread()) or compile_(x))
    return seen


def test_a_first_picture_compiles_in_other_threads_and_is_the_same(tiny_pyramid, threads, monkeypatch):
    def paint():
        stylizer, shares = ea.Stylizer(tiny_pyramid), []
        styles = [stylizer.prepare_style(crop(path, 32), 32) for path in (NIGHT, examples.STYLE)]
        content = stylizer.prepare_content(crop(examples.CONTENT, 32))
        return [stylizer(content, styles, progress=shares.append) for _ in range(2)], shares

    rehearsed = paint()
    count = len(threads)
    assert count == len(compiled._programs) > 12 and threading.current_thread() not in threads

    compiled._programs.clear()
    monkeypatch.setattr(programs, "rehearse", lambda: None)
    assert paint() == rehearsed and threads[count:] == [threading.current_thread()] * count


def test_a_failed_compilation_is_reported_and_does_not_last(fast, threads, monkeypatch):
    def fail(_):
        raise MemoryError

    stylizer, photo = ea.Stylizer(fast), crop(examples.CONTENT, 48)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(jax.stages.Lowered, "compile", fail)
        stylizer(photo, NIGHT, style_size=48)
    assert stylizer(photo, NIGHT, style_size=48) == ea.Stylizer(fast)(photo, NIGHT, style_size=48)
