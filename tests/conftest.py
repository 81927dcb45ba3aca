import gc

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.data import DATA

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Every full collection would otherwise walk all the libraries and tests that are imported.
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    """The folder with the public data sets (``data``) and files (``formats``)."""
    if not DATA.is_dir():
        pytest.skip(f"the benchmark data is not at {DATA}; set MULTIX_DATA")
    return DATA.parent
