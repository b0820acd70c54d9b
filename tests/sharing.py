"""Lets several pytest processes share one run: its test files, and what is dear to make.

Each process goes through the files in order, and runs those that no other has taken.
"""

import hashlib
import shutil
from itertools import groupby
from pathlib import Path

import pytest
from filelock import FileLock


def pytest_addoption(parser):
    parser.addoption("--share", type=Path, help="A new, empty folder that all processes are given.")
    parser.addoption("--first", type=Path, action="append", default=[], help="Begin with these.")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    first = [path.absolute() for path in config.getoption("first")]
    items.sort(key=lambda item: [not item.path.is_relative_to(path) for path in first])


def pytest_runtestloop(session):
    folder = session.config.getoption("share")
    if not folder or session.testsfailed or session.config.option.collectonly:
        return None  # pytest's own loop
    files = groupby(session.items, lambda item: item.path)
    taken = set()

    def is_ours(path):
        try:
            (folder / f"taken-{_name(path)}").mkdir()
            taken.add(path)
        except FileExistsError:
            pass
        return path in taken

    ours = (item for path, items in files if is_ours(path) for item in items)
    item = next(ours, None)
    while item and not (session.shouldfail or session.shouldstop):
        following = next(ours, None)  # which tells pytest what fixtures to keep
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        item = following
    return True


@pytest.fixture(scope="session")
def made_once(pytestconfig, tmp_path_factory):
    """Gives the folder for a key, which one process has filled with `make`. Only read it."""
    root = pytestconfig.getoption("share") or tmp_path_factory.mktemp("shared")

    def folder_of(key, make):
        folder = root.absolute() / _name(key)
        is_whole = folder.with_suffix(".whole")
        with FileLock(folder.with_suffix(".lock")):
            if not is_whole.exists():
                shutil.rmtree(folder, ignore_errors=True)  # of a try that failed
                folder.mkdir(0o700)
                make(folder)
                is_whole.touch()
        return folder

    return folder_of


def _name(key):
    return hashlib.sha256(repr(key).encode()).hexdigest()[:16]
