"""A save that is killed leaves a draft, which the next save to that path removes."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import minrisk
from minrisk._storage.atomic import replacing

MODEL = minrisk.LDA.from_params([[0], [2]], [[1]])
KILLED = """
import os, sys, minrisk
os.fsync = lambda descriptor: os._exit(9)
minrisk.LDA.from_params([[0], [1]], [[1]]).save(sys.argv[1])
"""


def test_the_next_save_removes_the_draft(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "model"]).returncode == 9
    (draft,) = tmp_path.iterdir()
    MODEL.save(tmp_path / "other")
    assert draft.exists()
    MODEL.save(tmp_path / "model")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "other"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses to replace a read-only file")
def test_the_draft_of_a_read_only_file_is_removed_too(tmp_path, monkeypatch):
    MODEL.save(tmp_path / "model")
    (tmp_path / "model").chmod(0o444)
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "model"]).returncode == 9
    assert len(list(tmp_path.iterdir())) == 2
    real_open = os.open

    def open_without_privileges(path, flags, *mode):
        if flags & os.O_RDWR and not os.stat(path).st_mode & 0o200:
            raise PermissionError(path)
        return real_open(path, flags, *mode)

    monkeypatch.setattr(os, "open", open_without_privileges)  # root may write to any file
    MODEL.save(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_draft_that_is_being_written_is_left_alone(tmp_path):
    with replacing(tmp_path / "model") as file:
        MODEL.save(tmp_path / "model")
        file.write(b"later")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"later"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses racing renames")
def test_many_saves_at_once(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(MODEL.save, [tmp_path / "model"] * 40))
    (path,) = tmp_path.iterdir()
    assert minrisk.load(path).means_.tolist() == [[0], [2]]
