"""Skips what needs a GPU or --full, and offers the two drivers to tests."""

import harness
import pytest


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the slow tests too")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("gpu") and not harness.has_gpu():
            item.add_marker(pytest.mark.skip(reason="needs a GPU"))
        if item.get_closest_marker("slow") and not config.getoption("--full"):
            item.add_marker(pytest.mark.skip(reason="needs --full"))


@pytest.fixture(params=["simulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def driver(request):
    """Runs a test on the simulated driver, and again on the GPU."""
    return request.param
