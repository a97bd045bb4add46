import os
import stat
from pathlib import Path

import pytest

from epsam_jax.errors import InputError
from epsam_jax.files import atomic_path, check_writable, files_under


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def listed(folder):
    return [path.as_posix() for path in files_under(Path(folder))]


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o664])
def test_a_replaced_file_keeps_its_permissions_and_is_never_more_open(mode):
    Path("result").touch()
    os.chmod("result", mode)
    with atomic_path("result") as scratch:
        scratch.write_text("new")
        assert not scratch.stat().st_mode & 0o077
    assert stat.S_IMODE(os.stat("result").st_mode) == mode and Path("result").read_text() == "new"


@pytest.mark.parametrize(
    "name, cause",
    [
        ("new/../in/a.png", "it is an input"),
        ("new/newer/../../link/a.png", "it is an input"),
        ("new/../in", "it is a folder"),
        ("knot/a.png", "knot is not a folder"),
        ("n" * 300 + ".png", "too long"),
        ("new/" + "n" * 300 + "/a.png", "too long"),
    ],
    ids=lambda text: text[:30],
)
def test_a_destination_is_refused_by_any_name(name, cause):
    create("in/a.png")
    os.symlink("in", "link")
    os.symlink("knot", "knot")
    with pytest.raises(InputError, match=cause):
        check_writable(Path(name), [Path("in/a.png")])
    assert sorted(os.listdir()) == ["in", "knot", "link"]


def test_each_folder_is_listed_once_under_its_own_name():
    create("in/a.png", "in/z/b.png", "elsewhere/album/c.png", "elsewhere/unrelated.png", "beside.png")
    links = {"in/loop": ".", "in/loop2": ".", "in/up": "..", "in/alias": "z", "in/z/back": "../../in"}
    links |= {"in/album": "../elsewhere/album", "in/again": "album", "elsewhere/album/up": ".."}
    for link, target in links.items():
        os.symlink(target, link)
    assert listed("in") == ["in/a.png", "in/again/c.png", "in/z/b.png"]


def test_broken_links_are_listed_but_pipes_and_hidden_files_are_not():
    create("in/.hidden.png", "in/.cache/a.png", "in/__MACOSX/a.png")
    os.symlink("self.png", "in/self.png")
    os.symlink("nowhere", "in/gone.png")
    os.mkfifo("in/pipe.png")
    assert listed("in") == ["in/gone.png", "in/self.png"]


def test_a_folder_that_cannot_be_read_is_named(monkeypatch):
    create("in/a.png", "in/locked/b.png")
    scandir = os.scandir

    def guarded(folder):  # Permissions do not stop root.
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", guarded)
    with pytest.warns(UserWarning, match="cannot read in/locked: Permission denied"):
        assert listed("in") == ["in/a.png"]
