import os
import stat
from pathlib import Path

import pytest

from reelgraph.runtime.files import atomic_path, cache_folder, remove_leftovers


@pytest.mark.parametrize(
    ("chosen", "xdg", "expected"),
    [
        ("/fast", "/xdg", "/fast"),
        ("", "/xdg", "/xdg/reelgraph"),
        ("", "", "/home/me/.cache/reelgraph"),
        ("", "relative", "/home/me/.cache/reelgraph"),
    ],
)
def test_cache_folder_follows_the_environment(monkeypatch, chosen, xdg, expected):
    for name, value in {"REELGRAPH_CACHE": chosen, "XDG_CACHE_HOME": xdg, "HOME": "/home/me"}.items():
        monkeypatch.setenv(name, value)
    assert cache_folder() == Path(expected)


def test_a_file_appears_only_at_the_end_with_ordinary_permissions(tmp_path):
    final = tmp_path / "new" / "weights.npy"
    before = os.umask(0o022)
    try:
        with atomic_path(final) as temporary:
            temporary.write_text("all")
            assert temporary.suffix == ".npy"
            assert not final.exists()
    finally:
        os.umask(before)
    assert final.read_text() == "all"
    assert stat.S_IMODE(final.stat().st_mode) == 0o644


def test_a_folder_appears_whole(tmp_path):
    with atomic_path(tmp_path / "model") as temporary:
        (temporary / "text").mkdir(parents=True)
        (temporary / "text" / "a").write_text("a")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert (tmp_path / "model/text/a").read_text() == "a"


@pytest.mark.parametrize("make", [Path.touch, Path.mkdir])
def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path, make):
    final = tmp_path / "a"
    final.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(final) as temporary:
        make(temporary)
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_only_the_named_files_leftovers_are_removed(tmp_path):
    unfinished = [atomic_path(tmp_path / name) for name in ("a[1]", "a1")]
    ours, other = (context.__enter__() for context in unfinished)
    ours.touch()
    other.touch()
    remove_leftovers(tmp_path / "a[1]")
    assert list(tmp_path.iterdir()) == [other]
