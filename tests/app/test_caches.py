"""The programs kept in memory and on disk: never stale, healed when damaged, and bounded."""

import collections
import contextlib
import gc
import os
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.app import runtime
from epsam_jax.compiled import jit, memory_mappings
from epsam_jax.stylizer import programs
from tests.support import compilations, difference


class Doubled(NamedTuple):
    value: jax.Array
    nothing: None


@contextlib.contextmanager
def cache_in(folder):
    before = jax.config.values["jax_compilation_cache_dir"]
    try:
        compilation_cache.set_cache_dir(folder and str(folder))
        compilation_cache.reset_cache()
        yield
    finally:
        compilation_cache.set_cache_dir(before)
        compilation_cache.reset_cache()


@pytest.fixture
def start(tmp_path):
    """Run a program as a new process would, and tell whether it had to be traced."""
    traces = []

    def double(x):
        traces.append(x.shape)
        return Doubled(2 * x, None)

    def is_traced(size=2):
        traces.clear()
        result = programs.program(double)(np.ones(size, "f"))
        assert result.value.tolist() == [2] * size and result.nothing is None
        return bool(traces)

    with cache_in(tmp_path):
        yield is_traced


def test_a_stored_program_is_not_traced_again(start):
    assert [start(size) for size in (2, 2, 3)] == [True, False, True]


def test_a_second_process_finds_the_first_ones_executable(tmp_path):
    def first(x, unused):
        return 2 * x

    with cache_in(tmp_path):
        for _ in range(2):
            programs.program(first)(np.ones(2, "f"), np.ones(3, "f"))
    assert len(list(tmp_path.glob("jit_first-*-cache"))) == 1


def test_a_damaged_trace_is_replaced(start, tmp_path):
    start()
    (file,) = (tmp_path / "traced").iterdir()
    whole = file.read_bytes()
    flips = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(0, len(whole), len(whole) // 5)]
    for damaged in (b"", whole[:-1], *flips):
        file.write_bytes(damaged)
        assert [start(), start()] == [True, False]


def test_no_release_runs_the_traces_of_another(start, monkeypatch):
    start(2)
    monkeypatch.setattr(programs, "source_digest", lambda: "upgraded")
    assert [start(2), start(3), start(3)] == [False, True, True]  # The old process stores nothing more.
    monkeypatch.setattr(programs, "IMPORTED_DIGEST", "upgraded")
    assert [start(2), start(3), start(3)] == [True, True, False]


def test_a_cache_that_cannot_be_written_only_costs_time(start, tmp_path):
    (tmp_path / "traced").touch()
    assert start() and start()


def test_the_oldest_traces_make_room(start, tmp_path, monkeypatch):
    start(1)
    (first,) = (tmp_path / "traced").iterdir()
    os.utime(first, (0, 0))
    monkeypatch.setattr(programs, "_MAX_STORED_BYTES", 2.5 * first.stat().st_size)
    assert [start(size) for size in (2, 3, 2, 3, 1)] == [True, True, False, False, True]


def test_a_damaged_executable_is_replaced_without_a_word(start, tmp_path, recwarn):
    start()
    (file,) = tmp_path.glob("jit_double-*-cache")
    whole = file.stat().st_size
    for _ in range(2):
        os.truncate(file, whole // 2)
        with runtime.compilation_cache():
            start()
        assert file.stat().st_size > 0.9 * whole and not recwarn.list


@pytest.mark.parametrize("is_ours", [True, False])
def test_commands_trim_their_own_cache_folder_and_no_other(tmp_path, monkeypatch, is_ours):
    monkeypatch.setattr(runtime.platformdirs, "user_cache_dir", lambda _: str(tmp_path / "ours"))
    monkeypatch.setattr(runtime, "_MAX_CACHE_BYTES", 250)
    (folder := tmp_path / ("ours" if is_ours else "theirs")).mkdir()
    for age in range(5):
        (entry := folder / f"{age}-cache").write_bytes(bytes(100))
        os.utime(entry, (100 - age, 100 - age))
    with cache_in(None if is_ours else folder), runtime.compilation_cache():
        pass
    assert sorted(path.name for path in folder.iterdir()) == [f"{age}-cache" for age in range(2 if is_ours else 5)]


@pytest.mark.parametrize("keep", [programs.program, jit()], ids=["program", "jit"])
def test_only_the_latest_shapes_stay_in_memory(monkeypatch, keep):
    monkeypatch.setattr("epsam_jax.compiled._programs", collections.OrderedDict())
    monkeypatch.setattr("epsam_jax.compiled.MAX_PROGRAMS", 3)
    running_sum, backend, alive = keep(jnp.cumsum), jax.devices()[0].client, []
    with cache_in(None):
        for size in range(1, 9):
            assert np.asarray(running_sum(np.ones(size, "f")))[-1] == size
            gc.collect()
            alive.append(len(backend.live_executables()))
        with compilations() as compiled:
            running_sum(np.ones(6, "f"))
    assert alive[0] < alive[2] == alive[-1] and not compiled


@pytest.mark.skipif(not memory_mappings(), reason="needs Linux")
def test_a_run_over_many_sizes_gives_its_memory_mappings_back(monkeypatch):
    monkeypatch.setattr("epsam_jax.compiled._programs", collections.OrderedDict())

    def mappings_after(size):
        ea.sinkhorn(np.eye(size, 3, dtype="f"), np.eye(3, dtype="f")).error.block_until_ready()
        return memory_mappings()

    gc.collect()
    first, second = mappings_after(2), mappings_after(3)
    monkeypatch.setattr("epsam_jax.compiled.MAX_MAPPINGS", first)
    assert max(map(mappings_after, range(4, 8))) < second + 2 * (second - first)


def test_jax_forgets_old_traces_while_compiled_programs_stay(monkeypatch):
    monkeypatch.setattr(programs, "_TRACES_PER_CLEARING", 2)
    traced = []
    inner = jax.jit(lambda x: traced.append(x.shape) or x + 1)
    outer = programs.program(lambda x: inner(x))
    with cache_in(None):
        for size in (1, 2, 3):
            outer(np.ones(size, "f"))
        with compilations() as compiled:
            assert outer(np.ones(1, "f")).tolist() == [2]
        inner(np.ones(1, "f"))
    assert not compiled and traced == [(1,), (2,), (3,), (1,)]


def test_the_library_by_itself_paints_the_same_and_writes_nothing(tiny_mirrored, tmp_path, monkeypatch):
    def paint():
        return ea.Stylizer(tiny_mirrored)(examples.CONTENT, examples.STYLE, size=48, style_size=48)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = paint()
    with cache_in(None), compilations() as compiled:
        result = paint()
    assert compiled and difference(result, expected).max() <= 1 and not any(tmp_path.iterdir())
