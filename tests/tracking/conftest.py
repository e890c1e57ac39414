import pytest

from loop.spec import load_spec
from loop.tracking.history import locate
from tests.tracking.records import SPEC


@pytest.fixture
def history_at(tmp_path):
    """The example campaign's history at an address, or in the default place."""
    return lambda uri=None: locate(load_spec(SPEC | {"tracking": {"uri": uri}}), "one", tmp_path / "lab.db")
