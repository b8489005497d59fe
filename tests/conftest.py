"""Skips what needs a GPU or --full, offers the two drivers, and keeps figures and recordings."""

import fnmatch
import os
import shutil
import signal
from pathlib import Path

import harness
import pytest

FIGURES = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the slow tests too")
    parser.addoption("--quick", action="store_true", help="run only the quick GPU suite")


def pytest_configure():
    """A suite that a script starts in the background ignores these, and so would its children."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def is_in_quick_gpu_suite(item):
    marker = item.get_closest_marker("gpu_quick")
    if not marker or not item.get_closest_marker("gpu"):
        return False
    return not marker.args or any(fnmatch.fnmatch(item.callspec.id, ids) for ids in marker.args)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[i for i in items if not is_in_quick_gpu_suite(i)])
        items[:] = filter(is_in_quick_gpu_suite, items)
    for item in items:
        if item.get_closest_marker("gpu") and not harness.has_gpu():
            item.add_marker(pytest.mark.skip(reason="needs a GPU"))
        if item.get_closest_marker("slow") and not config.getoption("--full"):
            item.add_marker(pytest.mark.skip(reason="needs --full"))


def pytest_terminal_summary(terminalreporter, config):
    if figures := config.stash.get(FIGURES, []):
        terminalreporter.section("figures")
        for line in figures:
            terminalreporter.line(line)


@pytest.fixture(params=["simulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def driver(request):
    """Runs a test on the simulated driver, and again on the GPU."""
    return request.param


@pytest.fixture
def figure(request):
    """Call it with a measurement worth quoting; it is printed at the end, pass or fail."""
    figures = request.config.stash.setdefault(FIGURES, [])
    return lambda text: figures.append(f"{request.node.name}: {text}")


@pytest.fixture(scope="session", autouse=True)
def keep_recordings(tmp_path_factory):
    """Copies every recording that the tests made to the folder STALLBLAME_TEST_KEEP, if set."""
    yield
    if keep := os.environ.get("STALLBLAME_TEST_KEEP"):
        temporary = tmp_path_factory.getbasetemp()
        for folder in {segment.parent for segment in temporary.rglob("*.sbr*")}:
            shutil.copytree(folder, Path(keep, folder.relative_to(temporary)), dirs_exist_ok=True)
