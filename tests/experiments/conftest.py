import pytest
from distributed import Client


@pytest.fixture(scope="module")
def client():
    """A real scheduler with one worker thread in this process, so tasks run in a fixed order."""
    loopback = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    one_thread = {"processes": False, "n_workers": 1, "threads_per_worker": 1}
    with Client(**loopback, **one_thread, set_as_default=False) as dask_client:
        yield dask_client


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"
