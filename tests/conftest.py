"""Settings and fixtures for all tests."""

import os
import signal

# Set before NumPy and torch load, because several test processes share the CPU cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

# A background job ignores SIGINT, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.register_profile("long", deadline=5000, database=None, max_examples=1000)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Set `RTS_HOME` to an empty directory and return it, so no test uses the user's store."""
    data_directory = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("RTS_HOME", str(data_directory))
    monkeypatch.delenv("RTS_TOKEN", raising=False)
    return data_directory
