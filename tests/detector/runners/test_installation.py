"""The runtime that must be present once, and downloads that must be whole."""

import hashlib
import sys

import pytest

from common.errors import MienError
from detector.runners.devices import installed_runtime
from detector.weights.downloads import Download, obtain


@pytest.mark.parametrize(
    ("builds", "remedy"),
    [([], r"\[cpu\]"), (["onnxruntime", "onnxruntime_gpu"], "pip uninstall")],
)
def test_no_runtime_or_two_name_the_remedy(tmp_path, monkeypatch, builds, remedy):
    for build in builds:
        (tmp_path / f"{build}-1.0.dist-info").mkdir()
        (tmp_path / f"{build}-1.0.dist-info/METADATA").write_text(f"Name: {build}\nVersion: 1.0\n")
    with pytest.raises(MienError, match=remedy), monkeypatch.context() as patch:
        patch.setattr(sys, "path", [str(tmp_path)])
        installed_runtime()


def download_that_gives(content):
    checksum = hashlib.sha256(b"whole").hexdigest()
    return Download("w.bin", checksum, "a hub", lambda to: (to / "w.bin").write_bytes(content))


def test_a_damaged_file_is_fetched_again(tmp_path):
    (tmp_path / "w.bin").write_bytes(b"who")
    assert obtain(download_that_gives(b"whole"), tmp_path).read_bytes() == b"whole"


def test_a_wrong_checksum_leaves_no_file(tmp_path):
    with pytest.raises(MienError, match="checksum"):
        obtain(download_that_gives(b"other"), tmp_path)
    assert not list(tmp_path.iterdir())
