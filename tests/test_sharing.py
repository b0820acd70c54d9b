"""Processes that share a run must lose no test and no failure between them."""

import os
import subprocess
import sys
from pathlib import Path

TEST = """
from pathlib import Path

def test_it(made_once):
    def note(word):
        with open("log", "a") as log:
            print(word, file=log)

    made_once("key", lambda folder: note("made"))
    note(Path(__file__).stem)
    assert "test_c" not in __file__
"""


def test_each_file_runs_once_and_a_failure_fails_its_process(tmp_path):
    names = ["test_a", "test_b", "test_c", "test_d"]
    for name in names:
        (tmp_path / f"{name}.py").write_text(TEST)
    (tmp_path / "share").mkdir()
    command = [sys.executable, "-m", "pytest", "-p", "sharing", "--share=share"]
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(Path(__file__).parent),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    processes = [subprocess.Popen(command, cwd=tmp_path, env=environment) for _ in range(2)]
    assert sorted(process.wait() for process in processes) == [0, 1]
    assert sorted((tmp_path / "log").read_text().split()) == ["made", *names]
