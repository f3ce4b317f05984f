from pathlib import Path

import pytest

from lbmlib.io.owned import InTheWay, publishing


def publish(folder, files):
    with publishing(folder, "pages") as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and ".written" not in file.parts)
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def test_only_unchanged_files_of_ours_are_replaced_or_removed(tmp_path):
    publish(tmp_path, {"a": "1", "old/b": "1", "old/edited": "1"})
    (tmp_path / "old/edited").write_text("mine")
    (tmp_path / "other").write_text("mine")
    publish(tmp_path, {"a": "2"})
    assert contents(tmp_path) == {"a": "2", "old/edited": "mine", "other": "mine"}


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a", lambda path: path.write_text("edited")),
        ("b/c", lambda path: path.parent.write_text("a file for a folder")),
        ("d", Path.mkdir),
        ("e", lambda path: path.symlink_to("nowhere")),
    ],
)
def test_anything_else_in_the_way_is_named_and_nothing_moves(tmp_path, name, make):
    publish(tmp_path, {"a": "1"})
    make(tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(InTheWay, match=str(tmp_path / name[0])):
        publish(tmp_path, {"a": "2", name: "2"})
    assert contents(tmp_path) == before


def test_files_stay_ours_if_publishing_stops_half_way(tmp_path, monkeypatch):
    publish(tmp_path, {"deep/a": "1", "b": "1"})
    replace = Path.replace
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            Path, "replace", lambda old, new: replace(old, new) if old.name != "b" else 1 / 0
        )
        publish(tmp_path, {"deep/a": "2", "b": "2"})
    assert contents(tmp_path) == {"deep/a": "2", "b": "1"}
    publish(tmp_path, {"deep/a": "3", "b": "3"})
    assert contents(tmp_path) == {"deep/a": "3", "b": "3"}
